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
use mirror_model::HOUR;
use tokio::task::spawn_blocking;

use crate::shutdown::Shutdown;
pub(crate) use queue::QueueTrigger;
use retry::log_failure;
pub(crate) use schedule::Schedule;
pub(crate) use stream::StreamTrigger;

/// Deletes expired items once an hour, as DynamoDB's time to live would.
pub(crate) async fn expire(dynamodb: &DynamoDb, shutdown: &Shutdown) {
    loop {
        let dynamodb = dynamodb.clone();
        if let Ok(Err(error)) = spawn_blocking(move || dynamodb.expire()).await {
            log_failure("expired items were not removed", &error, HOUR);
        }
        if !shutdown.sleep(HOUR).await {
            return;
        }
    }
}
