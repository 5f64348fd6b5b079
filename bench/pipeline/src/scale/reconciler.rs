//! Runs the built reconciler against a simulated vendor.

use std::ops::AddAssign;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use mirror_model::{MINUTE, Time};
use mirror_pipeline::{Clock, SystemClock};
use tokio::net::TcpListener;
use vendor_simulator::{Config, Plan, Simulator};

use crate::aws::{Aws, Usage};
use crate::lambda::Function;

/// Starts the reconciler, with a simulated vendor whose rate limit is too high to matter.
pub(super) async fn start(code_dir: &Path, aws: &Aws, config: Config) -> Result<Function> {
    let key = config.api_key.clone();
    let simulator = Simulator::new(Config {
        start: SystemClock.now().millis(),
        plan: Plan::per_minute(1_000_000),
        ..config
    });
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let (simulator, clock) = (Mutex::new(simulator), || SystemClock.now().millis());
    tokio::spawn(vendor_simulator::serve(
        listener,
        Arc::new(simulator),
        Arc::new(clock),
    ));
    let settings = [
        ("LISTINGSAPI_BASE_URL", url.as_str()),
        ("LISTINGSAPI_KEY", &key),
        // At the fast pace a sweep is always about to be due, so no run would be the last.
        ("MIRROR_PACE", "thrifty"),
    ];
    Function::start(code_dir, "reconciler", aws, &settings).await
}

/// What some runs of the reconciler took, and did.
#[derive(Default)]
pub(super) struct Runs {
    pub(super) time: Duration,
    /// The reconciler's own, without that of the stand-ins for AWS and the vendor.
    pub(super) processor_time: Duration,
    pub(super) usage: Usage,
    pub(super) changes: u64,
}

impl AddAssign for Runs {
    fn add_assign(&mut self, more: Self) {
        self.time += more.time;
        self.processor_time += more.processor_time;
        self.usage += more.usage;
        self.changes += more.changes;
    }
}

/// Invokes the reconciler until it has nothing to do soon.
pub(super) async fn catch_up(reconciler: &mut Function, aws: &Aws) -> Result<Runs> {
    let (busy, usage, mut changes) = (reconciler.busy, aws.usage(), 0);
    let processor_time = reconciler.process.processor_time()?;
    loop {
        let report = reconciler.invoke("{}".into()).await?;
        ensure!(report["failed_reads"] == 0, "a read failed: {report}");
        changes += report["changes"].as_u64().unwrap_or_default();
        let next_due: Time = serde_json::from_value(report["next_due"].clone())?;
        if next_due > SystemClock.now() + MINUTE / 6 {
            return Ok(Runs {
                time: reconciler.busy - busy,
                processor_time: reconciler.process.processor_time()? - processor_time,
                usage: aws.usage() - usage,
                changes,
            });
        }
        SystemClock.sleep_until(next_due).await;
    }
}
