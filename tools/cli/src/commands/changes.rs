//! `changes`: the feed, past and to come.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures::TryStreamExt;
use mirror_model::{Action, Origin};
use mirror_pipeline::{BusEvent, Follower, Mirror, Publisher, StoreError};
use mirror_query::{ChangeFilter, Columns};

use crate::args::ListingArgs;
use crate::filters::LogArgs;
use crate::output::{Format, Printer, count, note};
use crate::target::Target;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// The most events that the bus takes in one call.
const REPUBLISH_BATCH: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    log: LogArgs,

    /// Only these origins: webhook, recovered, polled, backfill, erasure
    #[arg(long, value_name = "ORIGIN,…", value_delimiter = ',')]
    origin: Vec<Origin>,

    /// Only these actions: created, updated, deleted
    #[arg(long, value_name = "ACTION,…", value_delimiter = ',')]
    action: Vec<Action>,

    /// Start with the latest
    #[arg(long)]
    newest_first: bool,

    /// Go on printing changes as they happen, each once
    #[arg(long, short, conflicts_with_all = ["newest_first", "until", "republish"])]
    follow: bool,

    /// Send them to the bus again. No alert is repeated
    #[arg(long, requires = "since", conflicts_with_all = ["newest_first", "limit"])]
    republish: bool,

    #[command(flatten)]
    listing: ListingArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let listing = &args.listing;
    ensure!(
        !args.follow || listing.output.format != Format::Json,
        "one JSON document cannot be followed: use --format jsonl"
    );
    let filter = ChangeFilter {
        log: args.log.filter()?,
        origins: args.origin,
        actions: args.action,
    };
    let target = listing.target.open().await?;
    let mut printer = listing.output.printer(Columns::from_names(
        "changed_at kind id location_id location_name version action origin events deleted \
         changed before after account",
        "changed_at kind id action origin location_name changed",
    ))?;
    if args.follow {
        follow(&target.mirror, &filter, listing, &mut printer).await?;
    } else if args.republish {
        republish(&target, &filter, &mut printer).await?;
    } else {
        let mut changes = filter.list(target.mirror.store(), args.newest_first);
        while listing.wants_more(&printer)
            && let Some(change) = changes.try_next().await?
        {
            printer.item(&change)?;
        }
    }
    let printed = printer.finish("No changes found. The log keeps 30 days.")?;
    if args.republish {
        let sent = count(printed, "change");
        note(format!("Sent {sent} to the bus again."));
    }
    Ok(())
}

async fn follow(
    mirror: &Mirror,
    filter: &ChangeFilter,
    listing: &ListingArgs,
    printer: &mut Printer,
) -> Result<()> {
    let mut follower = Follower::since(filter.log.period.span().from);
    while listing.wants_more(printer) {
        match follower.poll(mirror).await {
            Ok(changes) if changes.is_empty() => {
                printer.flush()?;
                tokio::time::sleep(FOLLOW_INTERVAL).await;
            }
            Ok(changes) => {
                for change in &changes {
                    if filter.matches(change) && listing.wants_more(printer) {
                        printer.item(change)?;
                    }
                }
            }
            Err(error @ StoreError::Unavailable(_)) => {
                note(format!("warning: {error}; trying again"));
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

async fn republish(target: &Target, filter: &ChangeFilter, printer: &mut Printer) -> Result<()> {
    let publisher = Publisher {
        bus: target.place.bus()?,
        alerting: None,
    };
    let oldest_first = filter.list(target.mirror.store(), false);
    let mut batches = oldest_first.try_chunks(REPUBLISH_BATCH);
    printer.outlive_reader();
    while let Some(changes) = batches.try_next().await.map_err(|error| error.1)? {
        let events: Vec<_> = changes.iter().map(BusEvent::of_change).collect();
        publisher.send(&events).await.map_err(|(index, cause)| {
            let since = changes[index].changed_at;
            anyhow!("the bus did not take a change ({cause}): go on with --since {since}")
        })?;
        changes.iter().try_for_each(|change| printer.item(change))?;
    }
    Ok(())
}
