//! Makes every form safe to send twice.
//!
//! Each page has an id, which its forms carry. The first request with a given id, address and fields
//! takes a receipt in the `control` table, acts, and leaves its answer there. A repeat, which may
//! reach another process, finds the receipt and does not act. If it is the second half of a double
//! click, it gets the same answer, since a browser shows only the last. A later one is told so.
//!
//! An answer can hold a new secret. It is sealed with the session's token and the page's id, and
//! neither of those is stored.

use std::time::Duration;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use mirror_model::{DAY, Time};
use mirror_pipeline::{Document, Put, StoreResult};
use mirror_query::Queries;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use super::guard::Posted;
use super::layout::{Drawn, ShownOnce};
use super::outcome::Outcome;
use super::session::Session;
use crate::keys::random_hex;
use crate::params::{Params, header_text};
use crate::problem::Problem;
use crate::seal::Seal;

const PURPOSE: &str = "answer";
const RECEIPT_LASTS: Duration = DAY;

/// A repeat that comes this soon after the answer is taken for part of the same press.
const SAME_PRESS: Duration = Duration::from_secs(10);

/// For the first request's answer. It is within the 30 seconds that a request has on Lambda.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Progress {
    /// `attempt` lets a request know its own write, if the store retried that.
    Acting {
        attempt: String,
    },
    /// The form was refused or the action failed, so it may be sent again.
    Failed,
    Answered {
        at: Time,
        sealed: String,
    },
}

#[derive(Serialize, Deserialize)]
struct Answer {
    /// The page that the action leads to.
    next: String,
    /// Set if a secret is shown on the way there.
    page: Option<String>,
}

struct Receipt {
    account: Queries,
    name: String,
    seal: Seal,
}

/// Has `pages` answer an admin's POST, unless the same form has been sent before.
pub(super) async fn act(session: &Session, pages: Router, request: Request) -> Drawn {
    let form = request.extensions().get().map(|Posted(form)| form);
    let Some(form) = form.filter(|form| !form.text("page_id").is_empty()) else {
        return Ok(pages.oneshot(request).await.into_response());
    };
    let receipt = Receipt::new(session.whole_account()?, request.uri().path(), form);
    // A second click closes the first one's connection, which would otherwise stop it half way.
    let task = tokio::spawn(async move { receipt.act(pages, request).await });
    task.await.unwrap_or_else(|_| Err(unfinished()))
}

fn unfinished() -> Problem {
    let detail = "this form was sent, but has not finished: go back and reload the page, to see whether it took effect";
    Problem::new(StatusCode::CONFLICT, detail)
}

impl Receipt {
    fn new(account: &Queries, path: &str, form: &Params) -> Self {
        let digest = Sha256::digest(form.link(path));
        Self {
            account: account.clone(),
            name: format!("receipt#{}", hex::encode(digest)),
            seal: Seal::new(&[form.text("form_token"), form.text("page_id")].concat()),
        }
    }

    async fn act(&self, pages: Router, request: Request) -> Drawn {
        let (arrived_at, deadline) = (self.account.now(), Instant::now() + LONGEST_WAIT);
        let acting = Progress::Acting {
            attempt: random_hex(),
        };
        let taken = loop {
            let stored = self.account.mirror().store().document(&self.name).await?;
            let progress = (stored.as_ref()).and_then(|it| Progress::deserialize(&it.body).ok());
            match progress {
                None | Some(Progress::Failed) => {
                    if let Some(taken) = self.write(stored.as_ref(), &acting).await? {
                        break Some(taken);
                    }
                }
                Some(progress) if progress == acting => break stored,
                Some(Progress::Acting { .. }) => {}
                Some(Progress::Answered { at, sealed }) => {
                    return self.repeat(&sealed, arrived_at < at + SAME_PRESS);
                }
            }
            if Instant::now() > deadline {
                return Err(unfinished());
            }
            sleep(LOOK_EVERY).await;
        };

        let (response, answer) = answer_in(pages.oneshot(request).await.into_response()).await;
        let progress = answer.map_or(Progress::Failed, |answer| Progress::Answered {
            at: self.account.now(),
            sealed: self.seal.close(PURPOSE, &json!(answer).to_string()),
        });
        // The action is done, so its answer matters more than its receipt.
        if let Err(error) = self.write(taken.as_ref(), &progress).await {
            tracing::warn!(%error, "a form's receipt could not be stored");
        }
        Ok(response)
    }

    /// `None` if another request has written since `stored` was read.
    async fn write(
        &self,
        stored: Option<&Document>,
        progress: &Progress,
    ) -> StoreResult<Option<Document>> {
        let document = Document {
            expires_at: Some(self.account.now() + RECEIPT_LASTS),
            ..Document::over(stored, &self.name, json!(progress))
        };
        let put = self
            .account
            .mirror()
            .store()
            .put_document(&document)
            .await?;
        Ok((put == Put::Stored).then_some(document))
    }

    fn repeat(&self, sealed: &str, is_same_press: bool) -> Drawn {
        let text = self.seal.open(PURPOSE, sealed).ok_or_else(unfinished)?;
        let Answer { next, page } = serde_json::from_str(&text).map_err(|_| unfinished())?;
        if !is_same_press {
            return Outcome::SentBefore.show_at(&without_outcome(&next));
        }
        Ok(match page {
            Some(page) => Html(page).into_response(),
            None => Redirect::to(&next).into_response(),
        })
    }
}

fn without_outcome(link: &str) -> String {
    let (path, query) = link.split_once('?').unwrap_or((link, ""));
    Params::parse(query.as_bytes()).without("done").link(path)
}

/// The response again, and what a repeat needs of it. An action that has worked either leads to
/// another page or shows a secret.
async fn answer_in(response: Response) -> (Response, Option<Answer>) {
    if response.status().is_redirection() {
        let next = header_text(response.headers(), header::LOCATION.as_str()).to_owned();
        return (response, Some(Answer { next, page: None }));
    }
    let Some(ShownOnce { back: next }) = response.extensions().get().cloned() else {
        return (response, None);
    };
    let (head, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX).await;
    let bytes = bytes.expect("every answer is built in memory");
    let page = Some(String::from_utf8_lossy(&bytes).into_owned());
    let response = Response::from_parts(head, bytes.into());
    (response, Some(Answer { next, page }))
}
