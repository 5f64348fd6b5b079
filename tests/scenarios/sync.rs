//! `sync` reads now, within the budget, and tells how it went.

use mirror_model::{HOUR, Kind, MINUTE, SECOND};
use mirror_pipeline::{Settings, SyncScope};
use vendor_simulator::{Action, Config, Faults, Plan, RestFault, SyncStatus};

use crate::harness::actions::{post, review, set_phone, submit};
use crate::harness::{Scenario, account, key, only};

#[tokio::test(start_paused = true)]
async fn progress_rises_until_everything_is_read() {
    let account = Config {
        locations: 6,
        plan: Plan::LAUNCH,
        ..account()
    };
    let world = Scenario::backfilled(account, only("listings,reviews,local_posts")).await;
    for action in [
        set_phone("2025550101"),
        submit(SyncStatus::CannotSubmit),
        review(4, "Fine."),
        post(&[7001]),
    ] {
        world.perform_unannounced(action);
    }
    let ticket = world
        .mirror
        .request_sync(SyncScope::Everything, false)
        .await
        .unwrap();
    let mut steps = vec![world.mirror.sync_progress(&ticket).await.unwrap()];
    while !steps[steps.len() - 1].finished {
        world.run_for(MINUTE / 3).await;
        steps.push(world.mirror.sync_progress(&ticket).await.unwrap());
        assert!(steps.len() < 90);
    }

    let done: Vec<_> = steps.iter().map(|step| step.done).collect();
    assert!(
        done.is_sorted() && done[0] == 0.0 && done.ends_with(&[1.0]),
        "{done:?}"
    );
    assert!(steps[0].waiting_for.contains(&"listings".into()));
    assert!((steps.iter()).any(|it| it.budget_resumes_at.is_some() && it.done > 0.0));
    assert!(steps.iter().all(|step| step.failures.is_empty()));
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn one_record_is_fetched_with_one_call_even_if_it_is_new() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (start, id) = (world.now(), world.perform_unannounced(review(4, "Fine.")));

    let progress = world.sync(SyncScope::Record(key(Kind::Review, &id))).await;

    assert_eq!(progress.failures, []);
    assert_eq!(world.record(Kind::Review, &id).state["content"], "Fine.");
    assert_eq!(world.calls("", start).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn list_that_fails_is_named_and_the_others_are_read() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    let start = world.now();
    for _ in 0..3 {
        world
            .simulator()
            .fail_call("/7001/listings", 0, RestFault::ServerError(503));
    }

    let failures = world.sync(SyncScope::Kind(Kind::Listing)).await.failures;

    assert!(
        failures[0].what.contains("7001") && failures[0].cause.contains("503"),
        "{failures:?}"
    );
    assert_ne!(world.calls("/7002/listings", start), []);
}

#[tokio::test(start_paused = true)]
async fn read_that_has_backed_off_is_tried_again_at_once_and_only_a_new_failure_is_reported() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform(review(4, "Fine."));
    world.perform_unannounced(Action::DeleteReview { review: id.clone() });
    (world.simulator()).fail_always(&id, RestFault::ServerError(503));
    world.run_for(HOUR * 3).await;
    world.simulator().heal();
    (world.simulator()).fail_always(&id, RestFault::ServerError(500));

    // This one reads no list of reviews, so nothing but the retry can ask about the review.
    let start = world.now();
    world.sync(SyncScope::Kind(Kind::Location)).await;
    assert_eq!(world.calls(&id, start).len(), 1);

    let failures = world.sync(SyncScope::Kind(Kind::Review)).await.failures;
    assert!(!failures.is_empty() && failures.iter().all(|it| it.cause.contains("500")));

    world.simulator().heal();
    assert_eq!(world.sync(SyncScope::Kind(Kind::Review)).await.failures, []);
    assert!(world.record(Kind::Review, &id).deleted);
}

#[tokio::test(start_paused = true)]
async fn sync_ends_with_failures_while_rest_is_down() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    let outage = Faults {
        server_error: 1.0,
        ..Faults::default()
    };
    world.simulator().set_faults(world.now().millis(), outage);

    let failures = world.sync(SyncScope::Everything).await.failures;

    for sweep in
        mirror_model::sweeps().filter(|sweep| sweep.is_full() && sweep.name != "review_stats")
    {
        assert!(
            failures
                .iter()
                .any(|failure| failure.what.starts_with(sweep.name)),
            "{}: {failures:#?}",
            sweep.name
        );
    }
}

#[tokio::test(start_paused = true)]
async fn sync_that_cannot_succeed_says_why() {
    let cause = async |world: &Scenario, scope| world.sync(scope).await.failures.remove(0).cause;
    assert!(
        cause(&Scenario::without_key(), SyncScope::Everything)
            .await
            .contains("no API key")
    );

    let world = Scenario::backfilled(account(), only("reviews")).await;
    assert!(
        cause(&world, SyncScope::Kind(Kind::Brand))
            .await
            .contains("MIRROR_FAMILIES")
    );
    let unknown = SyncScope::Record(key(Kind::Location, "9999"));
    assert!(cause(&world, unknown).await.contains("no such record"));
    world.wire.reject_key();
    assert!(
        cause(&world, SyncScope::Everything)
            .await
            .contains("rejects the API key")
    );
}

#[tokio::test(start_paused = true)]
async fn sync_waits_for_a_change_that_the_index_does_not_list_yet() {
    let world = Scenario::lagging(account(), only("locations"), SECOND * 20);
    world.backfill().await;
    world.run_for(MINUTE * 2).await;
    world.perform_unannounced(set_phone("2025550101"));

    world.sync(SyncScope::Kind(Kind::Location)).await;

    let last = world.changes_of(Kind::Location, "7001").pop().unwrap();
    assert_eq!(last.after["phone"], "2025550101");
}
