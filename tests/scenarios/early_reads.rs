//! A webhook's change is published at once if REST bears it out, and the urgent ones go first.

use std::time::Duration;

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, SECOND, Time};
use mirror_pipeline::Settings;
use tokio::time::sleep;
use vendor_simulator::{Action, Config, Faults, Plan, RestFault, SyncStatus};

use crate::harness::actions::{edit_review, review, set_phone, submit};
use crate::harness::{Scenario, account, only};

/// How long after `since` the record's latest change was published.
#[track_caller]
fn delay(world: &Scenario, kind: Kind, id: &str, since: Time) -> Duration {
    let change = world.changes_of(kind, id).pop().expect("it has a change");
    assert!(change.changed_at >= since, "it has no new change");
    assert_eq!(change.origin, Origin::Webhook);
    change.changed_at.since(since)
}

/// Clear of the boundary of the rate limit's minute.
async fn go_to_second(world: &Scenario, second: i64) {
    let wait = (second - world.now().seconds()).rem_euclid(60);
    world.run_for(SECOND * wait as u32).await;
}

fn trail_by_up_to(world: &Scenario, api_lag_ms: i64) {
    let faults = Faults {
        api_lag_ms,
        ..Faults::default()
    };
    world.simulator().set_faults(world.now().millis(), faults);
}

#[tokio::test(start_paused = true)]
async fn a_new_or_edited_review_is_published_at_once_for_one_call() {
    let world = Scenario::backfilled_fast(account(), only("reviews")).await;
    let old = world.ids(Kind::Review).remove(0);
    for action in [review(5, "Good rye."), edit_review(&old, 4, "Better now.")] {
        go_to_second(&world, 10).await;
        let (sent_at, id) = (world.now(), world.perform(action));
        world.run_for(MINUTE * 3).await;

        assert_eq!(delay(&world, Kind::Review, &id, sent_at), Duration::ZERO);
        assert_eq!(world.calls(&id, sent_at).len(), 1);
        assert!(world.record(Kind::Review, &id).confirmed());
    }
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn the_thrifty_pace_reads_early_only_what_can_raise_an_alert() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    for (rating, is_early) in [(2, true), (3, false)] {
        go_to_second(&world, 10).await;
        let (sent_at, id) = (world.now(), world.perform(review(rating, "Stale.")));
        world.run_for(MINUTE).await;
        let delay = delay(&world, Kind::Review, &id, sent_at);
        assert_eq!(delay < SECOND * 30, is_early, "{rating}: {delay:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_edited_profile_is_published_at_once_and_keeps_its_read_at_the_settle_time() {
    let world = Scenario::backfilled_fast(account(), only("locations")).await;
    go_to_second(&world, 10).await;
    let sent_at = world.now();
    world.perform(set_phone("2025550101"));
    world.run_for(SECOND * 40).await;
    assert_eq!(
        delay(&world, Kind::Location, "7001", sent_at),
        Duration::ZERO
    );

    // The vendor suppresses this one's webhook.
    world.perform(set_phone("2025550102"));
    world.run_for(MINUTE).await;
    assert!(delay(&world, Kind::Location, "7001", sent_at) > SECOND * 90);
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn a_poor_review_is_published_within_twice_the_delay_of_rest() {
    for seconds in [1, 3, 7, 13] {
        let world = Scenario::backfilled(account(), only("reviews")).await;
        go_to_second(&world, 5).await;
        let (sent_at, trails_by) = (world.now(), SECOND * seconds);
        let id = world.perform(review(1, "Stale."));
        world
            .wire
            .rewrite("/reviewDetails", "Stale.", "An older text.");
        tokio::join!(world.run_for(MINUTE), async {
            sleep(trails_by).await;
            world.wire.stop_rewriting();
        });

        let delay = delay(&world, Kind::Review, &id, sent_at);
        assert!((trails_by..=trails_by * 2).contains(&delay), "{delay:?}");
        assert_eq!(world.changes_of(Kind::Review, &id).len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_failed_is_published_at_once_and_read_again_for_which_failure() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    world.perform(submit(SyncStatus::Synced));
    world.run_for(MINUTE * 2).await;
    go_to_second(&world, 10).await;
    let sent_at = world.now();
    world.perform(submit(SyncStatus::CannotSubmit));
    world.run_for(SECOND * 2).await;
    assert_eq!(
        delay(&world, Kind::Listing, "7001:3", sent_at),
        Duration::ZERO
    );

    // To the mirror, the early read was of a replica that still had an earlier failure.
    world.perform_unannounced(submit(SyncStatus::Failed));
    world.run_for(SECOND * 40).await;
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn a_late_webhook_that_rest_contradicts_publishes_nothing() {
    let world = Scenario::backfilled_fast(account(), only("reviews")).await;
    let id = world.ids(Kind::Review).remove(0);
    let (_, late) = world.intercept(edit_review(&id, 1, "Stale."));
    world.perform(edit_review(&id, 5, "Fresh after all."));
    world.run_for(MINUTE * 2).await;
    let changes = world.changes_of(Kind::Review, &id);

    world.apply(&late).await;
    world.run_for(MINUTE * 3).await;
    assert_eq!(world.changes_of(Kind::Review, &id), changes);
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_is_handled_after_the_early_read_of_a_later_one_gets_its_own() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.ids(Kind::Review).remove(0);
    world.perform(edit_review(&id, 5, "Good."));
    world.run_for(MINUTE * 2).await;
    go_to_second(&world, 10).await;
    let received_at = world.now() - SECOND;
    world.perform(edit_review(&id, 1, "Stale."));
    world.run_for(SECOND).await;
    // To the mirror this is a replica that was behind, and a webhook that the queue held back.
    let (_, held_back) = world.intercept(edit_review(&id, 4, "Better now."));
    world.apply_as_of(&held_back, received_at).await;
    world.run_for(MINUTE * 3).await;

    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn early_reads_add_under_a_tenth_to_the_calls_at_any_delay_of_rest() {
    let busy = Config {
        events_per_location_per_day: 300.0,
        plan: Plan::LAUNCH,
        ..account()
    };
    for api_lag_ms in [0, 2_000, 29_000] {
        let mut calls = Vec::new();
        for reads_early in [false, true] {
            let world = Scenario::backfilled_fast(busy.clone(), Settings::default()).await;
            let began_at = world.now();
            trail_by_up_to(&world, api_lag_ms);
            world.set_quiet(false);
            while world.now() < began_at + DAY / 4 {
                for webhook in world.arrived() {
                    // One that has waited for `lag` in the queue gets no early read.
                    let waited = if reads_early { 0 } else { 30 };
                    sleep(SECOND * waited).await;
                    let received_at = world.now() - SECOND * waited;
                    world.apply_as_of(&webhook.body, received_at).await;
                }
                let next_due = world.reconcile().await.next_due;
                let next_event = Time::from_millis(world.simulator().next_event_at());
                let next = next_due.unwrap_or(Time::MAX).min(next_event);
                sleep(next.since(world.now()).max(SECOND)).await;
            }
            calls.push(world.calls("", began_at).len());
        }
        assert!(calls[1] * 10 <= calls[0] * 11, "{api_lag_ms}: {calls:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_that_trails_is_spared_early_reads_for_an_hour() {
    let world = Scenario::backfilled_fast(account(), only("reviews")).await;
    let calls_for_a_review = async || {
        go_to_second(&world, 10).await;
        let (sent_at, id) = (world.now(), world.perform(review(5, "Good rye.")));
        world
            .wire
            .rewrite("/reviewDetails", "Good rye.", "An older text.");
        world.run_for(SECOND * 20).await;
        world.wire.stop_rewriting();
        world.run_for(MINUTE).await;
        world.calls(&id, sent_at).len()
    };
    for expected in [2, 2, 2, 1, 1] {
        assert_eq!(calls_for_a_review().await, expected);
    }
    world.run_for(HOUR).await;
    for expected in [2, 1] {
        assert_eq!(calls_for_a_review().await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_poor_review_goes_ahead_of_500_pending_reads() {
    let account = Config {
        locations: 100,
        reviews_per_location: 1,
        posts_per_location: 0,
        sites_per_location: 5,
        plan: Plan::LAUNCH,
        ..account()
    };
    for status in [SyncStatus::Synced, SyncStatus::Failed] {
        let world = Scenario::backfilled(account.clone(), only("listings,reviews")).await;
        let id = world.ids(Kind::Review).remove(0);
        world.perform(edit_review(&id, 5, "Good."));
        for (location, site) in (7001..7101).flat_map(|it| (1..=5).map(move |site| (it, site))) {
            world.perform(Action::SubmitListing {
                location,
                site,
                status,
            });
        }
        world.run_for(MINUTE * 3 + SECOND * 40).await;
        let pending = world.status().await.pending_reads;
        assert!(pending.count > 400, "{pending:?}");

        let sent_at = world.now();
        world.perform(edit_review(&id, 1, "Stale."));
        world.run_for(MINUTE).await;
        assert!(delay(&world, Kind::Review, &id, sent_at) < MINUTE);
    }
}

#[tokio::test(start_paused = true)]
async fn while_rest_is_down_further_webhooks_do_not_hold_a_new_review_back() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world
        .simulator()
        .fail_always("", RestFault::ServerError(503));
    let (sent_at, id) = (world.now(), world.perform(review(1, "Stale.")));
    for edit in 0..4 {
        world.run_for(SECOND * 40).await;
        world.perform(edit_review(&id, 1, &format!("Stale, {edit}.")));
    }
    let first = world.changes_of(Kind::Review, &id).remove(0);
    assert!(first.changed_at.since(sent_at) <= SECOND * 96);
}

#[tokio::test(start_paused = true)]
async fn the_consumer_asks_for_a_run_only_for_an_early_read_and_once_a_second() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    for (rating, is_early) in [(5, false), (1, true)] {
        let (_, body) = world.intercept(review(rating, "Rye."));
        world.apply(&body).await;
        assert_eq!(world.mirror.awaits_run().await, Ok(is_early));
    }

    let (mut wakes, now) = (consumer::Wakes::default(), world.now());
    let [one, other] = ["one", "other"].map(|label| vec![label.parse().unwrap()]);
    assert_eq!(wakes.take_due(one.clone(), now), one);
    assert_eq!(wakes.take_due(other.clone(), now + SECOND / 2), []);
    assert_eq!(wakes.take_due(Vec::new(), now + SECOND), other);
}
