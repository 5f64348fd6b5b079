//! A FIFO queue in a SQLite file, with the parts of SQS's behaviour that the pipeline relies on.
//!
//! It has a file of its own, so that a long write to the tables never delays an acknowledgement.
//! Callers pass the time, in Unix milliseconds.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use aws_lambda_events::sqs::{SqsEvent, SqsMessage, SqsMessageAttribute};
use mirror_queue::RECEIVED_AT_ATTRIBUTE;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};

use crate::{MOST_BATCH_BYTES, REGION, file, lock, sqlite};

const DEDUPLICATION_MS: i64 = 5 * 60_000;
/// A message that has failed this often is a dead letter.
const MAX_RECEIVES: u32 = 5;
/// The wait after a first failure. It doubles with each one after that.
const FIRST_RETRY_MS: i64 = 1000;
/// Sends that race can be dated this far out of order. More means that the clock was set back.
const RACE_MS: i64 = 1000;
/// After the clock is set back by up to this much, each webhook is dated just after the one before
/// it, so that the later one still wins. After a longer jump that would misdate them for too long.
const LONGEST_LEAD_MS: i64 = 2 * 3_600_000;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        group_id TEXT NOT NULL,
        body TEXT NOT NULL,
        attributes TEXT NOT NULL,
        sent_at INTEGER NOT NULL,
        failures INTEGER NOT NULL DEFAULT 0,
        retry_at INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX IF NOT EXISTS messages_by_group ON messages (group_id, id);
    CREATE TABLE IF NOT EXISTS recent (id TEXT PRIMARY KEY, sent_at INTEGER NOT NULL);
    CREATE INDEX IF NOT EXISTS recent_by_time ON recent (sent_at);
    CREATE TABLE IF NOT EXISTS last_receipt (id INTEGER PRIMARY KEY CHECK (id = 1), at INTEGER NOT NULL);";

const COLUMNS: &str = "id, group_id, body, attributes, sent_at, failures";

/// What is sent. Every attribute has the type `String`.
#[derive(Clone, PartialEq, Eq)]
pub struct Message {
    pub group_id: String,
    pub body: String,
    pub attributes: BTreeMap<String, String>,
}

/// What ingest sends, grouped as it is on SQS.
impl From<&mirror_queue::Message> for Message {
    fn from(message: &mirror_queue::Message) -> Self {
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        Self {
            group_id: message.group(),
            body: message.body().to_owned(),
            attributes: message.attributes().map(owned).collect(),
        }
    }
}

/// A message in the queue.
#[derive(Clone, PartialEq, Eq)]
pub struct Queued {
    pub id: i64,
    pub message: Message,
    sent_at: i64,
    failures: u32,
}

impl Queued {
    pub fn new(id: i64, message: Message, sent_at: i64) -> Self {
        Self {
            id,
            message,
            sent_at,
            failures: 0,
        }
    }

    /// The message as Lambda would pass it to a function, with [`Self::id`] as its message id.
    pub fn to_sqs(&self) -> SqsMessage {
        let mut sqs = SqsMessage::default();
        sqs.message_id = Some(self.id.to_string());
        sqs.body = Some(self.message.body.clone());
        sqs.event_source = Some("aws:sqs".into());
        sqs.aws_region = Some(REGION.into());
        let receives = self.failures + 1;
        sqs.attributes.extend([
            ("ApproximateReceiveCount".into(), receives.to_string()),
            ("MessageGroupId".into(), self.message.group_id.clone()),
            ("SentTimestamp".into(), self.sent_at.to_string()),
        ]);
        for (name, value) in &self.message.attributes {
            let mut attribute = SqsMessageAttribute::default();
            attribute.data_type = Some("String".into());
            attribute.string_value = Some(value.clone());
            sqs.message_attributes.insert(name.clone(), attribute);
        }
        sqs
    }

    fn from_row(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            message: Message {
                group_id: row.get("group_id")?,
                body: row.get("body")?,
                attributes: serde_json::from_str(&row.get::<_, String>("attributes")?)?,
            },
            sent_at: row.get("sent_at")?,
            failures: row.get("failures")?,
        })
    }
}

#[derive(Clone)]
pub struct Queue {
    connection: Arc<Mutex<Connection>>,
}

/// The arguments of one [`Queue::send`].
pub struct Sending {
    pub message: Message,
    pub deduplication_id: String,
    pub now: i64,
}

impl Sending {
    /// As on the stack's queue, a message repeats only another of its own group.
    fn id_within_group(&self) -> String {
        let (group, id) = (&self.message.group_id, &self.deduplication_id);
        match group.ends_with(id) {
            true => id.clone(),
            false => format!("{group} {id}"),
        }
    }
}

impl Queue {
    /// Opens the file, and creates it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Connection> {
            let connection = sqlite(std::path::absolute(path)?)?;
            // This lets the file shrink, and can only be chosen while it is empty.
            if connection.pragma_query_value(None, "page_count", |row| row.get::<_, u32>(0))? == 0 {
                connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
            }
            connection.execute_batch(SCHEMA)?;
            Ok(connection)
        };
        let connection = open().with_context(|| format!("could not open {}", path.display()))?;
        Ok(Self {
            connection: Arc::new(Mutex::new(connection)),
        })
    }

    /// Returns once the message is on disk. A repeat within five minutes succeeds and adds nothing.
    pub fn send(&self, message: &Message, deduplication_id: &str, now: i64) -> Result<()> {
        self.send_all(&[Sending {
            message: message.clone(),
            deduplication_id: deduplication_id.to_owned(),
            now,
        }])
    }

    /// Sends all or none, with one flush.
    pub fn send_all(&self, sends: &[Sending]) -> Result<()> {
        write_all(&mut lock(&self.connection), sends)
    }

    /// The oldest messages that are due, one per group. Unlike SQS, this does not hide them from
    /// the next call, since there is only one reader. If it dies, it gets them again at once.
    pub fn receive(&self, count: u32, now: i64) -> Result<Vec<Queued>> {
        let connection = lock(&self.connection);
        // A retry that is further off than its wait was dated before the clock was set back.
        let mut due = connection.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM messages m WHERE failures < ?1
             AND (retry_at <= ?2 OR retry_at > ?2 + ({FIRST_RETRY_MS} << failures))
             AND NOT EXISTS (SELECT 1 FROM messages
                 WHERE group_id = m.group_id AND id < m.id AND failures < ?1)
             ORDER BY id LIMIT ?3"
        ))?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for queued in due.query_and_then((MAX_RECEIVES, now, count), Queued::from_row)? {
            let queued = queued?;
            bytes += queued.message.body.len();
            batch.push(queued);
            if bytes >= MOST_BATCH_BYTES {
                break;
            }
        }
        Ok(batch)
    }

    /// Deletes the messages that were handled, and schedules a retry for those that `failed`.
    pub fn settle(
        &self,
        batch: &[Queued],
        failed: impl Fn(&Queued) -> bool,
        now: i64,
    ) -> Result<()> {
        let mut connection = lock(&self.connection);
        let write = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for queued in batch {
            if !failed(queued) {
                let delete = "DELETE FROM messages WHERE id = ?1";
                write.prepare_cached(delete)?.execute([queued.id])?;
                continue;
            }
            write.execute(
                "UPDATE messages SET failures = failures + 1, retry_at = ?2 WHERE id = ?1",
                (queued.id, now + (FIRST_RETRY_MS << queued.failures)),
            )?;
            if queued.failures + 1 == MAX_RECEIVES {
                tracing::error!(
                    message_id = queued.id,
                    "a delivery is now a dead letter: run `listings-mirror replay --dead-letters` once the cause is fixed"
                );
            }
        }
        Ok(write.commit()?)
    }

    /// The next dead letter after the one with this id. Settling it as handled removes it.
    pub fn dead_letter_after(&self, id: i64) -> Result<Option<Queued>> {
        let connection = lock(&self.connection);
        let mut dead = connection.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM messages WHERE failures >= ?1 AND id > ?2 ORDER BY id LIMIT 1"
        ))?;
        let mut found = dead.query_and_then((MAX_RECEIVES, id), Queued::from_row)?;
        found.next().transpose()
    }

    pub fn depth(&self) -> Result<Depth> {
        Ok(lock(&self.connection).query_row(
            "SELECT count(*) FILTER (WHERE failures < ?1), count(*) FILTER (WHERE failures >= ?1)
             FROM messages",
            [MAX_RECEIVES],
            |row| {
                Ok(Depth {
                    waiting: row.get(0)?,
                    dead_letters: row.get(1)?,
                })
            },
        )?)
    }

    /// When the message that has waited longest was sent. Dead letters do not count.
    pub fn oldest_sent_at(&self) -> Result<Option<i64>> {
        let oldest = "SELECT sent_at FROM messages WHERE failures < ?1 ORDER BY id LIMIT 1";
        let found = lock(&self.connection).query_row(oldest, [MAX_RECEIVES], |row| row.get(0));
        Ok(found.optional()?)
    }

    /// Writes to the disk all that sending a message of this size would, and leaves no message.
    pub fn try_write(&self, bytes: usize) -> Result<()> {
        let mut connection = lock(&self.connection);
        ensure!(
            file::path_of(&connection)?.exists(),
            "its file has been removed"
        );
        let write = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        write.execute("INSERT OR REPLACE INTO recent VALUES ('', 0)", [])?;
        write.execute(
            "INSERT INTO messages (id, group_id, body, attributes, sent_at) VALUES (-1, '', ?1, '', 0)",
            [" ".repeat(bytes)],
        )?;
        write.execute("DELETE FROM messages WHERE id = -1", [])?;
        Ok(write.commit()?)
    }

    /// Adds the messages of another queue's file that this one lacks.
    pub fn take_over(&self, other: &Path) -> Result<()> {
        let (connection, other) = (lock(&self.connection), std::path::absolute(other)?);
        connection.execute("ATTACH ?1 AS other", [other.to_string_lossy()])?;
        let copied = connection.execute_batch(
            "INSERT INTO main.messages (group_id, body, attributes, sent_at)
             SELECT group_id, body, attributes, sent_at FROM other.messages o
             WHERE NOT EXISTS (SELECT 1 FROM main.messages
                 WHERE group_id = o.group_id AND sent_at = o.sent_at)
             ORDER BY id",
        );
        connection.execute_batch("DETACH other")?;
        Ok(copied?)
    }

    /// Replaces the body of each webhook for which `rewrite` gives another, dead letters included.
    /// It is passed the webhook's bytes and when it was sent.
    pub fn rewrite(&self, rewrite: impl Fn(&[u8], i64) -> Option<String>) -> Result<()> {
        let next = format!("SELECT {COLUMNS} FROM messages WHERE id > ?1 ORDER BY id LIMIT 1");
        let mut id = 0;
        loop {
            let connection = lock(&self.connection);
            let mut select = connection.prepare_cached(&next)?;
            let found = select
                .query_and_then([id], Queued::from_row)?
                .next()
                .transpose()?;
            let Some(Queued {
                id: found_id,
                mut message,
                sent_at,
                ..
            }) = found
            else {
                return Ok(());
            };
            id = found_id;
            let attribute = |name: &str| message.attributes.get(name).map(String::as_str);
            let decoded = mirror_queue::decode(&message.body, attribute);
            let bytes = decoded.map_or_else(|_| message.body.clone().into_bytes(), |it| it.bytes);
            if let Some(body) = rewrite(&bytes, sent_at) {
                mirror_queue::mark_as_text(&mut message.attributes);
                let update = "UPDATE messages SET body = ?2, attributes = ?3 WHERE id = ?1";
                connection.execute(
                    update,
                    (id, body, serde_json::to_string(&message.attributes)?),
                )?;
            }
        }
    }

    /// Gives some of the space that a backlog took back to the file system.
    pub fn shrink(&self) -> Result<()> {
        let connection = lock(&self.connection);
        if file::can_shrink(&connection)? {
            file::shrink(&connection)?;
        }
        Ok(())
    }

    /// Clears handled messages from the journal. The file itself needs no rewriting, which would
    /// keep webhooks out, because a message is overwritten as it is deleted.
    pub fn compact(&self) -> Result<()> {
        let path = file::path_of(&lock(&self.connection))?;
        file::clear_journal(&path)
    }
}

fn write_all(connection: &mut Connection, sends: &[Sending]) -> Result<()> {
    let write = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // A file from before there was this table has the time of its last send in `recent`.
    let last =
        "SELECT coalesce((SELECT at FROM last_receipt), (SELECT max(sent_at) FROM recent), 0)";
    let mut last_receipt: i64 = write
        .prepare_cached(last)?
        .query_row([], |row| row.get(0))?;
    for send in sends {
        let (message, now) = (&send.message, send.now);
        let forget = "DELETE FROM recent WHERE sent_at <= ?1 OR sent_at > ?2";
        write
            .prepare_cached(forget)?
            .execute([now - DEDUPLICATION_MS, now + RACE_MS])?;
        let remember = "INSERT OR IGNORE INTO recent VALUES (?1, ?2)";
        if write
            .prepare_cached(remember)?
            .execute((send.id_within_group(), now))?
            == 1
        {
            let mut attributes = message.attributes.clone();
            if (RACE_MS..LONGEST_LEAD_MS).contains(&(last_receipt - now)) {
                last_receipt += 1;
                if let Some(received_at) = attributes.get_mut(RECEIVED_AT_ATTRIBUTE) {
                    *received_at = last_receipt.to_string();
                }
            } else {
                last_receipt = now;
            }
            let attributes = serde_json::to_string(&attributes)?;
            let add = "INSERT INTO messages (group_id, body, attributes, sent_at) VALUES (?1, ?2, ?3, ?4)";
            let values = (&message.group_id, &message.body, attributes, now);
            write.prepare_cached(add)?.execute(values)?;
        }
    }
    let note = "INSERT OR REPLACE INTO last_receipt VALUES (1, ?1)";
    write.prepare_cached(note)?.execute([last_receipt])?;
    Ok(write.commit()?)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Depth {
    pub waiting: u64,
    pub dead_letters: u64,
}

/// A batch as Lambda would pass it to a function.
pub fn sqs_event(batch: &[Queued]) -> Result<SqsEvent> {
    let mut event = SqsEvent::default();
    event.records.extend(batch.iter().map(Queued::to_sqs));
    Ok(event)
}
