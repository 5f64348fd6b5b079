//! The operator's overview of all accounts, and the switch between them.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use futures::{StreamExt, stream};
use mirror_model::Account;
use mirror_query::{QueryError, Scope};

use super::named;
use crate::accounts::Accounts;
use crate::console::guard::Posted;
use crate::console::layout::{Drawn, Section};
use crate::console::parts::{BAD, Badge, Ever, GOOD, Prose, WARN, grouped};
use crate::console::session::{self, Session};
use crate::console::sign_in::go_to;
use crate::problem::Problem;
use crate::site::Site;

const READ_AT_ONCE: usize = 16;

#[derive(Template)]
#[template(path = "accounts.html")]
struct Page<'a> {
    session: &'a Session,
    rows: Vec<Row>,
}

struct Row {
    account: Account,
    health: Badge,
    problems: Vec<Prose>,
    last_webhook: Option<Ever>,
    /// Its stores, and what needs attention. Unset until its summaries are built.
    counts: Option<(String, String)>,
}

pub(in crate::console) async fn show(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
) -> Drawn {
    let accounts = &for_operator(&site, &session)?;
    let row = |account: Account| async move {
        // One account that cannot be read must not hide the others.
        read_row(accounts, &account)
            .await
            .unwrap_or_else(|problem| Row {
                account,
                health: Badge::new(BAD, "Cannot be read"),
                problems: vec![Prose::sentence(&problem.detail)],
                last_webhook: None,
                counts: None,
            })
    };
    let rows = stream::iter(accounts.labels().await?).map(row);
    let mut rows: Vec<_> = rows.buffered(READ_AT_ONCE).collect().await;
    rows.sort_by_key(|row| row.problems.is_empty());
    let page = Page {
        session: &session,
        rows,
    };
    session.page(Section::ACCOUNTS, "All accounts", page)
}

async fn read_row(accounts: &Arc<Accounts>, account: &Account) -> Result<Row, Problem> {
    let opened = accounts.site_of(account).await?;
    let site = opened.ok_or(QueryError::NotFound("account"))?.site;
    let viewer = site.viewer(Scope::Account);
    let status = site.checkup(viewer.whole_account()?).await?.status;
    let counts = match viewer.stores(&[]).await {
        Ok(stores) => {
            let troubles: u32 = viewer.troubles(&stores).await?.values().sum();
            Some((grouped(stores.active().count()), grouped(troubles)))
        }
        Err(QueryError::NotSummarized) => None,
        Err(error) => return Err(error.into()),
    };
    let health = if !status.healthy {
        Badge::new(BAD, "Needs a look")
    } else if status.api_key == "missing" {
        Badge::new(WARN, "No API key")
    } else {
        Badge::new(GOOD, "Healthy")
    };
    Ok(Row {
        account: account.clone(),
        health,
        problems: Vec::from_iter(
            status
                .problems
                .iter()
                .map(|it| Prose::unlinked_sentence(it)),
        ),
        last_webhook: Some(Ever::at(status.last_delivery_at)),
        counts,
    })
}

pub(in crate::console) async fn switch(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    Extension(Posted(typed)): Extension<Posted>,
    headers: HeaderMap,
) -> Drawn {
    let account = named("account", typed.text("account"))?;
    let opened = for_operator(&site, &session)?.site_of(&account).await?;
    opened.ok_or(QueryError::NotFound("account"))?;
    Ok(go_to("/", session::switch(&headers, &account)))
}

/// To anyone else, these pages do not exist.
fn for_operator(site: &Site, session: &Session) -> Result<Arc<Accounts>, Problem> {
    let accounts = site.accounts.upgrade().filter(|_| session.is_operator);
    Ok(accounts.ok_or(QueryError::NotFound("page"))?)
}
