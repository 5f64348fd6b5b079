//! `demo`: a day in the life of a simulated account that loses webhooks.
//!
//! `mirror_demo` runs the account and its mirror. This module tells the story.

mod args;
mod console;
mod receivers;
mod recoveries;
mod summary;

use anyhow::{Result, bail, ensure};
use mirror_demo::{Baseline, Schedule};
use mirror_model::{DAY, MINUTE, Record, Time};
use vendor_simulator::{Config, Faults, Plan};

pub(crate) use self::args::Args;
use self::recoveries::Recoveries;
use crate::output::{count, note, say, span};

const DIFFERENCES_SHOWN: usize = 10;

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
    day.run_until(evening + MINUTE * 5).await?;
    if !args.no_reconcile {
        day.sweep_everything().await?;
    }
    day.let_relay_finish().await?;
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

    say(
        "4. Compare the records of a strict receiver, unchanged, with those of one that missed nothing\n",
    )?;
    let left_wrong = receivers::print(&vendor, &day.receivers, &records, morning)?;

    if !wrong.is_empty() {
        (wrong.iter().take(DIFFERENCES_SHOWN)).for_each(|difference| note(difference.to_string()));
        bail!(
            "the mirror and the vendor disagree: {}",
            count(wrong.len() as u64, "difference")
        );
    }
    ensure!(
        left_wrong.is_empty(),
        "the receiver is wrong: {}",
        left_wrong.join("\n")
    );
    Ok(say(format!(
        "All {} records match the vendor's.",
        records.len()
    ))?)
}
