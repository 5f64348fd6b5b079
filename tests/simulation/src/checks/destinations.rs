//! Promise 9: every destination gets all that it asked for.
//!
//! What is owed is worked out from the log and from what ingest acknowledged, never from the feed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mirror_model::{Change, Origin};
use mirror_pipeline::LogEntry;
use serde_json::Value;

use super::{Promise, Violation};
use crate::downstream::{Downstream, Receiver, Request, is_up_to_date};

pub(super) fn got_everything(side: &Downstream, log: &[LogEntry]) -> Vec<Violation> {
    let seen = side.seen();
    let taken_by = |receiver| Vec::from_iter(seen.taken.iter().filter(|one| one.to == receiver));
    let changes: Vec<_> = (log.iter())
        .filter_map(|entry| match entry {
            LogEntry::Change(change) => Some(change),
            LogEntry::Delivery(_) => None,
        })
        .collect();
    let (mut rebuilt, forwarded): (Vec<_>, Vec<_>) = (taken_by(Receiver::Vendor).into_iter())
        .partition(|request| request.headers.contains_key("x-mirror-origin"));
    rebuilt.extend(&seen.refused_without_id);
    rebuilt.retain(|it| {
        it.headers
            .get("x-mirror-origin")
            .is_some_and(|it| it == "recovered")
    });

    let mut violations = every_change(side, &changes, &taken_by(Receiver::Changes));
    violations.extend(every_webhook(side, &forwarded));
    violations.extend(super::rebuilt::match_the_originals(side, &rebuilt));
    violations
}

pub(super) async fn are_up_to_date(side: &Arc<Downstream>) -> Vec<Violation> {
    let rows = side.destinations().await.into_iter();
    rows.filter(|row| !is_up_to_date(row))
        .map(|row| {
            let detail = format!("a destination has not caught up: {row:?}");
            Promise::DestinationsGetAll.broken("Relay", detail)
        })
        .collect()
}

fn broken(change: &Change, what: &str) -> Violation {
    let Change { key, version, .. } = change;
    let detail = format!("{key} v{version} {what}");
    Promise::DestinationsGetAll.broken(&key.id, detail)
}

fn parsed(body: &str) -> Value {
    serde_json::from_str(body).unwrap_or_default()
}

/// Each change that the filter asks for came as it was logged, under one id that is its own.
fn every_change(side: &Downstream, changes: &[&Change], taken: &[&Request]) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut bodies_by_id = BTreeMap::new();
    for request in taken {
        let id = &request.headers["webhook-id"];
        if *bodies_by_id.entry(id).or_insert(&request.body) != &request.body {
            let detail = format!("two different changes were sent as {id}");
            violations.push(Promise::DestinationsGetAll.broken(&request.body, detail));
        }
    }
    let mut received = BTreeMap::<String, Vec<Change>>::new();
    for body in bodies_by_id.into_values() {
        match serde_json::from_value::<Change>(parsed(body)["data"].take()) {
            Ok(change) => received.entry(change.log_id()).or_default().push(change),
            Err(error) => {
                let detail = format!("a message holds no change ({error}): {body}");
                violations.push(Promise::DestinationsGetAll.broken(body, detail));
            }
        }
    }
    let kinds = &side.plan.kinds;
    for &change in changes {
        let is_asked_for = change.origin != Origin::Backfill
            && (kinds.is_empty() || kinds.contains(&change.key.kind));
        let copies = received.remove(&change.log_id()).unwrap_or_default();
        let what = match (is_asked_for, &copies[..]) {
            (false, []) => continue,
            (true, [copy]) if copy == change => continue,
            (false, _) => "was sent to the `changes` destination, which had not asked for it",
            (true, []) => "never reached the `changes` destination",
            (true, [_]) => "reached the `changes` destination altered",
            (true, _) => "was sent to the `changes` destination under two ids",
        };
        violations.push(broken(change, what));
    }
    violations
}

/// The exact bytes of each webhook that ingest acknowledged came.
fn every_webhook(side: &Downstream, taken: &[&Request]) -> Vec<Violation> {
    let received: BTreeSet<_> = taken.iter().map(|one| one.body.as_bytes()).collect();
    let journal = side.world.journal();
    (journal.acknowledged.iter())
        .filter(|(_, body)| !received.contains(&body[..]))
        .map(|(at, body)| {
            let text = String::from_utf8_lossy(body);
            let detail =
                format!("the webhook of {at} never reached the `vendor` destination: {text}");
            Promise::DestinationsGetAll.broken(&text, detail)
        })
        .collect()
}
