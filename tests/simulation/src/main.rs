use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use clap::Parser;
use mirror_simulation::{Allowance, Endings, Options, Totals, run};
use strum::VariantArray;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Print each thing that an allowance of the checks lets pass.
    #[arg(long)]
    allowances: bool,
    /// Lose 30% of the webhooks in every seed, and write them as the strict receiver expects.
    #[arg(long)]
    receiver: bool,
    /// Start no more seeds once one has failed.
    #[arg(long)]
    fail_fast: bool,
}

#[derive(Default)]
struct Results {
    totals: Totals,
    endings: Endings,
    passed: usize,
    failed: usize,
    seeds_by_promise: BTreeMap<&'static str, Vec<u64>>,
    /// The seed of each use.
    uses: BTreeMap<Allowance, Vec<u64>>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let (next, results) = (AtomicU64::new(0), Mutex::new(Results::default()));
    let options = |with_trace| Options {
        with_trace,
        for_receiver: args.receiver,
    };
    let work = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && index < args.seeds
        {
            let outcome = run(args.first_seed.wrapping_add(index), options(args.trace));
            let mut results = results.lock().expect("another seed panicked");
            outcome.trace.iter().for_each(|line| println!("{line}"));
            results.totals += outcome.totals;
            results.endings += outcome.endings.clone();
            for (allowance, what) in &outcome.allowed {
                results
                    .uses
                    .entry(*allowance)
                    .or_default()
                    .push(outcome.seed);
                if args.allowances || args.trace {
                    println!("seed {} allows {allowance:?}: {what}", outcome.seed);
                }
            }
            for promise in BTreeSet::from_iter(outcome.violations.iter().map(|it| it.promise)) {
                let seeds = results.seeds_by_promise.entry(promise).or_default();
                seeds.push(outcome.seed);
            }
            if let Some(violation) = outcome.violations.first() {
                results.failed += 1;
                if args.fail_fast {
                    next.store(args.seeds, Ordering::Relaxed);
                }
                match results.failed <= FAILURES_SHOWN {
                    true => println!("{}\n", run(outcome.seed, options(true))),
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
        endings,
        passed,
        failed,
        seeds_by_promise,
        uses,
    } = results.into_inner().expect("a seed panicked");
    print_allowances(&uses);
    println!("{endings}");
    for (promise, seeds) in seeds_by_promise {
        println!(
            "promise {promise}: {} seeds, such as {:?}",
            seeds.len(),
            &seeds[..seeds.len().min(12)]
        );
    }
    println!("{totals:?}\n{passed} passed, {failed} failed");
    ExitCode::from(u8::from(failed > 0))
}

fn print_allowances(uses: &BTreeMap<Allowance, Vec<u64>>) {
    println!("{:>6} {:>6}  allowance, by promise", "uses", "seeds");
    for allowance in Allowance::VARIANTS {
        let uses = uses.get(allowance).map_or(&[][..], Vec::as_slice);
        let seeds = BTreeSet::from_iter(uses).len();
        println!("{:>6} {seeds:>6}  {allowance}", uses.len());
    }
}
