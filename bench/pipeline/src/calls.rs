//! REST calls a day at the thrifty pace, as the simulator counts them, and how soon a read follows a webhook.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mirror_model::{DAY, Kind, Pace, Time};
use mirror_pipeline::{Settings, Span, Store};
use mirror_testbed::MemoryStore;
use vendor_simulator::{CallCounts, Cap, Config};

use crate::Rows;
use crate::baseline;
use crate::schedule::{Activity, Schedule, account};

/// A whole week is measured, so that work which is done weekly is counted once.
const DAYS: u32 = 7;

/// Each row of the table, with the text that a path must contain to count in it. A path counts in
/// the first row that it matches.
const ROUTES: [(&str, &str); 10] = [
    ("Social, which no total has", "/social/"),
    ("Review lists", "/rollup_interactions"),
    ("Reviews and replies by id", "/reviewDetails"),
    ("Review stats", "/review-analytics"),
    ("Listings and connections", "/listings/"),
    ("Posts by id", "posts/{id}"),
    ("Post lists", "posts"),
    ("Connected accounts", "/connected-accounts"),
    ("Locations by id", "/locations-by-ids"),
    ("Location list", "/locations"),
];

pub(crate) async fn report(sizes: &[usize]) -> Result<()> {
    let mut cases = Vec::new();
    for &locations in sizes {
        for (page_size, lists_have_replies) in [(100, false), (100, true), (20, false)] {
            let replies = if lists_have_replies {
                " with replies"
            } else {
                ""
            };
            let title = format!("{locations} locations, pages of {page_size}{replies}");
            eprintln!("{title}");
            let rows = measure(locations, page_size, lists_have_replies).await?;
            cases.push((title, rows));
        }
    }
    crate::print_table("Calls a day (on a day without events)", &cases);
    Ok(())
}

async fn measure(locations: usize, page_size: usize, lists_have_replies: bool) -> Result<Rows> {
    let mut config = Config {
        page_size: Cap::Truncate(page_size),
        ..account(locations)
    };
    config.readings.review_lists_have_responses = lists_have_replies;
    let allowed = f64::from(config.plan.per_day) * Settings::default().budget_share;
    let reviews_per_location = config.reviews_per_location as f64;
    let mut world = Schedule::imported(config, Pace::Thrifty, |clock| {
        Arc::new(MemoryStore::new(clock, Duration::ZERO))
    })
    .await?;
    let (_, quiet) = calls_a_day(&mut world, 1).await?;
    world.set_quiet(false);
    world.run_for(DAY).await?;

    let since = world.mirror.now();
    let active_at_first = active_locations(&world);
    let (activity, calls) = calls_a_day(&mut world, DAYS).await?;
    // Locations are opened and archived as the days go by.
    let locations = f64::midpoint(active_at_first, active_locations(&world));
    // If the budget were tight, sweeps would run less often and the count would look too good.
    ensure!(
        calls.iter().sum::<f64>() < 0.9 * allowed,
        "the budget is tight"
    );
    let status = world.mirror.status().await?;
    let mut sweeps = status.families.iter().flat_map(|family| &family.sweeps);
    ensure!(sweeps.all(|sweep| !sweep.behind), "a sweep is behind");

    let [total, quiet_total] = [calls, quiet].map(|calls| calls[1..].iter().sum::<f64>());
    let account = baseline::Account {
        locations,
        reviews_per_location,
        page_size: page_size as f64,
        events: activity.webhooks as f64 / f64::from(DAYS),
    };
    let against = |calls: f64| format!("{calls:.0}, {:.1}×", calls / total);
    let delay = median_delay(world.mirror.store(), since).await?;

    let mut rows = vec![
        ("Active locations, mean", format!("{locations:.0}")),
        ("Webhooks", format!("{:.0}", account.events)),
    ];
    let row = |index: usize| {
        (
            ROUTES[index].0,
            format!("{:.0} ({:.0})", calls[index], quiet[index]),
        )
    };
    rows.extend((1..ROUTES.len()).map(row));
    rows.extend([
        (
            "**The mirror**",
            format!("**{total:.0}** ({quiet_total:.0})"),
        ),
        (
            "Per location, posts hourly",
            against(account.per_location(24.0)),
        ),
        (
            "Per location, posts daily",
            against(account.per_location(1.0)),
        ),
        ("Account-wide", against(account.account_wide())),
        row(0),
        (
            "Webhook to read, median (s)",
            format!("{:.0}", delay.as_secs_f64()),
        ),
    ]);
    Ok(rows)
}

fn active_locations(world: &Schedule) -> f64 {
    let (vendor, kind) = (world.simulator(), vendor_simulator::Kind::Location);
    let records = (vendor.ids(kind).into_iter()).filter_map(|id| vendor.record(&(kind, id)));
    records.filter(|it| !it.dormant && !it.deleted).count() as f64
}

/// Runs for some days, and counts the calls of each of [`ROUTES`].
async fn calls_a_day(world: &mut Schedule, days: u32) -> Result<(Activity, [f64; ROUTES.len()])> {
    let counted = |world: &Schedule| -> CallCounts { world.simulator().calls().clone() };
    let before = counted(world);
    let activity = world.run_for(DAY * days).await?;
    let after = counted(world);
    ensure!(after.rate_limited == 0, "the vendor answered 429");
    let mut calls = [0.0; ROUTES.len()];
    for (path, count) in &after.by_route {
        let row = ROUTES.iter().position(|(_, part)| path.contains(part));
        calls[row.with_context(|| format!("no row has {path}"))?] +=
            (count - before.by_route.get(path).unwrap_or(&0)) as f64 / f64::from(days);
    }
    Ok((activity, calls))
}

/// The median time from a webhook to the change that its read published. Review statistics are
/// left out, because their webhooks need no read.
async fn median_delay(store: &dyn Store, since: Time) -> Result<Duration> {
    let span = Span::since(since);
    let mut changed_at = BTreeMap::<_, Vec<Time>>::new();
    for change in store.changes(span, None, usize::MAX).await?.items {
        for event in change.events {
            let times = changed_at.entry((change.key.clone(), event)).or_default();
            times.push(change.changed_at);
        }
    }
    let deliveries = store.deliveries(span, None, usize::MAX).await?.items;
    let mut delays: Vec<_> = (deliveries.into_iter())
        .filter_map(|delivery| {
            let mut records = delivery.records.into_iter();
            let key = records.next().filter(|key| key.kind != Kind::ReviewStats)?;
            let times = changed_at.get(&(key, delivery.event?))?;
            let next = times.iter().find(|at| **at >= delivery.received_at)?;
            Some(next.since(delivery.received_at))
        })
        .collect();
    ensure!(!delays.is_empty(), "no webhook was followed by a read");
    delays.sort();
    Ok(delays[delays.len() / 2])
}
