//! Where a local publisher sends things: events to a file, and alerts to a mailer.

use async_trait::async_trait;
use mirror_local::bus;
use mirror_local::mail::Mailer;
use mirror_model::Alert;
use mirror_pipeline::{AlertSink, Bus, BusEvent};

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

pub(crate) struct Mail(pub Mailer);

#[async_trait]
impl AlertSink for Mail {
    async fn send(&self, alert: &Alert) -> Result<(), String> {
        let sent = self.0.send(&alert.subject, &alert.body).await;
        sent.map(drop).map_err(|error| format!("{error:#}"))
    }
}
