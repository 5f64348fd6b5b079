//! The real store's requests and capacity units, priced.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::TryStreamExt;
use mirror_model::{DAY, Kind, MINUTE, RecordKey, SECOND};
use mirror_pipeline::{Span, pages};
use mirror_store::Tables;
use vendor_simulator::{Action, Config};

use crate::aws::{Aws, Usage};
use crate::prices::{self, Bill};
use crate::schedule::{Activity, Schedule, USUAL_PACE, account};

const DAYS_A_MONTH: u32 = 30;

/// A review of ordinary length.
const REVIEW: &str = "We came in on a Saturday morning and the queue moved quickly. The rye was \
    still warm and the staff took time to explain the flours, though the coffee was only fair. \
    We will be back.";

pub(crate) async fn report_events() -> Result<()> {
    eprintln!("a new review");
    // The first review is read at the start of the next run, and the second after that run has
    // waited for it. The dearer case is reported.
    let units = new_review(SECOND)
        .await?
        .max(new_review(SECOND * 50).await?);
    println!("\nWrite units for a new review, with its read: {units}");
    eprintln!("a million events");
    crate::print_table(
        "Dollars",
        &[("A million events".into(), million_events().await?)],
    );
    Ok(())
}

pub(crate) async fn report_months() -> Result<()> {
    let idle = Config {
        brands: 0,
        ..account(0)
    };
    let mut cases = Vec::new();
    for (title, config, days) in [
        ("Idle", idle, 1),
        ("25 locations", account(25), 7),
        ("1000 locations", account(1000), 1),
    ] {
        eprintln!("{title}");
        cases.push((title.to_owned(), month(config, days).await?));
    }
    crate::print_table("Dollars a month", &cases);
    Ok(())
}

async fn imported(config: Config) -> Result<(Aws, Schedule)> {
    let aws = Aws::start().await?;
    let world = Schedule::imported(config, |_| aws.store()).await?;
    Ok((aws, world))
}

async fn run(aws: &Aws, world: &mut Schedule, days: u32) -> Result<(Activity, Usage)> {
    let (since, before) = (world.mirror.now(), aws.usage());
    let activity = world.run_for(DAY * days).await?;
    let mut usage = aws.usage() - before;
    // No publisher runs here. It would send one event for each entry of the log.
    usage.bus_events = activity.webhooks;
    let mut changes = pages::changes(world.mirror.store(), Span::since(since));
    while changes.try_next().await?.is_some() {
        usage.bus_events += 1;
    }
    Ok((activity, usage))
}

async fn month(config: Config, days: u32) -> Result<Vec<(&'static str, String)>> {
    let (aws, mut world) = imported(config).await?;
    let import = aws.usage().write_units * prices::WRITE_UNIT;
    let log_before = aws.stored_bytes(&Tables::embedded().log)?;
    world.set_quiet(false);
    let (activity, usage) = run(&aws, &mut world, days).await?;

    let to_month = f64::from(DAYS_A_MONTH) / f64::from(days);
    let log_bytes = (aws.stored_bytes(&Tables::embedded().log)? - log_before) * to_month;
    let storage =
        prices::storage_a_month(aws.stored_bytes(&Tables::embedded().records)?, log_bytes);
    let mut bill = Bill::of(&activity, &usage);
    bill.amounts().for_each(|dollars| *dollars *= to_month);
    bill.counted.extend([
        ("Storage and backup", storage),
        ("Secrets", prices::SECRETS_A_MONTH),
        ("Alarms and metrics", prices::ALARMS_A_MONTH),
    ]);
    let mut rows = bill.rows();
    rows.push(("The first import's writes, once", format!("{import:.2}")));
    Ok(rows)
}

/// What a day at the pace of a million events a month costs, less a quiet day of the same account.
async fn million_events() -> Result<Vec<(&'static str, String)>> {
    let (aws, mut world) = imported(Config {
        reviews_per_location: 20,
        events_per_location_per_day: USUAL_PACE * 1000.0 / f64::from(DAYS_A_MONTH) / 3.0,
        ..account(1000)
    })
    .await?;
    let (activity, usage) = run(&aws, &mut world, 1).await?;
    let (mut quiet, quiet_units) = (Bill::of(&activity, &usage), usage.write_units);
    world.set_quiet(false);
    let (activity, usage) = run(&aws, &mut world, 1).await?;
    let events = activity.webhooks as f64;
    let mut bill = Bill::of(&activity, &usage);
    for (busy, quiet) in bill.amounts().zip(quiet.amounts()) {
        *busy = (*busy - *quiet) / events * 1e6;
    }
    let mut rows = bill.rows();
    rows.push((
        "Write units an event",
        format!("{:.1}", (usage.write_units - quiet_units) / events),
    ));
    Ok(rows)
}

/// The write units of five minutes that hold one review and its read, less those of five idle
/// ones. The review comes `after` a scheduled run.
async fn new_review(after: Duration) -> Result<f64> {
    let (aws, mut world) = imported(account(1)).await?;
    // A sweep would spoil the count, so try again until ten minutes pass without one.
    for _ in 0..60 {
        let start = aws.usage();
        let idle = world.run_for(MINUTE * 5).await?;
        let middle = aws.usage();
        let action = Action::AddReview {
            location: 7001,
            rating: 4,
            content: REVIEW.into(),
        };
        let now = (world.mirror.now() + after).millis();
        let id = world.simulator().perform(now, action)?;
        let busy = world.run_for(MINUTE * 5).await?;
        let end = aws.usage();
        let key = RecordKey::parse(Kind::Review, &id)?;
        let review = world.mirror.record(&key).await?;
        ensure!(
            review.is_some_and(|it| it.confirmed()),
            "the review was not confirmed"
        );
        if (idle.calls, busy.calls) == (0, 1) {
            return Ok((end - middle).write_units - (middle - start).write_units);
        }
        world.run_for(MINUTE).await?;
    }
    bail!("no ten minutes were free of sweeps")
}
