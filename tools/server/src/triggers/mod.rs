//! The loops that stand in for Lambda's triggers.
//!
//! Each loop looks for work, passes it to a function's handler in the form that Lambda would, and
//! sleeps when there is none. Work made by this process wakes a loop at once. Work made by another
//! process, such as a `replay`, is found by polling. A failure is logged and tried again, so a
//! loop ends only when the server stops.

mod queue;
mod retry;
mod schedule;
mod stream;

use mirror_local::dynamodb::DynamoDb;
use mirror_model::{HOUR, SECOND, Timer};
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::{Queries, SummarySettings};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::layout::LOG_TABLE;
use crate::shutdown::pause;
pub(crate) use queue::QueueTrigger;
use retry::{POLL, log_failure};
pub(crate) use schedule::Schedule;
pub(crate) use stream::StreamTrigger;

/// Deletes expired items once an hour, as DynamoDB's time to live would.
pub(crate) async fn expire(dynamodb: &DynamoDb, shutdown: &CancellationToken) {
    loop {
        let (dynamodb, now) = (dynamodb.clone(), SystemClock.now().seconds());
        if let Ok(Err(error)) = spawn_blocking(move || dynamodb.expire(now)).await {
            log_failure("expired items were not removed", &error, HOUR);
        }
        if !pause(shutdown, HOUR).await {
            return;
        }
    }
}

/// Gives back the disk that the stream's backlog took, once it has been worked off. This only saves
/// space, so a failure is ignored.
pub(crate) async fn shrink(dynamodb: &DynamoDb, shutdown: &CancellationToken) {
    while pause(shutdown, SECOND).await {
        let dynamodb = dynamodb.clone();
        let shrink_if_idle = move || {
            if dynamodb.read_stream(LOG_TABLE, 1)?.records.is_empty() {
                dynamodb.shrink()?;
            }
            anyhow::Ok(())
        };
        let _ = spawn_blocking(shrink_if_idle).await;
    }
}

/// Keeps the summaries up. A reader applies what came since, so a short pause costs it nothing.
/// Webhooks that wait in the queue go first, for a few seconds.
pub(crate) async fn summarize(
    queries: Queries,
    settings: SummarySettings,
    queue: QueueTrigger,
    shutdown: CancellationToken,
) {
    loop {
        let gives_way = Timer::new(queries.now(), SECOND * 5);
        while gives_way.is_running(queries.now()) && queue.has_backlog().await {
            if !pause(&shutdown, POLL).await {
                return;
            }
        }
        let kept = queries.keep_summaries(&settings, queries.now() + SECOND);
        let wait = match kept.await {
            Ok(true) => SECOND,
            Ok(false) => SECOND / 100,
            Err(error) => log_failure("the summaries are held up", &error.into(), SECOND * 5),
        };
        if !pause(&shutdown, wait).await {
            return;
        }
    }
}
