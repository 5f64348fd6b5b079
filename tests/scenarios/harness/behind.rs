//! A strict receiver behind a scenario's mirror.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{Account, MINUTE, SECOND, Time};
use mirror_pipeline::{Clock, Settings};
use mirror_relay::{Answer, DestinationName, DestinationType, Outgoing, Relay, Setup, Transport};
use mirror_signature::Secret;
use mirror_testbed::{VirtualClock, relay_over};
use serde_json::Value;
use vendor_simulator::{Action, Cause, Mirrored, Platform, StrictReceiver};

use super::{Scenario, account};

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) event: Value,
}

pub(crate) struct Receiver {
    secret: String,
    clock: VirtualClock,
    pub(crate) strict: Mutex<StrictReceiver>,
    pub(crate) requests: Mutex<Vec<Request>>,
    /// It fails on any body that holds this.
    pub(crate) fails_on: Mutex<Option<&'static str>>,
}

#[async_trait]
impl Transport for Receiver {
    async fn send(&self, message: Outgoing) -> Answer {
        let Outgoing::Post { headers, body, .. } = message else {
            panic!("it is no mailbox");
        };
        let (headers, text) = (BTreeMap::from_iter(headers), String::from_utf8_lossy(&body));
        if self
            .fails_on
            .lock()
            .unwrap()
            .is_some_and(|it| text.contains(it))
        {
            return Answer::of_http_status(500);
        }
        let (now, header) = (self.clock.now().millis(), |name: &str| {
            headers.get(name).map(String::as_str)
        });
        let status = self
            .strict
            .lock()
            .unwrap()
            .post(now, &self.secret, header, &body);
        let event = serde_json::from_slice(&body).unwrap();
        self.requests
            .lock()
            .unwrap()
            .push(Request { headers, event });
        Answer::of_http_status(status)
    }
}

pub(crate) struct Behind {
    pub(crate) world: Scenario,
    pub(crate) relay: Relay,
    pub(crate) receiver: Arc<Receiver>,
    pub(crate) imported_at: Time,
    numbered: usize,
}

pub(crate) fn name() -> DestinationName {
    "old".parse().unwrap()
}

impl Behind {
    pub(crate) async fn mirror() -> Self {
        Self::of(Scenario::backfilled_fast(account(), Settings::default()).await).await
    }

    /// The store is unlinked, and the new account has no store yet.
    pub(crate) async fn with_a_new_account_for(
        location: u64,
        platform: Platform,
    ) -> (Self, String) {
        let mut it = Self::mirror().await;
        it.world.perform(Action::Unlink { location, platform });
        it.run_for(MINUTE * 6).await;
        let account = it.world.perform(Action::ConnectAccount { platform });
        (it, account)
    }

    pub(crate) async fn of(world: Scenario) -> Self {
        let (secret, now) = (world.simulator().config().secret.clone(), world.now());
        let receiver = Arc::new(Receiver {
            secret: secret.clone(),
            clock: VirtualClock::starting_at(now),
            strict: Mutex::default(),
            requests: Mutex::default(),
            fails_on: Mutex::default(),
        });
        let (store, clock) = (
            world.store.clone(),
            Arc::new(VirtualClock::starting_at(now)),
        );
        let relay = relay_over(
            Account::default(),
            store.clone(),
            store.inner.clone(),
            clock,
            receiver.clone(),
        )
        .with_signing_secret(Arc::new(Secret::new(&secret).ok()));
        relay.feed().begin().await.unwrap();
        let setup = Setup::new(DestinationType::Vendor, "https://receiver.example/hooks");
        relay.add(&name(), setup, None).await.unwrap();
        Self {
            numbered: world.log().len(),
            imported_at: now,
            world,
            relay,
            receiver,
        }
    }

    pub(crate) async fn run_for(&mut self, time: Duration) {
        let end = self.world.now() + time;
        while self.world.now() < end {
            self.world.run_for(SECOND * 10).await;
            let entries = self.world.log().split_off(self.numbered);
            self.numbered += entries.len();
            self.relay.feed().append(&entries).await.unwrap();
            self.relay.run_once(&mut self.world.now()).await.unwrap();
        }
    }

    /// Each request's event, with its origin if the mirror made it.
    pub(crate) fn events(&self) -> Vec<String> {
        let label = |request: &Request| {
            let origin = request.headers.get("x-mirror-origin");
            let name = request.event["event"].as_str().unwrap().to_owned();
            origin.map_or(name.clone(), |origin| format!("{name} {origin}"))
        };
        self.receiver
            .requests
            .lock()
            .unwrap()
            .iter()
            .map(label)
            .collect()
    }

    pub(crate) fn last(&self) -> Request {
        self.receiver
            .requests
            .lock()
            .unwrap()
            .last()
            .unwrap()
            .clone()
    }

    pub(crate) fn causes(&self) -> Vec<Option<Cause>> {
        let (strict, at) = (
            self.receiver.strict.lock().unwrap(),
            self.imported_at.millis() - 1,
        );
        assert!(
            strict.refusals.iter().all(|it| it.names_missing_id),
            "{:?}",
            strict.refusals
        );
        let mirrored = Mirrored {
            imported_at: Some(at),
            last_changed_at: Some(at),
            ..Mirrored::default()
        };
        let verdict = strict.verdict(&self.world.simulator(), |_| mirrored.clone());
        assert!(!verdict.rows.is_empty());
        verdict.mismatches.iter().map(|it| it.cause).collect()
    }

    pub(crate) async fn assert_ends_right(&self, lost: u64) {
        assert_eq!(self.causes(), [], "{:?}", self.events());
        assert_eq!(self.world.status().await.loss.lost, lost);
        assert_eq!(self.relay.problems().await.unwrap(), []);
    }
}
