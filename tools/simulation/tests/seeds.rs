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
    let Totals {
        lost_webhooks,
        recovered,
        crashes,
        failed_store_calls,
        write_conflicts,
        dead_letters,
        ..
    } = totals;
    let faults = [
        lost_webhooks,
        recovered,
        crashes,
        failed_store_calls,
        write_conflicts,
        dead_letters,
    ];
    assert!(
        !faults.contains(&0),
        "some fault never happened: {totals:?}"
    );
}

#[test]
fn seeds_with_a_rare_coincidence_of_faults_pass() {
    for seed in [
        946, 1389, 1467, 1480, 2903, 3844, 4002, 5723, 5778, 5864, 5873, 8556, 8938, 9274,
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
