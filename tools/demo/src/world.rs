//! One simulated account and its mirror. Nothing happens in it until its owner says so.

use std::sync::{Arc, MutexGuard, mpsc};

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use ingest::Ingest;
use mirror_local::queue::{Queued, sqs_event};
use mirror_model::{Kind, Pace, Record, Time};
use mirror_pipeline::{Clock, Listing, Mirror, Settings, Store, StoreResult, pages};
use mirror_signature::Secret;
use vendor_simulator::{Config, SIGNATURE_HEADER, Simulator, Webhook};

use crate::vendor::SimulatedVendor;

pub struct World {
    pub mirror: Mirror,
    pub vendor: Arc<SimulatedVendor>,
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
}

impl World {
    pub fn new(
        account: Config,
        settings: Settings,
        clock: Arc<dyn Clock>,
        store: Arc<dyn Store>,
    ) -> Self {
        Self {
            mirror: Mirror::new(store.clone(), clock.clone(), settings),
            vendor: Arc::new(SimulatedVendor::new(Simulator::new(account), clock.clone())),
            store,
            clock,
        }
    }

    /// Opens the mirror again, with another pace.
    pub fn at_pace(self, pace: Pace) -> Self {
        let settings = Settings {
            pace,
            ..self.mirror.settings().clone()
        };
        let mirror = Mirror::new(self.store.clone(), self.clock.clone(), settings);
        Self { mirror, ..self }
    }

    pub fn now(&self) -> Time {
        self.mirror.now()
    }

    pub fn simulator(&self) -> MutexGuard<'_, Simulator> {
        self.vendor.simulator()
    }

    /// While it is quiet, nothing happens in the account by itself.
    pub fn set_quiet(&self, quiet: bool) {
        self.simulator().set_quiet(self.now().millis(), quiet);
    }

    /// The webhooks that have arrived by now, each handed out once.
    pub fn arrived(&self) -> Vec<Webhook> {
        self.simulator().advance_to(self.now().millis())
    }

    /// Takes a webhook through ingest and the consumer. Unlike SQS this lets a repeat through, which
    /// the consumer must bear anyway.
    pub async fn deliver(&self, webhook: &Webhook) -> Result<()> {
        let (sender, queue) = mpsc::channel();
        let secret = Secret::new(&self.simulator().config().secret)?;
        let ingest = Ingest::new("default", Channel(sender), secret);
        let request = http::Request::post("/").header(SIGNATURE_HEADER, &webhook.signature);
        let answer = ingest
            .handle(request.body(&webhook.body)?, webhook.arrives_at)
            .await;
        ensure!(
            answer.status().is_success(),
            "ingest refused a webhook: {}",
            answer.body()
        );

        let batch = sqs_event(&Vec::from_iter(queue.try_iter()))?;
        let failures = consumer::handle(&self.mirror, batch)
            .await
            .batch_item_failures;
        ensure!(
            failures.is_empty(),
            "the consumer could not store a webhook"
        );
        Ok(())
    }

    /// Whether every family that is switched on has had a complete sweep.
    pub async fn is_imported(&self) -> StoreResult<bool> {
        let mut families = self.mirror.status().await?.families;
        families.retain(|family| family.enabled);
        Ok(!families.is_empty()
            && families
                .iter()
                .all(|family| family.last_complete_at.is_some()))
    }

    pub async fn all_records(&self) -> StoreResult<Vec<Record>> {
        let mut records = Vec::new();
        for kind in Kind::ALL {
            let of_kind = pages::records(self.mirror.store(), Listing::ById(*kind));
            records.append(&mut of_kind.try_collect().await?);
        }
        Ok(records)
    }
}

struct Channel(mpsc::Sender<Queued>);

impl ingest::Queue for Channel {
    async fn send(&self, message: &mirror_queue::Message) -> Result<(), ingest::BoxError> {
        // The consumer takes the time from the message, so the time of sending does not matter.
        Ok(self.0.send(Queued::new(0, message.into(), 0))?)
    }
}
