//! The loop that runs the reconciler.
//!
//! On AWS a rule starts it once a minute. A local run costs nothing, so here it also starts as
//! soon as work falls due, and whenever a webhook or a command leaves a wake-up in the directory.

use mirror_model::{MINUTE, SECOND, Time};
use mirror_pipeline::{Mirror, Vendor};
use mirror_vendor::Client;

use super::retry::{POLL, log_failure};
use crate::data_dir::DataDir;
use crate::secrets::{LocalSecret, is_same};
use crate::shutdown::Shutdown;

pub(crate) struct Schedule {
    pub dir: DataDir,
    pub mirror: Mirror,
    pub api_key: LocalSecret,
}

impl Schedule {
    pub(crate) async fn run(self, shutdown: Shutdown) {
        let mut due = self.mirror.now();
        let (mut key, mut vendor) = (None, None);
        loop {
            let current = self.api_key.current();
            if !is_same(key.as_ref(), current.as_ref()) {
                (key, due) = (current, self.mirror.now());
                match self.api_key.vendor() {
                    Ok(client) => vendor = client,
                    Err(error) => tracing::error!(%error, "going on with the last API key"),
                }
            }
            if self.dir.take_wake_up() || due <= self.mirror.now() {
                due = self.run_once(vendor.as_ref(), &shutdown).await;
            }
            if !shutdown.sleep(POLL).await {
                return;
            }
        }
    }

    /// Returns when the next run is due.
    async fn run_once(&self, client: Option<&Client>, shutdown: &Shutdown) -> Time {
        let vendor = client.map(|client| client as &dyn Vendor);
        // The handler may wait for a read to fall due. A wake-up or a shutdown ends that wait.
        let interrupted = async { while !self.dir.has_wake_up() && shutdown.sleep(POLL).await {} };
        match reconciler::handle_until(&self.mirror, vendor, interrupted).await {
            Ok(report) => {
                report.log();
                let latest = self.mirror.now() + MINUTE;
                report.next_due.map_or(latest, |due| due.min(latest))
            }
            Err(error) => {
                let wait = log_failure("the reconciler stopped early", &error.into(), SECOND * 5);
                self.mirror.now() + wait
            }
        }
    }
}
