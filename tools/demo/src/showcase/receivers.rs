//! The showcase's destinations. They answer inside the process, and one of them is down.

use anyhow::Result;
use async_trait::async_trait;
use mirror_model::Kind;
use mirror_relay::{Answer, DestinationType, Network, Outgoing, Relay, Setup, Transport};

const WORKING: &str = "https://working.example/";
const BROKEN: &str = "https://broken.example/";

pub(super) async fn add_to(relay: &Relay) -> Result<()> {
    let mut crm = Setup::new(DestinationType::Changes, BROKEN);
    crm.filter.kinds = vec![Kind::Review];
    for (name, setup) in [
        ("website", Setup::new(DestinationType::Changes, WORKING)),
        ("old-receiver", Setup::new(DestinationType::Vendor, WORKING)),
        ("managers", Setup::new(DestinationType::Slack, WORKING)),
        ("crm", crm),
    ] {
        relay.add(&name.parse()?, setup, None).await?;
    }
    Ok(())
}

/// A destination that the visitor adds is really sent to.
pub(super) struct Receivers(Network);

impl Receivers {
    pub(super) fn new() -> Self {
        Self(Network::new(None))
    }
}

#[async_trait]
impl Transport for Receivers {
    async fn send(&self, message: Outgoing) -> Answer {
        match &message {
            Outgoing::Post { url, .. } if url.expose() == WORKING => Answer::of_http_status(200),
            Outgoing::Post { url, .. } if url.expose() == BROKEN => Answer::of_http_status(503),
            _ => self.0.send(message).await,
        }
    }
}
