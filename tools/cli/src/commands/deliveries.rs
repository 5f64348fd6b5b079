//! `deliveries`: the webhooks that arrived.

use anyhow::Result;
use futures::TryStreamExt;
use mirror_model::{Delivery, State};
use mirror_query::Columns;

use crate::args::ListingArgs;
use crate::filters::DeliveryArgs;
use crate::output::Printer;

/// A table cuts an id to its time and eight digits of its hash, which is enough for `replay`.
const SHORT_ID: usize = 33;
pub(super) const NONE_FOUND: &str = "No deliveries found. The log keeps 30 days.";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    filter: DeliveryArgs,

    /// Start with the latest
    #[arg(long)]
    newest_first: bool,

    #[command(flatten)]
    listing: ListingArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let account = args.listing.target.open().await?;
    let filter = args.filter.filter(&account).await?;
    let mut printer = args.listing.printer(columns())?;
    let mut deliveries = filter.list(account.mirror().store(), args.newest_first);
    while args.listing.wants_more(&printer)
        && let Some(delivery) = deliveries.try_next().await?
    {
        print(&mut printer, &delivery)?;
    }
    printer.finish(NONE_FOUND).map(drop)
}

pub(super) fn columns() -> Columns {
    Columns::from_names(
        "id received_at event location_id outcome cause records body body_encoding account",
        // A table needs no `received_at`, because the id begins with it.
        "id event outcome location_id cause",
    )
}

pub(super) fn print(printer: &mut Printer, delivery: &Delivery) -> Result<()> {
    let item = serde_json::to_value(delivery)?;
    let mut row: State = serde_json::from_value(item.clone())?;
    row["records"] = delivery.records.iter().map(ToString::to_string).collect();
    if printer.is_table() {
        row["id"] = format!("{:.SHORT_ID$}", delivery.id).into();
    }
    printer.row(&item, &row)
}
