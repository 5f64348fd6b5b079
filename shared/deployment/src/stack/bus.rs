//! A stack's event bus.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_eventbridge::primitives::DateTime;
use aws_sdk_eventbridge::types::{PutEventsRequestEntry, PutEventsResultEntry};
use mirror_aws::describe;
use mirror_model::Account;
use mirror_pipeline::{Bus, BusEvent, resource_of};

pub struct EventBridge {
    client: aws_sdk_eventbridge::Client,
    bus: String,
}

impl EventBridge {
    pub fn new(config: &SdkConfig, bus: impl Into<String>) -> Self {
        Self {
            client: aws_sdk_eventbridge::Client::new(config),
            bus: bus.into(),
        }
    }
}

#[async_trait]
impl Bus for EventBridge {
    async fn put(&self, account: &Account, events: &[&BusEvent]) -> Vec<Result<(), String>> {
        let entry = |event: &&BusEvent| {
            (PutEventsRequestEntry::builder().event_bus_name(&self.bus))
                .source(event.source)
                .resources(resource_of(account))
                .detail_type(&event.detail_type)
                .detail(&event.detail)
                .time(DateTime::from_secs(event.time.seconds()))
                .build()
        };
        // A call that succeeds can still refuse some of its entries.
        let result = |entry: &PutEventsResultEntry| match entry.error_code() {
            Some(code) => Err(format!(
                "{code}: {}",
                entry.error_message().unwrap_or_default()
            )),
            None => Ok(()),
        };
        let entries = Some(events.iter().map(entry).collect());
        match self.client.put_events().set_entries(entries).send().await {
            Ok(output) => output.entries().iter().map(result).collect(),
            Err(error) => vec![Err(describe(&error)); events.len()],
        }
    }
}
