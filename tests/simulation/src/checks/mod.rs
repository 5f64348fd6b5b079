//! Each promise, checked against what the vendor and the outside world saw.
//!
//! The numbers are those of `docs/concepts.md#promises`.
//!
//! - Promise 1: every body that got a 200 is in the log.
//! - Promise 2: after one pass of each sweep, every field equals the simulator's truth.
//! - Promise 3: nothing is ever flagged that the vendor had not deleted; every figure is one that
//!   the vendor gave.
//! - Promise 4: the latest payload of each name is in its record's notes, and no snapshot is
//!   overwritten.
//! - Promise 5: no minute, hour or day has more calls than its share, and no 429 that was recorded
//!   is ignored.
//! - Promise 6: each change reaches the bus, none is empty, replaying them rebuilds the records,
//!   and each field takes only values that it had at the vendor, in that order.
//! - Promise 7: a change is `recovered` only if it shows a step whose webhook was missed, and
//!   always if that is its only step; the counters match.
//! - Promise 8: a reader that follows the feed gets every entry of the log, and one that starts
//!   from a time gets all since then; a cursor that has expired, or is from before a restore, is
//!   refused.
//! - Promise 9: receivers acknowledge each change that was asked for, under one id; the bytes of
//!   each webhook; a rebuilt copy of each missed webhook that a recovered change shows, and of none
//!   that the vendor never made; and each alert that is owed.
//! - Promise 10: no record, log entry, feed entry or message is another account's. Outside the
//!   simulation, a key is tried on every route of the API and the console.
//! - Promise 12: a strict receiver ends with the records of a twin that got every event once and in
//!   order.

mod accounts;
mod alerts;
mod changes;
mod deliveries;
mod destinations;
mod feed;
pub(crate) mod liveness;
mod loss;
mod order;
mod rebuilt;
pub(crate) mod receiver;
mod steps;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mirror_model::{DAY, HOUR, Kind, MINUTE, Record, RecordKey, Time};
use vendor_simulator::{Difference, Key, Problem, Revision, Simulator};

use crate::allowance::Allowance;
use crate::culprit::FailingCalls;
use crate::downstream::Downstream;
use crate::jumps::WrongClock;
use crate::world::FaultyWorld;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub promise: &'static str,
    /// An id that picks out the relevant lines of the trace.
    pub(crate) subject: String,
    pub(crate) detail: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Promise {
    Stored,
    Converges,
    AbsenceProvesNothing,
    NotesSurvive,
    BudgetHolds,
    Published,
    NeverBackwards,
    LossIsVisible,
    NeverStuck,
    FeedMissesNothing,
    DestinationsGetAll,
    NothingCrosses,
    ReceiverEndsRight,
}

impl Promise {
    fn broken_for(self, key: &RecordKey, detail: impl ToString) -> Violation {
        self.broken(&subject(key.kind.name(), &key.id), detail)
    }

    pub(crate) fn broken(self, subject: &str, detail: impl ToString) -> Violation {
        let promise = match self {
            Self::Stored => "1 acknowledged means stored",
            Self::Converges => "2 the mirror converges",
            Self::AbsenceProvesNothing => "3 absence proves nothing",
            Self::NotesSurvive => "4 what only a webhook knows survives",
            Self::BudgetHolds => "5 the budget holds",
            Self::Published => "6 every change is published",
            Self::NeverBackwards => "6 changes never go backwards",
            Self::LossIsVisible => "7 loss is visible",
            Self::ReceiverEndsRight => "12 a receiver ends right",
            Self::NeverStuck => "2 nothing stops a sweep for good",
            Self::FeedMissesNothing => "8 a reader of the feed misses nothing",
            Self::DestinationsGetAll => "9 every destination gets all that it asked for",
            Self::NothingCrosses => "10 nobody sees another's data",
        };
        let (subject, detail) = (subject.to_owned(), detail.to_string());
        Violation {
            promise,
            subject,
            detail,
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "promise {}: {}", self.promise, self.detail)
    }
}

/// A UUID picks out its record's lines by itself, and a short number does not.
fn subject(kind: &str, id: &str) -> String {
    match id.len() {
        36.. => id.to_owned(),
        _ => format!("{kind} {id}"),
    }
}

/// Every record equals the truth, except for those that `failing` calls hide.
pub(crate) fn convergence(world: &FaultyWorld, failing: Option<&FailingCalls>) -> Vec<Violation> {
    let (records, mut vendor) = (world.store.all_records(), world.vendor.simulator());
    let differences = vendor.differences(world.now().millis(), records.iter().map(Record::to_json));
    // Only the rollup says where a review was left, and it may hide an archived location's.
    let is_unknowable = |difference: &Difference| {
        difference.dormant
            && world.plan.vendor.readings.rollup_hides_archived_locations
            && matches!(difference.kind.as_str(), "review" | "reply")
            && matches!(&difference.problem, Problem::Wrong { field, found: Some(serde_json::Value::Null), .. } if field == "location_id")
    };
    // The answer that showed a record may have been lost to a fault, before the lists hid it.
    let readings = &world.plan.vendor.readings;
    let is_gone_unseen = |difference: &Difference| {
        let is_unlisted = match difference.kind.parse() {
            Ok(kind @ Kind::ConnectedAccount) => {
                let id = difference.id.clone();
                let last = history(&vendor, &RecordKey { kind, id }).last();
                readings.lists_hide_disconnected_accounts
                    && last.is_some_and(|last| last.record.state["status"] == "disconnected")
            }
            Ok(Kind::Review | Kind::Reply) => {
                difference.dormant && readings.rollup_hides_archived_locations
            }
            _ => false,
        };
        difference.problem == Problem::Missing && is_unlisted
    };
    // A call that timed out shows nothing of the vendor's clock, and its period gets no figures.
    let is_early_placeholder = |difference: &Difference| {
        let is_it = |it: &&Record| it.key.kind == Kind::ReviewStats && it.key.id == difference.id;
        let status = records.iter().find(is_it).and_then(|it| it.text("status"));
        let was_ahead = world.plan.wrong_clocks.iter().any(|it| it.error_ms > 0);
        was_ahead && difference.problem == Problem::Extra && status == Some("unavailable")
    };
    let is_hidden = |difference: &Difference| {
        failing
            .is_some_and(|failing| liveness::is_hidden(&vendor, failing, difference, &differences))
    };
    let violation_of = |difference: &Difference| {
        let allowance = if is_hidden(difference) {
            Some(Allowance::HiddenByLastingFault)
        } else if is_unknowable(difference) {
            Some(Allowance::ArchivedReviewHasNoLocation)
        } else if is_gone_unseen(difference) {
            Some(Allowance::ShownOnlyInLostAnswer)
        } else if is_early_placeholder(difference) {
            Some(Allowance::FuturePeriodIsUnavailable)
        } else {
            None
        };
        let subject = subject(&difference.kind, &difference.id);
        world.unless_allowed(Promise::Converges.broken(&subject, difference), allowance)
    };
    differences.iter().filter_map(violation_of).collect()
}

/// A day's shortcuts must find all that is wrong with the reviews of the last 30 days, and of the
/// older ones all that a count shows.
pub(crate) fn missed_by_shortcuts(world: &FaultyWorld) -> Option<Violation> {
    let (records, mut vendor) = (world.store.all_records(), world.vendor.simulator());
    let differences = vendor.differences(world.now().millis(), records.iter().map(Record::to_json));
    let is_owed = |difference: &&Difference| {
        let truth = vendor.record(&vendors_key(&difference.kind, &difference.id));
        let date = truth.and_then(|it| it.state.get("date")?.as_str()?.parse::<Time>().ok());
        let is_counted = match &difference.problem {
            Problem::Wrong { field, .. } => {
                ["deleted", "state.rating", "state.responded"].contains(&field.as_str())
            }
            Problem::Missing | Problem::Extra => true,
        };
        difference.kind == Kind::Review.name()
            && !difference.dormant
            && (is_counted || date > Some(world.now() - DAY * 30))
    };
    let missed = differences.iter().find(is_owed)?;
    Some(Promise::Converges.broken(&missed.id, format!("the shortcuts missed {missed}")))
}

/// The promises about the records and their changes, over the whole run.
pub(crate) async fn of_the_mirror(world: &FaultyWorld) -> Vec<Violation> {
    // Lets a delivery or a change of the last moment get through.
    tokio::time::sleep(MINUTE).await;
    let mut violations = loss::counted(world).await;

    violations.extend(deliveries::noted(world));
    violations.extend(budget(world));
    violations.extend(nothing_foreign(world));
    violations.extend(changes::add_up(world));
    let (vendor, journal) = (world.vendor.simulator(), world.journal());
    for placed in &steps::place_changes(&vendor, &journal) {
        violations.extend(order::kept(world, &vendor, &journal, placed));
        violations.extend(loss::attributed(world, &vendor, &journal, placed));
    }
    violations
}

/// The promises about the bus, the feed and the destinations, once the downstream side has settled.
pub(crate) async fn of_what_left_the_mirror(side: &Arc<Downstream>) -> Vec<Violation> {
    let log = side.world.store.stream(0, usize::MAX);
    let mut violations = deliveries::stored(&side.world);
    violations.extend(changes::on_the_bus(&side.world));
    violations.extend(feed::followed(side, &log));
    violations.extend(feed::joined_late(side).await);
    violations.extend(destinations::got_everything(side, &log));
    violations.extend(alerts::sent(side));
    violations.extend(accounts::nothing_crossed(side, &log).await);
    violations.extend(destinations::are_up_to_date(side).await);
    violations
}

/// The rest of promise 8. It lets the log expire, so it comes last.
pub(crate) async fn of_a_month_later(side: &Downstream) -> Vec<Violation> {
    feed::refuses_stale_cursors(side).await
}

/// Records are never removed, so one that is not there now has never been stored.
fn nothing_foreign(world: &FaultyWorld) -> Vec<Violation> {
    let stranger = world.stranger.simulator();
    let keys = world
        .store
        .all_records()
        .into_iter()
        .map(|record| record.key);
    keys.filter(|key| {
        stranger
            .record(&vendors_key(key.kind.name(), &key.id))
            .is_some()
    })
    .map(|key| Promise::Converges.broken_for(&key, format!("{key} is another account's")))
    .collect()
}

fn budget(world: &FaultyWorld) -> Vec<Violation> {
    let (vendor, plan) = (world.vendor.simulator(), &world.plan);
    let (calls, limits) = (vendor.calls(), plan.vendor.plan);
    let windows = [
        (&calls.by_minute, limits.per_minute, MINUTE),
        (&calls.by_hour, limits.per_hour, HOUR),
        (&calls.by_day, limits.per_day, DAY),
    ];
    let mut violations = Vec::new();
    for (counts, limit, length) in windows {
        let share = f64::from(limit) * plan.settings.budget_share;
        for (&start, &count) in counts
            .iter()
            .filter(|(_, count)| f64::from(**count) > share)
        {
            let start = Time::from_millis(start);
            let shares = 1 + extra_shares(world, start, length);
            let is_allowed = f64::from(count) <= share * f64::from(shares);
            let detail = format!("{count} of {limit} calls in the window from {start}");
            let violation = Promise::BudgetHolds.broken(&start.to_string()[..16], detail);
            let allowance = is_allowed.then_some(Allowance::WindowOfWrongClock);
            violations.extend(world.unless_allowed(violation, allowance));
        }
    }
    for &(wait, left_at) in &world.journal().early_calls {
        let violation =
            Promise::BudgetHolds.broken("GET", format!("a call at {left_at} ignored a 429"));
        // The mirror knows only to a minute how far its clock was set back.
        let leapt_by = world.leapt_by(wait.from..=left_at);
        let has_leapt = !leapt_by.is_zero() && left_at + leapt_by + MINUTE >= wait.until;
        violations.extend(
            world.unless_allowed(violation, has_leapt.then_some(Allowance::LeapEndsWaitOf429)),
        );
    }
    violations
}

/// A wrong clock has the mirror begin a window too soon: at the jump forward, and at a boundary that
/// is not the vendor's. The right boundaries are learned again within a window of its being set.
fn extra_shares(world: &FaultyWorld, start: Time, length: Duration) -> u32 {
    let wrong_clocks = world.plan.wrong_clocks.iter();
    let touching = wrong_clocks.filter(|it| it.from < start + length && start < it.until + length);
    let shares =
        |wrong: &WrongClock| 1 + u32::from((start..start + length).contains(&wrong.leaps_at()));
    touching.map(shares).sum()
}

fn vendors_key(kind: &str, id: &str) -> Key {
    let kind = serde_json::from_value(kind.into()).expect("both sides have the same kinds");
    (kind, id.to_owned())
}

fn history<'a>(vendor: &'a Simulator, key: &RecordKey) -> &'a [Revision] {
    vendor
        .history()
        .get(&vendors_key(key.kind.name(), &key.id))
        .map_or(&[], Vec::as_slice)
}

/// Adds what really happened at the vendor to the trace, in its place in time.
pub(crate) fn trace_the_truth(world: &FaultyWorld) {
    let (vendor, mut journal) = (world.vendor.simulator(), world.journal());
    let Some(trace) = &mut journal.trace else {
        return;
    };
    for ((kind, id), revisions) in vendor.history() {
        for (index, revision) in revisions.iter().enumerate() {
            let before = index
                .checked_sub(1)
                .map(|before| &revisions[before].record.state);
            let is_new = |(name, value): &(&String, &serde_json::Value)| {
                before.is_none_or(|b| b.get(*name) != Some(value))
            };
            let values: Vec<_> = revision
                .record
                .state
                .iter()
                .filter(is_new)
                .map(|(name, value)| format!("{name}={value}"))
                .collect();
            let (at, deleted) = (
                mirror_model::Time::from_millis(revision.at),
                revision.record.deleted,
            );
            trace.push(format!(
                "{at} vendor: {kind} {id} deleted={deleted} {:?} {}",
                revision.webhooks,
                values.join(" ")
            ));
        }
    }
    trace[1..].sort_by(|a, b| a[..24].cmp(&b[..24]));
}
