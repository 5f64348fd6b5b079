//! Whether webhooks are getting in: the evidence from the receiver and its queue, and what it means.
//!
//! The tables cannot tell this, since a webhook that is refused or still queued leaves nothing in
//! them. So whatever holds the mirror, a directory or a stack, supplies an [`Intake`].

use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{DAY, MINUTE, SECOND, Time};
use serde::{Deserialize, Serialize};

use super::problems::Problem;
use crate::StoreResult;

/// A server that was asked to stop may be restarting for this long.
const RESTART: Duration = MINUTE;
/// A server beats every few seconds.
const SILENCE: Duration = SECOND.saturating_mul(30);
/// A webhook or a log entry normally waits for under a second.
const LONGEST_WAIT: Duration = MINUTE.saturating_mul(5);
const LONGEST_QUEUE: u64 = 5_000;
/// As many as raise the stack's alarm.
const WRONG_SIGNATURES: u64 = 3;
const LEAST_FREE_MIB: u64 = 64;

const SET_THE_SECRET: &str = "copy it from the vendor's Webhooks page into `listings-mirror secret set`, or into LISTINGSAPI_WEBHOOK_SECRET for `serve`";

/// All that a webhook passes through before it is in the tables.
#[async_trait]
pub trait Intake: Send + Sync {
    async fn report(&self) -> StoreResult<IntakeReport>;
}

/// Start from the default, which shows no problem, and set what is known.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct IntakeReport {
    /// Webhooks that were acknowledged, and have yet to be applied.
    pub waiting: u64,
    pub oldest_waiting_at: Option<Time>,
    /// Webhooks that the consumer gave up on.
    pub dead_letters: u64,
    /// When the oldest log entry that is not on the bus yet was written.
    pub oldest_unpublished_at: Option<Time>,
    pub lacks_secret: bool,
    pub free_disk_bytes: Option<u64>,
    /// Unset for a stack, and for a directory on which `serve` has never run.
    pub server: Option<Heartbeat>,
    pub is_server_running: bool,
    /// Nothing runs between one `sync` and the next, so time alone does not make a sweep late.
    #[serde(skip)]
    pub is_on_demand: bool,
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
#[non_exhaustive]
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
    /// Why the queue refused its latest write, if it did.
    pub queue_error: Option<String>,
    /// What is wrong with the database files, with the remedy.
    pub damage: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SecretState {
    #[default]
    Set,
    Missing,
    /// It is in quotes, and no webhook has matched it.
    Quoted,
}

impl IntakeReport {
    pub fn problems(&self, now: Time) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Some(server) = &self.server {
            match server.absence(self.is_server_running, now) {
                Some(problem) => problems.push(problem),
                None if self.is_server_running => problems.extend(server.problems(now)),
                None => {}
            }
        }
        problems.extend(self.lacks_secret.then(no_secret));
        problems.extend(self.disk());
        problems.extend(self.backlog(now));
        problems.extend(self.publishing(now));
        problems.extend(Problem::of_dead_letters(self.dead_letters));
        problems
    }

    fn disk(&self) -> Option<Problem> {
        let free = self.free_disk_bytes? >> 20;
        let text = format!(
            "the disk is full or nearly so, with {free} MiB free, and a webhook that cannot be stored is lost: free some space"
        );
        (free < LEAST_FREE_MIB).then(|| Problem::new("disk_full", text))
    }

    fn backlog(&self, now: Time) -> Option<Problem> {
        let is_old = (self.oldest_waiting_at).is_some_and(|at| now > at + LONGEST_WAIT);
        let oldest = (self.oldest_waiting_at).map(|at| format!(", the oldest since {at}"));
        let text = format!(
            "the queue has a backlog of {}{}, so the records are behind: if it does not shrink, see that `listings-mirror serve` runs and read its log, or for a stack run `listings-mirror doctor`",
            self.waiting,
            oldest.unwrap_or_default()
        );
        (is_old || self.waiting >= LONGEST_QUEUE).then(|| Problem::new("backlog", text))
    }

    fn publishing(&self, now: Time) -> Option<Problem> {
        let since = self.oldest_unpublished_at?;
        let text = format!(
            "what has been logged since {since} is not on the bus yet: look for \"publishing is held up\" in the log of `serve`"
        );
        (self.is_server_running && now > since + LONGEST_WAIT)
            .then(|| Problem::new("publishing", text))
    }
}

impl Heartbeat {
    fn absence(&self, is_running: bool, now: Time) -> Option<Problem> {
        let at = self.at;
        let text = match (is_running, self.stopped) {
            (true, _) if now > at + SILENCE => format!(
                "`serve` has shown no sign of life since {at}, so webhooks may be going unanswered: check the disk, and restart it"
            ),
            (false, false) => format!(
                "`serve` is not running: it was killed or crashed at {at}, and every webhook since is lost. Start `listings-mirror serve`"
            ),
            (false, true) if now > at + RESTART => format!(
                "`serve` is not running: it was stopped at {at}, and every webhook since is lost. Start `listings-mirror serve`, or if this directory is to get no more webhooks, delete its file `heartbeat`"
            ),
            _ => return None,
        };
        Some(Problem::new("server_down", text))
    }

    /// Why a server that runs is turning the vendor's webhooks away, if it is.
    fn refusal(&self, now: Time) -> Option<Problem> {
        if let Some(error) = &self.queue_error {
            let text = format!(
                "webhooks are answered 503 and lost, because the queue cannot be written ({error}): check the disk's free space and the directory's permissions"
            );
            return Some(Problem::new("queue_unwritable", text));
        }
        let is_recent = (self.last_wrong_signature_at).is_some_and(|at| now < at + DAY);
        let text = match self.secret {
            SecretState::Missing => return Some(no_secret()),
            SecretState::Quoted => "the signing secret has quotes around it, so the vendor's webhooks are answered 401 and lost: set it again without them".into(),
            SecretState::Set if is_recent && self.wrong_signatures >= WRONG_SIGNATURES => format!(
                "the last {} signed webhooks were answered 401, because their signatures do not match the signing secret: {SET_THE_SECRET}",
                self.wrong_signatures
            ),
            SecretState::Set => return None,
        };
        Some(Problem::new("wrong_secret", text))
    }

    fn problems(&self, now: Time) -> impl Iterator<Item = Problem> {
        let damage = (self.damage.as_ref()).map(|text| Problem::new("database", text));
        self.refusal(now).into_iter().chain(damage)
    }
}

fn no_secret() -> Problem {
    let text = format!(
        "no signing secret is set, so every webhook is answered 503 and lost: {SET_THE_SECRET}"
    );
    Problem::new("no_secret", text)
}
