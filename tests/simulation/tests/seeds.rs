use mirror_simulation::{Totals, run};

fn assert_kept(seeds: std::ops::RangeInclusive<u64>) -> Totals {
    let mut totals = Totals::default();
    for seed in seeds {
        let outcome = run(seed, false);
        assert!(outcome.violations.is_empty(), "{}", run(seed, true));
        totals += outcome.totals;
    }
    totals
}

#[test]
fn the_promises_hold_through_every_kind_of_fault() {
    let totals = assert_kept(1..=36);
    let faults = [
        totals.lost_webhooks,
        totals.recovered,
        totals.crashes,
        totals.failed_store_calls,
        totals.write_conflicts,
        totals.dead_letters,
        totals.stray_refusals,
        totals.refusals_in_200,
        totals.odd_rate_headers,
        totals.forbidden_routes,
        totals.failing_routes,
        totals.failing_pages,
        totals.failing_ids,
        totals.foreign_keys,
        totals.liveness_checks_under_fault,
        totals.replayed_deliveries,
        totals.flurries,
        totals.clock_jumps,
        totals.abandoned_batches,
        totals.republished_entries,
        totals.daily_repairs_needed,
        totals.doubled_batches,
        totals.races_for_a_page,
        totals.messages_taken,
        totals.rebuilt_events,
        totals.chat_alerts,
        totals.receiver_refusals,
        totals.refusals_of_poison,
        totals.receiver_timeouts,
        totals.receiver_outages,
        totals.disabled_destinations,
        totals.relay_crashes,
        totals.relay_crashes_mid_send,
        totals.overlapping_relay_runs,
        totals.further_accounts,
        totals.mixed_queue_batches,
        totals.mixed_stream_batches,
    ];
    assert!(
        !faults.contains(&0),
        "some fault never happened: {totals:?}"
    );
}

#[test]
fn seeds_with_a_rare_coincidence_of_faults_pass() {
    for seed in [
        129, 172, 443, 1291, 20147, 20249, 20250, 20256, 20306, 20315, 20320, 20516, 20645, 20728,
        40343, 40473, 40511, 41143, 60014, 60454, 60730, 60808, 60915, 61062, 61131, 61704, 61835,
        71894, 80493, 200129, 200753, 211120, 220619, 220668, 230469, 240351, 250222, 250743,
        251292, 254005, 254546, 257991, 260317, 262433, 300141, 300222,
    ] {
        assert_kept(seed..=seed);
    }
}

#[test]
fn a_seed_runs_the_same_way_again() {
    for seed in [2, 3] {
        let first = run(seed, true);
        assert!(first.trace.len() > 100);
        assert!(first == run(seed, true), "seed {seed} ran differently");
    }
}
