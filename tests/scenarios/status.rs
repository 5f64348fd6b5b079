//! `status` says whether the mirror can be trusted, and if not, why.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Outcome, SECOND, Time};
use mirror_pipeline::{Heartbeat, IntakeReport, Settings, SyncScope};
use tokio::time::sleep;
use vendor_simulator::{Cap, Config, Faults, Plan, RestFault};

use crate::harness::actions::review;
use crate::harness::{Scenario, account, only};

#[tokio::test(start_paused = true)]
async fn status_shows_deliveries_pending_reads_and_the_budget() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world.apply(br#"{"event":"weather.changed"}"#).await;
    sleep(SECOND).await;
    let last = world.apply(&world.intercept(review(4, "Fine.")).1).await;

    let status = world.status().await;
    assert!(status.healthy);
    assert_eq!(status.last_delivery_at, Some(last.received_at));
    assert_eq!(
        (status.deliveries.applied, status.deliveries.ignored),
        (1, 1)
    );
    assert_eq!(status.pending_reads.count, 1);
    let (hour, calls) = (&status.budget[1], world.simulator().calls().total);
    assert_eq!(
        (u64::from(hour.used), hour.allowed, hour.limit),
        (calls, 1500, 3000)
    );
}

#[tokio::test(start_paused = true)]
async fn quarantined_delivery_is_a_problem_for_a_day() {
    let world = Scenario::backfilled(account(), only("locations")).await;
    assert_eq!(world.apply(b"not JSON").await.outcome, Outcome::Quarantined);
    assert!(world.status().await.problems[0].contains("--outcome quarantined"));

    world.run_for(DAY + MINUTE).await;

    let status = world.status().await;
    assert_eq!((status.healthy, status.deliveries.quarantined), (true, 1));
}

#[tokio::test(start_paused = true)]
async fn failing_sweep_is_behind_with_its_cause_until_it_succeeds() {
    let world = Scenario::backfilled(account(), only("locations")).await;
    let set_faults = |faults| world.simulator().set_faults(world.now().millis(), faults);
    set_faults(Faults {
        server_error: 1.0,
        ..Faults::default()
    });
    assert_eq!(world.run_for(HOUR * 3).await.sweeps_behind, 1);
    world.reconcile().await;

    let (status, sweep) = (world.status().await, world.sweep("locations").await);
    assert!(status.families[0].behind && !status.healthy);
    assert_eq!(
        status.problems,
        [format!(
            "the locations sweep is behind: {}",
            sweep.last_error.unwrap()
        )]
    );

    set_faults(Faults::default());
    assert_eq!(world.run_for(MINUTE * 20).await.sweeps_behind, 0);
    assert!(world.status().await.healthy);
}

#[tokio::test(start_paused = true)]
async fn reconciler_that_has_stopped_is_a_problem() {
    let world = Scenario::backfilled(account(), only("locations")).await;
    sleep(MINUTE * 15).await;

    assert!(world.status().await.problems[0].contains("the reconciler has not run"));
}

#[tokio::test(start_paused = true)]
async fn mirror_that_is_only_ever_synced_is_judged_as_of_its_last_run() {
    let world = Scenario::backfilled(account(), only("locations")).await;
    let intake = IntakeReport {
        is_on_demand: true,
        ..IntakeReport::default()
    };
    let problems = async || world.mirror.examine(None, &intake).await.unwrap().1;
    sleep(DAY * 3).await;
    assert_eq!(problems().await, []);

    world.apply(br#"{"event":"weather.changed"}"#).await;
    assert_eq!(problems().await[0].id(), "reconciler_stopped");
}

#[tokio::test(start_paused = true)]
async fn nine_minutes_of_server_errors_are_a_problem_and_one_minute_is_not() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    world.perform(review(4, "Wants a read."));
    let set_faults = |faults| world.simulator().set_faults(world.now().millis(), faults);
    set_faults(Faults {
        server_error: 1.0,
        ..Faults::default()
    });
    world.run_for(MINUTE).await;
    assert_eq!(world.status().await.problems, [""; 0]);
    world.run_for(MINUTE * 8).await;
    let problems = world.status().await.problems;
    assert!(
        problems
            .concat()
            .contains("every call to the vendor has failed"),
        "{problems:?}"
    );

    set_faults(Faults::default());
    world.run_for(MINUTE * 20).await;
    assert_eq!(world.status().await.problems, [""; 0]);
}

#[test]
fn each_sign_of_a_stalled_intake_is_a_problem_once_it_has_lasted() {
    let now = Time::MIN + DAY * 100;
    let ids = |edit: &dyn Fn(&mut IntakeReport, &mut Heartbeat)| {
        let (mut report, mut server) = (IntakeReport::default(), Heartbeat::default());
        (report.is_server_running, server.at) = (true, now);
        edit(&mut report, &mut server);
        report.server = Some(server);
        Vec::from_iter(report.problems(now).into_iter().map(|problem| problem.id())).join(" ")
    };
    for (age, lasted) in [(SECOND * 10, false), (MINUTE * 9, true)] {
        let (then, once_lasted) = (now - age, |id| if lasted { id } else { "" });
        assert_eq!(
            ids(&|_, server| server.at = then),
            once_lasted("server_down")
        );
        let stopped = ids(&|it, server| {
            (it.is_server_running, server.stopped, server.at) = (false, true, then)
        });
        assert_eq!(stopped, once_lasted("server_down"));
        assert_eq!(
            ids(&|it, _| it.oldest_waiting_at = Some(then)),
            once_lasted("backlog")
        );
        assert_eq!(
            ids(&|it, _| it.oldest_unpublished_at = Some(then)),
            once_lasted("publishing")
        );
    }
    assert_eq!(ids(&|it, _| it.is_server_running = false), "server_down");
    assert_eq!(ids(&|it, _| it.waiting = 70_000), "backlog");
    assert_eq!(ids(&|it, _| it.free_disk_bytes = Some(0)), "disk_full");
    assert_eq!(ids(&|it, _| it.free_disk_bytes = Some(1 << 30)), "");
    for (count, age, id) in [
        (0, SECOND, ""),
        (1, SECOND, "wrong_secret"),
        (3, HOUR, "wrong_secret"),
        (3, DAY, ""),
    ] {
        let found = ids(&|_, it| {
            (it.wrong_signatures, it.last_wrong_signature_at) = (count, Some(now - age))
        });
        assert_eq!(found, id);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_restore_even_a_record_that_the_backup_lacks_outranks_its_old_versions() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (before, floor) = (world.records(), world.now().millis().unsigned_abs());
    let published = world.mirror.republish_restored("backup").await.unwrap();
    assert_eq!(published, before.len() as u64);
    for (old, new) in before.iter().zip(world.records()) {
        assert_eq!((&new.state, new.version), (&old.state, floor + 1));
    }

    let id = world.perform_unannounced(review(4, "Written after the backup."));
    world.sync(SyncScope::Everything).await;
    assert_eq!(world.record(Kind::Review, &id).version, floor + 1);
    // Even within the same millisecond, a second restore goes higher.
    world.mirror.republish_restored("backup").await.unwrap();
    let first = world.record(Kind::Review, &id).version;
    world.mirror.republish_restored("backup").await.unwrap();
    assert!(world.record(Kind::Review, &id).version > first);
}

#[tokio::test(start_paused = true)]
async fn wait_after_a_429_is_shown() {
    let world = Scenario::new(account(), only("locations"));
    world.simulator().fail_call("", 0, RestFault::Throttle(120));
    world.reconcile().await;

    assert_eq!(
        world.status().await.paused_until,
        Some(world.now() + SECOND * 120)
    );
}

#[tokio::test(start_paused = true)]
async fn sweep_that_the_budget_cannot_fit_into_its_interval_is_stretched() {
    let account = Config {
        locations: 80,
        page_size: Cap::Truncate(1),
        plan: Plan::LAUNCH,
        ..account()
    };
    for (budget_share, is_stretched) in [(0.1, true), (0.5, false)] {
        let world = Scenario::backfilled(
            account.clone(),
            Settings {
                budget_share,
                ..only("locations")
            },
        )
        .await;
        assert_eq!(world.sweep("locations").await.stretched, is_stretched);
    }
}

#[tokio::test(start_paused = true)]
async fn backfill_shows_its_progress_and_a_fair_estimate() {
    let mut account = Config {
        locations: 50,
        page_size: Cap::Truncate(2),
        plan: Plan::LAUNCH,
        ..account()
    };
    account.readings.review_lists_have_responses = true;
    for (name, families, total) in [
        ("listings", "listings", 50),
        ("all_reviews", "reviews", 200),
    ] {
        let world = Scenario::new(account.clone(), only(families));
        world.run_for(MINUTE * 12).await;
        let (asked_at, backfill) = (world.now(), world.sweep(name).await.backfill.unwrap());
        assert!((1..total).contains(&backfill.done));
        assert_eq!(backfill.total, Some(total));
        assert!(world.status().await.healthy);

        world.backfill().await;
        let sweep = world.sweep(name).await;
        let took = sweep.last_complete_at.unwrap().since(asked_at).as_secs();
        let estimate = backfill.estimated_seconds_left.unwrap();
        assert!(
            estimate.abs_diff(took) < took / 3,
            "{name}: {estimate} s for {took} s"
        );
        assert!(sweep.backfill.is_none());
    }
}
