//! Erasing a reviewer, and the page that asks first.

use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use mirror_model::Kind;
use mirror_query::{QueryError, reviews_under_same_name};
use tokio::time::timeout;

use super::key_of;
use super::reviews::ReviewCard;
use crate::console::guard::Posted;
use crate::console::layout::{Drawn, Section};
use crate::console::outcome::Outcome;
use crate::console::parts::record_path;
use crate::console::session::Session;

/// Well within the 30 seconds that a request has on Lambda.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
const MOST_OFFERED: usize = 50;

#[derive(Template)]
#[template(path = "erase.html")]
struct Page<'a> {
    session: &'a Session,
    review: ReviewCard,
    /// The other reviews under the same name, each with its id.
    others: Vec<(String, ReviewCard)>,
    /// There may be more of those than the page has.
    may_be_more: bool,
    id: String,
    back: String,
}

pub(in crate::console) async fn ask(
    Extension(session): Extension<Session>,
    Path(id): Path<String>,
) -> Drawn {
    session.require_admin()?;
    let key = key_of(Kind::Review, &id)?;
    let thread = session.viewer().thread(&key).await?;

    let store = session.whole_account()?.mirror().store();
    let search = reviews_under_same_name(store, &thread.review.record);
    let found = timeout(LONGEST_WAIT, search).await.ok().transpose()?;
    let mut others = Vec::new();
    for other in found.iter().flatten().take(MOST_OFFERED) {
        let thread = session.viewer().thread(&other.key).await?;
        others.push((
            other.key.id.clone(),
            ReviewCard::new(&session, &thread).without_actions(),
        ));
    }
    let page = Page {
        session: &session,
        review: ReviewCard::new(&session, &thread).without_actions(),
        may_be_more: found.is_none_or(|found| found.len() > others.len()),
        others,
        back: record_path(&key),
        id: key.id,
    };
    session.page(Section::REVIEWS, "Erase a reviewer", page)
}

pub(in crate::console) async fn erase(
    Extension(session): Extension<Session>,
    Extension(Posted(form)): Extension<Posted>,
    Path(id): Path<String>,
) -> Drawn {
    let mirror = session.whole_account()?.mirror().clone();
    let mut keys = vec![key_of(Kind::Review, &id)?];
    for other in form.all("also") {
        keys.push(key_of(Kind::Review, other)?);
    }
    for key in &keys {
        mirror
            .record(key)
            .await?
            .ok_or(QueryError::NotFound("review"))?;
    }
    let leaves_others = form
        .all("offered")
        .any(|id| form.all("also").all(|chosen| chosen != id));
    mirror.request_erasure(&keys).await?;

    // The request is stored, so a worker finishes whatever this does not.
    let clearing = tokio::spawn(async move { mirror.clear_now().await });
    let outcome = match timeout(LONGEST_WAIT, clearing).await {
        Ok(Ok(Ok(cleared))) if cleared.left.is_empty() && leaves_others => Outcome::ErasedInPart,
        Ok(Ok(Ok(cleared))) if cleared.left.is_empty() => Outcome::Erased,
        _ => Outcome::Erasing,
    };
    outcome.show_at(&record_path(&keys[0]))
}
