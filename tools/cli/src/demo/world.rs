//! Triggers ingest, the consumer and the reconciler as AWS would, but skips the idle minutes.

use std::sync::{Arc, MutexGuard, mpsc};

use anyhow::{Result, ensure};
use aws_lambda_events::sqs::{SqsEvent, SqsMessage};
use futures::TryStreamExt;
use ingest::Ingest;
use mirror_local::dynamodb::DynamoDb;
use mirror_model::{Change, DAY, Family, Kind, MINUTE, Origin, Record, SECOND, Time};
use mirror_pipeline::{Listing, Mirror, Settings, Span, SyncScope, pages};
use mirror_signature::Secret;
use mirror_store::{DynamoStore, Tables};
use mirror_testbed::{JumpingClock, SimulatedVendor};
use vendor_simulator::{Config, SIGNATURE_HEADER, Simulator, Webhook};

use super::cache::CachedStore;
use super::queue::ChannelQueue;

const PAGE: usize = 500;

pub(super) struct World {
    api: SimulatedVendor,
    ingest: Ingest<ChannelQueue, Secret>,
    queue: mpsc::Receiver<SqsMessage>,
    mirror: Mirror,
    is_reconciling: bool,
    /// When the reconciler next has work of any sort, and next has a pending read.
    work_due: Time,
    read_due: Option<Time>,
    acknowledged: Vec<(Time, Vec<u8>)>,
}

impl World {
    pub(super) async fn new(account: Config) -> Result<Self> {
        let (client, settings) = (DynamoDb::in_memory()?.client(), Settings::default());
        let tables = Tables::embedded();
        mirror_store::create_tables(&client, &tables).await?;
        let store = DynamoStore::new(client, tables, settings.account.clone());
        let clock = Arc::new(JumpingClock::starting_at(Time::from_millis(account.start)));
        let (sender, queue) = mpsc::channel();
        Ok(Self {
            ingest: Ingest::new(
                &settings.account.to_string(),
                ChannelQueue(sender),
                Secret::new(&account.secret)?,
            ),
            queue,
            mirror: Mirror::new(Arc::new(CachedStore::new(store)), clock.clone(), settings),
            api: SimulatedVendor::new(Simulator::new(account), clock),
            is_reconciling: true,
            work_due: Time::MIN,
            read_due: None,
            acknowledged: Vec::new(),
        })
    }

    pub(super) fn now(&self) -> Time {
        self.mirror.now()
    }

    pub(super) fn vendor(&self) -> MutexGuard<'_, Simulator> {
        self.api.simulator()
    }

    pub(super) fn set_quiet(&self, quiet: bool) {
        self.vendor().set_quiet(self.now().millis(), quiet);
    }

    /// The webhooks that ingest took, and when.
    pub(super) fn acknowledged(&self) -> &[(Time, Vec<u8>)] {
        &self.acknowledged
    }

    pub(super) async fn stop_reconciling(&mut self) -> Result<()> {
        self.is_reconciling = false;
        Ok(self.mirror.note_key(None).await?)
    }

    /// Does the next thing that happens by `end`, and returns the changes that it recovered.
    pub(super) async fn step(&mut self, end: Time) -> Result<Vec<Change>> {
        let next_run = match self.is_reconciling {
            true => next_scheduled_run(self.work_due.max(self.now())),
            false => Time::MAX,
        };
        let next_event = Time::from_millis(self.vendor().next_event_at());
        let clock = self.mirror.clock();
        clock.sleep_until(next_run.min(next_event).min(end)).await;
        let arrived = self.vendor().advance_to(self.now().millis());
        for webhook in arrived {
            self.deliver(webhook).await?;
        }
        match self.now() >= next_run {
            true => self.reconcile().await,
            false => Ok(Vec::new()),
        }
    }

    pub(super) async fn run_until(&mut self, end: Time) -> Result<()> {
        while self.now() < end {
            self.step(end).await?;
        }
        Ok(())
    }

    /// Does what `sync` asks for, and goes on until the reconciler has caught up.
    pub(super) async fn sweep_everything(&mut self) -> Result<()> {
        self.mirror
            .request_sync(SyncScope::Everything, false)
            .await?;
        self.work_due = self.now();
        let deadline = self.now() + DAY * 3;
        while self.read_due.is_some() || self.work_due <= self.now() + MINUTE {
            ensure!(self.now() < deadline, "the reconciler never caught up");
            self.step(deadline).await?;
        }
        Ok(())
    }

    async fn deliver(&mut self, webhook: Webhook) -> Result<()> {
        let request = http::Request::post("/")
            .header(SIGNATURE_HEADER, &webhook.signature)
            .body(&webhook.body)?;
        let answer = self.ingest.handle(request, webhook.arrives_at).await;
        ensure!(
            answer.status().is_success(),
            "ingest refused a webhook: {}",
            answer.body()
        );
        self.acknowledged
            .push((Time::from_millis(webhook.arrives_at), webhook.body));

        let mut batch = SqsEvent::default();
        batch.records.extend(self.queue.try_iter());
        let response = consumer::handle(&self.mirror, batch).await;
        ensure!(
            response.batch_item_failures.is_empty(),
            "the consumer could not store a webhook"
        );
        let lag = std::time::Duration::from_secs(Settings::default().api_lag_seconds);
        self.work_due = self.work_due.min(self.now() + lag);
        Ok(())
    }

    async fn reconcile(&mut self) -> Result<Vec<Change>> {
        let started_at = self.now();
        let report = self.mirror.reconcile(Some(&self.api)).await?;
        self.work_due = report
            .next_due
            .unwrap_or(Time::MAX)
            .max(started_at + SECOND);
        self.read_due = report.next_read_due;
        if report.recovered == 0 {
            return Ok(Vec::new());
        }
        let mut changes = (self.mirror.store())
            .changes(Span::since(started_at), None, PAGE)
            .await?
            .items;
        changes.retain(|change| change.origin == Origin::Recovered);
        Ok(changes)
    }

    pub(super) async fn recovered_since(&self, since: Time) -> Result<Vec<(Family, u64)>> {
        Ok(self.mirror.store().recovered(since).await?)
    }

    pub(super) async fn records(&self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for kind in Kind::ALL {
            let of_kind = pages::records(self.mirror.store(), Listing::ById(*kind));
            records.extend(of_kind.try_collect::<Vec<_>>().await?);
        }
        Ok(records)
    }
}

/// The schedule fires each minute. A second past it is clear of the rate limit's boundary.
fn next_scheduled_run(time: Time) -> Time {
    let minutes = (time - SECOND)
        .since(Time::MIN)
        .as_millis()
        .div_ceil(MINUTE.as_millis());
    Time::from_millis((minutes * MINUTE.as_millis()) as i64) + SECOND
}
