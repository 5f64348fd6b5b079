//! The operator's overview of all accounts.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use futures::{StreamExt, stream};
use mirror_model::Account;
use mirror_query::{QueryError, Scope};

use crate::accounts::Accounts;
use crate::console::address;
use crate::console::layout::{Drawn, Section};
use crate::console::parts::{BAD, Badge, Ever, GOOD, Prose, WARN, grouped};
use crate::console::session::Session;
use crate::problem::Problem;

const READ_AT_ONCE: usize = 16;

#[derive(Template)]
#[template(path = "accounts.html")]
struct Page {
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
    Extension(accounts): Extension<Arc<Accounts>>,
    Extension(session): Extension<Session>,
) -> Drawn {
    if !session.is_operator {
        return Err(QueryError::NotFound("page").into());
    }
    let accounts = &accounts;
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
    session.page(Section::ACCOUNTS, "All accounts", Page { rows })
}

async fn read_row(accounts: &Accounts, account: &Account) -> Result<Row, Problem> {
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
        problems: Vec::from_iter(status.problems.iter().map(|it| Prose::sentence(it))),
        last_webhook: Some(Ever::at(status.last_delivery_at)),
        counts,
    })
}
