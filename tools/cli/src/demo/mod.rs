//! `demo`: a day in the life of a simulated account that loses webhooks.
//!
//! `mirror_demo` runs the account and its mirror. This module tells the story.

mod console;
mod receivers;
mod recoveries;
mod summary;

use std::net::SocketAddr;

use anyhow::{Result, bail};
use mirror_demo::{Baseline, Owed, Schedule};
use mirror_model::{DAY, MINUTE, Record, Time};
use vendor_simulator::{Config, Faults, Plan};

use self::recoveries::Recoveries;
use crate::commands::serve::address;
use crate::output::{count, note, say, span};

const DIFFERENCES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Another number gives another account and another day
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// How many locations the account has, up to 100 [default: 25, or 12 with --console]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=100))]
    locations: Option<u8>,

    /// The share of webhooks that is lost, from 0 to 1 [default: 0.3, or 0.15 with --console]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    drop: Option<f64>,

    /// Instead, serve the console of an account with a month of history, here or on a free port
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "127.0.0.1:0", value_parser = address, conflicts_with = "no_reconcile")]
    console: Option<SocketAddr>,

    /// Stop reading REST after the first import, to see the final check fail
    #[arg(long)]
    no_reconcile: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok();
    number
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1, such as 0.3 for 30%")
}

impl Args {
    fn account(&self) -> Config {
        Config {
            seed: self.seed,
            locations: self.locations.unwrap_or(25).into(),
            reviews_per_location: 4,
            sites_per_location: 3,
            posts_per_location: 1,
            events_per_location_per_day: 6.0,
            plan: Plan::GROWTH,
            quiet: true,
            keep_history: true,
            faults: Faults {
                drop: self.drop.unwrap_or(0.3),
                repeat: 0.03,
                delay: 0.1,
                max_delay_ms: 60_000,
                api_lag_ms: 10_000,
                ..Faults::default()
            },
            ..Config::default()
        }
    }
}

pub(crate) async fn run(args: Args) -> Result<()> {
    if let Some(listen) = args.console {
        return console::run(args, listen).await;
    }
    let account = args.account();
    say(format!(
        "A simulated Listings API account with {} loses {:.0}% of its webhooks.\n\
         The mirror is the real one, on a store in memory and a fast clock.\n",
        count(account.locations as u64, "location"),
        account.faults.drop * 100.0,
    ))?;
    let mut day = Schedule::new(account).await?;

    say("1. Import the account over REST")?;
    let started_at = day.world.now();
    day.sweep_everything().await?;
    let imported = day.world.all_records().await?;
    let import_calls = day.world.simulator().calls().total;
    say(format!(
        "   {} in {}, with {}\n",
        count(imported.len() as u64, "record"),
        span(day.world.now().since(started_at)),
        count(import_calls, "call"),
    ))?;
    let mut baseline = Baseline::starting_from(imported);
    if args.no_reconcile {
        day.stop_reconciling().await?;
    }

    say("2. Live through a day, and watch some lost webhooks being recovered\n")?;
    let mut recoveries = Recoveries::begin()?;
    day.world.set_quiet(false);
    let morning = day.world.now();
    let evening = morning + DAY;
    while day.world.now() < evening {
        for change in day.step(evening).await? {
            recoveries.show(&change, &day.world.simulator())?;
        }
    }

    say("\n3. Let the account go quiet, sweep once more, and compare every field\n")?;
    day.world.set_quiet(true);
    let busy = morning..day.world.now();
    day.run_until(evening + MINUTE * 5).await?;
    if !args.no_reconcile {
        day.sweep_everything().await?;
    }
    for webhook in &day.acknowledged {
        baseline.receive(&webhook.body, Time::from_millis(webhook.arrives_at));
    }

    let records = day.world.all_records().await?;
    let recovered = day.world.mirror.store().recovered(started_at).await?;
    let (now, mut vendor) = (day.world.now().millis(), day.world.simulator());
    let wrong_without_rest = baseline.mistakes(&mut vendor, now);
    let wrong = vendor.differences(now, records.iter().map(Record::to_json));
    summary::print_families(vendor.webhooks(), &recovered, &wrong_without_rest, &wrong)?;
    summary::print_calls(&vendor, import_calls)?;

    say("4. Count what your present receiver gets, unchanged, checking each signature\n")?;
    let owed = Owed::by(&vendor, busy, Time::from_millis(now))?;
    receivers::print(&owed, &day.receivers)?;

    if !wrong.is_empty() {
        (wrong.iter().take(DIFFERENCES_SHOWN)).for_each(|difference| note(difference.to_string()));
        bail!(
            "the mirror and the vendor disagree: {}",
            count(wrong.len() as u64, "difference")
        );
    }
    Ok(say(format!(
        "All {} records match the vendor's.",
        records.len()
    ))?)
}
