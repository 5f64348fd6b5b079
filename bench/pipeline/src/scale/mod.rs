//! The built functions, on the real clock, as the account and the stream of webhooks grow tenfold.

mod reconciler;
pub(crate) mod sweeps;
pub(crate) mod webhooks;

use std::time::Duration;

use anyhow::Result;

use crate::lambda::Function;

fn peak_memory(function: &Function) -> Result<String> {
    Ok(format!("{:.1}", function.process.peak_mib()?))
}

fn seconds(time: Duration) -> String {
    format!("{:.1}", time.as_secs_f64())
}
