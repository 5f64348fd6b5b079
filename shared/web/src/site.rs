//! All that the routes share, and the router that joins them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use governor::DefaultKeyedRateLimiter;
use mirror_pipeline::{DeadLetters, Problem, Status, StoreResult};
use mirror_query::Queries;
use mirror_relay::Relay;

use crate::api::{self, FeedWatch};
use crate::caller::rate_limiter;
use crate::keyring::Keyring;
use crate::keys::Keys;

/// Start from the default, then set the fields that you need.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct WebOptions {
    /// The longest that `/v1/changes` waits, whatever it is asked.
    pub longest_wait: Duration,
}

impl Default for WebOptions {
    fn default() -> Self {
        Self {
            longest_wait: Duration::from_secs(api::LONGEST_WAIT_SECONDS),
        }
    }
}

/// One account's mirror, as the web sees it.
pub struct Site {
    /// Private, so that a handler has to go through its caller's viewer.
    queries: Queries,
    relay: Relay,
    dead_letters: Arc<dyn DeadLetters>,
    pub(crate) options: WebOptions,
    pub(crate) keyring: Keyring,
    pub(crate) rates: DefaultKeyedRateLimiter<String>,
    pub(crate) feed_watch: FeedWatch,
}

impl Site {
    /// The relay is only asked how the destinations are doing. It is not run.
    pub fn new(
        queries: Queries,
        keys: Keys,
        relay: Relay,
        dead_letters: Arc<dyn DeadLetters>,
        options: WebOptions,
    ) -> Self {
        Self {
            feed_watch: FeedWatch::new(queries.feed().clone()),
            queries,
            relay,
            dead_letters,
            options,
            keyring: Keyring::new(keys),
            rates: rate_limiter(),
        }
    }

    pub fn into_router(self) -> Router {
        api::router()
            .layer(map_response(keep_private))
            .with_state(Arc::new(self))
    }

    pub(crate) fn viewer(&self, scope: mirror_query::Scope) -> mirror_query::Viewer {
        self.queries.seen_by(scope)
    }

    /// The status with every problem, and the number of dead letters. `account` is the proof that
    /// the caller may see it.
    pub(crate) async fn status(&self, account: &Queries) -> StoreResult<(Status, u64)> {
        let (mut status, dead_letters, of_destinations) = futures::try_join!(
            account.status(),
            self.dead_letters.count(),
            self.relay.problems()
        )?;
        status.add_problems(Problem::of_dead_letters(dead_letters));
        status.add_problems(of_destinations);
        Ok((status, dead_letters))
    }
}

async fn keep_private(mut response: Response) -> Response {
    let headers = response.headers_mut();
    let no_store = HeaderValue::from_static("no-store");
    headers.entry(header::CACHE_CONTROL).or_insert(no_store);
    let no_sniffing = HeaderValue::from_static("nosniff");
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, no_sniffing);
    response
}
