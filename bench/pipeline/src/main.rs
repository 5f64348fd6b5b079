//! Measures the pipeline, and prints the tables of `docs/performance.md` as Markdown.
//!
//! `calls` and `cost` run the handlers in this process, against a simulated vendor on a clock that
//! jumps, and count what they use. `scale` times the built Lambda binaries on the real clock.
//! Ingest's speed has a benchmark of its own, in `bench/ingest`.

mod aws;
mod baseline;
mod calls;
mod cost;
mod lambda;
mod loopback;
mod prices;
mod scale;
mod schedule;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Options {
    /// Holds <function>/bootstrap for each function
    #[arg(long, default_value = "target/lambda")]
    code_dir: PathBuf,
    /// The sizes of account for which calls are counted
    #[arg(long, value_delimiter = ',', default_value = "25,1000")]
    locations: Vec<usize>,
    #[arg(required = true)]
    parts: Vec<Part>,
}

#[derive(Clone, ValueEnum)]
enum Part {
    /// REST calls a day, beside the vendor's suggested schedule
    Calls,
    /// What an event costs, from AWS requests and capacity units at list price
    EventCost,
    /// What a month costs, in the same way
    MonthlyCost,
    /// Time, requests and memory of the built functions as the work grows tenfold
    Scale,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    for part in options.parts {
        match part {
            Part::Calls => calls::report(&options.locations).await?,
            Part::EventCost => cost::report_events().await?,
            Part::MonthlyCost => cost::report_months().await?,
            Part::Scale => scale::report(&options.code_dir).await?,
        }
    }
    Ok(())
}

/// Prints a table that has one column for each case, and one row for each figure of a case.
fn print_table(corner: &str, cases: &[(String, Vec<(&str, String)>)]) {
    let titles: Vec<_> = cases.iter().map(|(title, _)| title.as_str()).collect();
    println!("\n| {corner} | {} |", titles.join(" | "));
    println!("|---|{}", "--:|".repeat(cases.len()));
    for (row, (name, _)) in cases[0].1.iter().enumerate() {
        let cells: Vec<_> = cases.iter().map(|case| case.1[row].1.as_str()).collect();
        println!("| {name} | {} |", cells.join(" | "));
    }
}
