//! Measures the pipeline, and prints the tables of `docs/performance.md` as Markdown.
//!
//! `calls`, `recovery` and `cost` run the handlers in this process, against a simulated vendor on a clock that
//! jumps, and count what they use. `scale` times the built Lambda binaries on the real clock,
//! and `relay` and `reading` the built command line.
//! Ingest's speed has a benchmark of its own, in `bench/ingest`.

mod accounts;
mod aws;
mod baseline;
mod calls;
mod cost;
mod downstream;
mod lambda;
mod local;
mod loopback;
mod prices;
mod process;
mod reading;
mod recovery;
mod relay;
mod scale;
mod schedule;
mod throughput;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};

/// With glibc's, every request to the stand-ins for AWS gets slower as the simulated account grows,
/// since they share its heap. The built functions are other processes, and keep glibc's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    /// Holds <function>/bootstrap for each function
    #[arg(long, default_value = "target/lambda")]
    code_dir: PathBuf,
    /// Where recovery.json and recovery.svg go
    #[arg(long, default_value = "target")]
    out_dir: PathBuf,
    /// The built command line
    #[arg(long, default_value = "target/release/listings-mirror")]
    cli: PathBuf,
    /// How many webhooks `serve` is sent
    #[arg(long, default_value_t = 5_000)]
    webhooks: usize,
    /// How many changes wait for the relay
    #[arg(long, default_value_t = 10_000)]
    backlog: usize,
    /// The sizes of account for which calls are counted and months are priced
    #[arg(long, value_delimiter = ',', num_args = 0.., default_value = "25,1000")]
    locations: Vec<usize>,
    /// The sizes of account whose API, console and SQL export are timed
    #[arg(long, value_delimiter = ',', default_value = "100,1000")]
    stores: Vec<usize>,
    /// A scratch Postgres database, to time the export there as well as to SQLite
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
    #[arg(required = true)]
    parts: Vec<Part>,
}

#[derive(Clone, ValueEnum)]
enum Part {
    /// REST calls a day, beside the vendor's suggested schedule
    Calls,
    /// How long a lost webhook stays lost, against the calls a day, at each pace
    Recovery,
    /// What an event costs, from AWS requests and capacity units at list price
    EventCost,
    /// What a month costs, in the same way
    MonthlyCost,
    /// What following the changes through `web` costs
    WebCost,
    /// Time, requests and memory of the built functions as the work grows tenfold
    Scale,
    /// The reconciler's half of that
    ScaleSweeps,
    /// The other half, which takes minutes
    ScaleWebhooks,
    /// The reconciler's delay, requests and memory with 10 and 100 accounts, and what one more costs
    Accounts,
    /// How many webhooks a second `serve` takes, and passes to a receiver that answers at once
    RelayRate,
    /// The same, for a receiver that takes 0.1 s and allows 256 requests at once
    RelaySlow,
    /// The time from a single webhook to the receiver
    RelaySingle,
    /// The time from a poor review's webhook to its alert
    RelayAlerts,
    /// The speed and memory with which `serve` drains a backlog
    RelayBacklog,
    /// The attempts at a receiver that is down for a day
    RelayOutage,
    /// What the feed and the relay add to a stack that has no destination
    RelayCost,
    /// The speed of the API, the console and the SQL export, and what they read
    Reading,
    /// The rate at which `serve` applies webhooks, and the processor time and disk that each takes
    Throughput,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    for part in options.parts {
        match part {
            Part::Calls => calls::report(&options.locations).await?,
            Part::Recovery => recovery::report(&options.locations, &options.out_dir).await?,
            Part::EventCost => cost::report_events().await?,
            Part::WebCost => cost::report_web().await?,
            Part::MonthlyCost => cost::report_months(&options.locations).await?,
            Part::Scale => {
                scale::sweeps::report(&options.code_dir).await?;
                scale::webhooks::report(&options.code_dir).await?
            }
            Part::ScaleSweeps => scale::sweeps::report(&options.code_dir).await?,
            Part::ScaleWebhooks => scale::webhooks::report(&options.code_dir).await?,
            Part::Accounts => {
                accounts::report(&options.code_dir).await?;
                cost::report_further_account().await?
            }
            Part::RelayRate => {
                let (cli, webhooks) = (&options.cli, options.webhooks);
                relay::end_to_end::report_rate(cli, webhooks, &[], Duration::ZERO).await?
            }
            Part::RelaySlow => {
                let (flags, delay) = (["--concurrency", "256"], Duration::from_millis(100));
                relay::end_to_end::report_rate(&options.cli, options.webhooks, &flags, delay)
                    .await?
            }
            Part::RelaySingle => relay::end_to_end::report_single(&options.cli).await?,
            Part::RelayAlerts => relay::end_to_end::report_alerts(&options.cli).await?,
            Part::RelayBacklog => {
                relay::speed::report_backlog(&options.cli, options.backlog).await?
            }
            Part::RelayOutage => relay::outage::report().await?,
            Part::RelayCost => cost::report_relay().await?,
            Part::Throughput => throughput::report(&options.cli, options.webhooks).await?,
            Part::Reading => {
                reading::report(&options.cli, &options.stores, options.postgres.as_deref()).await?
            }
        }
    }
    Ok(())
}

/// The figures of one case, each with its name.
type Rows = Vec<(&'static str, String)>;

/// Prints a table that has one column for each case, and one row for each figure of a case.
fn print_table(corner: &str, cases: &[(String, Rows)]) {
    let titles: Vec<_> = cases.iter().map(|(title, _)| title.as_str()).collect();
    println!("\n| {corner} | {} |", titles.join(" | "));
    println!("|---|{}", "--:|".repeat(cases.len()));
    for (row, (name, _)) in cases[0].1.iter().enumerate() {
        let cells: Vec<_> = cases.iter().map(|case| case.1[row].1.as_str()).collect();
        println!("| {name} | {} |", cells.join(" | "));
    }
}

/// The time that `percent` of these do not exceed.
fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

fn percentiles(mut times: Vec<Duration>) -> Rows {
    let rows = [("Median (ms)", 50), ("p95 (ms)", 95), ("Longest (ms)", 100)];
    let row = |(name, percent)| {
        (
            name,
            percentile(&mut times, percent).as_millis().to_string(),
        )
    };
    rows.map(row).into()
}
