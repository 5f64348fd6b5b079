//! How the pace and the budget set the intervals.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, SECOND};
use mirror_pipeline::Settings;
use vendor_simulator::{Config, Plan, SyncStatus};

use crate::harness::actions::{reply, review, set_phone, submit};
use crate::harness::{Scenario, account, only};

#[tokio::test(start_paused = true)]
async fn fast_pace_recovers_within_its_targets_and_status_says_how_soon() {
    let world = Scenario::backfilled_fast(account(), only("reviews,listings")).await;
    let old_review = world.perform(review(3, "Dry."));
    world.run_for(MINUTE * 5).await;

    for (kind, action, target) in [
        (Kind::Review, review(1, "Stale."), SECOND * 150),
        (Kind::Reply, reply(&old_review, "Sorry."), MINUTE * 10),
        (Kind::Location, set_phone("2025550101"), MINUTE * 10),
        (Kind::Listing, submit(SyncStatus::CannotSubmit), HOUR * 4),
    ] {
        let id = world.perform_unannounced(action);
        world.run_for(target).await;
        let last = world.changes_of(kind, &id).pop();
        assert_eq!(last.map(|it| it.origin), Some(Origin::Recovered), "{kind}");
    }

    let mut families = world.status().await.families;
    families.retain(|family| family.enabled);
    let staleness = |family: &mirror_pipeline::FamilyStatus| {
        let (usually, most) = (family.usually_stale_seconds, family.most_stale_seconds);
        (family.family.name(), usually.unwrap(), most.unwrap())
    };
    assert_eq!(
        Vec::from_iter(families.iter().map(staleness)),
        [
            ("locations", 480, 480),
            ("listings", 12_600, 12_600),
            ("reviews", 60, 86_400)
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn fast_pace_spends_12_percent_of_the_allowance_or_half_of_a_small_share() {
    for (budget_share, allowed) in [(0.5, 864), (0.1, 360)] {
        let account = Config {
            plan: Plan::LAUNCH,
            ..account()
        };
        let settings = Settings {
            budget_share,
            ..only("reviews,listings")
        };
        let world = Scenario::backfilled_fast(account, settings).await;

        let calls = world.run_for(DAY).await.calls;

        assert!((allowed * 3 / 4..=allowed).contains(&calls), "{calls}");
        assert!(world.status().await.healthy);
    }
}

#[tokio::test(start_paused = true)]
async fn recovered_change_brings_its_sweep_forward_at_the_fast_pace_only() {
    for (is_fast, loses_one, passes) in [(true, true, 1), (true, false, 0), (false, true, 0)] {
        let mut world = Scenario::new(account(), only("reviews"));
        if is_fast {
            world = world.fast();
        }
        world.backfill().await;
        let imported_at = world.sweep("all_reviews").await.last_complete_at;
        if loses_one {
            world.perform_unannounced(review(4, "Fine."));
        }

        world.run_for(HOUR * 13).await;

        let has_run = world.sweep("all_reviews").await.last_complete_at > imported_at;
        assert_eq!(u8::from(has_run), passes, "{is_fast} {loses_one}");
    }
}

#[tokio::test(start_paused = true)]
async fn silence_after_a_run_of_webhooks_brings_sweeps_forward() {
    for (webhooks, passes) in [(20, 1), (3, 0)] {
        let world = Scenario::backfilled_fast(account(), only("listings")).await;
        for number in 0..webhooks {
            world.perform(review(4, &format!("Visit {number}.")));
        }
        let start = world.now();

        world.run_for(HOUR * 3).await;

        let calls = world.calls("7001/listings/premium?listingType=premium", start);
        assert_eq!(calls.len(), passes);
    }
}

#[tokio::test(start_paused = true)]
async fn thrifty_pace_skips_a_read_that_could_not_be_the_last() {
    for (is_fast, reads) in [(true, 2), (false, 1)] {
        let mut world = Scenario::new(account(), only("locations"));
        if is_fast {
            world = world.fast();
        }
        world.backfill().await;
        let start = world.now();

        world.perform(set_phone("2025550101"));
        world.run_for(MINUTE * 3).await;

        assert_eq!(world.calls("/locations-by-ids", start).len(), reads);
        world.assert_equals_the_vendor().await;
    }
}

#[tokio::test(start_paused = true)]
async fn run_with_nothing_to_do_writes_only_a_heartbeat() {
    let world = Scenario::backfilled(account(), only("locations")).await;
    let health = async || world.mirror.store().document("health").await.unwrap();
    let before = health().await.unwrap().revision;

    for _ in 0..30 {
        tokio::time::sleep(MINUTE).await;
        world.reconcile().await;
        assert!(world.status().await.last_run_at > Some(world.now() - MINUTE * 4));
    }

    let writes = health().await.unwrap().revision - before;
    assert!(writes <= 24, "{writes}");
}
