//! The calls that keep failing: what is to blame, and when it is worth asking again.
//!
//! A failure is blamed on its [`Subject`] alone: one record, one page or one location's list. After
//! a few attempts the subject is given up on, so that the work behind it goes on. From then on it
//! gets one attempt at a time, and ever more rarely.
//!
//! When several parts of one owner fail with no success in between, or several owners on one
//! route, the fault is probably theirs in common. All of them then wait, and one call now and then
//! tests whether the fault has ended. This only saves calls: no rule depends on it.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{ApiError, DAY, HOUR, MINUTE, Subject, Time, Unreadable, sweeps};
use serde::{Deserialize, Serialize};

/// How often a call that may pass fails before its subject is given up on.
pub(crate) const ATTEMPTS: u32 = 3;

const OWNERS_THAT_CLOSE_A_ROUTE: usize = 5;
const PARTS_THAT_CLOSE_AN_OWNER: usize = 2;

/// A pass waits this long for a route that is down, before it ends without it.
const OUTAGE_WAITED_OUT: Duration = HOUR;

const MAX_TROUBLES: usize = 100;
const FORGOTTEN_AFTER: Duration = DAY.saturating_mul(14);
/// Anything that is still needed is tried at least daily, so an older failure is no longer news.
const REPORTED_FOR: Duration = HOUR.saturating_mul(26);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Troubles(Vec<Trouble>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Trouble {
    subject: Subject,
    fault: Fault,
    error: String,
    first_failed_at: Time,
    last_failed_at: Time,
    failures: u32,
    times_given_up: u32,
    /// Since it first failed, the route has answered about something else, or about its owner.
    route_answered: bool,
    owner_answered: bool,
    /// It has failed again since the route answered, so the fault is its own.
    is_isolated: bool,
    /// It has been refused once, after failures of another sort. That may be a stray refusal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_newly_refused: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fault {
    /// A server error, a timeout or an unreadable answer. It may pass by itself.
    Failed,
    Refused,
    Forbidden,
    NotFound,
}

/// A call that failed, or that was not made because it would have.
#[derive(Debug, Clone)]
pub(crate) struct Setback {
    pub(crate) problem: Unreadable,
    pub(crate) fault: Fault,
    pub(crate) verdict: Verdict,
    /// The vendor has refused it often enough that waiting is pointless.
    pub(crate) is_lasting_refusal: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    TryAgain {
        failures: u32,
    },
    /// The whole route is down, and may soon be back.
    WaitForRoute {
        until: Time,
    },
    /// Go on without it. If it is isolated, everything else on its route works.
    GiveUp {
        is_isolated: bool,
    },
}

/// Troubles that have an owner or a route in common, and so keep its other calls from being made.
struct Closure<'a> {
    latest: &'a Trouble,
    since: Time,
    /// The failure from which the wait is counted.
    failed_at: Time,
}

impl Troubles {
    /// Why a call about `subject` should not be made now, if it should not. A `sync` ends every wait.
    pub(crate) fn obstacle(
        &self,
        subject: &Subject,
        now: Time,
        synced_at: Option<Time>,
    ) -> Option<Setback> {
        let is_in_force =
            |closure: &Closure| now < closure.until() && synced_at <= Some(closure.failed_at);
        if let Some(closure) = self.route_closure(subject).filter(is_in_force) {
            let is_worth_waiting =
                closure.latest.fault == Fault::Failed && now < closure.since + OUTAGE_WAITED_OUT;
            let verdict = if is_worth_waiting {
                let until = closure.until();
                Verdict::WaitForRoute { until }
            } else {
                Verdict::GiveUp { is_isolated: false }
            };
            return Some(closure.setback(subject.route.clone(), verdict));
        }
        let is_isolated = self.of_owner(subject).any(|trouble| trouble.is_isolated);
        let verdict = Verdict::GiveUp { is_isolated };
        if let Some(closure) = self.owner_closure(subject).filter(is_in_force) {
            return Some(closure.setback(name(subject, ""), verdict));
        }
        let closure = self.own_closure(subject).filter(is_in_force)?;
        Some(closure.setback(name(subject, &subject.part), verdict))
    }

    /// Whether a call about `subject` is likely to fail, and so should carry no other record.
    pub(crate) fn suspects(&self, subject: &Subject) -> bool {
        self.of(subject).is_some() || self.route_closure(subject).is_some()
    }

    pub(crate) fn note_success(&mut self, subject: &Subject) {
        self.forget(subject);
        for trouble in &mut self.0 {
            if trouble.subject.route == subject.route {
                trouble.route_answered = true;
                trouble.owner_answered |= trouble.subject.owner == subject.owner;
            }
        }
    }

    /// `attempts` is how often a failure that may pass is tried, the first time round.
    pub(crate) fn note_failure(
        &mut self,
        subject: &Subject,
        error: &ApiError,
        attempts: u32,
        now: Time,
    ) -> Setback {
        // A 403 or a 404 has been asked twice already by the time that it gets here.
        let (fault, attempts) = match error {
            ApiError::Forbidden(_) => (Fault::Forbidden, 1),
            ApiError::NotFound(_) => (Fault::NotFound, 1),
            ApiError::Refused(_) => (Fault::Refused, 2),
            _ => (Fault::Failed, attempts),
        };
        let earlier = self.of(subject);
        let failures = earlier.map_or(0, |earlier| earlier.failures) + 1;
        let given_up_before = earlier.map_or(0, |earlier| earlier.times_given_up);
        let is_given_up = given_up_before > 0 || failures >= attempts;
        let route_answered = earlier.is_some_and(|earlier| earlier.route_answered);
        let trouble = Trouble {
            subject: subject.clone(),
            fault,
            error: error.to_string(),
            first_failed_at: earlier.map_or(now, |earlier| earlier.first_failed_at),
            last_failed_at: now,
            failures,
            times_given_up: given_up_before + u32::from(is_given_up),
            route_answered,
            owner_answered: earlier.is_some_and(|earlier| earlier.owner_answered),
            is_isolated: route_answered && given_up_before > 0,
            is_newly_refused: fault == Fault::Refused
                && earlier.is_some_and(|earlier| earlier.fault == Fault::Failed),
        };
        let (problem, is_refusal) = (trouble.problem(), trouble.is_sure_refusal());
        self.forget(subject);
        (self.0).retain(|old| now < old.last_failed_at + FORGOTTEN_AFTER);
        self.0.push(trouble);
        if self.0.len() > MAX_TROUBLES {
            self.0.remove(0);
        }
        let verdict = if is_given_up {
            let is_isolated = self.of_owner(subject).any(|trouble| trouble.is_isolated);
            Verdict::GiveUp { is_isolated }
        } else {
            Verdict::TryAgain { failures }
        };
        Setback {
            problem,
            fault,
            verdict,
            is_lasting_refusal: is_refusal && given_up_before > 0,
        }
    }

    pub(crate) fn forget(&mut self, subject: &Subject) {
        self.0.retain(|trouble| trouble.subject != *subject);
    }

    /// A failure that is dated ahead of the clock may have been the clock's doing, and its wait
    /// cannot be worked out. If the fault is still there, the next call finds it.
    pub(crate) fn forget_those_ahead_of(&mut self, now: Time) {
        (self.0).retain(|trouble| !trouble.last_failed_at.is_ahead_of(now));
    }

    /// What has lately been given up on, on one route.
    pub(crate) fn given_up_on(&self, route: &str, now: Time) -> Vec<Unreadable> {
        let on_route = self.news(now).filter(|it| it.subject.route == route);
        on_route.map(Trouble::problem).collect()
    }

    /// The routes that have lately been forbidden or closed, and have answered nothing since. Each
    /// comes with the fault and the text of its latest error.
    pub(crate) fn broken_routes(&self, now: Time) -> BTreeMap<&str, (Fault, &str)> {
        let is_broken = |trouble: &&Trouble| {
            let is_closed = self.route_closure(&trouble.subject).is_some();
            !trouble.route_answered && (is_closed || trouble.fault == Fault::Forbidden)
        };
        let broken = self.news(now).filter(is_broken);
        broken
            .map(|it| (it.subject.route.as_str(), (it.fault, it.error.as_str())))
            .collect()
    }

    /// Whether all that has failed since then is known to fail while its route works.
    pub(crate) fn explain_failures_since(&self, since: Time) -> bool {
        let failed = || self.0.iter().filter(|it| it.last_failed_at >= since);
        failed().next().is_some() && failed().all(|it| it.route_answered)
    }

    fn news(&self, now: Time) -> impl Iterator<Item = &Trouble> {
        (self.0.iter())
            .filter(move |it| it.times_given_up > 0 && now < it.last_failed_at + REPORTED_FOR)
    }

    fn of(&self, subject: &Subject) -> Option<&Trouble> {
        self.0.iter().find(|trouble| trouble.subject == *subject)
    }

    fn of_owner<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a Trouble> {
        (self.0.iter())
            .filter(|it| it.subject.route == subject.route && it.subject.owner == subject.owner)
    }

    fn route_closure(&self, subject: &Subject) -> Option<Closure<'_>> {
        let suspects = self.0.iter().filter(|trouble| {
            trouble.subject.route == subject.route
                && !trouble.route_answered
                && (trouble.times_given_up > 0 || trouble.fault == Fault::Failed)
        });
        Closure::of(suspects, |it| &it.owner, subject, OWNERS_THAT_CLOSE_A_ROUTE)
    }

    fn owner_closure(&self, subject: &Subject) -> Option<Closure<'_>> {
        let suspects =
            || (self.of_owner(subject)).filter(|it| !it.owner_answered && it.times_given_up > 0);
        // Shortcuts ask in ways that may fail while the plain list works.
        if suspects().all(Trouble::is_of_a_shortcut) {
            return None;
        }
        // Permission is about a location, and not about one of its pages or dates.
        let needed = if suspects().any(|trouble| trouble.fault == Fault::Forbidden) {
            1
        } else {
            PARTS_THAT_CLOSE_AN_OWNER
        };
        Closure::of(suspects(), |it| &it.part, subject, needed)
    }

    fn own_closure(&self, subject: &Subject) -> Option<Closure<'_>> {
        let own = self.of(subject).filter(|trouble| trouble.is_lasting());
        Closure::of(own.into_iter(), |it| &it.part, subject, 1)
    }
}

impl<'a> Closure<'a> {
    /// Closed once `needed` different members have failed. A member is an owner of a route, or a
    /// part of an owner. `troubles` is in order of their latest failure.
    fn of(
        troubles: impl Iterator<Item = &'a Trouble>,
        member: fn(&Subject) -> &String,
        subject: &Subject,
        needed: usize,
    ) -> Option<Self> {
        let mut troubles = Vec::from_iter(troubles);
        let latest = *troubles.last()?;
        // A refusal is an answer, so it does not prolong the outage that came before it.
        if latest.fault == Fault::Refused {
            troubles.retain(|trouble| trouble.fault != Fault::Failed);
        }
        let mut first_failures = BTreeMap::new();
        for trouble in troubles {
            let first = (first_failures.entry(member(&trouble.subject))).or_insert(Time::MAX);
            *first = trouble.first_failed_at.min(*first);
        }
        if first_failures.len() < needed {
            return None;
        }
        // Members that have not been tried have a turn of their own. Otherwise a few bad ones at
        // the head of a list would take every test, and hide the good ones behind them.
        let failed_at = if first_failures.contains_key(member(subject)) {
            latest.last_failed_at
        } else {
            *first_failures.values().max()?
        };
        let since = *first_failures.values().min()?;
        Some(Self {
            latest,
            since,
            failed_at,
        })
    }

    /// The longer a fault has lasted, the longer the wait. An outage must be noticed to end soon.
    fn until(&self) -> Time {
        let lasted = self.failed_at.since(self.since);
        let wait = if self.latest.fault == Fault::Failed && !self.latest.is_isolated {
            lasted.clamp(MINUTE, MINUTE * 15)
        } else {
            (lasted * 3).clamp(MINUTE * 15, HOUR * 6)
        };
        self.failed_at + wait
    }

    fn setback(&self, what: String, verdict: Verdict) -> Setback {
        let cause = self.latest.error.clone();
        Setback {
            problem: Unreadable { what, cause },
            fault: self.latest.fault,
            verdict,
            is_lasting_refusal: self.latest.is_sure_refusal(),
        }
    }
}

impl Trouble {
    /// Whether its subject should wait by itself, as in an account too small to close a route.
    fn is_lasting(&self) -> bool {
        let outage_has_ended = self.fault == Fault::Failed && self.route_answered;
        self.is_isolated || (self.times_given_up > 1 && !outage_has_ended)
    }

    fn is_sure_refusal(&self) -> bool {
        self.fault != Fault::Failed && !self.is_newly_refused
    }

    fn is_of_a_shortcut(&self) -> bool {
        sweeps().any(|sweep| sweep.asks_its_own_way() && sweep.name == self.subject.part)
    }

    fn problem(&self) -> Unreadable {
        Unreadable {
            what: name(&self.subject, &self.subject.part),
            cause: self.error.clone(),
        }
    }
}

/// As in `location 7001, page 2 on /locations/ID/posts`.
pub(crate) fn name(Subject { route, owner, .. }: &Subject, part: &str) -> String {
    match (owner.as_str(), part) {
        ("", "") => route.clone(),
        (only, "") | ("", only) => format!("{only} on {route}"),
        _ => format!("{owner}, {part} on {route}"),
    }
}
