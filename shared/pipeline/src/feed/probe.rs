//! Follows the webhook that `doctor --deep` sends through every stage.
//!
//! It is logged where nothing lists it, and gets no number. So no reader, destination or count sees
//! it. Each stage notes its passing in one document. A failure to do so only leaves the probe stuck,
//! which is what it is there to show.

use std::collections::BTreeMap;

use mirror_model::{Delivery, Time, json};
use serde::{Deserialize, Serialize};

use super::Feed;
use crate::ledger::Ledger;
use crate::{Doc, Store, StoreResult};

const PROBES: &str = "probes";
const PROBES_KEPT: usize = 5;

/// In the order in which a webhook passes them.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Ingest,
    Queue,
    Table,
    Feed,
    Relay,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Probe {
    nonce: String,
    passed: BTreeMap<Stage, Time>,
}

/// The body to sign and send.
pub fn body(nonce: &str) -> String {
    serde_json::json!({ "event": Delivery::PROBE, "nonce": nonce }).to_string()
}

/// The consumer's part.
pub(crate) async fn log(ledger: &Ledger, probe: &Delivery) {
    let logged = async {
        note(ledger.store(), probe, Stage::Queue, ledger.now()).await?;
        ledger.store().log_delivery(probe).await?;
        note(ledger.store(), probe, Stage::Table, ledger.now()).await
    };
    warn_of(logged.await);
}

impl Feed {
    /// The publisher's part. It finds the feed's end, as it would to number an entry.
    pub async fn note_probe(&self, probe: &Delivery) {
        let noted = async {
            self.end().await?;
            note(&*self.store, probe, Stage::Feed, self.clock.now()).await
        };
        warn_of(noted.await);
    }

    /// The relay's part.
    pub async fn note_probes_at_relay(&self) {
        let pass = |probes: &mut Vec<Probe>| {
            for probe in probes
                .iter_mut()
                .filter(|it| it.passed.contains_key(&Stage::Feed))
            {
                probe.passed.entry(Stage::Relay).or_insert(self.clock.now());
            }
        };
        let noted = async { load(&*self.store).await?.update(&*self.store, pass).await };
        warn_of(noted.await);
    }

    /// When a probe passed each stage that it has.
    pub async fn stages_of_probe(&self, nonce: &str) -> StoreResult<BTreeMap<Stage, Time>> {
        let mut probes = load(&*self.store).await?.value.into_iter();
        let found = probes.find(|probe| probe.nonce == nonce);
        Ok(found.map(|probe| probe.passed).unwrap_or_default())
    }
}

async fn load(store: &dyn Store) -> StoreResult<Doc<Vec<Probe>>> {
    Doc::load(store, PROBES).await
}

async fn note(store: &dyn Store, probe: &Delivery, stage: Stage, now: Time) -> StoreResult<()> {
    let payload = json::parse(probe.body.as_bytes()).unwrap_or_default();
    let nonce = json::cut(payload["nonce"].as_str().unwrap_or_default(), 64);
    let pass = |probes: &mut Vec<Probe>| {
        if !probes.iter().any(|known| known.nonce == nonce) {
            let passed = BTreeMap::from([(Stage::Ingest, probe.received_at)]);
            probes.insert(
                0,
                Probe {
                    nonce: nonce.clone(),
                    passed,
                },
            );
            probes.truncate(PROBES_KEPT);
        }
        for known in probes.iter_mut().filter(|known| known.nonce == nonce) {
            known.passed.entry(stage).or_insert(now);
        }
    };
    load(store).await?.update(store, pass).await
}

fn warn_of(result: StoreResult<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "a probe could not be passed on");
    }
}
