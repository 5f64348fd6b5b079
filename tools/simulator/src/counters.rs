//! What the vendor saw and did, for tests and benchmarks to read.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Millis;

/// REST requests, whatever their answer. The customer's own programs are not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CallCounts {
    pub total: u64,
    /// By path, such as `/locations/{id}/reviews`.
    pub by_route: BTreeMap<&'static str, u64>,
    pub by_status: BTreeMap<u16, u64>,
    /// By the start of the calendar window.
    pub by_minute: BTreeMap<Millis, u32>,
    pub by_hour: BTreeMap<Millis, u32>,
    pub by_day: BTreeMap<Millis, u32>,
    /// 429s served because a window was spent. Injected ones are only in `by_status`.
    pub rate_limited: u64,
    /// Requests made after a 429 and before its `Retry-After`, if that was a day at most, had passed.
    pub too_early: u64,
    /// Refusals that came inside a 200 because of `Readings::refusals_are_200`.
    pub refusals_in_200: u64,
    /// Answers spoiled by `Faults::stray_refusal`.
    pub stray_refusals: u64,
    /// Answers spoiled by `Faults::odd_rate_header`.
    pub odd_rate_headers: u64,
    /// Answers spoiled by `Simulator::fail_always`.
    pub lasting_failures: u64,
}

/// One REST request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Call {
    pub at: Millis,
    pub path_and_query: String,
    pub status: u16,
}

/// What became of the events of one name, or of all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct WebhookCounts {
    pub sent: u64,
    /// Second copies, which `sent` leaves out.
    pub repeated: u64,
    pub dropped: u64,
    pub rate_limited: u64,
    pub unverified: u64,
    pub suppressed: u64,
}

impl WebhookCounts {
    /// Webhooks that were owed and never left.
    pub fn lost(&self) -> u64 {
        self.dropped + self.rate_limited + self.unverified
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct WebhookTally {
    pub all: WebhookCounts,
    pub by_event: BTreeMap<&'static str, WebhookCounts>,
}
