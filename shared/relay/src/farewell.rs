//! Tells an account's destinations that all of its records are purged.
//!
//! The feed and the destinations are about to be deleted too, so this cannot wait for a turn. The
//! process that purges sends the messages itself, and deletes nothing until they are taken.

use futures::{StreamExt, TryStreamExt, stream};
use mirror_model::{Change, SECOND};
use mirror_pipeline::LogEntry;
use mirror_pipeline::feed::{EntryKey, MirrorId};

use crate::compose::{Composer, Content};
use crate::destination::{Destination, DestinationName};
use crate::error::RelayError;
use crate::relay::Relay;
use crate::roster::Tracked;
use crate::target::Target;

const ATTEMPTS: u32 = 3;
const IN_FLIGHT: usize = 8;

/// The destinations that keep copies of an account's records.
pub struct Farewell<'a> {
    relay: &'a Relay,
    reachable: Vec<Tracked>,
    /// Those that are paused or disabled, and so are sent nothing.
    pub stopped: Vec<DestinationName>,
}

impl Relay {
    pub async fn farewell(&self) -> Result<Farewell<'_>, RelayError> {
        let mut farewell = Farewell {
            relay: self,
            reachable: Vec::new(),
            stopped: Vec::new(),
        };
        for tracked in self.roster().await?.tracked {
            let destination = &tracked.destination;
            let keeps_copies = matches!(
                destination.target(),
                Target::Changes(_) | Target::Postgres(_)
            );
            if !keeps_copies {
                continue;
            }
            if destination.paused || tracked.progress.value.disabled_at.is_some() {
                farewell.stopped.push(tracked.destination.name);
            } else {
                farewell.reachable.push(tracked);
            }
        }
        Ok(farewell)
    }
}

impl Farewell<'_> {
    /// Deletes the account's rows from each `postgres` destination.
    pub async fn empty_tables(&self, id: &MirrorId) -> Result<(), RelayError> {
        for Tracked { destination, .. } in &self.reachable {
            if let Target::Postgres(database) = destination.target() {
                let address = database.address().await?;
                let deleted = mirror_sql::remove_account(&address, &self.relay.account, id).await;
                deleted.map_err(|error| not_told(destination, error.to_string()))?;
            }
        }
        Ok(())
    }

    /// Sends these deletions to each `changes` destination.
    pub async fn announce(&self, deletions: &[Change]) -> Result<(), RelayError> {
        for tracked in &self.reachable {
            let destination = &tracked.destination;
            if destination.keeps_tables() {
                continue;
            }
            let composer = Composer::of(self.relay, tracked)?;
            let mut messages = Vec::new();
            for deletion in deletions {
                let entry = LogEntry::Change(deletion.clone());
                for (index, content) in composer.messages(&entry).await? {
                    messages.push((self.relay.message_id(&EntryKey::of(&entry), index), content));
                }
            }
            let sends =
                stream::iter(messages).map(|(id, content)| self.send(destination, id, content));
            sends
                .buffer_unordered(IN_FLIGHT)
                .try_collect::<()>()
                .await?;
        }
        Ok(())
    }

    async fn send(
        &self,
        destination: &Destination,
        id: String,
        content: Content,
    ) -> Result<(), RelayError> {
        let (relay, mut failures) = (self.relay, 0);
        loop {
            let (attempt, _) = relay.attempt(destination, id.clone(), &content, &[]).await;
            let Some(cause) = attempt.error else {
                return Ok(());
            };
            failures += 1;
            if failures == ATTEMPTS {
                return Err(not_told(destination, cause));
            }
            relay
                .mirror
                .clock()
                .sleep_until(relay.now() + SECOND * failures)
                .await;
        }
    }
}

fn not_told(destination: &Destination, cause: String) -> RelayError {
    let name = destination.name.to_string();
    RelayError::NotTold { name, cause }
}
