//! What a running server knows of its own health, and the loop that writes that to the heartbeat.
//!
//! A request changes only memory. So no flood of requests costs more than a few writes a second.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use mirror_local::file::Extent;
use mirror_local::queue::Queue;
use mirror_model::{DAY, SECOND};
use mirror_pipeline::{Clock, Heartbeat, Mirror, SecretState, SystemClock};
use secrecy::{ExposeSecret, SecretString};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::data_dir::DataDir;
use crate::secrets::{LocalSecret, is_same};
use crate::shutdown::pause;

/// How soon a change reaches the heartbeat, and how often it is written without one.
const TICK: Duration = Duration::from_millis(200);
const BEAT_EVERY: Duration = SECOND.saturating_mul(5);

/// How long a trial write to the queue is believed: for `/healthz`, and for the heartbeat.
const PROBE_FRESH_FOR: Duration = SECOND;
const PROBE_EVERY: Duration = SECOND.saturating_mul(15);
/// About as long as ingest would keep trying.
const PROBE_PATIENCE: Duration = Duration::from_millis(2800);

/// With this long between two ticks, the process or its machine was suspended.
const SUSPENDED: Duration = SECOND.saturating_mul(30);

pub(crate) struct Vitals {
    dir: DataDir,
    queue: Queue,
    secret: LocalSecret,
    seen: Mutex<Seen>,
    /// When the queue was last tried. It is locked during a trial, so that callers share one.
    probed_at: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

#[derive(Default)]
struct Seen {
    heartbeat: Heartbeat,
    /// The secret that the counts in the heartbeat are about, and whether a webhook has matched it.
    secret: Option<SecretString>,
    is_proven: bool,
    /// The size of the webhook that the queue last refused. A smaller write may fit where it did not.
    refused_bytes: usize,
}

impl Vitals {
    /// Writes the first heartbeat.
    pub(crate) fn start(
        dir: &DataDir,
        queue: Queue,
        url: &str,
        (secret, key): (&LocalSecret, &LocalSecret),
    ) -> Result<Arc<Self>> {
        let mut seen = Seen::default();
        seen.heartbeat.url = url.to_owned();
        seen.heartbeat.secret_variable = secret.variable();
        seen.heartbeat.key_variable = key.variable();
        let vitals = Arc::new(Self {
            dir: dir.clone(),
            queue,
            secret: secret.clone(),
            seen: Mutex::new(seen),
            probed_at: Arc::default(),
        });
        vitals.beat(false)?;
        Ok(vitals)
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The signing secret as it is now. A new one starts with a clean slate.
    pub(crate) fn secret(&self) -> Option<SecretString> {
        let (mut seen, secret) = (self.seen(), self.secret.current());
        if !is_same(seen.secret.as_ref(), secret.as_ref()) {
            (seen.secret, seen.is_proven) = (secret.clone(), false);
            seen.heartbeat.wrong_signatures = 0;
            // This only lets a command refuse a mistake, so a failure is ignored.
            let _ = secret.as_ref().map(|value| self.secret.note_in_use(value));
        }
        seen.heartbeat.secret = match &secret {
            None => SecretState::Missing,
            Some(text) if !seen.is_proven && mirror_aws::is_quoted(text.expose_secret()) => {
                SecretState::Quoted
            }
            Some(_) => SecretState::Set,
        };
        secret
    }

    pub(crate) fn note_accepted(&self) {
        let mut seen = self.seen();
        (seen.is_proven, seen.heartbeat.wrong_signatures) = (true, 0);
        seen.heartbeat.last_wrong_path_at = None;
        seen.heartbeat.last_accepted_at = Some(SystemClock.now());
    }

    pub(crate) fn note_wrong_signature(&self) {
        let heartbeat = &mut self.seen().heartbeat;
        heartbeat.wrong_signatures += 1;
        heartbeat.last_wrong_signature_at = Some(SystemClock.now());
    }

    pub(crate) fn note_too_large(&self) {
        self.seen().heartbeat.last_too_large_at = Some(SystemClock.now());
    }

    pub(crate) fn note_wrong_path(&self) {
        self.seen().heartbeat.last_wrong_path_at = Some(SystemClock.now());
    }

    pub(crate) fn note_write(&self, bytes: usize, result: &Result<()>) {
        let mut seen = self.seen();
        seen.refused_bytes = if result.is_ok() { 0 } else { bytes };
        seen.heartbeat.queue_error = result.as_ref().err().map(|error| format!("{error:#}"));
    }

    /// Why a webhook would not be stored now, in words that anyone may be told.
    pub(crate) async fn obstacle(self: &Arc<Self>) -> Option<&'static str> {
        if self.secret().is_none() {
            return Some("no signing secret is set");
        }
        self.probe(PROBE_FRESH_FOR).await;
        let is_refusing = self.seen().heartbeat.queue_error.is_some();
        is_refusing.then_some("the queue cannot be written")
    }

    /// Tries a write to the queue, unless that was done lately.
    async fn probe(self: &Arc<Self>, fresh_for: Duration) {
        let trial = async {
            let mut probed_at = self.probed_at.clone().lock_owned().await;
            if probed_at.is_some_and(|at| at.elapsed() < fresh_for) {
                return;
            }
            let (vitals, bytes) = (self.clone(), self.seen().refused_bytes);
            let write = move || {
                vitals.note_write(bytes, &vitals.queue.try_write(bytes));
                *probed_at = Some(Instant::now());
            };
            let _ = spawn_blocking(write).await;
        };
        if timeout(PROBE_PATIENCE, trial).await.is_err() {
            self.seen().heartbeat.queue_error = Some("a write to it did not end in time".into());
        }
    }

    /// Writes the heartbeat now.
    pub(crate) fn beat(&self, stopped: bool) -> Result<()> {
        self.secret();
        let mut heartbeat = self.seen().heartbeat.clone();
        (heartbeat.at, heartbeat.stopped) = (SystemClock.now(), stopped);
        self.dir.write_heartbeat(&heartbeat)
    }

    /// Keeps the heartbeat current until the server stops.
    pub(crate) async fn run(self: Arc<Self>, mirror: Mirror, shutdown: CancellationToken) {
        let probing = async {
            while pause(&shutdown, PROBE_EVERY).await {
                self.probe(PROBE_FRESH_FOR).await;
            }
        };
        let gaps = self.close_gaps(&mirror, &shutdown);
        tokio::join!(
            self.keep_beating(&shutdown),
            probing,
            gaps,
            self.check_tables(&shutdown)
        );
    }

    async fn keep_beating(self: &Arc<Self>, shutdown: &CancellationToken) {
        let (mut written, mut written_at) = (Heartbeat::default(), Instant::now());
        while pause(shutdown, TICK).await {
            self.secret();
            let heartbeat = self.seen().heartbeat.clone();
            if heartbeat == written && written_at.elapsed() < BEAT_EVERY {
                continue;
            }
            (written, written_at) = (heartbeat, Instant::now());
            let vitals = self.clone();
            if let Ok(Err(error)) = spawn_blocking(move || vitals.beat(false)).await {
                tracing::error!(
                    cause = format!("{error:#}"),
                    "the heartbeat was not written"
                );
            }
        }
    }

    /// Makes every sweep due when a gap in service ends, since the vendor sends nothing again.
    ///
    /// A new secret marks a gap, because the old one stopped working first. Wrong signatures alone
    /// do not, or anyone could use up the budget.
    async fn close_gaps(&self, mirror: &Mirror, shutdown: &CancellationToken) {
        let (mut has_gap, mut last_tick, mut last_secret) = (false, mirror.now(), self.secret());
        while pause(shutdown, TICK).await {
            let (secret, is_refusing) =
                (self.secret(), self.seen().heartbeat.queue_error.is_some());
            has_gap |= is_refusing
                || !is_same(secret.as_ref(), last_secret.as_ref())
                || mirror.now() > last_tick + SUSPENDED;
            if has_gap && !is_refusing && mirror.catch_up().await.is_ok() {
                tracing::info!("webhooks may have been missed, so every sweep is due");
                self.dir.wake_serve();
                has_gap = false;
            }
            (last_tick, last_secret) = (mirror.now(), secret);
        }
    }

    /// Reads every page of the tables once a day. Damage may otherwise lie unnoticed until the
    /// last good backup is gone.
    async fn check_tables(self: &Arc<Self>, shutdown: &CancellationToken) {
        // The tables are shared, so the first account's server does it for all.
        while !self.dir.is_further() {
            let vitals = self.clone();
            // A plain thread, because the runtime would wait for a blocking task before it exits.
            std::thread::spawn(move || match vitals.dir.damage(Extent::EveryPage) {
                Ok(damage) => {
                    damage.iter().for_each(|damage| tracing::error!("{damage}"));
                    vitals.seen().heartbeat.damage = damage;
                }
                Err(error) => {
                    tracing::warn!(cause = format!("{error:#}"), "the tables were not checked")
                }
            });
            if !pause(shutdown, DAY).await {
                return;
            }
        }
    }
}
