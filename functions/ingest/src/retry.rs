//! Retries a call that is safe to repeat, until a deadline.
//!
//! A slow attempt is not cancelled. Another starts beside it, and the first success wins. A timeout
//! would not do: one short enough to get past a dead connection would also cut off every attempt
//! while the service is merely slow.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until};

use crate::BoxError;

/// How long an attempt may go unanswered before the next one starts.
const PATIENCE: Duration = Duration::from_millis(500);

/// The pause after each attempt, if it fails. There is one attempt more than there are pauses.
/// The first is short because the usual cause is a connection that closed while Lambda slept.
const PAUSES_MS: [u64; 7] = [5, 50, 150, 300, 500, 500, 500];

/// Why no attempt succeeded.
#[derive(Debug, thiserror::Error)]
pub(crate) enum GaveUp {
    #[error("no answer before the deadline")]
    NoAnswer,
    #[error("an earlier reload has not finished")]
    Busy,
    /// The last attempt that ended did so with this error.
    #[error("{}", mirror_aws::describe(&**.0))]
    Failed(BoxError),
}

/// Calls `attempt` until one call succeeds, the attempts run out or the deadline passes.
pub(crate) async fn until<T, F>(deadline: Instant, attempt: impl Fn() -> F) -> Result<T, GaveUp>
where
    F: Future<Output = Result<T, BoxError>>,
{
    let mut running = FuturesUnordered::from_iter([attempt()]);
    let mut pauses = PAUSES_MS.into_iter().map(Duration::from_millis).peekable();
    let mut next_start = Instant::now() + PATIENCE;
    let mut cause = GaveUp::NoAnswer;
    loop {
        tokio::select! {
            biased;
            Some(outcome) = running.next() => match outcome {
                Ok(value) => return Ok(value),
                Err(error) => {
                    cause = GaveUp::Failed(error);
                    tracing::debug!(%cause, "attempt failed");
                    match pauses.peek() {
                        Some(&pause) => next_start = next_start.min(Instant::now() + pause),
                        None if running.is_empty() => return Err(cause),
                        None => {}
                    }
                }
            },
            () = sleep_until(deadline) => return Err(cause),
            () = sleep_until(next_start), if pauses.len() > 0 => {
                pauses.next();
                running.push(attempt());
                next_start = Instant::now() + PATIENCE;
            }
        }
    }
}
