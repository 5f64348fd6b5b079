//! Absence proves nothing.

use mirror_model::rules::Write;
use mirror_model::{DAY, HOUR, Kind, MINUTE, SECOND};
use mirror_pipeline::{Put, Settings, Store, SyncScope};
use vendor_simulator::{Action, Archiving, Cap, Config, Plan, ReplyStatus, RestFault};

use crate::harness::actions::{reply, review};
use crate::harness::{Scenario, account, only};

const REVIEWS: SyncScope = SyncScope::Kind(Kind::Review);

fn with_reviews(count: usize, page_size: usize) -> Config {
    Config {
        reviews_per_location: count / 2,
        page_size: Cap::Truncate(page_size),
        ..account()
    }
}

#[tokio::test(start_paused = true)]
async fn new_location_that_rest_does_not_know_yet_is_not_deleted() {
    for fault in [RestFault::NotFound, RestFault::Empty] {
        // With no lag allowed for, the first read comes before the API has the location.
        let settings = Settings {
            api_lag_seconds: 0,
            ..only("locations")
        };
        let world = Scenario::backfilled(account(), settings).await;
        let start = world.now();
        world.simulator().fail_call("/locations-by-ids", 0, fault);
        let id = world.perform(Action::CreateLocation {
            name: "Example Kiosk".into(),
        });
        world.run_for(SECOND * 5).await;
        assert_ne!(world.calls("/locations-by-ids", start), []);
        assert!(!world.record(Kind::Location, &id).deleted);

        world.run_for(MINUTE * 2).await;
        world.assert_nothing_was_deleted();
        assert_eq!(
            world.record(Kind::Location, &id).state["name"],
            "Example Kiosk"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn failed_or_partial_page_deletes_nothing() {
    for fault in [
        RestFault::ServerError(503),
        RestFault::PartialData,
        RestFault::NotJson(200),
        RestFault::NotFound,
    ] {
        let world = Scenario::backfilled(with_reviews(30, 10), only("reviews")).await;
        for _ in 0..3 {
            world.simulator().fail_call("after=", 0, fault);
        }
        let progress = world.sync(REVIEWS).await;
        assert!(
            progress.failures[0].what.starts_with("all_reviews"),
            "{fault:?}"
        );

        world.run_for(HOUR).await;
        world.assert_nothing_was_deleted();
        world.assert_equals_the_vendor().await;
    }
}

#[tokio::test(start_paused = true)]
async fn empty_list_raises_an_alarm_and_deletes_nothing() {
    let world = Scenario::backfilled(with_reviews(200, 100), only("reviews")).await;
    world
        .simulator()
        .fail_call("/rollup_interactions", 0, RestFault::Empty);
    world.sync(REVIEWS).await;

    assert!(world.reconcile().await.mass_disappearance);
    let problems = world.status().await.problems;
    assert!(
        problems[0].contains("200 of 200 review records"),
        "{problems:?}"
    );

    // The sweep tries again by itself, and the list is back.
    assert!(!world.run_for(HOUR).await.mass_disappearance);
    assert!(world.status().await.healthy);
    world.assert_nothing_was_deleted();
}

#[tokio::test(start_paused = true)]
async fn record_that_appears_during_a_sweep_is_not_deleted() {
    let account = Config {
        plan: Plan::LAUNCH,
        ..with_reviews(30, 1)
    };
    let world = Scenario::backfilled(account, only("reviews")).await;
    world.mirror.request_sync(REVIEWS, false).await.unwrap();
    world.run_for(MINUTE * 2).await;
    assert!(world.sweep("all_reviews").await.running);

    // It is the newest, so it belongs on a page that has been read.
    world.perform(review(4, "Warm rolls."));
    world.run_for(MINUTE * 30).await;

    assert!(!world.sweep("all_reviews").await.running);
    world.assert_nothing_was_deleted();
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn record_missing_from_a_complete_list_is_checked_by_id() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let [gone, unlisted, ..] = &world.ids(Kind::Review)[..] else {
        panic!("too few reviews")
    };
    world.perform(Action::DeleteReview {
        review: gone.clone(),
    });
    world
        .wire
        .rewrite("/rollup_interactions", unlisted, "not an id");

    world.sync(REVIEWS).await;

    assert!(world.record(Kind::Review, gone).deleted);
    assert!(!world.record(Kind::Review, unlisted).deleted);
}

#[tokio::test(start_paused = true)]
async fn record_that_rest_never_showed_is_flagged_by_the_first_sweep_that_cannot_find_it() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (id, webhook) = world.intercept(review(4, "Fine."));
    world.perform_unannounced(Action::DeleteReview { review: id.clone() });
    world.apply(&webhook).await;
    // The read that the webhook asked for is put off until after the sweep.
    let mut record = world.record(Kind::Review, &id);
    record.tracking.pending.as_mut().unwrap().due = world.now() + DAY * 2;
    record.revision += 1;
    let change = None;
    let put = world.store.write(&Write { record, change }).await;
    assert_eq!(put, Ok(Put::Stored));

    world.run_for(DAY + HOUR).await;

    assert!(world.record(Kind::Review, &id).deleted);
}

#[tokio::test(start_paused = true)]
async fn mass_deletion_waits_until_a_person_accepts_it() {
    let world = Scenario::backfilled(with_reviews(30, 100), only("reviews")).await;
    let delete = |ids: &[String]| {
        for review in ids.iter().cloned() {
            world.perform(Action::DeleteReview { review });
        }
    };
    let ids = world.ids(Kind::Review);
    delete(&ids[..15]);
    let refused = world.sync(REVIEWS).await;
    assert!(
        refused.failures[0]
            .cause
            .contains("sync review --accept-deletions")
    );
    world.assert_nothing_was_deleted();

    assert_eq!(world.sync_with(REVIEWS, true).await.failures, []);
    world.assert_equals_the_vendor().await;
    assert!(world.status().await.healthy);

    // The acceptance was for that once.
    delete(&ids[15..]);
    assert!(world.run_for(HOUR * 25).await.mass_disappearance);
    assert!(!world.record(Kind::Review, &ids[15]).deleted);
}

#[tokio::test(start_paused = true)]
async fn sweep_lifts_the_flag_of_a_restored_location() {
    for is_hidden in [false, true] {
        let mut account = account();
        account.readings.archiving = Archiving::Immediate;
        account.readings.lists_hide_archived_locations = is_hidden;
        let world = Scenario::backfilled(account, only("locations")).await;
        world.perform(Action::ArchiveLocation { location: 7002 });
        world.run_for(HOUR * 2).await;
        assert!(world.record(Kind::Location, "7002").deleted);

        world.perform(Action::RestoreLocation { location: 7002 });
        world.run_for(HOUR).await;

        assert!(!world.record(Kind::Location, "7002").deleted);
        assert!(
            world
                .changes()
                .pop()
                .unwrap()
                .changed
                .contains(&"deleted".into())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn reply_that_a_crash_kept_from_its_review_is_still_found_deleted() {
    for writes_before_the_crash in 0..6 {
        let mut config = with_reviews(2, 10);
        config.readings.review_lists_have_responses = false;
        let world = Scenario::backfilled(config, only("reviews")).await;
        let id = world.perform(review(3, "Fair."));
        world.run_for(MINUTE * 2).await;
        let (reply, webhook) = world.intercept(reply(&id, "Thank you."));
        world.apply(&webhook).await;
        world.perform_unannounced(Action::SetReplyStatus {
            reply: reply.clone(),
            status: ReplyStatus::Confirmed,
        });
        tokio::time::sleep(MINUTE * 2).await;
        world.store.mishaps.orders().die_after = Some(writes_before_the_crash);
        let _ = world.mirror.reconcile(Some(&world.wire)).await;
        world.store.mishaps.orders().die_after = None;

        world.perform_unannounced(Action::ArchiveReply { reply });
        world.run_for(MINUTE * 2).await;
        world.sync(REVIEWS).await;
        world.assert_equals_the_vendor().await;
    }
}

#[tokio::test(start_paused = true)]
async fn small_account_that_vanishes_is_not_flagged() {
    for locations in 1..=3 {
        let world = Scenario::backfilled(
            Config {
                locations,
                ..account()
            },
            only("locations"),
        )
        .await;
        world
            .simulator()
            .fail_always("/locations", RestFault::Empty);
        world.sync(SyncScope::Everything).await;

        assert!(world.reconcile().await.mass_disappearance, "{locations}");
        world.assert_nothing_was_deleted();
    }
}

#[tokio::test(start_paused = true)]
async fn small_account_that_archives_most_of_its_locations_raises_no_alarm() {
    let mut account = Config {
        locations: 3,
        ..account()
    };
    account.readings.archiving = Archiving::Immediate;
    account.readings.lists_hide_archived_locations = true;
    let world = Scenario::backfilled(account, only("locations")).await;
    for location in [7002, 7003] {
        world.perform_unannounced(Action::ArchiveLocation { location });
    }

    assert_eq!(world.sync(SyncScope::Everything).await.failures, []);
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn reviews_that_vanish_with_their_location_wait_until_a_person_accepts_it() {
    let mut account = with_reviews(24, 100);
    account.readings.archiving = Archiving::Immediate;
    let world = Scenario::backfilled(account, only("reviews")).await;
    let mut there = world.records();
    there.retain(|it| it.key.kind == Kind::Review && it.location_id == "7002".parse().ok());
    for record in &there {
        world.perform(Action::DeleteReview {
            review: record.key.id.clone(),
        });
    }
    world.perform(Action::ArchiveLocation { location: 7002 });
    world.run_for(MINUTE * 3).await;

    let failures = world.sync(REVIEWS).await.failures;
    assert_eq!(failures[0].what, "all_reviews: 12 of 24 review records");
    assert!(
        world
            .changes()
            .iter()
            .all(|it| !it.deleted || it.key.kind == Kind::Location)
    );

    assert_eq!(world.sync_with(REVIEWS, true).await.failures, []);
    assert!(
        there
            .iter()
            .all(|it| world.record(Kind::Review, &it.key.id).deleted)
    );
}
