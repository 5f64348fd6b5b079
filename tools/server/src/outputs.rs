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
        let texts = events
            .iter()
            .map(|it| [it.source, &it.detail_type, &it.detail]);
        let result = self.0.put_texts_about(resources, &Vec::from_iter(texts));
        vec![result.map(drop).map_err(|error| format!("{error:#}")); events.len()]
    }
}
