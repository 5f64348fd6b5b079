//! The reconciler's share of the vendor's three rate-limit windows.
//!
//! A call is counted before it is made, by a conditional write, so the share holds through
//! crashes and with any number of runs at once. Limits and window boundaries are learned from
//! responses; until then they are those of the smallest plan, on the calendar.
//!
//! A header can be wrong too. A lower limit is obeyed at once, but ends with its window. A higher
//! limit or another boundary, which could let the share be passed, has to be reported twice in a row.
//!
//! The user's own programs share the limit, and go first. Before a minute's 30th second, sweeps and
//! bulk reads take at most a fifth of it. A quarter of the hour's and the day's share is also kept
//! from daily sweeps and bulk reads, and that part shrinks as the window runs out.
//!
//! No call is made while the headers say that the allowance is used up, or during a 429's wait. No
//! wait is longer than a day. If the limit leaves the share no call at all, one is still made each
//! hour, to see whether it has changed.

use std::time::Duration;

use mirror_model::{ApiError, DAY, HOUR, MINUTE, SECOND, Time};
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::state::dated::Dated;
use crate::store::doc::Doc;
use crate::{Reply, Store, StoreResult};

const WINDOWS: [(&str, Duration, u32); 3] = [
    ("minute", MINUTE, 10),
    ("hour", HOUR, 600),
    ("day", DAY, 7_200),
];

/// No call starts this near a boundary, where the vendor might count it on the other side.
const CLOCK_MARGIN: Duration = SECOND;

/// This part of the hour's and the day's share is kept for urgent reads, so that a daily sweep cannot
/// use it all. It shrinks to nothing as the window runs out, so that none of the share is wasted.
const URGENT_RESERVE: f64 = 0.25;

const MAX_UNSTATED_WAIT: Duration = Duration::from_secs(30);

/// In the first half of a minute, work that can wait takes no more than this part of the limit.
const PARTS_OF_FIRST_HALF: u32 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// The read after a single event. It may use all of the share.
    Urgent,
    /// A frequent sweep. It leaves room in each minute for the user's own calls.
    Routine,
    /// A daily sweep, or the reads after a bulk of events. It also leaves the reserve.
    Bulk,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Window {
    limit: u32,
    resets_at: Time,
    used: u32,
    /// What the vendor has left for the whole account, the customer's own programs included.
    remaining: u32,
    /// The last limit that was reported twice in a row. Each window begins with it.
    #[serde(default)]
    usual_limit: Option<u32>,
    #[serde(default)]
    last_reported_limit: Option<u32>,
    /// A boundary that the last response gave, and that is not the one expected.
    #[serde(default)]
    odd_boundary: Option<Time>,
}

impl Window {
    fn learn_limit(&mut self, limit: u32) {
        if self.last_reported_limit.replace(limit) == Some(limit) {
            self.usual_limit = Some(limit);
        }
        if limit != self.limit && self.usual_limit.is_none_or(|usual| limit <= usual) {
            (self.limit, self.remaining) = (limit, limit);
        }
    }

    fn learn_boundary(&mut self, boundary: Time, length: Duration) {
        let is_in_phase = |earlier: Time| {
            boundary
                .since(earlier)
                .as_millis()
                .is_multiple_of(length.as_millis())
        };
        let is_repeated = self
            .odd_boundary
            .take()
            .is_some_and(|odd| odd <= boundary && is_in_phase(odd));
        if is_repeated || self.usual_limit.is_none() {
            self.resets_at = boundary;
        } else if boundary != self.resets_at {
            self.odd_boundary = Some(boundary);
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Budget {
    windows: [Window; 3],
    limits_known: bool,
    pub(crate) paused_until: Time,
    /// How many 429s have come in a row.
    refusals: u32,
}

/// The windows in which a call was counted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Ticket([Time; 3]);

impl Ticket {
    /// Whether a call made now would fall in a window that has not counted it.
    pub(crate) fn has_expired(&self, now: Time) -> bool {
        self.0.iter().any(|end| now + CLOCK_MARGIN / 2 >= *end)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct WindowUse {
    pub window: &'static str,
    pub used: u32,
    /// The mirror's share of `limit`.
    pub allowed: u32,
    pub limit: u32,
    pub resets_at: Time,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            windows: WINDOWS.map(|(_, _, limit)| Window {
                limit,
                resets_at: Time::MIN,
                used: 0,
                remaining: limit,
                usual_limit: None,
                last_reported_limit: None,
                odd_boundary: None,
            }),
            limits_known: false,
            paused_until: Time::MIN,
            refusals: 0,
        }
    }
}

impl Dated for Budget {
    fn redate(&mut self, ledger: &Ledger) {
        self.redate_to(ledger.now());
    }
}

impl Budget {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "budget").await
    }

    /// After the clock is set back, each window goes on as the one that holds `now`, with the calls
    /// that it has counted. The minute's window shows how far to move the end of a pause.
    fn redate_to(&mut self, now: Time) {
        let minute_ends_at = self.windows[0].resets_at;
        let set_back_by = minute_ends_at.since(minute_ends_at.at_most(now + MINUTE));
        self.paused_until = (self.paused_until - set_back_by).at_most(now + DAY);
        for (window, (_, length, _)) in self.windows.iter_mut().zip(WINDOWS) {
            if window.resets_at.is_ahead_of(now + length) {
                let left = window.resets_at.since(now).as_millis() % length.as_millis();
                window.resets_at = now + Duration::from_millis(left as u64);
                window.odd_boundary = None;
            }
        }
    }

    /// The budget as of `now`. A window that has ended is replaced by the one that holds `now`.
    fn at(&self, now: Time) -> Self {
        let mut budget = self.clone();
        budget.redate_to(now);
        for (window, (_, length, smallest)) in budget.windows.iter_mut().zip(WINDOWS) {
            if now >= window.resets_at {
                let into = now.since(window.resets_at).as_millis() % length.as_millis();
                window.resets_at = now + length - Duration::from_millis(into as u64);
                // Format 1 stored only the limit itself, so that is kept until a response gives one.
                if window.last_reported_limit.is_some() {
                    window.limit = window.usual_limit.unwrap_or(smallest);
                }
                (window.used, window.remaining) = (0, window.limit);
            }
        }
        budget
    }

    fn allowance(&self, window: &Window, share: f64) -> u32 {
        // The small term keeps 0.29 × 100 from coming out as 28.
        let calls = (f64::from(window.limit) * share + 1e-9) as u32;
        // Until the real plan is known, even a tiny share gets one call, whose headers will tell it.
        calls.max(u32::from(!self.limits_known && share > 0.0))
    }

    /// The account's limit for a day, and how many calls the mirror has made in this one.
    pub(crate) fn day(&self, now: Time) -> (u32, u32) {
        let day = self.at(now).windows[2];
        (day.limit, day.used)
    }

    pub(crate) fn per_minute(&self, share: f64, now: Time) -> u32 {
        self.allowance(&self.at(now).windows[0], share)
    }

    /// Until when the vendor allows no call, by a 429 or by its headers. It is not the vendor's
    /// doing if the mirror has merely used up its share.
    pub(crate) fn held_back_until(&self, share: f64, now: Time) -> Time {
        let budget = self.at(now);
        let is_closed = |window: &&Window| {
            let is_lowered = window.usual_limit.is_some_and(|usual| window.limit < usual);
            let is_spent = window.used >= budget.allowance(window, share);
            (is_lowered && is_spent) || (window.remaining == 0 && !is_spent)
        };
        let closed = budget.windows.iter().filter(is_closed);
        closed.fold(budget.paused_until, |until, window| {
            until.max(window.resets_at)
        })
    }

    /// The first moment from `now` on that is clear of a window's boundary.
    pub(crate) fn clear_of_boundary(&self, now: Time) -> Time {
        let boundary = self
            .at(now - CLOCK_MARGIN)
            .windows
            .map(|window| window.resets_at);
        let near = boundary
            .into_iter()
            .filter(|boundary| *boundary - CLOCK_MARGIN <= now);
        near.max().map_or(now, |boundary| boundary + CLOCK_MARGIN)
    }

    /// Whether `calls` can be made now, or else when to ask again.
    pub(crate) fn check(
        &self,
        calls: u32,
        priority: Priority,
        share: f64,
        now: Time,
    ) -> Result<(), Time> {
        let budget = self.at(now);
        // A limit that leaves the share no call could never be unlearned without one call an hour.
        let probes = u32::from(share > 0.0 && budget.windows[1].used == 0);
        let mut wait = Some(budget.paused_until).filter(|until| now < *until);
        for (window, (_, length, _)) in budget.windows.iter().zip(WINDOWS) {
            let allowance = budget.allowance(window, share).max(probes);
            let left = allowance.saturating_sub(window.used).min(window.remaining);
            let time_left = window
                .resets_at
                .since(now)
                .div_duration_f64(length)
                .min(1.0);
            let reserve = (f64::from(allowance) * URGENT_RESERVE * time_left) as u32;
            if left < calls.min(allowance).max(1) {
                wait = wait.max(Some(window.resets_at + CLOCK_MARGIN));
            } else if priority == Priority::Bulk && length > MINUTE && left <= reserve {
                wait = wait.max(Some(now + MINUTE));
            }
        }
        if priority != Priority::Urgent {
            wait = wait.max(budget.wait_for_others(calls, share, now));
        }
        wait.map_or(Ok(()), Err)
    }

    /// The user's programs have the same limit, and go first. In the second half of the minute the
    /// mirror takes its share of what they have left.
    fn wait_for_others(&self, calls: u32, share: f64, now: Time) -> Option<Time> {
        let (minute, half) = (self.windows[0], self.half_minute(now));
        if now < half {
            return (minute.used + calls > minute.limit / PARTS_OF_FIRST_HALF).then_some(half);
        }
        let left_by_others = Window {
            limit: minute.limit.min(minute.remaining + minute.used),
            ..minute
        };
        let allowance = self.allowance(&left_by_others, share).max(1);
        (minute.used + calls.min(allowance) > allowance).then_some(minute.resets_at + CLOCK_MARGIN)
    }

    /// The 30th second of the vendor's present minute.
    pub(crate) fn half_minute(&self, now: Time) -> Time {
        self.at(now).windows[0].resets_at - MINUTE / 2
    }

    pub(crate) fn take(
        &mut self,
        priority: Priority,
        share: f64,
        now: Time,
    ) -> Result<Ticket, Time> {
        self.redate_to(now);
        self.check(1, priority, share, now)?;
        *self = self.at(now);
        for window in &mut self.windows {
            window.used += 1;
            window.remaining -= 1;
        }
        Ok(Ticket(self.windows.map(|window| window.resets_at)))
    }

    /// Takes in a response's headers. If they say what was expected nothing changes, which saves a write.
    pub(crate) fn learn(&mut self, Ticket(counted_in): Ticket, reply: &Reply, now: Time) {
        self.redate_to(now);
        let rolled = self.at(now).windows;
        for (index, reported) in reply.limits.iter().enumerate() {
            let window = &mut self.windows[index];
            let resets_at = reported.and_then(|reported| reported.resets_at);
            // A slow call may have landed in the next window.
            if now >= counted_in[index] && resets_at.is_none_or(|at| at > now) {
                *window = rolled[index];
                window.used += 1;
            }
            let Some(reported) = reported else { continue };
            self.limits_known = true;
            let length = WINDOWS[index].1;
            if let Some(boundary) = resets_at.filter(|at| *at > now) {
                window.learn_boundary(boundary.min(now + length + CLOCK_MARGIN), length);
            }
            window.learn_limit(reported.limit);
            if resets_at.is_none_or(|at| at > now) {
                window.remaining = window.remaining.min(reported.remaining.unwrap_or(u32::MAX));
            }
        }
        if let Err(ApiError::RateLimited { retry_after }) = reply.result {
            let jitter = Duration::from_millis(now.millis().unsigned_abs() % 1000);
            let backoff = (SECOND * (2 << self.refusals.min(4)) + jitter).min(MAX_UNSTATED_WAIT);
            let wait = retry_after.unwrap_or(backoff).clamp(SECOND, DAY);
            self.paused_until = self.paused_until.max(now + wait);
            // This dates the pause, should the clock be set back.
            self.windows[0] = self.at(now).windows[0];
            self.refusals += 1;
        } else {
            self.refusals = 0;
        }
    }

    pub(crate) fn usage(&self, share: f64, now: Time) -> Vec<WindowUse> {
        let budget = self.at(now);
        let usage = |(window, (name, ..)): (&Window, (&'static str, Duration, u32))| WindowUse {
            window: name,
            used: window.used,
            allowed: budget.allowance(window, share),
            limit: window.limit,
            resets_at: window.resets_at,
        };
        budget.windows.iter().zip(WINDOWS).map(usage).collect()
    }
}
