//! Erasing a reviewer, and the page that asks first.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use mirror_model::Kind;
use mirror_query::QueryError;

use super::key_of;
use super::reviews::ReviewCard;
use crate::console::layout::{Drawn, Outcome, Section};
use crate::console::parts::record_path;
use crate::console::session::Session;
use crate::problem::Problem;
use crate::site::Site;

#[derive(Template)]
#[template(path = "erase.html")]
struct Page<'a> {
    session: &'a Session,
    review: ReviewCard,
    back: String,
}

pub(in crate::console) async fn ask(
    Extension(session): Extension<Session>,
    Path(id): Path<String>,
) -> Drawn {
    session.require_admin()?;
    let key = key_of(Kind::Review, &id)?;
    let thread = session.viewer().thread(&key).await?;
    let page = Page {
        session: &session,
        review: ReviewCard::new(&session, &thread).without_actions(),
        back: record_path(&key),
    };
    session.page(Section::REVIEWS, "Erase a reviewer", page)
}

pub(in crate::console) async fn erase(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    Path(id): Path<String>,
) -> Drawn {
    let (key, account) = (key_of(Kind::Review, &id)?, session.whole_account()?.clone());
    let path = record_path(&key);
    // On a task of its own, so that closing the page does not stop it half way.
    let erasing = tokio::spawn(async move {
        let erased = account.mirror().erase_review(&key).await?;
        erased.ok_or(QueryError::NotFound("review"))?;
        let scrubbed = tokio::task::spawn_blocking(move || site.surroundings.scrub());
        Ok::<_, Problem>(scrubbed.await.unwrap_or(false))
    });
    if !erasing.await.unwrap_or(Ok(false))? {
        let detail = "the erasure did not finish, so some of the text may remain: reload this page to run it again";
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    }
    Outcome::ERASED.show_at(&path)
}
