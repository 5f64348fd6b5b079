//! The mirror's clock jumps, while the vendor keeps the true time.

use std::sync::Arc;
use std::time::Duration;

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, SECOND, Time};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{LogEntry, Mirror, SyncScope, Vendor};
use mirror_testbed::{SettableClock, VirtualClock};
use tokio::time::{sleep, timeout};
use vendor_simulator::Faults;

use crate::harness::actions::{edit_review, review, set_phone};
use crate::harness::{Scenario, account, only};

/// A scenario's tables and vendor, served by a machine whose clock can be set.
struct Machine {
    world: Scenario,
    clock: Arc<SettableClock>,
    mirror: Mirror,
}

impl Machine {
    fn serving(world: Scenario) -> Self {
        let truth = Arc::new(VirtualClock::starting_at(world.now()));
        let clock = Arc::new(SettableClock::showing(truth));
        let settings = world.mirror.settings().clone();
        let mirror = Mirror::new(world.store.clone(), clock.clone(), settings);
        Self {
            mirror,
            clock,
            world,
        }
    }

    async fn backfilled(families: &str) -> Self {
        Self::serving(Scenario::backfilled(account(), only(families)).await)
    }

    fn set_ahead(&self, by: Duration) {
        self.clock.set_error_ms(by.as_millis() as i64);
    }

    fn set_right(&self) {
        self.clock.set_error_ms(0);
    }

    async fn take_webhooks(&self) {
        for webhook in self.world.arrived() {
            let readable = self.mirror.readable().await.unwrap();
            let applied = self
                .mirror
                .apply(&webhook.body, self.mirror.now(), &readable);
            applied.await.unwrap();
        }
    }

    async fn run_for(&self, duration: Duration) {
        let (end, wire) = (self.world.now() + duration, &self.world.wire as &dyn Vendor);
        while self.world.now() < end {
            self.take_webhooks().await;
            let vendor = self.world.has_key.then_some(wire);
            self.mirror.reconcile(vendor).await.unwrap();
            sleep(SECOND * 5).await;
        }
    }

    fn content_of(&self, review: &str) -> String {
        let record = self.world.record(Kind::Review, review);
        assert!(record.version > 0 && record.tracking.unannounced.is_none());
        record.text("content").unwrap().to_owned()
    }
}

const JUMPS: [Duration; 3] = [MINUTE.saturating_mul(10), DAY, DAY.saturating_mul(32)];

#[tokio::test(start_paused = true)]
async fn a_read_that_was_asked_for_by_a_wrong_clock_is_made_after_the_lag() {
    for (jump, reconciler_saw_it) in JUMPS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let machine = Machine::backfilled("reviews").await;
        machine.set_ahead(jump);
        if reconciler_saw_it {
            machine.run_for(SECOND * 10).await;
        }
        let id = machine.world.perform(review(1, "Cold."));
        machine.take_webhooks().await;

        machine.set_right();
        machine.run_for(SECOND * 45).await;
        assert_eq!(machine.content_of(&id), "Cold.", "{jump:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_was_read_by_a_wrong_clock_can_change_again() {
    for jump in JUMPS {
        let machine = Machine::backfilled("reviews").await;
        machine.set_ahead(jump);
        let id = machine.world.perform(review(1, "Cold."));
        machine.run_for(MINUTE * 2).await;

        machine.set_right();
        machine.world.perform(edit_review(&id, 2, "Lukewarm."));
        machine.run_for(SECOND * 45).await;
        assert_eq!(machine.content_of(&id), "Lukewarm.", "{jump:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_that_waits_for_its_webhook_waits_no_longer_than_the_lag() {
    let machine = Machine::backfilled("reviews").await;
    let id = machine.world.perform_unannounced(review(1, "Lost."));
    sleep(MINUTE).await;
    machine.set_ahead(DAY);
    machine.run_for(SECOND * 10).await;
    assert!(
        machine
            .world
            .record(Kind::Review, &id)
            .tracking
            .unannounced
            .is_some()
    );

    machine.set_right();
    machine.run_for(SECOND * 40).await;
    assert_eq!(machine.content_of(&id), "Lost.");
}

#[tokio::test(start_paused = true)]
async fn sweeps_keep_their_intervals_and_find_what_the_wrong_dates_hid() {
    let machine = Machine::backfilled("reviews").await;
    machine.set_ahead(DAY * 32);
    machine.run_for(MINUTE * 5).await;
    machine
        .world
        .perform_unannounced(review(1, "While it was wrong."));
    machine.run_for(HOUR * 3).await;

    machine.set_right();
    machine.run_for(MINUTE * 5).await;
    let id = machine.world.perform_unannounced(review(1, "Afterwards."));
    machine.run_for(MINUTE * 17).await;
    let changes = machine.world.changes_of(Kind::Review, &id);
    assert_eq!(changes[0].origin, Origin::Recovered);
    machine.world.assert_equals_the_vendor().await;
    assert_eq!(machine.world.status().await.problems, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_pause_for_the_rate_limit_ends_after_its_own_wait() {
    let machine = Machine::backfilled("locations").await;
    let set_throttle = |throttle| {
        let faults = Faults {
            throttle,
            ..Faults::default()
        };
        (machine.world.simulator()).set_faults(machine.world.now().millis(), faults);
    };
    set_throttle(1.0);
    machine.set_ahead(DAY * 2);
    machine.run_for(SECOND * 5).await;
    assert!(
        machine
            .mirror
            .status()
            .await
            .unwrap()
            .paused_until
            .is_some()
    );

    set_throttle(0.0);
    machine.set_right();
    machine.world.perform(set_phone("2025550101"));
    machine.run_for(MINUTE * 3).await;
    machine.world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn a_rejected_key_is_tried_again_within_the_hour() {
    let machine = Machine::backfilled("locations").await;
    machine.world.wire.reject_key();
    machine.set_ahead(DAY);
    machine.run_for(MINUTE).await;
    assert_eq!(machine.world.status().await.api_key, "rejected");

    machine.world.wire.accept_key();
    machine.set_right();
    machine.run_for(HOUR + MINUTE).await;
    assert_eq!(machine.world.status().await.api_key, "set");
}

#[tokio::test(start_paused = true)]
async fn the_lease_of_a_run_that_died_lasts_no_longer_than_a_lease() {
    let machine = Machine::backfilled("reviews").await;
    machine.set_ahead(DAY);
    machine.world.wire.set_latency(SECOND * 5);
    assert!(timeout(SECOND * 3, machine.run_for(MINUTE)).await.is_err());

    machine.world.wire.set_latency(Duration::ZERO);
    machine.set_right();
    let id = machine.world.perform(review(1, "Cold."));
    machine.run_for(SECOND * 45).await;
    assert_eq!(machine.content_of(&id), "Cold.");
}

#[tokio::test(start_paused = true)]
async fn a_sync_is_not_answered_by_a_pass_that_is_dated_ahead() {
    let machine = Machine::backfilled("locations").await;
    machine.set_ahead(DAY);
    machine.run_for(MINUTE).await;

    machine.set_right();
    let ticket = machine.mirror.request_sync(SyncScope::Everything, false);
    let ticket = ticket.await.unwrap();
    assert!(
        !machine
            .mirror
            .sync_progress(&ticket)
            .await
            .unwrap()
            .finished
    );
    machine.run_for(SECOND * 15).await;
    assert!(
        machine
            .mirror
            .sync_progress(&ticket)
            .await
            .unwrap()
            .finished
    );
}

#[tokio::test(start_paused = true)]
async fn a_day_that_has_not_come_gets_no_figures() {
    let machine = Machine::backfilled("review_stats").await;
    let periods = machine.world.ids(Kind::ReviewStats).len();
    machine.set_ahead(DAY * 32);
    machine.run_for(MINUTE * 20).await;
    let problems = machine.mirror.status().await.unwrap().problems.concat();
    assert!(problems.contains("clock is hours ahead"), "{problems}");

    machine.set_right();
    machine.run_for(MINUTE * 5).await;
    assert_eq!(machine.world.ids(Kind::ReviewStats).len(), periods);
    assert_eq!(machine.world.status().await.problems, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn without_a_key_the_later_webhook_wins() {
    for jump in JUMPS {
        let machine = Machine::serving(Scenario::without_key());
        machine.set_ahead(jump);
        let id = machine.world.perform(review(1, "Cold."));
        machine.run_for(SECOND * 10).await;

        machine.set_right();
        machine.world.perform(edit_review(&id, 2, "Lukewarm."));
        machine.run_for(SECOND * 10).await;
        assert_eq!(machine.content_of(&id), "Lukewarm.", "{jump:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn held_up_webhook_is_read_although_a_wrong_clock_dated_the_one_before_it_later() {
    // By the time that it is handled, the true time has passed the first error and not the second.
    for error in [MINUTE * 10, DAY] {
        let machine = Machine::backfilled("locations").await;
        let world = &machine.world;
        machine.set_ahead(error);
        world.perform(set_phone("2025550101"));
        machine.run_for(MINUTE * 3).await;
        machine.set_right();
        machine.run_for(MINUTE * 3).await;

        let (id, webhook) = world.intercept(set_phone("2025550102"));
        let received_at = world.now();
        sleep(MINUTE * 15).await;
        world.apply_as_of(&webhook, received_at).await;
        machine.run_for(MINUTE * 3).await;

        let last = world.changes_of(Kind::Location, &id).pop().unwrap();
        assert_eq!(last.after["phone"], "2025550102");
        assert_eq!(last.origin, Origin::Webhook);
    }
}

#[tokio::test(start_paused = true)]
async fn daily_repair_numbers_a_change_from_just_after_the_clock_was_set_back() {
    let machine = Machine::backfilled("reviews").await;
    let store = &machine.world.store;
    let feed = Feed::new(store.clone(), store.clone(), machine.clock.clone());
    machine.set_ahead(MINUTE * 10);
    feed.repair(Time::MAX).await.unwrap();
    machine.set_right();
    let id = machine.world.perform(review(1, "Cold."));
    machine.run_for(MINUTE * 3).await;

    // No pass runs until the clock has caught up, so none sees that it was set back.
    sleep(DAY + MINUTE * 10).await;
    feed.repair(Time::MAX).await.unwrap();

    let change = machine.world.changes_of(Kind::Review, &id).remove(0);
    let all = feed.read(feed.start().await.unwrap(), 1000).await.unwrap();
    let change = LogEntry::Change(change);
    assert!(all.entries.iter().any(|it| it.entry == change));
}
