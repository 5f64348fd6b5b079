//! The world as one function's process sees it: slow, failing, and liable to end between any two
//! calls.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use ingest::{BoxError, SecretsByLabel};
use mirror_model::rules::Write;
use mirror_model::{ApiError, Change, DAY, Delivery, MINUTE, Origin, RecordKey, Request, SECOND};
use mirror_pipeline::{FurtherAccounts, Mirror, Put, Reply, StoreError, StoreResult, Vendor};
use mirror_queue::Message;
use mirror_signature::Secret;
use mirror_testbed::{Call, FaultyStore, Mishaps, SimulatedVendor};
use tokio::time::sleep;

use crate::jumps::WrongClock;
use crate::life::Life;
use crate::world::{FaultyWorld, Wait};

#[derive(Clone)]
pub(crate) struct Process {
    pub(crate) world: Arc<FaultyWorld>,
    name: &'static str,
    /// A process reads the API key once, when it starts.
    has_foreign_key: bool,
    /// A 429's wait, until the process's next write, with which it has to record that.
    unrecorded_wait: Arc<Mutex<Wait>>,
    life: Life,
}

impl Process {
    pub(crate) fn new(world: &Arc<FaultyWorld>, name: &'static str) -> Self {
        Self {
            world: world.clone(),
            name,
            has_foreign_key: world.state().has_foreign_key,
            unrecorded_wait: Arc::new(Mutex::default()),
            life: Life::default(),
        }
    }

    /// The same process, at work for another account.
    pub(crate) fn among(&self, world: &Arc<FaultyWorld>) -> Self {
        Self {
            world: world.clone(),
            ..self.clone()
        }
    }

    pub(crate) fn further_accounts(&self, first: &Mirror) -> FurtherAccounts {
        let (process, stack) = (self.clone(), self.world.stack.clone());
        FurtherAccounts::beside(first, stack.registry.clone(), move |account| {
            process.among(&stack.world_of(account)).store()
        })
    }

    fn vendor(&self) -> &SimulatedVendor {
        if self.has_foreign_key {
            &self.world.stranger
        } else {
            &self.world.vendor
        }
    }

    pub(crate) fn store(&self) -> Arc<FaultyStore<Self>> {
        Arc::new(FaultyStore {
            inner: self.world.store.clone(),
            mishaps: self.clone(),
        })
    }

    pub(crate) fn mirror(&self) -> Mirror {
        let (world, plan) = (&self.world, &self.world.plan);
        let mirror = Mirror::new(
            self.store(),
            world.machine_clock.clone(),
            mirror_pipeline::Settings {
                pace: plan.pace,
                ..plan.settings.clone()
            },
        );
        match &world.stack.seats {
            Some(seats) => mirror.sharing(seats),
            None => mirror,
        }
    }

    /// Runs one invocation. `None` if the process died in the middle of it.
    pub(crate) async fn invoke<T>(&self, invocation: impl Future<Output = T>) -> Option<T> {
        self.life.invoke(invocation).await
    }

    fn unrecorded_wait(&self) -> MutexGuard<'_, Wait> {
        self.unrecorded_wait.lock().expect("a task panicked")
    }

    fn trace(&self, line: impl FnOnce() -> String) {
        self.world.trace(|| format!("{}: {}", self.name, line()));
    }

    /// The time on the wire, in which other tasks run.
    async fn travel(&self) {
        let longest = if self.world.happens(|odds| odds.stall) {
            MINUTE
        } else if self.world.now() < self.world.state().slow_until {
            SECOND
        } else {
            Duration::from_millis(30)
        };
        sleep(self.world.up_to(longest)).await;
    }

    fn fail<T>(&self, cause: &str) -> StoreResult<T> {
        self.world.journal().totals.failed_store_calls += 1;
        self.trace(|| format!("a store call {cause}"));
        Err(StoreError::Unavailable(cause.into()))
    }

    fn witness_delivery(&self, delivery: &Delivery) {
        self.trace(|| {
            let records: Vec<_> = delivery.records.iter().map(RecordKey::to_string).collect();
            let event = delivery.event.as_deref().unwrap_or("a body");
            let at = delivery.received_at;
            format!("logs {event} of {at} for {}", records.join(" and "))
        });
        let applied = (self.world.now(), delivery.clone());
        self.world.journal().applied.push(applied);
        self.world.logged.notify_waiters();
    }

    fn witness(&self, Write { record, change }: &Write, put: Put) {
        if put == Put::Conflict {
            self.world.journal().totals.write_conflicts += 1;
            return self.trace(|| format!("loses a race for {}", record.key));
        }
        if record.tracking.pending.is_some() {
            self.world.ask();
        }
        let Some(change) = change else {
            return self.trace(|| match &record.tracking.pending {
                Some(pending) => format!(
                    "writes {}, to be read at {} for {:?}",
                    record.key, pending.due, pending.events
                ),
                None => format!("writes {}, with no read pending", record.key),
            });
        };
        self.trace(|| {
            let values: Vec<_> = (change.changed.iter().filter(|_| change.before.is_some()))
                .map(|field| format!("{field}={}", change.after.get(field).unwrap_or_default()))
                .collect();
            let Change {
                key,
                version,
                action,
                origin,
                deleted,
                ..
            } = change;
            format!(
                "publishes {key} v{version} {action} {origin} deleted={deleted} {}",
                values.join(" ")
            )
        });
        let (mut journal, now) = (self.world.journal(), self.world.now());
        // A change is dated before its write, which may stall, and after its record's last change.
        let was_wrong = |clock: &WrongClock| (clock.from..clock.until + MINUTE * 2).contains(&now);
        if self.world.plan.wrong_clocks.iter().any(was_wrong) || change.changed_at > now + SECOND {
            journal.misdated_changes.insert(change.log_id(), now);
        }
        journal.totals.recovered += u64::from(change.origin == Origin::Recovered);
        journal
            .changes
            .push((change.clone(), record.tracking.clone()));
        self.world.logged.notify_waiters();
    }
}

#[async_trait]
impl Mishaps for Process {
    fn note_action(&self, table: &'static str, action: &'static str) {
        let is_consumer = self.name.starts_with("consumer");
        let function = if is_consumer {
            "consumer"
        } else {
            "reconciler"
        };
        self.world.stack.actions().insert((function, table, action));
    }

    async fn before(&self, _: Call<'_>) -> StoreResult<()> {
        self.travel().await;
        if self.world.happens(|odds| odds.throttled) {
            *self.unrecorded_wait() = Wait::default();
            return self.fail("is throttled");
        }
        Ok(())
    }

    async fn after_write(&self, call: Call<'_>, result: StoreResult<Put>) -> StoreResult<Put> {
        match (call, &result) {
            (Call::WriteRecord(write), Ok(put)) => self.witness(write, *put),
            (Call::LogDelivery(delivery), Ok(_)) => self.witness_delivery(delivery),
            (Call::OtherWrite, Ok(Put::Stored)) => {
                let mut state = self.world.state();
                state.no_calls = state.no_calls.max(*self.unrecorded_wait());
            }
            _ => {}
        }
        if self.world.happens(|odds| odds.crash) {
            self.world.journal().totals.crashes += 1;
            self.trace(|| "crashes".into());
            return self.life.end().await;
        }
        if self.world.happens(|odds| odds.lost_reply) {
            return self.fail("succeeds but times out");
        }
        result
    }
}

#[async_trait]
impl Vendor for Process {
    async fn get(&self, request: &Request) -> Reply {
        let left_at = self.world.now();
        let wait = (self.world.state().no_calls).max(*self.unrecorded_wait());
        if left_at < wait.until {
            self.world.journal().early_calls.push((wait, left_at));
        }
        sleep(self.world.up_to(Duration::from_millis(400))).await;
        let mut reply = self.vendor().get(request).await;
        if self.world.happens(|odds| odds.vendor_timeout) {
            sleep(SECOND * 9).await;
            reply = Reply {
                limits: [None; 3],
                result: Err(ApiError::TimedOut("timed out".into())),
            };
        }
        if let Err(ApiError::RateLimited {
            retry_after: Some(wait),
        }) = reply.result
        {
            let from = self.world.now();
            let until = from + wait.min(DAY);
            *self.unrecorded_wait() = Wait { until, from };
        }
        if let Err(ApiError::Refused(_) | ApiError::Forbidden(_)) = reply.result {
            let refusal = (
                self.world.now(),
                format!("{} {:?}", request.path, request.query),
            );
            self.world.journal().refusals.push(refusal);
        }
        sleep(self.world.up_to(Duration::from_millis(400))).await;
        self.trace(|| {
            format!(
                "GET {} {:?}: {:?}",
                request.path,
                request.query,
                reply.result.as_ref().map(|_| ())
            )
        });
        reply
    }

    fn key_fingerprint(&self) -> String {
        self.vendor().key_fingerprint()
    }
}

impl ingest::Queue for Process {
    async fn send(&self, message: &Message) -> Result<(), BoxError> {
        let world = &self.world;
        self.travel().await;
        if world.happens(|odds| odds.queue_failure) {
            sleep(world.up_to(SECOND * 2)).await;
            return Err("the queue is unavailable".into());
        }
        let is_doomed = world.happens(|odds| odds.dead_letter);
        world.state().queue.send(message, world.now(), is_doomed);
        world.queued.notify_one();
        if world.happens(|odds| odds.lost_reply) {
            return std::future::pending().await;
        }
        Ok(())
    }
}

impl ingest::Secrets for Process {
    async fn load(&self) -> Result<Option<Secret>, BoxError> {
        self.travel().await;
        Ok(Some(Secret::new(&self.world.state().secret)?))
    }
}

impl ingest::FurtherSecrets for Process {
    fn load_all(&self) -> BoxFuture<'_, Result<SecretsByLabel, BoxError>> {
        Box::pin(async {
            self.travel().await;
            let further = self.world.stack.worlds().into_iter().skip(1);
            further
                .map(|world| {
                    Ok((
                        world.account().to_string(),
                        Secret::new(&world.state().secret)?,
                    ))
                })
                .collect()
        })
    }
}
