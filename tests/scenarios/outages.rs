//! The vendor refuses, fails or sends nonsense, and the mirror picks up where it was.

use std::collections::BTreeSet;

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, SECOND, Time};
use mirror_pipeline::SyncScope;
use tokio::time::{sleep, timeout};
use vendor_simulator::{Cap, Config, Faults, Plan, RestFault};

use crate::harness::actions::{review, set_phone};
use crate::harness::{Scenario, account, only};

#[tokio::test(start_paused = true)]
async fn sweep_waits_out_a_refusal_and_resumes_at_its_cursor() {
    for (fault, wait) in [
        (RestFault::Throttle(120), SECOND * 120),
        (RestFault::ThrottleIn200, SECOND * 2),
        (RestFault::ErrorIn200, SECOND * 2),
    ] {
        let account = Config {
            page_size: Cap::Truncate(3),
            ..account()
        };
        let world = Scenario::backfilled(account, only("reviews")).await;
        let last_success = world.sweep("all_reviews").await.last_complete_at;
        world.simulator().fail_call("after=", 0, fault);
        let start = world.now();
        world
            .mirror
            .request_sync(SyncScope::Kind(Kind::Review), false)
            .await
            .unwrap();
        while world.calls("after=", start).is_empty() {
            world.run_for(SECOND).await;
        }
        let refused = world.calls("after=", start).remove(0);
        let refused_at = Time::from_millis(refused.at);
        assert_eq!(
            world.sweep("all_reviews").await.last_complete_at,
            last_success
        );

        // However often a run starts, as the schedule knows nothing of the wait.
        while world.now() < refused_at + wait + SECOND * 5 {
            world.run_for(SECOND).await;
        }
        assert!(
            world.calls("", refused_at.next())[0].at >= (refused_at + wait).millis(),
            "{fault:?}"
        );
        let resumed = &world.calls("/rollup_interactions", refused_at.next())[0];
        assert_eq!(resumed.path_and_query, refused.path_and_query);
        assert!(world.sweep("all_reviews").await.last_complete_at > last_success);
    }
}

#[tokio::test(start_paused = true)]
async fn backfill_over_forty_runs_repeats_only_the_interrupted_page() {
    let mut account = Config {
        reviews_per_location: 100,
        page_size: Cap::Truncate(1),
        plan: Plan::LAUNCH,
        ..account()
    };
    account.readings.review_lists_have_responses = true;
    let world = Scenario::new(account, only("reviews"))
        .at_half_minute()
        .await;
    world.wire.set_latency(SECOND);
    let mut runs = 0;
    while runs == 0 || world.sweep("all_reviews").await.last_complete_at.is_none() {
        let next_run = sleep(MINUTE);
        let killed_after = if runs == 20 { SECOND * 5 / 2 } else { MINUTE };
        assert_eq!(
            timeout(killed_after, world.reconcile()).await.is_err(),
            runs == 20
        );
        next_run.await;
        runs += 1;
        assert!(runs < 60);
    }

    let pages = world.calls("/rollup_interactions", Time::MIN);
    let pages = pages.iter().map(|call| &call.path_and_query);
    let pages: Vec<_> = pages.filter(|path| path.contains("after=")).collect();
    assert!(runs >= 40);
    assert_eq!((pages.len(), BTreeSet::from_iter(&pages).len()), (200, 199));
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn unreadable_or_oversized_item_is_reported_and_costs_no_other() {
    let world = Scenario::new(account(), only("reviews"));
    let oversized = world.perform_unannounced(review(5, &"Good. ".repeat(100_000)));
    let unreadable = world.perform_unannounced(review(5, "Good."));
    world
        .wire
        .rewrite("/rollup_interactions", &unreadable, "not/an/id");
    world.backfill().await;

    let problems = world.sweep("all_reviews").await.problems;
    for id in [&oversized, "not/an/id"] {
        assert!(
            problems.iter().any(|problem| problem.what.contains(id)),
            "{problems:?}"
        );
    }
    assert_eq!(world.ids(Kind::Review).len(), 8);
    assert_eq!(world.differences().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn rejected_key_stops_the_calls_until_there_is_a_new_one() {
    for bad_key_is_200 in [false, true] {
        let mut account = account();
        account.readings.bad_key_is_200 = bad_key_is_200;
        let world = Scenario::backfilled(account, only("reviews")).await;
        world.wire.reject_key();
        world.perform(set_phone("2025550101"));
        let report = world.run_for(MINUTE * 45).await;
        assert_eq!((report.calls, report.key_rejected), (2, true));
        let status = world.status().await;
        assert_eq!((status.api_key, status.healthy), ("rejected", false));
        assert!(status.problems[0].contains("LISTINGSAPI_KEY"));

        world.wire.issue_new_key();
        assert!(!world.run_for(MINUTE).await.key_rejected);
        world.assert_equals_the_vendor().await;
        assert!(world.status().await.healthy);
    }
}

#[tokio::test(start_paused = true)]
async fn rejected_key_is_tried_hourly_in_case_it_revives() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world.wire.reject_key();
    // The first rejection is asked about twice.
    assert_eq!(world.run_for(HOUR * 5).await.calls, 6);

    world.wire.accept_key();
    world.run_for(HOUR).await;
    assert_eq!(world.status().await.api_key, "set");
}

#[tokio::test(start_paused = true)]
async fn new_review_is_published_from_its_webhook_while_rest_is_down() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let outage = Faults {
        server_error: 1.0,
        ..Faults::default()
    };
    world.simulator().set_faults(world.now().millis(), outage);
    let id = world.perform(review(1, "Burnt."));
    world.run_for(MINUTE * 2).await;

    let changes = world.changes_of(Kind::Review, &id);
    assert_eq!(
        (changes[0].origin, &changes[0].after["content"]),
        (Origin::Webhook, &"Burnt.".into())
    );
    assert!(!world.record(Kind::Review, &id).confirmed());
    assert_eq!(world.status().await.pending_reads.failing, 1);
}

#[tokio::test(start_paused = true)]
async fn stats_that_rest_cannot_give_are_unavailable_and_not_zero() {
    let world = Scenario::new(account(), only("review_stats"));
    for _ in 0..3 {
        world
            .simulator()
            .fail_call("overview", 0, RestFault::ServerError(500));
    }
    world.run_for(MINUTE * 10).await;
    let unavailable = || {
        let mut records = world.records();
        records.retain(|record| record.text("status") == Some("unavailable"));
        records
    };
    assert_eq!(
        Vec::from_iter(unavailable()[0].state.keys()),
        ["granularity", "period", "status"]
    );

    world.run_for(DAY).await;
    assert_eq!(unavailable(), []);
}
