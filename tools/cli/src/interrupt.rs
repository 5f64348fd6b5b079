//! Ctrl-C and SIGTERM.

use anyhow::Result;
use mirror_server::Scratch;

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

/// Completes on Ctrl-C or SIGTERM. It listens from the moment it is called, so that a signal during
/// start-up also gives an orderly stop.
#[cfg(unix)]
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
