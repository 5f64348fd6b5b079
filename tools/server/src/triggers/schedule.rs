//! The loop that runs the reconciler.
//!
//! On AWS a rule starts it once a minute. A local run costs nothing, so here it also starts as
//! soon as work falls due, and whenever a webhook or a command leaves a wake-up in the directory.

use mirror_model::{MINUTE, SECOND, Timer};
use mirror_pipeline::{Mirror, Vendor};
use mirror_vendor::Client;
use tokio_util::sync::CancellationToken;

use super::retry::{POLL, log_failure};
use crate::data_dir::DataDir;
use crate::secrets::{LocalSecret, is_same};
use crate::shutdown::pause;

pub(crate) struct Schedule {
    pub dir: DataDir,
    pub mirror: Mirror,
    pub api_key: LocalSecret,
}

impl Schedule {
    pub(crate) async fn run(self, shutdown: CancellationToken) {
        let mut rest = Timer::default();
        let (mut key, mut vendor) = (None, None);
        loop {
            let current = self.api_key.current();
            if !is_same(key.as_ref(), current.as_ref()) {
                (key, rest) = (current, Timer::default());
                match self.api_key.vendor(&self.dir.config) {
                    Ok(client) => vendor = client,
                    Err(error) => tracing::error!(%error, "going on with the last API key"),
                }
            }
            if self.dir.take_wake_up() || !rest.is_running(self.mirror.now()) {
                rest = self.run_once(vendor.as_ref(), &shutdown).await;
            }
            if !pause(&shutdown, POLL).await {
                return;
            }
        }
    }

    /// Returns the wait for the next run.
    async fn run_once(&self, client: Option<&Client>, shutdown: &CancellationToken) -> Timer {
        let vendor = client.map(|client| client as &dyn Vendor);
        // The handler may wait for a read to fall due. A wake-up or a shutdown ends that wait.
        let interrupted = async { while !self.dir.has_wake_up() && pause(shutdown, POLL).await {} };
        let started_at = self.mirror.now();
        let due = match reconciler::handle_until(&self.mirror, vendor, interrupted).await {
            Ok(report) => {
                report.log();
                let latest = self.mirror.now() + MINUTE;
                report.next_due.map_or(latest, |due| due.min(latest))
            }
            Err(error) => {
                let wait = log_failure("the reconciler stopped early", &error.into(), SECOND * 5);
                self.mirror.now() + wait
            }
        };
        let now = self.mirror.now();
        if started_at.is_ahead_of(now) {
            // The clock was set back during the run, and the next one puts the stored times right.
            return Timer::default();
        }
        Timer::new(now, due.since(now))
    }
}
