//! Removes a reviewer's personal data from the records and the log.
//!
//! The records are marked first, so nothing that is written from then on holds the data. It is safe
//! to run again after an interruption.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use mirror_model::{Delivery, Kind, Record, RecordKey, rules};
use serde::Serialize;

use crate::ledger::Ledger;
use crate::{Listing, Span, StoreResult, health, pages};

/// How many of each were cleared.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Erasure {
    pub replies: u64,
    pub deliveries: u64,
    pub changes: u64,
}

pub(crate) async fn erase_review(ledger: &Ledger, key: &RecordKey) -> StoreResult<Option<Erasure>> {
    let Some(review) = ledger
        .record(key)
        .await?
        .filter(|_| key.kind == Kind::Review)
    else {
        return Ok(None);
    };
    erase_record(ledger, &review).await?;
    let mut erased = BTreeSet::from([key.clone()]);
    let (mut erasure, store) = (Erasure::default(), ledger.store());

    // Every reply is looked at, since a deleted one is no longer among its review's children.
    let mut replies = pages::records(store, Listing::ById(Kind::Reply));
    while let Some(reply) = replies.try_next().await? {
        if reply.parent().as_ref() == Some(key) {
            erase_record(ledger, &reply).await?;
            erased.insert(reply.key);
            erasure.replies += 1;
        }
    }

    // A delivery that could not be decoded names no record, and may still hold the review.
    let id = key.id.to_lowercase();
    let is_about = |delivery: &Delivery| match &delivery.records[..] {
        [] => (String::from_utf8_lossy(&delivery.bytes()).to_lowercase()).contains(&id),
        records => records.iter().any(|record| erased.contains(record)),
    };
    let mut deliveries = pages::deliveries(store, Span::ALL);
    while let Some(mut delivery) = deliveries.try_next().await? {
        if is_about(&delivery) {
            delivery.redact();
            store.log_delivery(&delivery).await?;
            erasure.deliveries += 1;
        }
    }

    let mut changes = pages::changes(store, Span::ALL);
    while let Some(mut change) = changes.try_next().await? {
        if erased.contains(&change.key) {
            change.redact();
            store.rewrite_change(&change).await?;
            erasure.changes += 1;
        }
    }
    Ok(Some(erasure))
}

async fn erase_record(ledger: &Ledger, record: &Record) -> StoreResult<()> {
    let readable = health::readable(ledger).await?;
    let rule = |record: Option<&Record>, context: &rules::Context| rules::erase(record?, context);
    ledger
        .revise(&record.key, Some(record), &readable, rule)
        .await
        .map(drop)
}
