use std::collections::BTreeSet;

use mirror_simulation::{Action, Options, Totals, run};

const TRACED: Options = Options {
    with_trace: true,
    for_receiver: false,
};

fn assert_policies_allow(actions: &BTreeSet<Action>) {
    let policies = include_str!("../../../infra/lib/table-access.json");
    let policies: serde_json::Value = serde_json::from_str(policies).unwrap();
    for (function, table, action) in actions {
        let allowed = policies[function][table].as_str().unwrap_or_default();
        assert!(
            allowed.split(' ').any(|it| it == *action),
            "{function} may not {action} on {table}"
        );
    }
    let functions = BTreeSet::from_iter(actions.iter().map(|(function, ..)| function));
    assert_eq!(functions.len(), policies.as_object().unwrap().len());
}

#[test]
fn the_promises_hold_through_every_kind_of_fault_within_each_functions_policy() {
    let (mut totals, mut actions) = (Totals::default(), BTreeSet::new());
    let outcomes = std::thread::scope(|scope| {
        let start = |seed| scope.spawn(move || (seed, run(seed, Options::default())));
        let runs = Vec::from_iter((1..=36).map(start));
        Vec::from_iter(runs.into_iter().map(|run| run.join().unwrap()))
    });
    for (seed, outcome) in outcomes {
        assert!(outcome.violations.is_empty(), "{}", run(seed, TRACED));
        totals += outcome.totals;
        actions.extend(outcome.actions);
    }
    assert_policies_allow(&actions);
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
fn a_strict_receiver_ends_right_though_many_webhooks_are_lost() {
    let options = |with_trace| Options {
        with_trace,
        for_receiver: true,
    };
    for seed in 101..=112 {
        let outcome = run(seed, options(false));
        assert!(
            outcome.violations.is_empty(),
            "{}",
            run(seed, options(true))
        );
    }
}

#[test]
fn a_seed_runs_the_same_way_again() {
    for seed in [2, 3] {
        let first = run(seed, TRACED);
        assert!(first.trace.len() > 100);
        assert!(first == run(seed, TRACED), "seed {seed} ran differently");
    }
}
