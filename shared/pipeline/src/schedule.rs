//! When each sweep is due, and whether it is keeping up.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{HOUR, Kind, MINUTE, Scope, Sweep, SweepName, Time, sweeps};

use crate::documents::Doc;
use crate::progress::{Import, Progress, Stage};
use crate::requests::Requests;
use crate::store::{Store, StoreResult};
use crate::troubles::ATTEMPTS;

/// A sweep is due this much early, or a run that comes a moment too soon would cost it a minute.
const SLACK: Duration = Duration::from_secs(10);

pub(crate) struct Schedule(BTreeMap<SweepName, Doc<Progress>>);

impl Schedule {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Self> {
        let mut stored: BTreeMap<_, _> = (store.documents("sweep#").await?.into_iter())
            .map(|d| (d.name.clone(), d))
            .collect();
        let of = |sweep: &'static Sweep| {
            let name = format!("sweep#{}", sweep.name);
            Ok((sweep.id, Doc::from_stored(&name, stored.remove(&name))?))
        };
        sweeps().map(of).collect::<StoreResult<_>>().map(Self)
    }

    pub(crate) fn of(&self, sweep: SweepName) -> &Progress {
        &self.0[&sweep].value
    }

    pub(crate) fn doc(&mut self, sweep: SweepName) -> &mut Doc<Progress> {
        self.0.get_mut(&sweep).expect("every sweep is loaded")
    }

    /// The sweep whose first pass is the kind's backfill.
    pub(crate) fn full_sweep_of(&self, kind: Kind) -> &Progress {
        let is_its = |sweep: &&Sweep| sweep.is_full() && sweep.kinds.contains(&kind);
        self.of(sweeps()
            .find(is_its)
            .expect("every kind has a full sweep")
            .id)
    }

    pub(crate) fn imports(&self) -> BTreeMap<Kind, Import> {
        let of = |kind: &Kind| (*kind, self.full_sweep_of(*kind).import());
        Kind::ALL.iter().map(of).collect()
    }

    pub(crate) fn last_served_at(&self) -> Time {
        let all = self.0.values().map(|doc| doc.value.served_at);
        all.max().unwrap_or_default()
    }

    /// The time before which all that a sweep looks for has been read, by it or by its full sweep.
    pub(crate) fn read_up_to(&self, sweep: &Sweep) -> Option<Time> {
        let own = self.of(sweep.id).covered()?;
        let full = self.full_sweep_of(sweep.kinds[0]).covered();
        Some(own.max(full.unwrap_or(own)).0)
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
        let Some(last) = &progress.last else {
            return Some(Time::MIN);
        };
        let regular = last.started_at + progress.interval(sweep) - SLACK;
        let due = regular.min(progress.repeat_at(sweep).unwrap_or(Time::MAX));
        let asked = [request.synced_at, request.woken_at].into_iter().flatten();
        asked.filter(|at| *at > last.started_at).chain([due]).min()
    }

    /// A sweep starts only once the locations or brands that it needs are known.
    pub(crate) fn waits_for_another(&self, sweep: &Sweep, synced_at: Option<Time>) -> bool {
        let Some(other) = sweep.needs.map(|name| self.of(name)) else {
            return false;
        };
        let has_owners = other.covered().is_some()
            || other.last.as_ref().is_some_and(|last| last.tally.items > 0);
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
        let (done, total) = match (&pass.stage, sweep.over) {
            (_, Scope::Each(kind)) => (
                pass.owners_done,
                self.full_sweep_of(kind).last.as_ref()?.tally.items,
            ),
            (Stage::List(position), _) => (position.items, position.total?),
            _ => (pass.tally.items, pass.tally.items),
        };
        Some((done, total.max(done)))
    }

    /// Whether it has missed a whole interval or, in its backfill, has stopped getting anywhere.
    pub(crate) fn is_behind(&self, sweep: &Sweep, now: Time) -> bool {
        let progress = self.of(sweep.id);
        match progress.covered() {
            Some((_, ended_at)) => now > ended_at + progress.interval(sweep) * 2 + MINUTE * 10,
            None => {
                progress.last.is_some() || progress.advanced_at.is_some_and(|at| now > at + HOUR)
            }
        }
    }
}
