//! The reconciler stays within its share, and still gets everywhere.

use mirror_model::{HOUR, Kind, MINUTE, SECOND, Time};
use mirror_pipeline::Settings;
use tokio::time::sleep;
use vendor_simulator::{Action, Cap, Config, Faults, LocationEdit, Plan, SyncStatus};

use crate::harness::actions::review;
use crate::harness::{Scenario, account, only};

fn entry_plan(locations: usize) -> Config {
    Config {
        locations,
        plan: Plan::LAUNCH,
        ..account()
    }
}

/// The most calls in any minute, hour and day, given that none was refused.
#[track_caller]
fn busiest_windows(world: &Scenario) -> [u32; 3] {
    let calls = world.simulator().calls().clone();
    assert_eq!(calls.by_status.get(&429), None);
    [calls.by_minute, calls.by_hour, calls.by_day].map(|counts| counts.into_values().max().unwrap())
}

#[tokio::test(start_paused = true)]
async fn twenty_five_locations_backfill_on_the_entry_plan_without_a_429() {
    let account = Config {
        reviews_per_location: 20,
        sites_per_location: 6,
        ..entry_plan(25)
    };
    let world = Scenario::backfilled(account, Settings::default()).await;

    let [minute, hour, day] = busiest_windows(&world);
    assert!(
        minute == 5 && hour <= 300 && day <= 3600,
        "{minute} {hour} {day}"
    );
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn first_run_learns_the_plan_and_keeps_to_its_share() {
    for (plan, share) in [
        (Plan::LAUNCH, 5),
        (Plan::GROWTH, 25),
        (Plan::per_minute(4), 2),
    ] {
        let world = Scenario::new(Config { plan, ..account() }, Settings::default());
        let world = world.at_half_minute().await;
        world.reconcile().await;
        assert_eq!(busiest_windows(&world)[0], share);
    }
}

#[tokio::test(start_paused = true)]
async fn hour_and_day_windows_hold_when_they_are_the_tighter_ones() {
    let plan = Plan {
        per_minute: 50,
        per_hour: 40,
        per_day: 120,
    };
    let world = Scenario::new(Config { plan, ..account() }, Settings::default());
    world.run_for(HOUR * 18).await;

    let [_, hour, day] = busiest_windows(&world);
    assert!(
        (15..=20).contains(&hour) && (50..=60).contains(&day),
        "{hour} {day}"
    );
}

#[tokio::test(start_paused = true)]
async fn second_run_leaves_the_work_to_the_first() {
    let world = Scenario::new(entry_plan(2), Settings::default());
    let world = world.at_half_minute().await;
    world.wire.set_latency(SECOND);

    let (first, second) = tokio::join!(world.reconcile(), world.reconcile());

    assert_eq!((first.calls, second.calls, second.skipped), (5, 0, true));
}

#[tokio::test(start_paused = true)]
async fn two_runs_at_once_share_one_budget_even_with_no_lease() {
    let world = Scenario::new(entry_plan(2), Settings::default());
    let world = world.at_half_minute().await;
    world.store.mishaps.orders().lose_leases = true;
    world.wire.set_latency(SECOND);
    // Both runs do the same work, so it takes twice as long.
    for _ in 0..90 {
        let (first, second, ()) = tokio::join!(world.reconcile(), world.reconcile(), sleep(MINUTE));
        assert!(!first.skipped && !second.skipped);
    }

    assert_eq!(busiest_windows(&world)[0], 5);
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn mirror_takes_only_what_other_programs_leave() {
    for (others, left) in [(0.2, 4), (0.5, 2), (0.8, 2)] {
        let mut account = entry_plan(2);
        account.faults.other_programs_share = others;
        let world = Scenario::backfilled(account, Settings::default()).await;

        assert_eq!(busiest_windows(&world)[0], left);
        world.assert_equals_the_vendor().await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_call_a_minute_still_gets_everywhere() {
    let settings = Settings {
        budget_share: 0.1,
        ..Settings::default()
    };
    let world = Scenario::backfilled(entry_plan(2), settings).await;

    assert_eq!(busiest_windows(&world)[0], 1);
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn share_of_zero_makes_no_call_and_says_so() {
    let world = Scenario::new(
        account(),
        Settings {
            budget_share: 0.0,
            ..Settings::default()
        },
    );

    assert_eq!(world.run_for(MINUTE * 5).await.calls, 0);
    assert!(world.status().await.problems[0].contains("MIRROR_BUDGET_SHARE"));
}

#[tokio::test(start_paused = true)]
async fn large_account_makes_progress_in_every_family_at_once() {
    let world = Scenario::new(entry_plan(200), Settings::default());
    world.run_for(MINUTE * 20).await;

    assert!(world.sweep("listings").await.running);
    for kind in Kind::ALL {
        assert!(!world.ids(*kind).is_empty(), "no {kind} yet");
    }
}

#[tokio::test(start_paused = true)]
async fn flood_of_webhooks_does_not_starve_the_sweeps() {
    let world = Scenario::backfilled_fast(entry_plan(10), only("listings,reviews")).await;
    let lost = world.perform_unannounced(review(1, "Cold."));
    for minute in 0..25 {
        for location in 7001..=7010 {
            let status = [SyncStatus::Synced, SyncStatus::Failed][minute % 2];
            world.perform(Action::SubmitListing {
                location,
                site: 3,
                status,
            });
        }
        world.run_for(MINUTE).await;
    }

    assert!(world.status().await.pending_reads.earliest_due_at < Some(world.now()));
    assert!(world.record(Kind::Review, &lost).confirmed());
}

#[tokio::test(start_paused = true)]
async fn backfill_does_not_hold_up_the_read_of_a_new_review() {
    let world = Scenario::new(entry_plan(25), Settings::default());
    world.run_for(MINUTE * 10).await;

    let id = world.perform(review(1, "Cold."));
    world.run_for(MINUTE * 2).await;

    assert!(world.sweep("review_stats").await.running);
    assert!(world.record(Kind::Review, &id).confirmed());
}

#[tokio::test(start_paused = true)]
async fn reads_that_one_call_can_answer_share_it() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let start = world.now();
    for _ in 0..15 {
        world.perform(review(4, "Fine."));
    }
    world.run_for(MINUTE * 3).await;

    assert_eq!(world.calls("", start).len(), 1);
    assert_eq!(world.status().await.pending_reads.count, 0);
}

#[tokio::test(start_paused = true)]
async fn reads_keep_two_calls_in_three_while_the_budget_refuses_one_sweep() {
    let account = Config {
        plan: Plan {
            per_minute: 300,
            per_hour: 400,
            per_day: 100_000,
        },
        page_size: Cap::Truncate(1),
        ..entry_plan(30)
    };
    let settings = Settings {
        budget_share: 1.0,
        ..only("listings,reviews")
    };
    let world = Scenario::backfilled(
        Config {
            reviews_per_location: 0,
            ..account
        },
        settings,
    )
    .await;
    world
        .run_for(
            HOUR - world
                .now()
                .since(Time::from_millis(Config::default().start))
                - MINUTE * 2,
        )
        .await;
    sleep(MINUTE).await;
    for location in 7001..=7030 {
        let (_, webhook) = world.intercept(Action::SubmitListing {
            location,
            site: 1,
            status: SyncStatus::Failed,
        });
        world.apply(&webhook).await;
    }
    // A bulk edit makes a sweep of listings due, and the hourly one of locations is due too.
    let (_, webhook) = world.intercept(Action::BulkEdit {
        edit: LocationEdit::OpenLate(true),
    });
    world.apply(&webhook).await;
    sleep(MINUTE * 6 + SECOND * 5).await;
    // What is left of the hour is then all kept for urgent calls.
    let crowded = Faults {
        other_programs_share: 0.9,
        ..Faults::default()
    };
    let start = world.now();
    world.simulator().set_faults(start.millis(), crowded);
    world.reconcile().await;

    let (all, pages) = (
        world.calls("", start).len(),
        world.calls("first=", start).len(),
    );
    let refused = world.mirror.store().document("sweep#edited_listings").await;
    assert!(refused.unwrap().unwrap().body["running"].is_object());
    assert!(all == 30 && (9..=11).contains(&pages), "{pages} of {all}");
}

#[tokio::test(start_paused = true)]
async fn run_costs_the_same_however_many_webhooks_wait_for_their_reads() {
    let mut records_listed = Vec::new();
    for waiting in [400, 1600] {
        let world = Scenario::backfilled(entry_plan(2), only("reviews")).await;
        for _ in 0..waiting {
            let (_, webhook) = world.intercept(review(4, "Fine."));
            world.apply(&webhook).await;
        }
        world.store.mishaps.orders().records_listed = 0;
        world.reconcile().await;
        records_listed.push(world.store.mishaps.orders().records_listed);
    }
    assert_eq!(records_listed[0], records_listed[1]);
}
