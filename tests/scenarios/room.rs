//! An import on the smallest plan leaves room for the user's own calls, and does first what matters.

use mirror_model::{DAY, MINUTE, SECOND, Time};
use mirror_pipeline::Settings;
use tokio::time::sleep;
use vendor_simulator::{Config, Plan};

use crate::harness::{Scenario, account};

fn stores_on_the_entry_plan() -> Config {
    Config {
        locations: 25,
        reviews_per_location: 400,
        plan: Plan::LAUNCH,
        ..account()
    }
}

#[tokio::test(start_paused = true)]
async fn a_program_that_calls_in_the_first_half_of_each_minute_gets_no_429() {
    let account = Config {
        reviews_per_location: 20,
        ..stores_on_the_entry_plan()
    };
    let world = Scenario::new(account, Settings::default()).fast();
    let users_program = async {
        // In every other minute, so that the import ends.
        for _ in 0..60 {
            sleep(SECOND * 20).await;
            for _ in 0..8 {
                let (now, key) = (world.now().millis(), Some("API simulated-key"));
                let answer = world.simulator().get(now, "/api/v4/locations", key);
                assert_eq!(answer.status, 200, "at {}", world.now());
                sleep(SECOND).await;
            }
            sleep(SECOND * 92).await;
        }
    };
    tokio::join!(world.run_for(MINUTE * 120), users_program);
    assert_eq!(world.is_imported().await, Ok(true));
}

#[tokio::test(start_paused = true)]
async fn a_scheduled_run_waits_for_the_second_half_only_if_work_remains() {
    let world = Scenario::new(account(), Settings::default());
    let run = async || {
        let started_at = world.now();
        let report = reconciler::handle(&world.mirror, Some(&world.wire)).await;
        (report.unwrap().calls, world.now().since(started_at))
    };
    sleep(SECOND * 5).await;
    assert_eq!(run().await, (25, SECOND * 25));

    world.backfill().await;
    sleep(MINUTE * 15 + SECOND * (65 - world.now().seconds() % 60) as u32).await;
    let (calls, took) = run().await;
    assert!(calls > 0 && took.is_zero(), "{calls} in {took:?}");
}

#[tokio::test(start_paused = true)]
async fn reviews_are_imported_first_and_statistics_take_three_calls_a_location() {
    let world = Scenario::backfilled(stores_on_the_entry_plan(), Settings::default()).await;
    assert!(world.now() < Time::from_millis(account().start) + DAY / 4);

    let reviews_done_at = world.sweep("all_reviews").await.last_complete_at.unwrap();
    for route in ["/listings/", "/locations/7001/posts", "review-analytics"] {
        let first = Time::from_millis(world.calls(route, Time::MIN)[0].at);
        assert!(first >= reviews_done_at, "{route}");
    }
    // The first location also shows whether `endDate` counts.
    for location in 7002..=7025 {
        let calls = world.calls(&format!("/{location}/review-analytics"), Time::MIN);
        assert!(calls.len() <= 3, "{calls:#?}");
    }
    world.assert_equals_the_vendor().await;
}
