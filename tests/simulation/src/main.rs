use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use clap::Parser;
use mirror_simulation::{Totals, run};

/// Failures past this many get one line and no trace.
const FAILURES_SHOWN: usize = 3;

/// Checks the mirror's promises in simulated worlds, one for each seed.
#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 100)]
    seeds: u64,
    #[arg(long, default_value_t = 1)]
    first_seed: u64,
    /// Print everything that happens.
    #[arg(long)]
    trace: bool,
    /// Start no more seeds once one has failed.
    #[arg(long)]
    fail_fast: bool,
}

#[derive(Default)]
struct Results {
    totals: Totals,
    passed: usize,
    failed: usize,
    seeds_by_promise: BTreeMap<&'static str, Vec<u64>>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let (next, results) = (AtomicU64::new(0), Mutex::new(Results::default()));
    let work = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && index < args.seeds
        {
            let outcome = run(args.first_seed.wrapping_add(index), args.trace);
            let mut results = results.lock().expect("another seed panicked");
            outcome.trace.iter().for_each(|line| println!("{line}"));
            results.totals += outcome.totals;
            if let Some(violation) = outcome.violations.first() {
                results
                    .seeds_by_promise
                    .entry(violation.promise)
                    .or_default()
                    .push(outcome.seed);
                results.failed += 1;
                if args.fail_fast {
                    next.store(args.seeds, Ordering::Relaxed);
                }
                match results.failed <= FAILURES_SHOWN {
                    true => println!("{}\n", run(outcome.seed, true)),
                    false => println!("seed {} failed: {violation}", outcome.seed),
                }
            } else {
                results.passed += 1;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });

    let Results {
        totals,
        passed,
        failed,
        seeds_by_promise,
    } = results.into_inner().expect("a seed panicked");
    for (promise, seeds) in seeds_by_promise {
        println!(
            "{promise}: {} seeds, such as {:?}",
            seeds.len(),
            &seeds[..seeds.len().min(12)]
        );
    }
    println!("{totals:?}\n{passed} passed, {failed} failed");
    ExitCode::from(u8::from(failed > 0))
}
