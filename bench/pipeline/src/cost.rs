//! The real store's requests and capacity units, priced.
//!
//! A month is scaled from seven simulated days, or from one if it is idle. Every message is taken
//! to be a batch of its own, which is the dearest case.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use mirror_model::{Kind, MINUTE, Pace, RecordKey, SECOND};
use mirror_pipeline::feed::Feed;
use mirror_store::Tables;
use vendor_simulator::{Action, Config, Plan};

use crate::Rows;
use crate::aws::{Aws, STREAM_BATCH, Usage};
use crate::downstream::Downstream;
use crate::prices::{self, Bill};
use crate::schedule::{Activity, Schedule, USUAL_PACE, account};

const DAYS_A_MONTH: u32 = 30;
const MINUTES_A_DAY: u32 = 24 * 60;

/// A review of ordinary length.
pub(crate) const REVIEW: &str = "We came in on a Saturday morning and the queue moved quickly. The rye was \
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

pub(crate) async fn report_months(sizes: &[usize]) -> Result<()> {
    eprintln!("Idle");
    let mut cases = vec![(
        "Idle".to_owned(),
        month(idle_account(), Pace::Fast, 1).await?.of_a_stack(),
    )];
    for &locations in sizes {
        let (mut config, mut pace) = (account(locations), Pace::Thrifty);
        if locations <= 25 {
            (config.plan, pace) = (Plan::GROWTH, Pace::Fast);
        }
        let title = format!("{locations} locations, {pace}");
        eprintln!("{title}");
        // A week, so that the weekly sweep counts once.
        cases.push((title, month(config, pace, 7).await?.of_a_stack()));
    }
    crate::print_table("Dollars a month", &cases);
    Ok(())
}

pub(crate) async fn report_further_account() -> Result<()> {
    eprintln!("the cost of a further account");
    let mut month = month(account(25), Pace::Thrifty, 7).await?;
    // The schedule's runs, the queue's polls, the secrets and the alarms are there already.
    month.activity.relay_runs -= month.activity.runs;
    month.activity.runs = 0;
    // The consumer reads the account's entry in the registry for each batch.
    month.usage.read_units += month.activity.webhooks as f64;
    month.usage.requests += month.activity.webhooks;
    let title = "A further account of 25 locations, thrifty".to_owned();
    let mut rows = month.bill().rows();
    rows.push((
        "More, if it is the first",
        format!("{:.2}", prices::FIRST_FURTHER_ACCOUNT_A_MONTH),
    ));
    crate::print_table("Dollars a month", &[(title, rows)]);
    Ok(())
}

/// One program that follows `/v1/changes` while nothing changes.
pub(crate) async fn report_web() -> Result<()> {
    let (aws, world) = imported(account(1), Pace::Thrifty).await?;
    caught_up(&aws, &world).await?;
    let feed = Feed::new(aws.store(), aws.store(), world.clock.clone());
    let before = aws.usage();
    let end = feed.end().await?;
    let look = aws.usage() - before;
    feed.read(end, 100).await?;
    let mut poll = aws.usage() - before - look;
    // The keys, the list of removals and the registry, as if none were still in memory.
    (poll.requests, poll.read_units) = (poll.requests + 3, poll.read_units + 3.0);
    // A request that waits looks five times a second, for 25 seconds.
    let waiting = Usage {
        read_units: poll.read_units + 125.0 * look.read_units,
        ..poll
    };
    let seconds = f64::from(DAYS_A_MONTH * MINUTES_A_DAY * 60);
    let rows = [
        ("Its alarm", prices::WEB_ALARM_A_MONTH),
        (
            "A program that asks every 10 s",
            prices::web_requests(seconds / 10.0, poll, 0.0),
        ),
        (
            "A program that asks with `wait=30`",
            prices::web_requests(seconds / 25.0, waiting, 25.0),
        ),
    ];
    let rows = rows.map(|(name, dollars)| (name, format!("{dollars:.2}")));
    crate::print_table("Dollars a month", &[("`web`".into(), rows.into())]);
    Ok(())
}

pub(crate) async fn report_relay() -> Result<()> {
    // Old reviews only make the import longer.
    let small = Config {
        reviews_per_location: 4,
        ..account(25)
    };
    let mut cases = Vec::new();
    for (title, config) in [("Idle", idle_account()), ("25 locations", small)] {
        eprintln!("the feed and the relay: {title}");
        cases.push((title.to_owned(), added_by_relay(config).await?));
    }
    crate::print_table("With no destination", &cases);
    Ok(())
}

fn idle_account() -> Config {
    Config {
        brands: 0,
        ..account(0)
    }
}

async fn imported(config: Config, pace: Pace) -> Result<(Aws, Schedule)> {
    let aws = Aws::start().await?;
    let mut world = Schedule::imported(config, pace, |_| aws.store()).await?;
    // Otherwise a thousand log entries could have the very same time, which they do not on AWS, and
    // the feed would search all of them to number each one.
    aws.spend_time_of(world.clock.clone());
    world.least_gap_ms = 1;
    Ok((aws, world))
}

/// Publishes the import, in full batches, so that it counts towards no later day.
async fn caught_up<'a>(aws: &'a Aws, world: &Schedule) -> Result<Downstream<'a>> {
    let mut downstream = Downstream::new(aws, world.clock.clone());
    downstream.publish(STREAM_BATCH).await?;
    downstream.run_relay().await?;
    Ok(downstream)
}

#[derive(Default)]
struct Measured {
    activity: Activity,
    usage: Usage,
    /// The parts of `usage` that are the publisher's and the relay's.
    publisher: Usage,
    relay: Usage,
}

/// Each log entry is a batch of its own, which is the dearest case.
async fn run(
    aws: &Aws,
    world: &mut Schedule,
    downstream: &mut Downstream<'_>,
    days: u32,
) -> Result<Measured> {
    let (before, mut measured) = (aws.usage(), Measured::default());
    for _ in 0..days * MINUTES_A_DAY {
        measured.activity += world.run_for(MINUTE).await?;
        let published = downstream.publish(1).await?;
        if published.bus_events > 0 {
            measured.activity.relay_runs += u64::from(downstream.wake_relay().await?);
        }
        measured.publisher += published;
        measured.relay += downstream.run_relay().await?;
        measured.activity.relay_runs += 1;
    }
    measured.usage = aws.usage() - before;
    Ok(measured)
}

/// What the feed and the relay add to a month, scaled from one day.
async fn added_by_relay(config: Config) -> Result<Rows> {
    let (aws, mut world) = imported(config, Pace::Thrifty).await?;
    let mut downstream = caught_up(&aws, &world).await?;
    let control_before = aws.stored_bytes(&Tables::embedded().control)?;
    world.set_quiet(false);
    let day = run(&aws, &mut world, &mut downstream, 1).await?;
    let page_bytes = aws.stored_bytes(&Tables::embedded().control)? - control_before;

    // The publisher was invoked, and the bus paid for, before there was a feed.
    let entries = day.publisher.bus_events as f64;
    let feed = Usage {
        bus_events: 0,
        ..day.publisher
    };
    let relay_runs = Activity {
        relay_runs: day.activity.relay_runs,
        ..Activity::default()
    };
    let days = f64::from(DAYS_A_MONTH);
    let feed_dollars = Bill::of(&Activity::default(), &feed).total() * days
        + prices::storage_a_month(0.0, page_bytes * days);
    let relay_dollars = Bill::of(&relay_runs, &day.relay).total() * days;
    let total = feed_dollars + relay_dollars + prices::RELAY_ALARM_A_MONTH;

    let each = |usage: Usage, count: f64| {
        if count == 0.0 {
            return String::new();
        }
        let (reads, writes) = (usage.read_units / count, usage.write_units / count);
        format!("{reads:.2}, {writes:.3}")
    };
    let runs = relay_runs.relay_runs as f64;
    Ok(vec![
        ("Log entries a day", entries.to_string()),
        (
            "The feed: read and write units an entry",
            each(feed, entries),
        ),
        (
            "The relay: read and write units a run",
            each(day.relay, runs),
        ),
        ("The feed: dollars a month", format!("{feed_dollars:.3}")),
        ("The relay: dollars a month", format!("{relay_dollars:.3}")),
        (
            "Its alarm: dollars a month",
            format!("{:.3}", prices::RELAY_ALARM_A_MONTH),
        ),
        ("**Added to a month**", format!("**{total:.2}**")),
    ])
}

/// Some days of an account, from which a month is scaled.
struct Month {
    days: u32,
    activity: Activity,
    usage: Usage,
    storage_dollars: f64,
    import_dollars: f64,
}

impl Month {
    fn bill(&self) -> Bill {
        let mut bill = Bill::of(&self.activity, &self.usage);
        let to_month = f64::from(DAYS_A_MONTH) / f64::from(self.days);
        bill.amounts().for_each(|dollars| *dollars *= to_month);
        bill.counted
            .push(("Storage and backup", self.storage_dollars));
        bill
    }

    fn of_a_stack(&self) -> Rows {
        let mut bill = self.bill();
        bill.counted.extend([
            ("Secrets", prices::SECRETS_A_MONTH),
            ("Alarms and metrics", prices::ALARMS_A_MONTH),
        ]);
        let mut rows = bill.rows();
        rows.push((
            "The first import's writes, once",
            format!("{:.2}", self.import_dollars),
        ));
        rows
    }
}

/// With the reports' summaries and, for a small account that is not idle, one destination.
async fn month(config: Config, pace: Pace, days: u32) -> Result<Month> {
    let has_destination = (1..=25).contains(&config.locations);
    let (aws, mut world) = imported(config, pace).await?;
    let mut downstream = caught_up(&aws, &world).await?;
    downstream.keep_summaries(world.clock.clone()).await?;
    if has_destination {
        downstream.add_destination().await?;
    }
    let import = aws.usage().write_units * prices::WRITE_UNIT;
    // The feed's pages are in the control table, and are kept as long as the log.
    let expiring_bytes = || -> Result<f64> {
        let tables = Tables::embedded();
        Ok(aws.stored_bytes(&tables.log)? + aws.stored_bytes(&tables.control)?)
    };
    let log_before = expiring_bytes()?;
    world.set_quiet(false);
    let Measured {
        activity, usage, ..
    } = run(&aws, &mut world, &mut downstream, days).await?;

    let to_month = f64::from(DAYS_A_MONTH) / f64::from(days);
    let log_bytes = (expiring_bytes()? - log_before) * to_month;
    let storage =
        prices::storage_a_month(aws.stored_bytes(&Tables::embedded().records)?, log_bytes);
    Ok(Month {
        days,
        activity,
        usage,
        storage_dollars: storage,
        import_dollars: import,
    })
}

/// What a day at the pace of a million events a month costs, less a quiet day of the same account.
async fn million_events() -> Result<Rows> {
    let (aws, mut world) = imported(
        Config {
            reviews_per_location: 20,
            events_per_location_per_day: USUAL_PACE * 1000.0 / f64::from(DAYS_A_MONTH) / 3.0,
            ..account(1000)
        },
        Pace::Thrifty,
    )
    .await?;
    let mut downstream = caught_up(&aws, &world).await?;
    let Measured {
        activity, usage, ..
    } = run(&aws, &mut world, &mut downstream, 1).await?;
    let (mut quiet, quiet_units) = (Bill::of(&activity, &usage), usage.write_units);
    world.set_quiet(false);
    let Measured {
        activity, usage, ..
    } = run(&aws, &mut world, &mut downstream, 1).await?;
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
    let (aws, mut world) = imported(account(1), Pace::Thrifty).await?;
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
