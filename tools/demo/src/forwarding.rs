//! The same receiver twice: one takes the vendor's webhooks, and one is a `vendor` destination.

use std::sync::Arc;

use anyhow::Result;
use mirror_model::{Account, Time};
use mirror_pipeline::{Clock, IntakeReport};
use mirror_query::Queries;
use mirror_relay::{DestinationType, Relay, Setup};
use mirror_signature::Secret;
use vendor_simulator::{SIGNATURE_HEADER, Webhook};

use crate::receiver::Receiver;
use crate::store::MemoryStore;

pub struct Forwarding {
    pub direct: Receiver,
    pub behind_mirror: Arc<Receiver>,
    relay: Relay,
    store: Arc<MemoryStore>,
    /// How many entries of the log's stream have been numbered.
    streamed: usize,
    repaired_at: Time,
}

impl Forwarding {
    pub(crate) async fn begin(
        secret: &str,
        store: Arc<MemoryStore>,
        clock: Arc<dyn Clock>,
    ) -> Result<Self> {
        let direct = Receiver::new(secret, clock.clone());
        let behind_mirror = Arc::new(Receiver::new(secret, clock.clone()));
        let queries = Queries::attach(Account::default(), store.clone(), clock).await?;
        let intake = Arc::new(IntakeReport::default());
        let relay = Relay::new(queries, intake, store.clone(), behind_mirror.clone())
            .with_signing_secret(Arc::new(Some(Secret::new(secret)?)));
        relay.feed().begin().await?;
        let setup = Setup::new(DestinationType::Vendor, "https://receiver.example/hooks");
        relay.add(&"receiver".parse()?, setup, None).await?;
        Ok(Self {
            direct,
            behind_mirror,
            relay,
            store,
            streamed: 0,
            repaired_at: Time::MIN,
        })
    }

    pub(crate) fn post_directly(&self, webhook: &Webhook) {
        let signature = (SIGNATURE_HEADER.to_owned(), webhook.signature.clone());
        self.direct.post(&[signature], &webhook.body);
    }

    /// Numbers the log's new entries, as the publisher does, and invokes the relay.
    pub(crate) async fn publish(&mut self) -> Result<()> {
        let entries = self.store.stream(self.streamed, usize::MAX);
        self.relay.feed().append(&entries).await?;
        self.streamed += entries.len();
        self.relay.run_once(&mut self.repaired_at).await?;
        Ok(())
    }
}
