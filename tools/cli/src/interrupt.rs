//! Ctrl-C during a command that has made copies of the tables.

use anyhow::Result;
use mirror_server::Scratch;

use crate::commands::serve::stop_signal;

/// As a shell reports a process that SIGINT has ended.
const INTERRUPTED: i32 = 130;

/// From now on, a signal to stop removes the copies before the process ends.
pub(crate) fn remove_on_signal(scratch: &Scratch) -> Result<()> {
    let (signal, scratch) = (stop_signal()?, scratch.clone());
    tokio::spawn(async move {
        signal.await;
        scratch.abandon(|| std::process::exit(INTERRUPTED));
    });
    Ok(())
}
