//! The publisher and the relay of a stack, and what they use.

use std::sync::Arc;

use anyhow::{Result, ensure};
use mirror_deployment::stack::EventBridge;
use mirror_model::{Account, Time};
use mirror_pipeline::{Clock, Publisher};
use mirror_query::{Queries, SummarySettings};
use mirror_relay::{Answer, DestinationType, Outgoing, Relay, Setup, Transport, has_destinations};
use mirror_store::{DynamoConfig, EMBEDDED_CONFIG_TABLE, Tables};
use mirror_testbed::relay_over;

use crate::aws::{Aws, Usage};

pub(crate) struct Downstream<'a> {
    aws: &'a Aws,
    publisher: Publisher,
    relay: Relay,
    config: Arc<DynamoConfig>,
    repaired_at: Time,
    /// Set if the reports' summaries are kept too.
    queries: Option<Queries>,
    has_destination: bool,
}

struct TakesEverything;

#[async_trait::async_trait]
impl Transport for TakesEverything {
    async fn send(&self, _: Outgoing) -> Answer {
        Answer::of_http_status(200)
    }
}

impl<'a> Downstream<'a> {
    pub(crate) fn new(aws: &'a Aws, clock: Arc<dyn Clock>) -> Self {
        let (store, network) = (aws.store(), Arc::new(TakesEverything));
        let config = Arc::new(DynamoConfig::new(&store, EMBEDDED_CONFIG_TABLE));
        Self {
            aws,
            publisher: Publisher {
                bus: Arc::new(EventBridge::new(aws.config(), "bus")),
            },
            relay: relay_over(Account::default(), store, config.clone(), clock, network),
            config,
            repaired_at: Time::MIN,
            queries: None,
            has_destination: false,
        }
    }

    pub(crate) async fn keep_summaries(&mut self, clock: Arc<dyn Clock>) -> Result<()> {
        self.queries = Some(Queries::attach(Account::default(), self.aws.store(), clock).await?);
        self.run_relay().await.map(drop)
    }

    pub(crate) async fn add_destination(&mut self) -> Result<()> {
        let setup = Setup::new(DestinationType::Changes, "https://receiver.example/hooks");
        self.relay.add(&"app".parse()?, setup, None).await?;
        self.has_destination = true;
        Ok(())
    }

    /// The run that the publisher invokes after a batch, if there is a destination.
    pub(crate) async fn wake_relay(&mut self) -> Result<bool> {
        if self.has_destination {
            self.relay.run_once(&mut self.repaired_at).await?;
        }
        Ok(self.has_destination)
    }

    /// Empties the log's stream. All that the publisher asks of DynamoDB is for the feed.
    pub(crate) async fn publish(&self, batch_size: usize) -> Result<Usage> {
        let (dynamodb, table) = (self.aws.dynamodb(), Tables::embedded().log);
        let before = self.aws.usage();
        loop {
            let event = dynamodb.read_stream(&table, batch_size)?;
            let count = event.records.len();
            if count == 0 {
                return Ok(self.aws.usage() - before);
            }
            // The function asks this to learn whether it must invoke the relay.
            let numbered = async |_: &[_]| drop(has_destinations(&*self.config).await);
            let feed = self.relay.feed();
            let answer =
                publisher::number_and_publish(&self.publisher, |_| feed.clone(), numbered, event)
                    .await;
            ensure!(answer.batch_item_failures.is_empty(), "publishing failed");
            dynamodb.acknowledge_stream(&table, count)?;
        }
    }

    /// One scheduled run.
    pub(crate) async fn run_relay(&mut self) -> Result<Usage> {
        let before = self.aws.usage();
        self.relay.run_once(&mut self.repaired_at).await?;
        if let Some(queries) = &self.queries {
            (queries.keep_summaries(&SummarySettings::default(), Time::MAX)).await?;
        }
        Ok(self.aws.usage() - before)
    }
}
