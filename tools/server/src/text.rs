//! Every place in a directory that can hold a review's text, other than the tables' own items.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use mirror_local::bus::Stored;
use mirror_local::outbox;
use mirror_model::{Change, Time};
use mirror_pipeline::removals::{Redactor, TextHolder};
use mirror_pipeline::{BusEvent, resource_of};
use tokio::task::spawn_blocking;

use crate::data_dir::DataDir;
use crate::files::{RESERVED_BYTES, has_room};
use crate::layout::{LOG_TABLE, accounts_in};
use crate::scratch;
use crate::swap::set_aside_at;

pub(crate) struct DirectoryText(pub(crate) DataDir);

#[async_trait]
impl TextHolder for DirectoryText {
    async fn clear_quotes_of(&self, texts: &[&str]) {
        let quotes = |mail: &outbox::Mail| {
            mail.about.is_none() && texts.iter().any(|text| mail.quotes(text))
        };
        if let Err(error) = outbox::delete_where(&self.0.outbox(), quotes) {
            tracing::error!(%error, "the outbox could not be cleared");
        }
    }

    async fn clear(&self, redactor: &Redactor, tables_changed: bool) -> Result<(), String> {
        let (dir, redactor) = (self.0.clone(), redactor.clone());
        let clear = move || {
            // A failure in one place does not keep the text in the next.
            let results = [
                dir.dynamodb
                    .refresh_stream(LOG_TABLE)
                    .context("the log's stream"),
                clear_bus(&dir, &redactor),
                clear_outbox(&dir, &redactor).context("the outbox"),
                clear_queue(&dir, &redactor).context("the queue"),
                clear_copies(dir.path(), redactor.latest_at()).context("what a restore left"),
                clear_unused_space(&dir, tables_changed).context("unused space in the database"),
            ];
            Vec::from_iter(
                results
                    .into_iter()
                    .filter_map(|it| Some(format!("{:#}", it.err()?))),
            )
        };
        let left = spawn_blocking(clear)
            .await
            .map_err(|error| error.to_string())?;
        if left.is_empty() {
            Ok(())
        } else {
            Err(left.join("; "))
        }
    }
}

fn clear_bus(dir: &DataDir, redactor: &Redactor) -> Result<()> {
    let resource = resource_of(&dir.account);
    dir.bus_file().rewrite(|event| {
        // An event that names no account is from before there were further ones.
        let is_its_own = match event.resources.first() {
            Some(named) => *named == resource,
            None => !dir.is_further(),
        };
        is_its_own.then(|| redacted_detail(event, redactor))?
    })
}

fn redacted_detail(event: &Stored, redactor: &Redactor) -> Option<String> {
    let detail = event.detail.get();
    if event.source == BusEvent::VENDOR_SOURCE {
        return redactor.redacted_body(detail.as_bytes(), event.time.parse().ok()?);
    }
    let mut change: Change = serde_json::from_str(detail).ok()?;
    redactor
        .redact_change(&mut change)
        .then(|| BusEvent::of_change(&change).detail)
}

/// An earlier release purged accounts without listing them or clearing their events. Those are the
/// ones whose label is not in use, or came into use later.
pub(crate) async fn clear_bus_of_unlisted_accounts(dir: &DataDir) -> Result<()> {
    let labels = accounts_in(dir.path())?;
    let mut in_use_since = BTreeMap::from_iter(labels.iter().map(|label| (resource_of(label), 0)));
    for member in dir.deployment().await?.registry().further().await? {
        in_use_since.insert(resource_of(&member.account), member.added_at.seconds());
    }
    let is_purged = move |event: &Stored| {
        let (resource, time) = (*event.resources.first()?, event.time.parse::<Time>().ok()?);
        Some(
            in_use_since
                .get(resource)
                .is_none_or(|since| time.seconds() < *since),
        )
    };
    let (bus, everything) = (dir.bus_file(), Redactor::of_whole_account());
    let clear = move || {
        bus.rewrite(|event| is_purged(event)?.then(|| redacted_detail(event, &everything))?)
    };
    spawn_blocking(clear).await?
}

fn clear_outbox(dir: &DataDir, redactor: &Redactor) -> Result<()> {
    // Only an earlier release mailed a further account's alerts, with its label in the subject.
    let label = format!("[{}] ", dir.account);
    let is_removed = |mail: &outbox::Mail| match &mail.about {
        None => {
            dir.is_further() && redactor.has_purged(None, &[], Time::MIN) && mail.quotes(&label)
        }
        Some(_) if dir.is_further() => false,
        Some(records) => {
            records.iter().any(|key| redactor.has_erased(key))
                || redactor.has_purged(None, records, Time::MIN)
        }
    };
    Ok(outbox::delete_where(&dir.outbox(), is_removed)?)
}

fn clear_queue(dir: &DataDir, redactor: &Redactor) -> Result<()> {
    let queue = dir.queue()?;
    queue.rewrite(|body, sent_at| redactor.redacted_body(body, Time::from_millis(sent_at)))?;
    queue.compact()
}

/// These are whole databases, maybe damaged ones, so they are deleted and not edited.
fn clear_copies(path: &Path, removed_at: Time) -> Result<()> {
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if set_aside_at(&entry.file_name().to_string_lossy()).is_some_and(|at| at <= removed_at) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    scratch::clear_abandoned(path)
}

/// SQLite zeroes what is overwritten, but not the copies that it leaves when it moves rows between
/// pages, nor what an earlier release overwrote. Only a rewrite of the file is sure to.
fn clear_unused_space(dir: &DataDir, tables_changed: bool) -> Result<()> {
    dir.dynamodb.clear_journal()?;
    if !tables_changed {
        return Ok(());
    }
    let needed = dir.tables_bytes() * 2;
    ensure!(
        has_room(dir.path(), needed),
        "clearing it needs {} MiB free on the disk: free some space, and `serve` then does it",
        (needed + RESERVED_BYTES).div_ceil(1 << 20)
    );
    dir.compact()
}
