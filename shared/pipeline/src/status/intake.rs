//! Whether webhooks are getting in: the evidence from the receiver and its queue, and what it means.
//!
//! The tables cannot tell this, since a webhook that is refused or still queued leaves nothing in
//! them. So whatever holds the mirror, a directory or a stack, supplies an [`Intake`].

use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{DAY, MINUTE, SECOND, Time, has_passed};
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
    /// It has been set up to receive, so webhooks that never come are a problem.
    #[serde(skip)]
    pub expects_webhooks: bool,
    /// What could not be looked at, and the permission that it needs.
    #[serde(skip)]
    pub unchecked: Option<String>,
    /// What a stack's alarms show, each with the id of a problem that would say the same.
    #[serde(skip)]
    pub alarms: Vec<(Problem, Option<&'static str>)>,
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

        let is_told = |id: Option<&str>| problems.iter().any(|it| Some(it.id.as_str()) == id);
        let alarms = self
            .alarms
            .iter()
            .filter(|(_, covered_by)| !is_told(*covered_by));
        // They go first, since they are causes of what the tables show and never its effects.
        let alarms = Vec::from_iter(alarms.map(|(problem, _)| problem.clone()));
        problems.splice(..0, alarms);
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
        let is_old = (self.oldest_waiting_at).is_some_and(|at| has_passed(LONGEST_WAIT, at, now));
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
        (self.is_server_running && has_passed(LONGEST_WAIT, since, now))
            .then(|| Problem::new("publishing", text))
    }
}

impl Heartbeat {
    fn absence(&self, is_running: bool, now: Time) -> Option<Problem> {
        let at = self.at;
        let text = match (is_running, self.stopped) {
            (true, _) if has_passed(SILENCE, at, now) => format!(
                "`serve` has shown no sign of life since {at}, so webhooks may be going unanswered: check the disk, and restart it"
            ),
            (false, false) => format!(
                "`serve` is not running: it was killed or crashed at {at}, and every webhook since is lost. Start `listings-mirror serve`"
            ),
            (false, true) if has_passed(RESTART, at, now) => format!(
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
        let is_recent = (self.last_wrong_signature_at).is_some_and(|at| !has_passed(DAY, at, now));
        let text = match self.secret {
            SecretState::Missing => return Some(no_secret()),
            SecretState::Quoted => "the signing secret has quotes around it, so the vendor's webhooks are answered 401 and lost: set it again without them".into(),
            SecretState::Set if is_recent && self.wrong_signatures == 1 => format!(
                "the last signed webhook was answered 401, because its signature does not match the signing secret: {SET_THE_SECRET}"
            ),
            SecretState::Set if is_recent && self.wrong_signatures > 1 => format!(
                "the last {} signed webhooks were answered 401, because their signatures do not match the signing secret: {SET_THE_SECRET}",
                self.wrong_signatures
            ),
            SecretState::Set => return None,
        };
        Some(Problem::new("wrong_secret", text))
    }

    fn problems(&self, now: Time) -> impl Iterator<Item = Problem> {
        let damage = (self.damage.as_ref()).map(|text| Problem::new("database", text));
        let within_a_day = |at: Option<Time>| at.filter(|at| !has_passed(DAY, *at, now));
        let too_large = within_a_day(self.last_too_large_at).map(|at| {
            let text = format!("a signed webhook was answered 413 and lost at {at}, because it was over 256 KiB: with an API key, sweeps read what it said");
            Problem::new("webhook_too_large", text)
        });
        let wrong_path = within_a_day(self.last_wrong_path_at).map(|at| {
            let text = format!("a webhook with this account's signature was answered 404 and lost at {at}: save the URL that `listings-mirror account list` shows on the vendor's Webhooks page");
            Problem::new("wrong_url", text)
        });
        [self.refusal(now), too_large, wrong_path, damage]
            .into_iter()
            .flatten()
    }
}

fn no_secret() -> Problem {
    let text = format!(
        "no signing secret is set, so every webhook is answered 503 and lost: {SET_THE_SECRET}"
    );
    Problem::new("no_secret", text)
}
