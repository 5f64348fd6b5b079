//! The local publisher's bus, which is a file.

use async_trait::async_trait;
use mirror_local::bus;
use mirror_model::Account;
use mirror_pipeline::{Bus, BusEvent, resource_of};

pub(crate) struct LocalBus(pub bus::Bus);

#[async_trait]
impl Bus for LocalBus {
    async fn put(&self, account: &Account, events: &[&BusEvent]) -> Vec<Result<(), String>> {
        let entries = events.iter().map(|event| bus::Entry {
            source: event.source,
            detail_type: &event.detail_type,
            detail: &event.detail,
        });
        let result = self
            .0
            .put(&[resource_of(account)], &Vec::from_iter(entries));
        vec![result.map(drop).map_err(|error| format!("{error:#}")); events.len()]
    }
}
