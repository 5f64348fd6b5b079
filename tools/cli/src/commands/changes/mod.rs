//! `changes`: the feed, past and to come.

mod follow;
mod republish;

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use mirror_model::{Action, Origin};
use mirror_query::{ChangeFilter, Columns, Position};

use crate::args::ListingArgs;
use crate::filters::LogArgs;
use crate::output::{Format, count, note};
use follow::Reader;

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
    #[arg(long, short, conflicts_with_all = ["newest_first", "until", "republish", "sort"])]
    follow: bool,

    /// Print each change with its cursor, for --after. It is implied by --after
    #[arg(long, conflicts_with_all = ["newest_first", "republish", "sort"])]
    with_cursor: bool,

    /// Start after the change that was printed with this cursor, and miss none
    #[arg(long, value_name = "CURSOR", conflicts_with_all = ["newest_first", "since", "republish", "sort"])]
    after: Option<Position>,

    /// Send them to the bus again, with the vendor's events of that time. No alert is repeated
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
    ensure!(
        !args.follow || listing.output.format != Format::Xlsx,
        "a workbook cannot be followed: use --format csv"
    );
    let account = listing.target.open().await?;
    let selectors = args.log.stores.location.clone();
    let mut filter = ChangeFilter {
        log: args.log.filter(&account).await?,
        origins: args.origin,
        actions: args.action,
    };
    let mut columns = Columns::from_names(
        "changed_at kind id location_id location_name version action origin events deleted \
         changed before after account",
        "changed_at kind id action origin location_name changed",
    );
    let with_cursor = args.with_cursor || args.after.is_some();
    if with_cursor {
        columns.brief.insert(0, "cursor");
        columns.all.push("cursor");
    }
    let mut printer = listing.printer(columns)?;
    let mut vendor_events = 0;
    if args.follow || with_cursor {
        filter.log.locations.clear();
        let reader = Reader {
            account: &account,
            filter,
            selectors,
            listing,
            printer: &mut printer,
            with_cursor,
        };
        reader.read_feed(args.after, args.follow).await?;
    } else if args.republish {
        vendor_events = republish::run(&account, &filter, &mut printer).await?;
    } else {
        let mut changes = filter.list(account.mirror().store(), args.newest_first);
        while listing.wants_more(&printer)
            && let Some(change) = changes.try_next().await?
        {
            printer.item(&change)?;
        }
    }
    let printed = printer.finish("No changes found. The log keeps 30 days.")?;
    if args.republish {
        let (changes, events) = (
            count(printed, "change"),
            count(vendor_events, "vendor event"),
        );
        note(format!("Sent {changes} to the bus again, and {events}."));
    }
    Ok(())
}
