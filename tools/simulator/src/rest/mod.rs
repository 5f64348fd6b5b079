//! The REST API. A request passes the key check, the rate limit and the faults, in that order,
//! and is then answered from the account as a lagging replica has it.

mod analytics;
mod connections;
mod faults;
mod limits;
mod locations;
mod paging;
mod posts;
mod read;
mod reviews;
mod routes;
mod social;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

pub use self::{faults::RestFault, limits::RateHeader};
use self::{
    faults::{Refusals, Script},
    limits::Limiter,
    read::{Failure, Read},
    routes::Route,
};
use crate::{
    Call, CallCounts, Config, Faults, Key, Millis, Readings,
    account::Account,
    sample::chance,
    stats::{Overview, Period},
    time::{self, DAY, HOUR, MINUTE, SECOND},
    timeline::MAX_LAG,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// How long the caller is to wait for it.
    pub latency: Duration,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    fn json(status: u16, body: &Value) -> Self {
        let headers = vec![("content-type", "application/json".into())];
        Self {
            status,
            headers,
            body: body.to_string().into_bytes(),
            latency: Duration::ZERO,
        }
    }

    fn failure(key: &str, failure: Failure, readings: &Readings) -> Self {
        let space = if readings.synup_rest_spellings {
            ""
        } else {
            " "
        };
        let message = format!("{}:{space}{}", failure.code, failure.message);
        Self::json(
            failure.status,
            &json!({"data": {key: null}, "errors": [{"message": message}]}),
        )
    }

    fn rate_limited(window: &str, wait_seconds: i64, call: u64) -> Self {
        let error = json!({
            "code": "RATE_LIMITED",
            "message": format!("The allowance for this {window} is spent."),
            "correlation_id": correlation_id(call),
            "retry_after_seconds": wait_seconds,
            "limiting_window": window,
            "doc_url": "https://docs.example.com/rate-limits",
        });
        let mut response = Self::json(429, &json!({"error": error}));
        response
            .headers
            .push(("retry-after", wait_seconds.to_string()));
        response
    }
}

/// The id that a gateway error gives to the `call`th request, counting from 1.
fn correlation_id(call: u64) -> String {
    format!("call-{call}")
}

/// What REST has told the caller, which bounds what a mirror can be expected to hold.
#[derive(Debug, Default)]
pub(crate) struct Told {
    /// Never iterated, so its order cannot leak into a run.
    pub shown: HashSet<Key>,
    pub overviews: BTreeMap<Period, Vec<Overview>>,
    /// Periods for which the latest overview request failed.
    pub unavailable: BTreeSet<Period>,
    /// Periods for which any overview request has failed.
    pub ever_unavailable: BTreeSet<Period>,
    /// Pairs of a location and a count of all its reviews.
    totals: BTreeSet<(u64, usize)>,
    /// The counts and averages that timelines have given.
    pub timelines: BTreeMap<Period, Vec<(usize, f64)>>,
}

impl Told {
    fn note_answer(&mut self, read: Read<'_>) {
        self.shown.extend(read.shown);
        self.totals.extend(read.total);
        for (period, figures) in read.timeline {
            let given = self.timelines.entry(period).or_default();
            if !given.contains(&figures) {
                given.push(figures);
            }
        }
        for (period, overview) in read.overviews {
            self.unavailable.remove(&period);
            self.overviews.entry(period).or_default().push(overview);
        }
    }

    /// The figures that a caller can put together from a timeline and any overview's total.
    pub(crate) fn by_timeline(&self, period: Period) -> impl Iterator<Item = Overview> {
        let totals = self
            .totals
            .range((period.location, 0)..=(period.location, usize::MAX));
        let given = self.timelines.get(&period).into_iter().flatten();
        given.flat_map(move |&(new, rating)| {
            totals.clone().map(move |&(_, total)| Overview {
                total,
                new,
                rating,
                all_time_rating: 0.0,
            })
        })
    }

    fn note_failure(&mut self, read: &Read<'_>) {
        self.unavailable.extend(&read.needed_for);
        self.ever_unavailable.extend(&read.needed_for);
    }
}

#[derive(Debug)]
pub(crate) struct Gateway {
    rng: Rng,
    limiter: Limiter,
    pub script: Script,
    refusals: Refusals,
    /// When the latest 429 was served, and when its wait ends.
    wait: (Millis, Millis),
    pub told: Told,
    pub counts: CallCounts,
    pub log: Vec<Call>,
}

impl Gateway {
    pub(crate) fn new(rng: Rng) -> Self {
        Self {
            rng,
            limiter: Limiter::default(),
            script: Script::default(),
            refusals: Refusals::default(),
            wait: (0, 0),
            told: Told::default(),
            counts: CallCounts::default(),
            log: Vec::new(),
        }
    }

    pub(crate) fn get(
        &mut self,
        account: &Account,
        config: &Config,
        now: Millis,
        target: &str,
        authorization: Option<&str>,
    ) -> Response {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (route, id) = Route::find(path);
        let readings = &config.readings;
        self.counts.total += 1;

        let response =
            if authorization.and_then(|it| it.strip_prefix("API ")) != Some(&config.api_key) {
                let status = if readings.bad_key_is_200 { 200 } else { 401 };
                Response::failure(
                    route.key(readings),
                    Failure {
                        status,
                        ..Failure::BAD_KEY
                    },
                    readings,
                )
            } else if let Err((window, wait_seconds)) = self.limiter.admit(now, config) {
                self.counts.rate_limited += 1;
                let mut response = Response::rate_limited(window, wait_seconds, self.counts.total);
                response.headers.extend(self.limiter.headers(config));
                response
            } else {
                let lag = self.rng.i64(0..=config.faults.api_lag_ms.clamp(0, MAX_LAG));
                self.answer(
                    Read::new(account, config, now - lag, id, query),
                    route,
                    target,
                )
            };

        self.count(now, route, &response);
        if config.keep_history {
            self.log.push(Call {
                at: now,
                path_and_query: target.into(),
                status: response.status,
            });
        }
        response
    }

    /// Answers a request that has passed the key check and the rate limit.
    fn answer(&mut self, mut read: Read<'_>, route: &Route, target: &str) -> Response {
        let (config, readings) = (read.config, read.readings);
        let key = route.key(readings);
        let answer = (route.answer)(&mut read);
        let latency_ms =
            config.faults.latency_ms_per_record.unsigned_abs() * read.shown.len() as u64;
        let fault = self.choose_fault(&config.faults, route, target, answer.is_ok());
        let spoiler = fault.filter(|fault| !matches!(fault, RestFault::Header { .. }));
        self.refusals
            .note(route.path, target, answer.is_ok() && spoiler.is_none());

        let mut response = match (answer, spoiler) {
            (answer, Some(fault)) => {
                self.told.note_failure(&read);
                fault.spoil(key, answer.unwrap_or_default(), readings, self.counts.total)
            }
            (Err(mut failure), None) => {
                if failure.status == 400 && readings.refusals_are_200 {
                    self.counts.refusals_in_200 += 1;
                    failure.status = 200;
                }
                Response::failure(key, failure, readings)
            }
            (Ok(data), None) => {
                self.told.note_answer(read);
                let mut body = json!({"data": {}});
                body["data"][key] = data;
                Response::json(200, &body)
            }
        };
        response.latency = Duration::from_millis(latency_ms);
        response.headers.extend(self.limiter.headers(config));
        if let Some(RestFault::Header { name, value }) = fault {
            name.set(value, &mut response.headers);
        }
        response
    }

    /// A lasting fault hits every request that it matches. The others hit only good requests.
    fn choose_fault(
        &mut self,
        faults: &Faults,
        route: &Route,
        target: &str,
        is_good: bool,
    ) -> Option<RestFault> {
        if let Some(fault) = self.script.lasting(target) {
            self.counts.lasting_failures += 1;
            return Some(fault);
        }
        let ordered = self.script.take(target);
        if !is_good {
            return None;
        }
        if let Some(fault) = ordered.or_else(|| RestFault::draw(faults, &mut self.rng)) {
            return Some(fault);
        }
        if chance(&mut self.rng, faults.stray_refusal) && !self.refusals.spares(route.path, target)
        {
            self.counts.stray_refusals += 1;
            return Some(RestFault::stray_refusal(&mut self.rng));
        }
        if chance(&mut self.rng, faults.odd_rate_header) {
            self.counts.odd_rate_headers += 1;
            return Some(RestFault::odd_rate_header(&mut self.rng));
        }
        None
    }

    fn count(&mut self, now: Millis, route: &Route, response: &Response) {
        let counts = &mut self.counts;
        *counts.by_route.entry(route.path).or_default() += 1;
        *counts.by_status.entry(response.status).or_default() += 1;
        *counts
            .by_minute
            .entry(time::floor(now, MINUTE))
            .or_default() += 1;
        *counts.by_hour.entry(time::floor(now, HOUR)).or_default() += 1;
        *counts.by_day.entry(time::floor(now, DAY)).or_default() += 1;
        // A request of the same instant may have left before the 429 came back.
        counts.too_early += u64::from(self.wait.0 < now && now < self.wait.1);
        if let Some(seconds) = response
            .header("retry-after")
            .and_then(|it| it.parse::<i64>().ok())
            && seconds * SECOND <= DAY
        {
            self.wait = (now, self.wait.1.max(now + seconds * SECOND));
        }
    }
}
