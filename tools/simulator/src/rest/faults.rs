//! The ways in which a good request gets a bad answer.

use std::collections::BTreeSet;

use fastrand::Rng;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{RateHeader, Response, read::Failure};
use crate::{
    Faults, Readings,
    sample::{chance, pick},
};

const UPSTREAM: Failure = Failure {
    status: 502,
    code: "SY90007",
    message: "Upstream failure",
};

/// The keys under which answers hold their items.
const LISTS: [&str; 7] = [
    "edges",
    "records",
    "interactions",
    "profiles",
    "socialConnected",
    "socialPosts",
    "stats",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestFault {
    /// With this status.
    ServerError(u16),
    /// A 429 that asks for a wait of this many seconds.
    Throttle(u32),
    /// Null data and an upstream error, in a 200.
    #[serde(rename = "error_in_200")]
    ErrorIn200,
    /// `RATE_LIMITED` in a 200, with no hint of how long to wait.
    #[serde(rename = "throttle_in_200")]
    ThrottleIn200,
    /// An HTML page with this status.
    NotJson(u16),
    /// Half of the items, and an error, in a 200.
    PartialData,
    /// A list that claims to be complete and empty. Never drawn at random.
    Empty,
    NotFound,
    /// A refusal with this status, in the vendor's words for 400, 401, 403 or 404.
    Status(u16),
    /// `SY90006`, a malformed request, in a 200.
    #[serde(rename = "refusal_in_200")]
    RefusalIn200,
    /// The usual answer, with this value in one rate-limit header.
    Header {
        name: RateHeader,
        value: i64,
    },
}

const STRAY_REFUSALS: [RestFault; 5] = [
    RestFault::Status(400),
    RestFault::Status(401),
    RestFault::Status(403),
    RestFault::Status(404),
    RestFault::RefusalIn200,
];

/// A year, in seconds.
const ABSURD_WAIT: u32 = 31_536_000;

impl RestFault {
    pub(super) fn draw(faults: &Faults, rng: &mut Rng) -> Option<Self> {
        if chance(rng, faults.server_error) {
            Some(Self::ServerError(pick(rng, &[500, 502, 503, 504])))
        } else if chance(rng, faults.throttle) {
            Some(Self::Throttle(rng.u32(1..=120)))
        } else if chance(rng, faults.error_in_200) {
            Some(pick(
                rng,
                &[Self::ErrorIn200, Self::ErrorIn200, Self::ThrottleIn200],
            ))
        } else if chance(rng, faults.not_json) {
            Some(Self::NotJson(pick(rng, &[200, 502])))
        } else {
            chance(rng, faults.partial_data).then_some(Self::PartialData)
        }
    }

    pub(super) fn stray_refusal(rng: &mut Rng) -> Self {
        pick(rng, &STRAY_REFUSALS)
    }

    pub(super) fn odd_rate_header(rng: &mut Rng) -> Self {
        use RateHeader::*;
        let (names, values): (_, &[i64]) = match rng.u8(..7) {
            0 => return Self::Throttle(ABSURD_WAIT),
            1..4 => (
                [MinuteLimit, HourLimit, DayLimit],
                &[1, 1, 0, 4_000_000_000],
            ),
            4 => ([MinuteRemaining, HourRemaining, DayRemaining], &[0, 0, -1]),
            // Long past, a duration in place of a time, and the year 2096.
            _ => ([MinuteReset, HourReset, DayReset], &[0, 60, 4_000_000_000]),
        };
        Self::Header {
            name: pick(rng, &names),
            value: pick(rng, values),
        }
    }

    /// The response that replaces the answer `data` to the `call`th request.
    pub(super) fn spoil(
        self,
        key: &str,
        mut data: Value,
        readings: &Readings,
        call: u64,
    ) -> Response {
        let refusal = |failure| Response::failure(key, failure, readings);
        match self {
            Self::ServerError(502) => Response::failure(key, UPSTREAM, readings),
            Self::ServerError(status) => {
                let error = json!({
                    "code": "INTERNAL", "message": "Try again.", "correlation_id": super::correlation_id(call),
                });
                Response::json(status, &json!({"error": error}))
            }
            Self::Throttle(seconds) => Response::rate_limited("minute", seconds.into(), call),
            // Where SY90007 means "not found", SY90006 is the internal error.
            Self::ErrorIn200 => {
                let failure = Failure {
                    status: 200,
                    code: internal_code(readings),
                    ..UPSTREAM
                };
                Response::failure(key, failure, readings)
            }
            Self::ThrottleIn200 => {
                let errors = json!([{"code": "RATE_LIMITED", "message": "Slow down."}]);
                Response::json(200, &json!({"data": {key: null}, "errors": errors}))
            }
            Self::NotJson(status) => Response {
                status,
                headers: vec![("content-type", "text/html".into())],
                body: b"<html><body>Back shortly.</body></html>".to_vec(),
                latency: Default::default(),
            },
            Self::PartialData => {
                if let Some(items) = items(&mut data) {
                    items.truncate(items.len() / 2);
                }
                let message = format!("{}: Some results are missing", internal_code(readings));
                Response::json(
                    200,
                    &json!({"data": {key: data}, "errors": [{"message": message}]}),
                )
            }
            Self::Empty => {
                if let Some(items) = items(&mut data) {
                    items.clear();
                }
                if let Some(info) = data.get_mut("pageInfo") {
                    *info = json!({"hasNextPage": false});
                }
                if let Some(total) = data.get_mut("totalCount") {
                    *total = json!(0);
                }
                Response::json(200, &json!({"data": {key: data}}))
            }
            Self::NotFound | Self::Status(404) => refusal(Failure::not_found(readings)),
            Self::Status(401) => refusal(Failure::BAD_KEY),
            Self::Status(403) => refusal(Failure {
                status: 403,
                code: "SY90003",
                message: "Not permitted",
            }),
            Self::Status(status) => refusal(Failure {
                status,
                ..Failure::malformed("The request is not valid")
            }),
            Self::RefusalIn200 => refusal(Failure {
                status: 200,
                ..Failure::malformed("The request is not valid")
            }),
            Self::Header { .. } => Response::json(200, &json!({"data": {key: data}})),
        }
    }
}

fn internal_code(readings: &Readings) -> &'static str {
    if readings.not_found_is_sy90007 {
        "SY90006"
    } else {
        UPSTREAM.code
    }
}

fn items(data: &mut Value) -> Option<&mut Vec<Value>> {
    match LISTS.into_iter().find(|name| data.get(name).is_some()) {
        Some(name) => data[name].as_array_mut(),
        None => data.as_array_mut(),
    }
}

/// Faults that a test has ordered.
#[derive(Debug, Default)]
pub(crate) struct Script {
    /// The text to look for, the calls to spare, and the fault.
    once: Vec<(String, usize, RestFault)>,
    always: Vec<(String, RestFault)>,
}

impl Script {
    pub(crate) fn fail_once(&mut self, containing: &str, skip: usize, fault: RestFault) {
        self.once.push((containing.into(), skip, fault));
    }

    pub(crate) fn fail_always(&mut self, containing: &str, fault: RestFault) {
        self.always.push((containing.into(), fault));
    }

    pub(crate) fn heal(&mut self) {
        self.always.clear();
    }

    pub(super) fn take(&mut self, target: &str) -> Option<RestFault> {
        let place = self
            .once
            .iter()
            .position(|(text, ..)| mentions(target, text))?;
        if self.once[place].1 == 0 {
            return Some(self.once.remove(place).2);
        }
        self.once[place].1 -= 1;
        None
    }

    pub(super) fn lasting(&self, target: &str) -> Option<RestFault> {
        let found = self.always.iter().find(|(text, _)| mentions(target, text));
        found.map(|(_, fault)| *fault)
    }
}

/// Whether a path and query contain `text`, as they were sent or percent-decoded.
fn mentions(target: &str, text: &str) -> bool {
    target.contains(text)
        || percent_decode_str(target)
            .decode_utf8_lossy()
            .contains(text)
}

/// Keeps a stray refusal from looking like a real one, which is one that is repeated.
///
/// A route or a request that has failed in any way is spared until it has had a good answer.
#[derive(Debug, Default)]
pub(super) struct Refusals {
    routes: BTreeSet<&'static str>,
    requests: BTreeSet<String>,
}

impl Refusals {
    pub(super) fn spares(&self, route: &str, target: &str) -> bool {
        self.routes.contains(route) || self.requests.contains(target)
    }

    pub(super) fn note(&mut self, route: &'static str, target: &str, was_answered: bool) {
        if was_answered {
            self.routes.remove(route);
            self.requests.remove(target);
        } else {
            self.routes.insert(route);
            self.requests.insert(target.into());
        }
    }
}
