//! The vendor as the families see it: every call is paid for from the budget first.

use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{Either, select};
use mirror_model::{Api, ApiError, HOUR, Quirks, Request, Time, Timer};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::accounts::Seat;
use crate::ledger::Ledger;
use crate::state::budget::{Budget, Priority, Ticket};
use crate::state::learned::Learned;
use crate::store::doc::Doc;
use crate::store::{StoreError, StoreResult};
use crate::vendor::{Reply, Vendor};

/// The most calls that one step makes.
const LONGEST_STEP: u32 = 3;

/// A call that takes longer than this lets another account have the seat until the answer comes.
const SLOW_CALL: Duration = Duration::from_secs(1);

/// A period's figures are asked for this long after it has ended by our clock.
const HARMLESS_CLOCK_LEAD: Duration = HOUR.saturating_mul(6);

pub(super) struct MeteredApi<'a> {
    ledger: &'a Ledger,
    vendor: Option<&'a dyn Vendor>,
    pub(super) budget: Doc<Budget>,
    /// No step waits for the budget past the end of this.
    patience: Timer,
    priority: Priority,
    calls_before_step: u32,
    abort_step: Option<oneshot::Sender<StoreError>>,
    seat: Option<Seat>,
    pub(super) learned: Learned,
    pub(super) calls: u32,
    /// When the last call that the budget turned down can be tried again.
    pub(super) retry_at: Time,
    /// What the last call showed of the key, if anything.
    pub(super) key_rejected: Option<bool>,
}

/// One page or one read by id, which may take a few calls.
pub(super) struct Step(oneshot::Receiver<StoreError>);

impl Step {
    /// Runs a family's code. It knows only API errors, so if the store fails under it, it is
    /// dropped where it stands and never takes that for an answer from the vendor.
    pub(super) async fn run<T>(self, family: impl Future<Output = T>) -> StoreResult<T> {
        match select(pin!(family), self.0).await {
            Either::Left((result, _)) => Ok(result),
            Either::Right((Ok(error), _)) => Err(error),
            Either::Right((Err(_), family)) => Ok(family.await),
        }
    }
}

impl<'a> MeteredApi<'a> {
    pub(super) async fn new(
        ledger: &'a Ledger,
        vendor: Option<&'a dyn Vendor>,
        learned: Learned,
        patience: Timer,
    ) -> StoreResult<Self> {
        Ok(Self {
            ledger,
            vendor,
            budget: Budget::load(ledger.store()).await?,
            patience,
            priority: Priority::Urgent,
            calls_before_step: 0,
            abort_step: None,
            seat: None,
            learned,
            calls: 0,
            retry_at: Time::MIN,
            key_rejected: None,
        })
    }

    /// Waits for this account's turn, if the process serves several.
    pub(super) async fn take_seat(&mut self) {
        if let Some(seats) = &self.ledger.seats {
            self.seat = Some(seats.take().await);
        }
    }

    pub(super) fn leave_seat(&mut self) {
        self.seat = None;
    }

    pub(super) fn begin_step(&mut self, priority: Priority) -> Step {
        let (abort, aborted) = oneshot::channel();
        self.abort_step = Some(abort);
        (self.priority, self.calls_before_step) = (priority, self.calls);
        Step(aborted)
    }

    /// When the budget next allows a call, unless that is now.
    pub(super) fn blocked_until(&self, calls: u32, priority: Priority) -> Option<Time> {
        let (share, now) = (self.ledger.settings.budget_share, self.ledger.now());
        self.budget.value.check(calls, priority, share, now).err()
    }

    async fn reserve(&mut self) -> StoreResult<Result<Ticket, Time>> {
        let (ledger, share) = (self.ledger, self.ledger.settings.budget_share);
        let is_under_way = self.calls > self.calls_before_step;
        let priority = if is_under_way {
            Priority::Urgent
        } else {
            self.priority
        };
        loop {
            let clear = self.budget.value.clear_of_boundary(ledger.now());
            if clear > ledger.now() {
                self.leave_seat();
                ledger.clock.sleep_until(clear).await;
            }
            let take = |budget: &mut Budget| budget.take(priority, share, ledger.now());
            match self.budget.update(ledger.store(), take).await? {
                // A step longer than the whole minute's share would never end unless it waited.
                Err(at)
                    if is_under_way
                        && self.patience.is_running(ledger.now())
                        && at < self.patience.ends_at()
                        && self.budget.value.per_minute(share, ledger.now()) < LONGEST_STEP =>
                {
                    self.leave_seat();
                    ledger.clock.sleep_until(at).await;
                }
                // The write was so slow that the window it counted in has ended.
                Ok(ticket) if ticket.has_expired(ledger.now()) => {}
                outcome => return Ok(outcome),
            }
        }
    }

    async fn call(
        &mut self,
        vendor: &dyn Vendor,
        request: &Request,
    ) -> StoreResult<Result<Value, ApiError>> {
        let had_seat = self.seat.is_some();
        let ticket = match self.reserve().await? {
            Ok(ticket) => ticket,
            Err(at) => return Ok(Err(self.turn_down(at))),
        };
        self.calls += 1;
        let reply = self.ask(vendor, request).await;
        if let Some(lead) = clock_lead(&reply, self.ledger.now()) {
            self.learned.is_clock_far_ahead = lead > HARMLESS_CLOCK_LEAD;
        }
        // The time is read at each attempt: after a slow one, the reply may be about a past window.
        let learn = |budget: &mut Budget| budget.learn(ticket, &reply, self.ledger.now());
        self.budget.update(self.ledger.store(), learn).await?;
        // Applying a page takes several times the memory of the page.
        if had_seat && self.seat.is_none() {
            self.take_seat().await;
        }
        let result = (self.learned).confirm(request, reply.result, self.ledger.now());
        match &result {
            Ok(_) => self.key_rejected = Some(false),
            Err(ApiError::KeyRejected) => {
                tracing::error!("the vendor rejected the API key");
                self.key_rejected = Some(true);
            }
            Err(ApiError::RateLimited { .. }) => {
                let until = self.budget.value.paused_until;
                tracing::warn!(%until, "the vendor's rate limit is spent");
                return Ok(Err(self.turn_down(until)));
            }
            Err(_) => {}
        }
        Ok(result)
    }

    async fn ask(&mut self, vendor: &dyn Vendor, request: &Request) -> Reply {
        let (ledger, reply) = (self.ledger, vendor.get(request));
        if self.seat.is_none() {
            return reply.await;
        }
        match select(reply, ledger.clock.sleep_until(ledger.now() + SLOW_CALL)).await {
            Either::Left((reply, _)) => reply,
            Either::Right(((), reply)) => {
                self.leave_seat();
                reply.await
            }
        }
    }

    fn turn_down(&mut self, until: Time) -> ApiError {
        self.retry_at = until;
        ApiError::OutOfBudget
    }
}

/// How far our clock is ahead of the vendor's, going by the end of its rate limit's minute. A date
/// from long ago is a faulty header.
fn clock_lead(reply: &Reply, now: Time) -> Option<Duration> {
    const YEAR_2020_MS: i64 = 1_577_836_800_000;
    let minute_ends_at = reply.limits[0].and_then(|minute| minute.resets_at);
    let believable = minute_ends_at.filter(|at| at.millis() > YEAR_2020_MS);
    believable.map(|at| now.since(at))
}

#[async_trait]
impl Api for MeteredApi<'_> {
    async fn get(&mut self, request: Request) -> Result<Value, ApiError> {
        let Some(vendor) = self.vendor else {
            return Err(self.turn_down(Time::MAX));
        };
        match self.call(vendor, &request).await {
            Ok(result) => result,
            Err(store_error) => {
                let abort = self
                    .abort_step
                    .take()
                    .expect("calls are made within a step");
                let _ = abort.send(store_error);
                std::future::pending().await
            }
        }
    }

    async fn afford(&mut self, calls: u32) -> Result<(), ApiError> {
        match self.blocked_until(calls, self.priority) {
            Some(until) => Err(self.turn_down(until)),
            None => Ok(()),
        }
    }

    fn quirks(&mut self) -> &mut Quirks {
        &mut self.learned.quirks
    }
}
