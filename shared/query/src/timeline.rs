//! Everything that happened to one record, in order.

use futures::future::ready;
use futures::{StreamExt, TryStreamExt};
use mirror_model::{
    Change, Delivery, Origin, Outcome, Pending, Record, RecordKey, Time, is_placeholder,
};
use mirror_pipeline::feed::EntryKey;
use mirror_pipeline::{LogEntry, Mirror, Span, StoreResult, pages};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::queries::Queries;
use crate::summary::View;
use crate::text::cell;

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Step {
    #[schema(value_type = String, format = DateTime)]
    pub time: Time,
    #[serde(rename = "step")]
    pub kind: StepKind,
    /// What happened, in a sentence.
    pub summary: String,
    /// The delivery, the change or the pending read, as JSON.
    #[schema(value_type = Object)]
    pub detail: Value,
}

impl Step {
    fn new(time: Time, kind: StepKind, summary: String, detail: impl Serialize) -> Self {
        Self {
            time,
            kind,
            summary,
            detail: json!(detail),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    Delivery,
    Change,
    /// The last read over REST, or the fact that there has been none.
    Read,
    /// A read that has yet to be made.
    Pending,
}

impl Queries {
    /// Everything that happened to one record. It reads the whole log if the summaries cannot help:
    /// because they are not built, or trail, or may not be read with the caller's permissions.
    pub async fn timeline(&self, key: &RecordKey) -> StoreResult<Vec<Step>> {
        match self.view().await {
            Ok(view) if view.trails_since.is_none() => {
                let entries = self.entries_about(&view, key, usize::MAX).await?;
                steps(&self.mirror, key, entries).await
            }
            _ => timeline(&self.mirror, key).await,
        }
    }

    /// About `limit` of the latest log entries that concern a record.
    pub(crate) async fn entries_about(
        &self,
        view: &View,
        key: &RecordKey,
        limit: usize,
    ) -> StoreResult<Vec<LogEntry>> {
        let trail = view.draft.trail(key, limit).await?;
        let mut entries = self.log.log_entries(&trail).await?;
        entries.retain(|entry| is_about(entry, key));
        Ok(entries)
    }
}

/// The steps in order of time, with a pending read last. There are none for an unknown record.
///
/// It reads all 30 days of the log. [`Queries::timeline`] does not.
pub async fn timeline(mirror: &Mirror, key: &RecordKey) -> StoreResult<Vec<Step>> {
    let deliveries = pages::deliveries(mirror.store(), Span::ALL).map_ok(LogEntry::Delivery);
    let changes = pages::changes(mirror.store(), Span::ALL).map_ok(LogEntry::Change);
    let about_it = (deliveries.chain(changes)).try_filter(|entry| ready(is_about(entry, key)));
    steps(mirror, key, about_it.try_collect().await?).await
}

fn is_about(entry: &LogEntry, key: &RecordKey) -> bool {
    match entry {
        LogEntry::Change(change) => change.key == *key,
        LogEntry::Delivery(delivery) => {
            // A delivery that was not applied lists no records, yet it may explain a missing one.
            let mentions = delivery.outcome != Outcome::Applied && delivery.body.contains(&key.id);
            mentions || delivery.records.contains(key)
        }
    }
}

/// The steps for a record's log entries, and for its reads.
pub(crate) async fn steps(
    mirror: &Mirror,
    key: &RecordKey,
    mut entries: Vec<LogEntry>,
) -> StoreResult<Vec<Step>> {
    // A delivery comes before a change of the same instant.
    entries.sort_by_cached_key(|entry| (matches!(entry, LogEntry::Change(_)), EntryKey::of(entry)));
    let mut steps = Vec::from_iter(entries.iter().map(|entry| match entry {
        LogEntry::Delivery(delivery) => delivered(delivery),
        LogEntry::Change(change) => changed(change),
    }));
    if let Some(record) = mirror.record(key).await? {
        steps.push(last_read(&record));
        if let Some(pending) = &record.tracking.pending {
            let is_readable = mirror.readable().await?.reads(key.kind);
            steps.push(pending_read(&record, pending, is_readable));
        }
    }
    steps.sort_by_key(|step| (step.kind == StepKind::Pending, step.time));
    Ok(steps)
}

fn delivered(delivery: &Delivery) -> Step {
    let event = delivery.event.as_deref().unwrap_or("a webhook");
    let mut summary = format!("{event} arrived and was {}", delivery.outcome);
    if let Some(cause) = &delivery.cause {
        summary += &format!(": {cause}");
    }
    Step::new(delivery.received_at, StepKind::Delivery, summary, delivery)
}

fn changed(change: &Change) -> Step {
    let origin = match change.origin {
        Origin::Webhook => "webhook",
        Origin::Recovered => "recovered: its webhook had not come",
        Origin::Polled => "polled: the vendor sends no webhook for this",
        Origin::Backfill => "backfill",
        Origin::Erasure => "erasure",
    };
    let mut summary = format!("version {} {} ({origin})", change.version, change.action);
    if let Some(before) = &change.before {
        let shown = |value: Option<&Value>| {
            value.map_or("nothing".into(), |value| format!("{:.40}", cell(value)))
        };
        for field in &change.changed {
            let is_value = |value: &&Value| !is_placeholder(field, value);
            let (was, is) = (before.get(field), change.after.get(field));
            summary += &match (was.filter(is_value), is.filter(is_value)) {
                (None, None) => format!("; {field}"),
                (was, is) => format!("; {field} {} → {}", shown(was), shown(is)),
            };
        }
    }
    Step::new(change.changed_at, StepKind::Change, summary, change)
}

fn last_read(record: &Record) -> Step {
    let tracking = &record.tracking;
    let summary = match tracking.read_at {
        Some(_) if tracking.gone => "REST no longer has it",
        Some(_) if tracking.pending.is_some() => "last read over REST",
        Some(_) => "last read over REST; nothing is pending",
        None => "never read over REST, so its state is what webhooks said",
    };
    let time = tracking.read_at.unwrap_or(record.updated_at);
    let detail = json!({ "read_at": tracking.read_at });
    Step::new(time, StepKind::Read, summary.into(), detail)
}

fn pending_read(record: &Record, pending: &Pending, is_readable: bool) -> Step {
    let mut summary = String::from("a read is due");
    if !is_readable {
        summary += ", once there is an API key and the family is switched on";
    } else if record.version == 0 {
        summary += "; its first change is published after it";
    }
    if let Some(error) = &pending.last_error {
        summary += &format!("; attempt {} failed: {error}", pending.failures);
    }
    Step::new(pending.due, StepKind::Pending, summary, pending)
}
