//! The local publisher's bus, which is a file.

use async_trait::async_trait;
use mirror_local::bus;
use mirror_pipeline::{Bus, BusEvent};

pub(crate) struct LocalBus(pub bus::Bus);

#[async_trait]
impl Bus for LocalBus {
    async fn put(&self, events: &[&BusEvent]) -> Vec<Result<(), String>> {
        self.put_about(&[], events).await
    }

    async fn put_about(
        &self,
        resources: &[String],
        events: &[&BusEvent],
    ) -> Vec<Result<(), String>> {
        let entries = events.iter().map(|event| bus::Entry {
            source: event.source,
            detail_type: &event.detail_type,
            detail: &event.detail,
        });
        let result = self.0.put(resources, &Vec::from_iter(entries));
        vec![result.map(drop).map_err(|error| format!("{error:#}")); events.len()]
    }
}
