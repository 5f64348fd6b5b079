//! When each sweep is due, and whether it is keeping up.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{
    DAY, Families, HOUR, Kind, MINUTE, Pace, Scope, Sweep, SweepName, Time, sweeps,
};

use crate::ledger::Ledger;
use crate::state::budget::Budget;
use crate::state::dated::Dated;
use crate::state::health::Health;
use crate::state::pass::Pass;
use crate::state::pass::{Lists, Stage};
use crate::state::plan::{Plan, Wish};
use crate::state::progress::{Import, Progress};
use crate::state::requests::Requests;
use crate::state::troubles::ATTEMPTS;
use crate::store::doc::Doc;
use crate::store::{Store, StoreResult};

/// A sweep is due this much early, or a run that comes a moment too soon would cost it a minute.
const SLACK: Duration = Duration::from_secs(10);

/// A full pass that takes no more calls than this is not worth replacing with shortcuts.
const CHEAP_PASS: f64 = 20.0;

/// A pass that takes more calls than this is not repeated at once for the sake of one change.
const COSTLY_PASS: f64 = 200.0;

pub(crate) struct Schedule {
    progress: BTreeMap<SweepName, Doc<Progress>>,
    plan: Plan,
}

impl Schedule {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Self> {
        let mut stored: BTreeMap<_, _> = (store.documents("sweep#").await?.into_iter())
            .map(|d| (d.name.clone(), d))
            .collect();
        let of = |sweep: &'static Sweep| {
            let name = format!("sweep#{}", sweep.name);
            let mut progress = Doc::<Progress>::from_stored(&name, stored.remove(&name))?;
            if let Some(earlier) = progress.value.earlier_pass.take() {
                progress.value.pass = Some(Pass::begin(sweep, earlier.started_at));
            }
            Ok((sweep.id, progress))
        };
        Ok(Self {
            progress: sweeps().map(of).collect::<StoreResult<_>>()?,
            plan: Plan::default(),
        })
    }

    /// Sets the intervals from the pace, the budget and what each sweep costs. Until this is
    /// called they are the thrifty ones.
    pub(crate) fn plan(&mut self, health: &Health, budget: &Budget, now: Time) {
        if health.pace == Pace::Thrifty {
            return;
        }
        let wish = |sweep: &Sweep| {
            let (progress, thrifty) = (self.of(sweep.id), self.thrifty_interval(sweep));
            Wish {
                sweep: sweep.id,
                calls_a_pass: progress.calls_a_pass,
                thrifty,
                // Asking more often does not help a sweep that is failing.
                best: if progress.is_working() {
                    sweep.at_best_every
                } else {
                    thrifty
                },
            }
        };
        let settings = &health.settings;
        let on = sweeps().filter(|it| it.is_on(&settings.families) && !it.runs_only_when_woken());
        self.plan = Plan::fast(
            on.map(wish).collect(),
            settings.budget_share,
            budget.day(now),
        );
    }

    pub(crate) fn interval(&self, sweep: &Sweep) -> Duration {
        (self.plan.interval(sweep.id)).unwrap_or_else(|| self.thrifty_interval(sweep))
    }

    pub(crate) fn thrifty_interval(&self, sweep: &Sweep) -> Duration {
        let progress = self.of(sweep.id);
        if progress.last.iter().any(|last| last.report.not_offered) {
            return DAY;
        }
        let is_working = |name: &SweepName| self.of(*name).is_working();
        match sweep.relief {
            Some(relief)
                if !self.is_cheap(sweep)
                    && progress.is_working()
                    && relief.by.iter().all(is_working) =>
            {
                relief.every
            }
            _ => sweep.every,
        }
    }

    /// The longest between two of its reads of a record: its interval, or a pass if that is longer.
    pub(crate) fn staleness(&self, sweep: &Sweep) -> Duration {
        let last = self.of(sweep.id).last.as_ref();
        let pass = last.map(|last| last.ended_at.since(last.started_at));
        self.interval(sweep).max(pass.unwrap_or_default())
    }

    pub(crate) fn is_cheap(&self, sweep: &Sweep) -> bool {
        self.of(sweep.id).calls_a_pass <= CHEAP_PASS
    }

    pub(crate) fn costly_sweeps(&self) -> Vec<SweepName> {
        let names = sweeps().map(|sweep| sweep.id);
        Vec::from_iter(names.filter(|name| self.of(*name).calls_a_pass > COSTLY_PASS))
    }

    /// Whether evidence of loss may halve its interval. The frequent sweeps are soon enough.
    pub(crate) fn may_hurry(&self, sweep: &Sweep) -> bool {
        let progress = self.of(sweep.id);
        sweep.is_full()
            && self.interval(sweep) >= HOUR
            && progress.is_working()
            && self.plan.can_spare(progress.calls_a_pass)
    }

    pub(crate) fn of(&self, sweep: SweepName) -> &Progress {
        &self.progress[&sweep].value
    }

    pub(crate) fn doc(&mut self, sweep: SweepName) -> &mut Doc<Progress> {
        self.progress
            .get_mut(&sweep)
            .expect("every sweep is loaded")
    }

    pub(crate) fn full_sweep_of(&self, kind: Kind) -> &Progress {
        self.of(kind.full_sweep().id)
    }

    pub(crate) fn imports(&self) -> BTreeMap<Kind, Import> {
        let of = |kind: &Kind| (*kind, self.full_sweep_of(*kind).import());
        Kind::ALL.iter().map(of).collect()
    }

    /// Whether a sweep has run at a time that is ahead of the clock.
    pub(crate) fn is_ahead(&self, ledger: &Ledger) -> bool {
        (self.progress.values()).any(|doc| doc.value.is_ahead(ledger))
    }

    pub(crate) fn last_served_at(&self) -> Time {
        let all = self.progress.values().map(|doc| doc.value.served_at);
        all.max().unwrap_or_default()
    }

    /// The time before which all that a sweep looks for has been read, by it or by its full sweep.
    pub(crate) fn read_up_to(&self, sweep: &Sweep) -> Option<Time> {
        let own = self.of(sweep.id).covered();
        if own.is_none() && sweep.shortcut.is_none() {
            return None;
        }
        Some(own.max(self.full_sweep_of(sweep.kinds[0]).covered())?.0)
    }

    /// When the sweep has work, or `None` while it waits for another.
    pub(crate) fn due_at(&self, sweep: &Sweep, requests: &Requests) -> Option<Time> {
        let (progress, request) = (self.of(sweep.id), requests.of(sweep.id));
        if progress.pass.is_some() {
            return Some(match &progress.failure {
                Some(failure) if request.synced_at <= Some(failure.at) => failure.retry_at(),
                _ => Time::MIN,
            });
        }
        if self.waits_for_another(sweep, request.synced_at) {
            return None;
        }
        if self.gives_way(sweep) {
            return None;
        }

        let last_started_at = progress.last.as_ref().map(|last| last.started_at);
        let since_last = |asked_at: Option<Time>| asked_at.filter(|_| asked_at > last_started_at);
        let mut times = vec![since_last(request.synced_at), since_last(request.woken_at)];
        if !sweep.runs_only_when_woken() {
            times.extend([Some(self.next_turn(sweep)), progress.repeat_at(sweep)]);
        }
        if since_last(request.hurried_at).is_some() && self.may_hurry(sweep) {
            times.push(last_started_at.map(|at| at + self.interval(sweep) / 2));
        }
        times.into_iter().flatten().min()
    }

    /// A shortcut does not start during a pass of its full sweep. The counts also wait for the
    /// other shortcuts, since each difference that those remove spares them ten calls.
    fn gives_way(&self, sweep: &Sweep) -> bool {
        let full = sweep.kinds[0].full_sweep();
        let Some(relief) = full.relief.filter(|it| it.by.contains(&sweep.id)) else {
            return false;
        };
        let is_running = |name: &SweepName| self.of(*name).pass.is_some();
        is_running(&full.id) || (sweep.classes().is_some() && relief.by.iter().any(is_running))
    }

    pub(crate) fn not_found_by_shortcuts(&self, kind: Kind) -> Vec<String> {
        let shortcuts = kind.full_sweep().relief.iter().flat_map(|relief| relief.by);
        let passes = shortcuts.filter_map(|name| self.of(*name).last.as_ref());
        passes.flat_map(|it| it.report.not_found.clone()).collect()
    }

    /// When the sweep is due by its interval alone.
    fn next_turn(&self, sweep: &Sweep) -> Time {
        let (progress, interval) = (self.of(sweep.id), self.interval(sweep));
        let own = (progress.last.as_ref()).map(|last| last.started_at + interval - SLACK);
        // A pass of the full sweep does a shortcut's work too, and goes first if both are due. But
        // a shortcut that has failed needs its turn, to show that it works again.
        let by_full_sweep = match self.full_sweep_of(sweep.kinds[0]).covered() {
            Some((started_at, _)) if sweep.shortcut.is_some() && progress.is_working() => {
                Some(started_at + interval + MINUTE)
            }
            _ => None,
        };
        own.max(by_full_sweep).unwrap_or(Time::MIN)
    }

    /// Reviews are what people look for first. So the other imports that take a call for each
    /// location begin after theirs, unless that is failing or a person has asked for one.
    pub(crate) fn waits_for_reviews(
        &self,
        sweep: &Sweep,
        readable: &Families,
        requests: &Requests,
    ) -> bool {
        let (own, reviews) = (self.of(sweep.id), self.of(SweepName::AllReviews));
        let is_unbegun = own.last.is_none() && own.pass.is_none();
        let is_importing = reviews.last.is_none() && reviews.failure.is_none();
        let is_asked_for =
            requests.of(sweep.id).synced_at > requests.of(SweepName::AllReviews).synced_at;
        sweep.over == Scope::Each(Kind::Location)
            && readable.reads(Kind::Review)
            && is_unbegun
            && is_importing
            && !is_asked_for
    }

    /// A sweep starts only once the locations or brands that it needs are known.
    pub(crate) fn waits_for_another(&self, sweep: &Sweep, synced_at: Option<Time>) -> bool {
        let Some(other) = sweep.needs.map(|name| self.of(name)) else {
            return false;
        };
        let has_owners = other.covered().is_some()
            || other
                .last
                .as_ref()
                .is_some_and(|last| last.report.items > 0);
        let is_stuck = other
            .failure
            .as_ref()
            .is_some_and(|failure| failure.count >= ATTEMPTS);
        let last_started_at = other.last.as_ref().map(|last| last.started_at);
        // A person who asks for a sweep expects it to cover the locations of this moment.
        let is_current = last_started_at.is_some() && last_started_at >= synced_at;
        (matches!(sweep.over, Scope::Each(_)) && !has_owners) || !(is_current || is_stuck)
    }

    /// How much of the running pass's lists has been read, and of how much, where that is known.
    pub(crate) fn extent(&self, sweep: &Sweep) -> Option<(u64, u64)> {
        let pass = self.of(sweep.id).pass.as_ref()?;
        let owners = |kind| Some(self.full_sweep_of(kind).last.as_ref()?.report.items);
        let (done, total) = match (&pass.stage, sweep.over) {
            (Stage::Listing(lists), Scope::Each(kind)) => (lists.owners_done, owners(kind)?),
            (_, Scope::Each(kind)) => (owners(kind)?, owners(kind)?),
            (
                Stage::Listing(Lists {
                    position: Some(position),
                    ..
                }),
                _,
            ) => (position.items, position.total?),
            _ => (pass.report.items, pass.report.items),
        };
        Some((done, total.max(done)))
    }

    /// Whether it has missed a whole thrifty interval or, in its backfill, has stopped getting
    /// anywhere. A shortcut is never behind itself, though its full sweep may be because of it.
    pub(crate) fn is_behind(&self, sweep: &Sweep, now: Time) -> bool {
        let progress = self.of(sweep.id);
        if sweep.shortcut.is_some() {
            return false;
        }
        let Some((_, ended_at)) = progress.covered() else {
            let is_stalled = progress.advanced_at.is_some_and(|at| now > at + HOUR);
            return progress.last.is_some() || is_stalled;
        };
        let is_overdue = |since: Time, interval: Duration| now > since + interval * 2 + MINUTE * 10;
        match sweep.relief {
            Some(relief) if progress.is_working() => {
                let covered_until = |name: &SweepName| Some(self.of(*name).covered()?.1);
                let by_shortcuts = relief.by.iter().map(covered_until).min().flatten();
                let latest = ended_at.max(by_shortcuts.unwrap_or_default());
                is_overdue(latest, sweep.every) || is_overdue(ended_at, relief.every)
            }
            _ => is_overdue(ended_at, self.thrifty_interval(sweep)),
        }
    }
}
