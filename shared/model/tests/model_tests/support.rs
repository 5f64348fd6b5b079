//! Sample events, one record under the rules, and an API that answers from a script.

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use async_trait::async_trait;
use mirror_model::rules::{self, Cause, Context, Read, Write};
use mirror_model::{
    Absence, Account, Api, ApiError, Change, Event, Families, Kind, Observation, Pending, Quirks,
    Record, RecordKey, Request, SECOND, State, Time,
};
use serde_json::Value;

/// Seconds from noon on Monday 2 March 2026.
pub(crate) fn at(seconds: i64) -> Time {
    Time::from_millis((1_772_452_800 + seconds) * 1000)
}

pub(crate) fn key(kind: Kind, id: &str) -> RecordKey {
    RecordKey::parse(kind, id).unwrap()
}

pub(crate) fn object(value: Value) -> State {
    serde_json::from_value(value).unwrap()
}

/// The sample in `events/`, with the members at some JSON pointers replaced.
pub(crate) fn sample(name: &str, edits: &[(&str, Value)]) -> Value {
    let path = format!("{}/../../events/webhooks", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read(format!("{path}/{name}.json")).unwrap();
    let mut payload: Value = serde_json::from_slice(&text).unwrap();
    for (pointer, value) in edits {
        *payload.pointer_mut(pointer).unwrap() = value.clone();
    }
    payload
}

pub(crate) fn decoded(payload: &Value) -> Event {
    Event::decode(payload.to_string().as_bytes()).unwrap()
}

/// One record and the changes that were published for it. The lag is 30 s.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) key: RecordKey,
    pub(crate) stored: Option<Record>,
    pub(crate) changes: Vec<Change>,
    pub(crate) readable: Families,
    /// What the next reads are told about their circumstances.
    pub(crate) cause: Cause,
    /// By default no event gets an early read, unless it can raise an alert.
    pub(crate) haste: rules::Haste,
    /// An event that is handled out of order is handled late. The clock does not go back for it.
    last_handled_at: Time,
}

impl Subject {
    pub(crate) fn new(key: RecordKey) -> Self {
        Self {
            key,
            stored: None,
            changes: Vec::new(),
            readable: Families::all(),
            cause: Cause::default(),
            haste: rules::Haste {
                api_trails: true,
                ..Default::default()
            },
            last_handled_at: Time::MIN,
        }
    }

    /// The main record of an event, which has yet to arrive.
    pub(crate) fn of(payload: &Value) -> Self {
        Self::new(decoded(payload).keys().remove(0))
    }

    pub(crate) fn without_api_key(self) -> Self {
        let readable = Families::default();
        Self { readable, ..self }
    }

    /// Applies a rule, and says whether it wrote anything.
    pub(crate) fn apply(
        &mut self,
        now: Time,
        rule: impl FnOnce(Option<&Record>, &Context) -> Option<Write>,
    ) -> bool {
        let context = Context {
            dialect: Default::default(),
            haste: self.haste,
            account: Account::default(),
            lag: SECOND * 30,
            readable: self.readable.clone(),
            now,
        };
        let Some(Write { record, change }) = rule(self.stored.as_ref(), &context) else {
            return false;
        };
        let previous = self.stored.as_ref().map_or(0, |stored| stored.revision);
        assert_eq!(record.revision, previous + 1);
        self.stored = Some(record);
        self.changes.extend(change);
        true
    }

    pub(crate) fn receive(&mut self, second: i64, payload: &Value) -> bool {
        let (key, event) = (self.key.clone(), decoded(payload));
        self.last_handled_at = self.last_handled_at.max(at(second));
        self.apply(self.last_handled_at, |stored, context| {
            rules::apply_event(stored, &key, (&event, at(second)), false, context)
        })
    }

    fn read_at(&self, time: Time) -> Read {
        Read {
            started_at: time,
            ended_at: time,
            cause: self.cause,
        }
    }

    pub(crate) fn observe(&mut self, time: Time, seen: &Observation) -> bool {
        let read = self.read_at(time);
        self.apply(time, |stored, context| {
            rules::apply_read(stored, seen, read, false, context)
        })
    }

    pub(crate) fn read(&mut self, second: i64, fields: Value) -> bool {
        // REST lists a listing only under its location.
        let location = (self.key.id.split_once(':'))
            .filter(|_| self.key.kind == Kind::Listing)
            .and_then(|(location, _)| location.parse().ok());
        let seen = Observation::new(self.key.clone(), location, object(fields));
        self.observe(at(second), &seen)
    }

    pub(crate) fn miss(&mut self, second: i64, absence: Absence) -> bool {
        let read = self.read_at(at(second));
        self.apply(at(second), |stored, context| {
            rules::apply_absence(stored?, absence, read, context)
        })
    }

    pub(crate) fn record(&self) -> &Record {
        self.stored.as_ref().unwrap()
    }

    pub(crate) fn state(&self) -> Value {
        self.record().state.clone().into()
    }

    pub(crate) fn pending(&self) -> &Pending {
        self.record().tracking.pending.as_ref().unwrap()
    }

    /// Each change as its action and origin, such as `created by webhook`.
    pub(crate) fn history(&self) -> Vec<String> {
        let line = |change: &Change| format!("{} by {}", change.action, change.origin);
        self.changes.iter().map(line).collect()
    }
}

#[derive(Default)]
pub(crate) struct Script {
    answers: VecDeque<Result<Value, ApiError>>,
    /// Each request as a path and an unescaped query.
    pub(crate) asked: Vec<String>,
    quirks: Quirks,
}

impl Script {
    /// Gives the answers to the next calls, and forgets the earlier requests.
    pub(crate) fn answering(
        &mut self,
        answers: impl IntoIterator<Item = Result<Value, ApiError>>,
    ) -> &mut Self {
        self.answers = answers.into_iter().collect();
        self.asked.clear();
        self
    }
}

#[async_trait]
impl Api for Script {
    async fn get(&mut self, request: Request) -> Result<Value, ApiError> {
        // The scenarios cover this route, which reads do without when it fails.
        if request.path.ends_with("timeline") {
            return not_found();
        }
        let pair = |(name, value): &(&str, String)| format!(" {name}={value}");
        let query: String = request.query.iter().map(pair).collect();
        self.asked.push(request.path + &query);
        self.answers.pop_front().expect("one call too many")
    }

    async fn afford(&mut self, _: u32) -> Result<(), ApiError> {
        Ok(())
    }

    fn quirks(&mut self) -> &mut Quirks {
        &mut self.quirks
    }
}

/// A script never waits, so no runtime is needed.
pub(crate) fn now<T>(future: impl Future<Output = T>) -> T {
    let context = &mut std::task::Context::from_waker(Waker::noop());
    match std::pin::pin!(future).poll(context) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!(),
    }
}

pub(crate) fn refused() -> Result<Value, ApiError> {
    Err(ApiError::Refused("no".into()))
}

pub(crate) fn not_found() -> Result<Value, ApiError> {
    Err(ApiError::NotFound("no".into()))
}
