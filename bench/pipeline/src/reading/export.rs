//! The speed and memory of a first SQL export, beside reading the same records as JSON.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::account::LargeAccount;
use crate::Rows;
use crate::process::Process;

pub(super) fn time(account: &LargeAccount, postgres: Option<&str>) -> Result<Rows> {
    let sqlite = format!(
        "sqlite:{}",
        account.mirror.path().join("export.db").display()
    );
    let mut rows = vec![
        ("JSON lines, thrown away", time_one(account, &["export"])?),
        ("SQLite", time_one(account, &["export", "--to", &sqlite])?),
    ];
    if let Some(url) = postgres {
        rows.push(("Postgres", time_one(account, &["export", "--to", url])?));
    }
    Ok(rows)
}

fn time_one(account: &LargeAccount, arguments: &[&str]) -> Result<String> {
    let started = Instant::now();
    let mut process = Process(
        account
            .mirror
            .command(arguments)
            .stdout(Stdio::null())
            .spawn()?,
    );
    let mut peak = 0.0;
    let status = loop {
        // The figure goes when the process ends, so this keeps the last that was seen.
        peak = process.peak_mib().unwrap_or(peak);
        match process.0.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    ensure!(status.success(), "the export failed");
    let rate = account.records as f64 / started.elapsed().as_secs_f64();
    Ok(format!("{rate:.0} ({peak:.0})"))
}
