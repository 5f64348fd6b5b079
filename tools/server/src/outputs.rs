//! The local publisher's bus, which is a file.

use async_trait::async_trait;
use mirror_local::bus;
use mirror_pipeline::{Bus, BusEvent, DeadLetters, StoreError, StoreResult};

pub(crate) struct LocalBus(pub bus::Bus);

#[async_trait]
impl Bus for LocalBus {
    async fn put(&self, events: &[&BusEvent]) -> Vec<Result<(), String>> {
        let texts = events
            .iter()
            .map(|it| [it.source, &it.detail_type, &it.detail]);
        let result = self.0.put_texts(&Vec::from_iter(texts));
        vec![result.map(drop).map_err(|error| format!("{error:#}")); events.len()]
    }
}

pub(crate) struct LocalDeadLetters(pub(crate) mirror_local::queue::Queue);

#[async_trait]
impl DeadLetters for LocalDeadLetters {
    async fn count(&self) -> StoreResult<u64> {
        let depth = self.0.depth().map(|depth| depth.dead_letters);
        depth.map_err(|error| StoreError::Unavailable(format!("{error:#}")))
    }
}
