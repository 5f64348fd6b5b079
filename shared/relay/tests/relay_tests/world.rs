//! A mirror in memory, with a receiver whose behaviour can change in the middle of a test.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::rules::Write;
use mirror_model::{
    Account, Change, Delivery, Families, Kind, MINUTE, Origin, RecordKey, SECOND, Time,
};
use mirror_pipeline::{Clock, Mirror, Put, Settings, Store};
use mirror_relay::{
    Answer, DestinationName, DestinationSummary, DestinationType, Outgoing, Random, Relay,
    RelayReport, Setup, Signals, Transport, Verdict,
};
use mirror_signature::Secret;
use mirror_testbed::{MemoryStore, SettableClock, VirtualClock, relay_over};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::time::sleep;

pub(crate) const SIGNING_SECRET: &str = "the-signing-secret";

/// What the receiver was sent, and what it made of it.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub at: Time,
    /// The last part of the URL, which is the destination's name.
    pub to: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub taken: bool,
}

impl Request {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The number of the review that a `changes` message is about.
    pub(crate) fn review(&self) -> u32 {
        let change = self.json();
        change["data"]["id"].as_str().unwrap()[24..]
            .parse()
            .unwrap()
    }
}

/// How the receiver answers, and how long it takes to.
type Behaviour = Box<dyn Fn(&Request) -> (Answer, Duration) + Send>;

pub(crate) struct Receiver {
    clock: Arc<dyn Clock>,
    behaviour: Mutex<Behaviour>,
    requests: Mutex<Vec<Request>>,
}

#[async_trait]
impl Transport for Receiver {
    async fn send(&self, message: Outgoing) -> Answer {
        let (to, headers, body) = match message {
            Outgoing::Post { url, headers, body } => {
                let to = url.expose().rsplit('/').next().unwrap().to_owned();
                (to, headers, String::from_utf8(body).unwrap())
            }
            Outgoing::Mail { to, alert, .. } => {
                let to = if alert.only_to.is_empty() {
                    to
                } else {
                    alert.only_to.join(",")
                };
                (to, Vec::new(), alert.subject + "\n" + &alert.body)
            }
            Outgoing::AlertEmail(alert) => (
                "alert-email".into(),
                Vec::new(),
                alert.subject + "\n" + &alert.body,
            ),
        };
        let mut request = Request {
            at: self.clock.now(),
            to,
            headers: headers.into_iter().collect(),
            body,
            taken: false,
        };
        let (answer, delay) = self.behaviour.lock().unwrap()(&request);
        request.taken = answer.verdict == Verdict::Taken;
        self.requests.lock().unwrap().push(request);
        sleep(delay).await;
        answer
    }
}

#[derive(Default)]
struct Counting(AtomicU64);

impl Random for Counting {
    fn fill(&self, bytes: &mut [u8]) {
        let hash = Sha256::digest(self.0.fetch_add(1, Ordering::Relaxed).to_le_bytes());
        bytes.copy_from_slice(&hash[..bytes.len()]);
    }
}

pub(crate) struct World {
    pub store: Arc<MemoryStore>,
    pub mirror: Mirror,
    pub relay: Relay,
    pub clock: Arc<SettableClock>,
    pub receiver: Arc<Receiver>,
    streamed: AtomicUsize,
    repaired_at: Mutex<Time>,
}

pub(crate) fn name(text: &str) -> DestinationName {
    text.parse().unwrap()
}

pub(crate) fn setup(destination_type: DestinationType, name: &str) -> Setup {
    Setup::new(
        destination_type,
        &format!("https://receiver.example/{name}"),
    )
}

pub(crate) fn review_id(number: u32) -> String {
    format!("00000000-0000-4000-8000-{number:012}")
}

/// With odd spacing, which must reach a `vendor` destination as it is.
pub(crate) fn review_at(location: u32, number: u32, rating: u8, content: &str) -> String {
    let interaction =
        json!({ "id": review_id(number), "type": "Review", "rating": rating, "content": content });
    format!(
        "{{\"event\":  \"interaction.review\",\r\n \"location_id\": \"{location}\", \"data\": {{\"interaction\": {interaction}}}}}"
    )
}

pub(crate) fn review(number: u32, rating: u8, content: &str) -> String {
    review_at(7001, number, rating, content)
}

impl World {
    pub(crate) async fn new() -> Self {
        let world = Self::before_the_feed();
        world.relay.feed().begin().await.unwrap();
        world
    }

    /// A mirror that has yet to be upgraded to one with a feed.
    pub(crate) fn before_the_feed() -> Self {
        let clock = Arc::new(VirtualClock::starting_at(
            "2026-03-02T09:00:00Z".parse().unwrap(),
        ));
        let clock = Arc::new(SettableClock::showing(clock));
        let store = Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO));
        let receiver = Arc::new(Receiver {
            clock: clock.clone(),
            behaviour: Mutex::new(Box::new(|_| (Answer::of_http_status(200), Duration::ZERO))),
            requests: Mutex::default(),
        });
        let (account, config) = (Account::default(), store.clone());
        let relay = relay_over(
            account,
            store.clone(),
            config,
            clock.clone(),
            receiver.clone(),
        )
        .with_signing_secret(Arc::new(Secret::new(SIGNING_SECRET).ok()))
        .with_random(Arc::new(Counting::default()));
        Self {
            mirror: Mirror::new(store.clone(), clock.clone(), Settings::default()),
            clock,
            store,
            relay,
            receiver,
            streamed: AtomicUsize::new(0),
            repaired_at: Mutex::default(),
        }
    }

    /// A world with one destination, named `app`.
    pub(crate) async fn with(destination_type: DestinationType) -> Self {
        let world = Self::new().await;
        world.add("app", setup(destination_type, "app")).await;
        world
    }

    /// The same, with a `changes` destination that never gets two messages at once.
    pub(crate) async fn with_one_at_a_time() -> Self {
        let (world, mut setup) = (Self::new().await, setup(DestinationType::Changes, "app"));
        setup.concurrency = Some(1);
        world.add("app", setup).await;
        world
    }

    pub(crate) async fn add(&self, text: &str, setup: Setup) {
        self.relay.add(&name(text), setup, None).await.unwrap();
    }

    pub(crate) fn now(&self) -> Time {
        self.mirror.now()
    }

    pub(crate) fn behave(&self, how: impl Fn(&Request) -> (Answer, Duration) + Send + 'static) {
        *self.receiver.behaviour.lock().unwrap() = Box::new(how);
    }

    pub(crate) fn answer(&self, status: impl Fn(&Request) -> u16 + Send + 'static) {
        self.behave(move |request| (Answer::of_http_status(status(request)), Duration::ZERO));
    }

    /// Applies a webhook, and leaves its entries in the stream.
    pub(crate) async fn log(&self, body: &str) -> Delivery {
        sleep(Duration::from_millis(1)).await;
        let no_key = Families::default();
        let applied = self.mirror.apply(body.as_bytes(), self.now(), &no_key);
        applied.await.unwrap()
    }

    /// Logs a change that is a copy of the latest, but for a new review and with this origin.
    pub(crate) async fn log_like_the_last(&self, number: u32, origin: Origin) {
        let mut record = self.store.all_records().pop().unwrap();
        let last = self.changes().pop().unwrap();
        record.key = RecordKey::parse(Kind::Review, &review_id(number)).unwrap();
        record.revision = 1;
        let change = Some(Change {
            key: record.key.clone(),
            changed_at: self.now(),
            origin,
            events: Vec::new(),
            ..last
        });
        assert_eq!(
            self.store.write(&Write { record, change }).await,
            Ok(Put::Stored)
        );
    }

    pub(crate) fn changes(&self) -> Vec<Change> {
        let change = |entry| match entry {
            mirror_pipeline::LogEntry::Change(change) => Some(change),
            mirror_pipeline::LogEntry::Delivery(_) => None,
        };
        self.store
            .stream(0, usize::MAX)
            .into_iter()
            .filter_map(change)
            .collect()
    }

    /// Takes what is in the stream.
    pub(crate) fn stream(&self) -> Vec<mirror_pipeline::LogEntry> {
        let entries = self
            .store
            .stream(self.streamed.load(Ordering::Relaxed), usize::MAX);
        self.streamed.fetch_add(entries.len(), Ordering::Relaxed);
        entries
    }

    pub(crate) async fn publish(&self) {
        self.relay.feed().append(&self.stream()).await.unwrap();
    }

    pub(crate) async fn receive(&self, body: &str) {
        self.log(body).await;
        self.publish().await;
    }

    pub(crate) async fn receive_reviews(&self, numbers: impl IntoIterator<Item = u32>, rating: u8) {
        for number in numbers {
            self.log(&review(number, rating, "Fine")).await;
        }
        self.publish().await;
    }

    /// Starts a relay as `serve` does, and stops it once `meanwhile` is done.
    pub(crate) async fn serve_during(&self, meanwhile: impl Future<Output = ()>) {
        let signals = Signals::default();
        tokio::join!(self.relay.run_until_stopped(&signals), async {
            meanwhile.await;
            signals.stop();
        });
    }

    pub(crate) async fn serve_for(&self, time: Duration) {
        self.serve_during(sleep(time)).await;
    }

    /// One Lambda invocation.
    pub(crate) async fn invoke(&self) -> RelayReport {
        let mut repaired_at = *self.repaired_at.lock().unwrap();
        let report = self.relay.run_once(&mut repaired_at).await.unwrap();
        *self.repaired_at.lock().unwrap() = repaired_at;
        report
    }

    /// Invokes the relay on each minute, as the schedule does.
    pub(crate) async fn schedule_for(&self, time: Duration) {
        let until = self.now() + time;
        while self.now() < until {
            self.invoke().await;
            sleep(MINUTE - SECOND * (self.now().seconds() % 60) as u32).await;
        }
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.receiver.requests.lock().unwrap().clone()
    }

    pub(crate) fn taken_by(&self, name: &str) -> Vec<Request> {
        let mut requests = self.requests();
        requests.retain(|request| request.taken && request.to == name);
        requests
    }

    pub(crate) fn reviews_taken_by(&self, name: &str) -> Vec<u32> {
        self.taken_by(name).iter().map(Request::review).collect()
    }

    /// In any order.
    #[track_caller]
    pub(crate) fn assert_took_each_once(&self, name: &str, reviews: Range<u32>) {
        assert_eq!(sorted(self.reviews_taken_by(name)), Vec::from_iter(reviews));
    }

    pub(crate) async fn row(&self, text: &str) -> DestinationSummary {
        let mut rows = self.relay.list().await.unwrap().into_iter();
        rows.find(|row| row.name == name(text)).unwrap()
    }

    pub(crate) async fn problems(&self) -> String {
        let problems = self.relay.problems().await.unwrap().into_iter();
        Vec::from_iter(problems.map(|problem| problem.to_string())).join("\n")
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub(crate) fn sorted(mut numbers: Vec<u32>) -> Vec<u32> {
    numbers.sort();
    numbers
}
