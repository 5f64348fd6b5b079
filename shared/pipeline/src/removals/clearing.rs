//! When a [`Round`] of clearing is due, and whether the last one ended well.

use std::time::Duration;

use mirror_model::{MINUTE, Time, has_passed};
use serde::{Deserialize, Serialize};

use super::list::Removed;
use super::round::{Cleared, Round, Run};
use crate::ledger::Ledger;
use crate::store::doc::Doc;
use crate::{Problem, Store, StoreResult};

/// By then, whatever had read the text before the request has written it.
const SETTLES_AFTER: Duration = MINUTE;
/// Each round reads the whole log, so one that failed is not soon repeated.
const AFTER_FAILURE: Duration = MINUTE.saturating_mul(15);
const OVERDUE_AFTER: Duration = MINUTE.saturating_mul(15);

/// The `clearing` item of the `control` table. Requests are numbered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Clearing {
    asked: u64,
    asked_at: Time,
    /// The latest request for which a round has ended well.
    cleared: u64,
    /// The latest for which the worker's has.
    settled: u64,
    /// The worker's round, if it ran out of time.
    unfinished: Option<Round>,
    failure: Option<(Time, String)>,
}

impl Clearing {
    async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "clearing").await
    }

    fn new_round(&self) -> Round {
        Round::new(self.asked, self.cleared < self.asked)
    }

    fn is_due(&self, now: Time) -> bool {
        let has_rested =
            (self.failure.as_ref()).is_none_or(|(at, _)| has_passed(AFTER_FAILURE, *at, now));
        self.settled < self.asked && has_passed(SETTLES_AFTER, self.asked_at, now) && has_rested
    }

    fn note_end(&mut self, round: &Round, left: &[String], now: Time) {
        if left.is_empty() {
            (self.cleared, self.failure) = (self.cleared.max(round.request), None);
        } else {
            self.failure = Some((now, left.join("; ")));
        }
    }
}

pub(super) async fn ask_for_round(ledger: &Ledger) -> StoreResult<()> {
    let ask = |clearing: &mut Clearing| {
        clearing.asked += 1;
        (clearing.asked_at, clearing.failure) = (ledger.now(), None);
    };
    let store = ledger.store();
    Clearing::load(store).await?.update(store, ask).await
}

/// Makes a whole round, and counts what concerns `counted`. With nothing to count, it does so only
/// if no round has been made since the last request.
pub(crate) async fn clear_now(ledger: &Ledger, counted: Vec<Removed>) -> StoreResult<Cleared> {
    let mut clearing = Clearing::load(ledger.store()).await?;
    if counted.is_empty() && clearing.value.cleared == clearing.value.asked {
        return Ok(Cleared::default());
    }
    let mut run = Run::start(ledger, clearing.value.new_round(), counted).await?;
    run.go_on(Time::MAX).await?;
    let end =
        |clearing: &mut Clearing| clearing.note_end(&run.round, &run.cleared.left, ledger.now());
    clearing.update(ledger.store(), end).await?;
    Ok(run.cleared)
}

/// The worker's part. With nothing to do, it reads one item.
pub(crate) async fn clear_when_due(ledger: &Ledger, deadline: Time) -> StoreResult<()> {
    let mut clearing = Clearing::load(ledger.store()).await?;
    if !clearing.value.is_due(ledger.now()) {
        return Ok(());
    }
    let unfinished = clearing.value.unfinished.clone();
    let round = unfinished.unwrap_or_else(|| clearing.value.new_round());
    let mut run = Run::start(ledger, round, Vec::new()).await?;
    let has_ended = run.go_on(deadline).await?;

    let save = |clearing: &mut Clearing| {
        clearing.unfinished = (!has_ended).then(|| run.round.clone());
        if has_ended {
            clearing.note_end(&run.round, &run.cleared.left, ledger.now());
        }
        if has_ended && run.cleared.left.is_empty() {
            clearing.settled = clearing.settled.max(run.round.request);
        }
    };
    clearing.update(ledger.store(), save).await
}

pub(crate) async fn problem(store: &dyn Store, now: Time) -> StoreResult<Option<Problem>> {
    let clearing = Clearing::load(store).await?.value;
    let is_overdue =
        clearing.cleared < clearing.asked && has_passed(OVERDUE_AFTER, clearing.asked_at, now);
    let cause = clearing.failure.map(|(_, left)| left);
    Ok((is_overdue || cause.is_some()).then_some(Problem::ErasureUnfinished { cause }))
}
