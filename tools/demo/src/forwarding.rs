//! The same receiver twice: one takes the vendor's webhooks, and one is a `vendor` destination.

use std::sync::Arc;

use anyhow::Result;
use mirror_model::{Account, Time};
use mirror_pipeline::{Clock, IntakeReport};
use mirror_query::Queries;
use mirror_relay::{DestinationType, Relay, Setup};
use mirror_signature::Secret;
use vendor_simulator::Webhook;

use crate::receiver::{Inbox, Receiver};
use crate::store::MemoryStore;

pub struct Forwarding {
    direct: Receiver,
    behind_mirror: Arc<Receiver>,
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

    pub fn straight_from_vendor(&self) -> Inbox {
        self.direct.inbox().clone()
    }

    pub fn through_mirror(&self) -> Inbox {
        self.behind_mirror.inbox().clone()
    }

    pub(crate) fn post_directly(&self, webhook: &Webhook) {
        self.direct.post(Some(&webhook.signature), &webhook.body);
    }

    /// Numbers the log's new entries and invokes the relay, as the publisher does.
    pub(crate) async fn publish(&mut self) -> Result<()> {
        let entries = self.store.stream(self.streamed, usize::MAX);
        if entries.is_empty() {
            return Ok(());
        }
        self.relay.feed().append(&entries).await?;
        self.streamed += entries.len();
        self.relay.run_once(&mut self.repaired_at).await?;
        Ok(())
    }
}
