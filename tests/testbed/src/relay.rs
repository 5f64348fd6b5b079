//! A relay for tests that have stores and no deployment.

use std::sync::Arc;

use mirror_model::Account;
use mirror_pipeline::feed::FeedStore;
use mirror_pipeline::removals::ConfigCopy;
use mirror_pipeline::{Clock, ConfigStore, IntakeReport, Mirror, QueryStore, Settings, Store};
use mirror_query::Queries;
use mirror_relay::{Relay, Transport};

/// Its mirror has the default settings, and nothing waits in its intake.
pub fn relay_over(
    account: Account,
    store: Arc<impl Store + FeedStore + QueryStore + 'static>,
    config: Arc<dyn ConfigStore>,
    clock: Arc<dyn Clock>,
    transport: Arc<dyn Transport>,
) -> Relay {
    let settings = Settings {
        account,
        ..Settings::default()
    };
    let mirror = Mirror::new(store.clone(), clock.clone(), settings);
    let mirror = mirror.reaching(Arc::new(ConfigCopy(config.clone())), Vec::new());
    let queries = Queries::new(mirror, store, clock);
    Relay::new(
        queries,
        Arc::new(IntakeReport::default()),
        config,
        transport,
    )
}
