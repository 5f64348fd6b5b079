//! Starts the relay when there is something for it to send, and no run to send it. Each start may
//! take a copy of the function from those that ingest needs.

use std::collections::BTreeSet;

use mirror_deployment::Deployment;
use mirror_model::{Account, Alert};
use mirror_pipeline::{Clock, LogEntry, SystemClock};

pub(crate) async fn wake_relay(deployment: &Deployment, entries: &[LogEntry]) {
    let mut accounts = Vec::new();
    for account in BTreeSet::from_iter(entries.iter().map(LogEntry::account)) {
        if has_work(deployment, account, entries).await && !is_running(deployment, account).await {
            accounts.push(account.clone());
        }
    }
    if !accounts.is_empty() {
        deployment.host().wake_relay(&accounts).await;
    }
}

async fn is_running(deployment: &Deployment, account: &Account) -> bool {
    let store = deployment.store_of(account);
    let is_running = mirror_relay::is_running(&*store, SystemClock.now());
    is_running.await.unwrap_or(false)
}

async fn has_work(deployment: &Deployment, account: &Account, entries: &[LogEntry]) -> bool {
    let max_rating = deployment.config().settings.alert_max_rating;
    let is_work = |entry: &LogEntry| match entry {
        LogEntry::Change(change) => {
            deployment.has_alert_email() && Alert::for_change(change, max_rating).is_some()
        }
        LogEntry::Delivery(delivery) => delivery.is_probe(),
    };
    let mut its_entries = entries.iter().filter(|entry| entry.account() == account);
    if its_entries.any(is_work) {
        return true;
    }
    let items = deployment.config_items(account);
    mirror_relay::has_destinations(&*items)
        .await
        .unwrap_or(true)
}
