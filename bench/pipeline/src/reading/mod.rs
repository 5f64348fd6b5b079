//! The API, the console and the SQL export of the built command line, on a large account.

mod account;
mod export;
mod reads;
mod requests;

use std::path::Path;

use anyhow::Result;

use self::account::LargeAccount;
use crate::print_table;

pub(crate) async fn report(cli: &Path, sizes: &[usize], postgres: Option<&str>) -> Result<()> {
    let mut tables = [
        "The account",
        "From a change to a waiting request's answer",
        "The API: p95 in ms",
        "The console: p95 in ms (KB)",
        "DynamoDB requests, read units (rows)",
        "SQL export: rows a second (peak MiB)",
    ]
    .map(|corner| (corner, Vec::new()));
    for &locations in sizes {
        let title = format!("{locations} locations");
        eprintln!("{title}: importing");
        let (account, sizes) = LargeAccount::import(cli, locations).await?;
        eprintln!("{title}: measuring");
        let waits = requests::time_waits(&account).await?;
        account.restore_reconciler_state().await?;
        let (_server, url) = account.mirror.web().await?;
        let figures = [
            sizes,
            waits,
            requests::time_api(&account, &url).await?,
            requests::time_console(&account, &url).await?,
            reads::count(&account).await?,
            export::time(&account, postgres)?,
        ];
        for ((_, cases), rows) in tables.iter_mut().zip(figures) {
            cases.push((title.clone(), rows));
        }
    }
    for (corner, cases) in &tables {
        print_table(corner, cases);
    }
    Ok(())
}
