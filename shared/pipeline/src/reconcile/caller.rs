//! Makes the workers' calls, and sorts out what came of each.
//!
//! A call has one of three sorts of result. It may halt the worker, because the budget, the key or
//! the store allows no more. It may fail, which is blamed on its subject in
//! [`Troubles`](crate::state::troubles::Troubles). Or it is answered.
//!
//! A 5xx, a timeout, a body over 4 MiB and an unknown error inside a 200 are tried three times, and
//! data that comes with an error is not used. A 400, 401, 403 or 404 may be a stray, so it is
//! believed only when it is repeated.

use mirror_model::rules::{Cause, Read};
use mirror_model::{
    Answer, ApiError, Page, PageRequest, Reader, Subject, Sweep, Target, Time, Timer,
};

use super::api::MeteredApi;
use crate::ledger::Ledger;
use crate::state::budget::Priority;
use crate::state::learned::Learned;
use crate::state::troubles::{ATTEMPTS, Setback};
use crate::store::doc::Doc;
use crate::store::{StoreError, StoreResult};
use crate::vendor::Vendor;

/// Why a worker can do no more for now.
#[derive(Debug)]
pub(super) enum Halt {
    OutOfBudget { until: Time },
    KeyRejected,
    Store(StoreError),
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

pub(super) enum Attempt<T> {
    Answered(T, Read),
    /// Nothing was settled, but something was learned. The same request should be made again.
    AskAgain,
    Failed(Setback),
}

pub(super) struct Caller<'a> {
    ledger: &'a Ledger,
    pub(super) api: MeteredApi<'a>,
    saved: Doc<Learned>,
    /// When a person last ran `sync`, which ends the waits that follow failures.
    pub(super) synced_at: Option<Time>,
    pub(super) failed_calls: u64,
}

impl<'a> Caller<'a> {
    pub(super) async fn load(
        ledger: &'a Ledger,
        vendor: Option<&'a dyn Vendor>,
        patience: Timer,
    ) -> StoreResult<Self> {
        let saved = Learned::load(ledger.store()).await?;
        let mut learned = saved.value.clone();
        learned.renew_if_due(ledger.now());
        Ok(Self {
            ledger,
            api: MeteredApi::new(ledger, vendor, learned, patience).await?,
            saved,
            synced_at: None,
            failed_calls: 0,
        })
    }

    /// The first target, and those after it that may go in the same call. A suspect goes alone.
    pub(super) fn sharing_a_call(&self, targets: impl IntoIterator<Item = Target>) -> Vec<Target> {
        let mut targets = targets.into_iter();
        let Some(first) = targets.next() else {
            return Vec::new();
        };
        let (troubles, subject) = (&self.api.learned.troubles, first.subject());
        let goes_alone = troubles.suspects(&subject);
        let can_join = |target: &Target| {
            let other = target.subject();
            other == subject || !(goes_alone || troubles.suspects(&other))
        };
        let others =
            targets.filter(|target| Reader::shares_call(&first, target) && can_join(target));
        [first.clone()].into_iter().chain(others).collect()
    }

    /// Reads targets that share a call. A failure is about the first alone.
    pub(super) async fn read(
        &mut self,
        targets: &[Target],
        priority: Priority,
    ) -> Result<Attempt<Answer>, Halt> {
        let subject = targets[0].subject();
        if let Some(setback) = self.obstacle(&subject) {
            return Ok(Attempt::Failed(setback));
        }
        let (started_at, reader) = (self.ledger.now(), targets[0].key.kind.reader());
        let step = self.api.begin_step(priority);
        let mut result = step.run(reader.read(&mut self.api, targets)).await?;
        // The zeros of a period that has yet to come would be kept as its figures.
        let is_about_periods = targets[0].placeholder().is_some();
        if is_about_periods && result.is_ok() && self.api.learned.is_clock_far_ahead {
            result = Err(ApiError::Failed(
                "this machine's clock is hours ahead of the vendor's, and needs setting".into(),
            ));
        }
        if let Ok(answer) = &result {
            let answered = || targets.iter().filter(|target| answer.has(&target.key));
            for target in answered() {
                self.api.learned.troubles.note_success(&target.subject());
            }
            if answered().next().is_none() {
                result = Err(ApiError::Failed(
                    "the response is about other records".into(),
                ));
            }
        }
        self.conclude(&subject, result, ATTEMPTS, started_at).await
    }

    pub(super) async fn page(
        &mut self,
        sweep: &Sweep,
        request: &PageRequest,
        priority: Priority,
    ) -> Result<Attempt<Page>, Halt> {
        let subject = sweep.subject(&request.owner, &request.position);
        if let Some(setback) = self.obstacle(&subject) {
            return Ok(Attempt::Failed(setback));
        }
        let started_at = self.ledger.now();
        let step = self.api.begin_step(priority);
        let result = step.run(sweep.page(&mut self.api, request)).await?;
        if result.is_ok() {
            self.api.learned.troubles.note_success(&subject);
        }
        // The further a list has got, the more it costs to give it up.
        let attempts = ATTEMPTS + (request.position.items / 10_000).min(5) as u32;
        self.conclude(&subject, result, attempts, started_at).await
    }

    fn obstacle(&self, subject: &Subject) -> Option<Setback> {
        let troubles = &self.api.learned.troubles;
        troubles.obstacle(subject, self.ledger.now(), self.synced_at)
    }

    async fn conclude<T>(
        &mut self,
        subject: &Subject,
        result: Result<T, ApiError>,
        attempts: u32,
        started_at: Time,
    ) -> Result<Attempt<T>, Halt> {
        let ended_at = self.ledger.now();
        let attempt = match result {
            // The clock was set back during the call, so the rules could not tell how old it is.
            Ok(_) if started_at.is_ahead_of(ended_at) => Ok(Attempt::AskAgain),
            Ok(answer) => {
                let cause = Cause::default();
                Ok(Attempt::Answered(
                    answer,
                    Read {
                        started_at,
                        ended_at,
                        cause,
                    },
                ))
            }
            Err(error) if error.is_about_the_request() => {
                let troubles = &mut self.api.learned.troubles;
                let setback = troubles.note_failure(subject, &error, attempts, ended_at);
                tracing::warn!(item = setback.problem.what, %error, "a read failed");
                self.failed_calls += 1;
                Ok(Attempt::Failed(setback))
            }
            Err(error) => self.halt_for(&error).map_or(Ok(Attempt::AskAgain), Err),
        };
        self.save().await?;
        attempt
    }

    /// The halt that an error calls for, if it is about the key or the budget.
    pub(super) fn halt_for(&self, error: &ApiError) -> Option<Halt> {
        let until = self.api.retry_at;
        match error {
            ApiError::KeyRejected => Some(Halt::KeyRejected),
            ApiError::OutOfBudget => Some(Halt::OutOfBudget { until }),
            _ => None,
        }
    }

    /// Stores what has been learned, if anything. It is saved at each step, so that a search for a
    /// culprit goes on in the next run however small the budget is.
    pub(super) async fn save(&mut self) -> StoreResult<()> {
        let (store, learned) = (self.ledger.store(), &self.api.learned);
        if self.saved.value == *learned {
            return Ok(());
        }
        self.saved
            .update(store, |saved| saved.clone_from(learned))
            .await
    }
}
