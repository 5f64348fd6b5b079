//! Whether webhooks are getting in: the evidence from the receiver and its queue, and what it means.
//!
//! The tables cannot tell this, since a webhook that is refused or still queued leaves nothing in
//! them. So whatever holds the mirror, a directory or a stack, supplies an [`Intake`].

use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{DAY, MINUTE, SECOND, Time, has_passed};
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use crate::StoreResult;

/// A server that was asked to stop may be restarting for this long.
const RESTART: Duration = MINUTE;
/// A server beats every few seconds.
const SILENCE: Duration = SECOND.saturating_mul(30);
/// A webhook or a log entry normally waits for under a second.
const LONGEST_WAIT: Duration = MINUTE.saturating_mul(5);
const LONGEST_QUEUE: u64 = 5_000;
const LEAST_FREE_MIB: u64 = 64;

/// All that a webhook passes through before it is in the tables.
#[async_trait]
pub trait Intake: Send + Sync {
    async fn report(&self) -> StoreResult<IntakeReport>;
}

/// The default shows no problem.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct IntakeReport {
    /// Webhooks that were acknowledged, and have yet to be applied.
    pub waiting: u64,
    pub oldest_waiting_at: Option<Time>,
    /// Webhooks that the consumer gave up on.
    pub dead_letters: u64,
    /// When the oldest log entry that is not on the bus yet was written.
    pub oldest_unpublished_at: Option<Time>,
    pub lacks_secret: bool,
    /// It is a first account that has never been used, in a mirror that serves others.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_vacant: bool,
    pub free_disk_bytes: Option<u64>,
    /// Unset for a stack, and for a directory on which `serve` has never run.
    pub server: Option<Heartbeat>,
    pub is_server_running: bool,
    /// Nothing runs between one `sync` and the next, so time alone does not make a sweep late.
    #[serde(skip)]
    pub is_on_demand: bool,
    /// It has been set up to receive, so webhooks that never come are a problem.
    #[serde(skip)]
    pub expects_webhooks: bool,
    /// What could not be looked at, and the permission that it needs.
    #[serde(skip)]
    pub unchecked: Option<String>,
    /// What a stack's alarms show.
    #[serde(skip)]
    pub alarms: Vec<Problem>,
}

/// A report that never changes.
#[async_trait]
impl Intake for IntakeReport {
    async fn report(&self) -> StoreResult<IntakeReport> {
        Ok(self.clone())
    }
}

/// What `serve` last said of itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    pub at: Time,
    /// Where it receives webhooks.
    pub url: String,
    /// It was asked to stop, as opposed to being killed.
    pub stopped: bool,
    pub secret: SecretState,
    /// The variable that gave it its signing secret, and its API key. Unset for the directory's own.
    pub secret_variable: Option<String>,
    pub key_variable: Option<String>,
    pub last_accepted_at: Option<Time>,
    /// Requests with a well-formed signature that did not match, since the last one that did.
    pub wrong_signatures: u64,
    pub last_wrong_signature_at: Option<Time>,
    /// When a signed webhook was last refused for its size, and for a path that names no account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_too_large_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_wrong_path_at: Option<Time>,
    /// Why the queue refused its latest write, if it did.
    pub queue_error: Option<String>,
    /// What is wrong with the database files, with the remedy.
    pub damage: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretState {
    #[default]
    Set,
    Missing,
    /// It is in quotes, and no webhook has matched it.
    Quoted,
}

impl IntakeReport {
    pub fn problems(&self, now: Time) -> Vec<Problem> {
        // They go first, since they are causes of what the tables show and never its effects.
        let mut problems = self.alarms.clone();
        if let Some(server) = &self.server {
            match server.absence(self.is_server_running, now) {
                Some(problem) => problems.push(problem),
                None if self.is_server_running => problems.extend(server.problems(now)),
                None => {}
            }
        }
        if self.lacks_secret {
            problems.push(Problem::NoSecret);
        }
        if self.is_vacant {
            problems.retain(|problem| *problem != Problem::NoSecret);
        }
        if let Some(free_mib) = self.free_disk_bytes.map(|bytes| bytes >> 20)
            && free_mib < LEAST_FREE_MIB
        {
            problems.push(Problem::DiskFull { free_mib });
        }
        let is_old = |at: &Time| has_passed(LONGEST_WAIT, *at, now);
        let (waiting, oldest) = (self.waiting, self.oldest_waiting_at);
        if waiting >= LONGEST_QUEUE || oldest.as_ref().is_some_and(is_old) {
            problems.push(Problem::Backlog { waiting, oldest });
        }
        if let Some(since) = self.oldest_unpublished_at.filter(is_old)
            && self.is_server_running
        {
            problems.push(Problem::Publishing { since });
        }
        if self.dead_letters > 0 {
            problems.push(Problem::DeadLetters {
                count: self.dead_letters,
            });
        }
        problems
    }
}

impl Heartbeat {
    fn absence(&self, is_running: bool, now: Time) -> Option<Problem> {
        let at = self.at;
        match (is_running, self.stopped) {
            (true, _) if has_passed(SILENCE, at, now) => Some(Problem::ServerHangs { since: at }),
            (false, false) => Some(Problem::ServerKilled { at }),
            (false, true) if has_passed(RESTART, at, now) => Some(Problem::ServerStopped { at }),
            _ => None,
        }
    }

    /// Why a server that runs is turning the vendor's webhooks away, if it is.
    fn refusal(&self, now: Time) -> Option<Problem> {
        if let Some(cause) = self.queue_error.clone() {
            return Some(Problem::QueueUnwritable { cause });
        }
        let count = self.wrong_signatures;
        let is_recent = (self.last_wrong_signature_at).is_some_and(|at| !has_passed(DAY, at, now));
        match self.secret {
            SecretState::Missing => Some(Problem::NoSecret),
            SecretState::Quoted => Some(Problem::QuotedSecret),
            SecretState::Set if is_recent && count > 0 => Some(Problem::WrongSignatures { count }),
            SecretState::Set => None,
        }
    }

    fn problems(&self, now: Time) -> impl Iterator<Item = Problem> {
        let within_a_day = |at: Option<Time>| at.filter(|at| !has_passed(DAY, *at, now));
        let problems = [
            self.refusal(now),
            within_a_day(self.last_too_large_at).map(|at| Problem::WebhookTooLarge { at }),
            within_a_day(self.last_wrong_path_at).map(|at| Problem::WrongUrl { at }),
            (self.damage.clone()).map(|damage| Problem::Database { damage }),
        ];
        problems.into_iter().flatten()
    }
}
