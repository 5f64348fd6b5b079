//! `report`: what needs attention, and the ratings.

use std::time::Duration;

use anyhow::{Result, bail};
use mirror_deployment::OpenAccount;
use mirror_model::{LocationId, State, Time};
use mirror_query::{
    Attention, Columns, Day, Grouping, Queries, QueryError, Rating, RatingsQuery, Scope,
    SummarySettings,
};
use serde_json::{Value, json};

use crate::args::ListingArgs;
use crate::output::{OutputArgs, Printer, note};
use crate::target::{AllAccountsArgs, TargetArgs};

const PAGE_SIZE: usize = 200;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Broken connections, blocked locations, failed listings and posts, and unanswered poor reviews
    Attention(AttentionArgs),
    /// Count, average, stars and share answered, with the trend against the period before
    Ratings(RatingsArgs),
    /// Build the summaries behind reports afresh, from the records and the log
    Rebuild(TargetArgs),
}

#[derive(clap::Args)]
pub(crate) struct AttentionArgs {
    /// Only these locations
    #[arg(long, value_name = "ID,…", value_delimiter = ',')]
    location: Vec<LocationId>,

    #[command(flatten)]
    listing: ListingArgs,

    #[command(flatten)]
    accounts: AllAccountsArgs,
}

#[derive(clap::Args)]
pub(crate) struct RatingsArgs {
    /// A row for each location, day, week or month
    #[arg(long, value_name = "WHAT", default_value = "location")]
    by: Grouping,

    /// Only these locations
    #[arg(long, value_name = "ID,…", value_delimiter = ',')]
    location: Vec<LocationId>,

    /// The first day, in the account's time zone: a date (2026-03-02) or an age (30d)
    #[arg(long, value_name = "DAY")]
    since: Option<Day>,

    /// The last day
    #[arg(long, value_name = "DAY")]
    until: Option<Day>,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Attention(args) => attention(args).await,
        Command::Ratings(args) => ratings(args).await,
        Command::Rebuild(target) => {
            let account = target.open().await?;
            account.catch_up().await?;
            let queries = account.queries;
            queries.discard_summaries().await?;
            let as_they_are = SummarySettings::default();
            // The relay or a server may take over the work. This then only waits for them.
            while !queries.keep_summaries(&as_they_are, Time::MAX).await? {
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            note("Rebuilt the summaries.");
            Ok(())
        }
    }
}

/// Opens the mirror once its summaries are built. A directory's are waited for.
async fn summarized(account: &OpenAccount, args: &TargetArgs) -> Result<Queries> {
    let mut has_said_so = false;
    loop {
        account.catch_up().await?;
        if account.queries.is_summarized().await? {
            return Ok(account.queries.clone());
        }
        if args.mirror.data_dir.is_none() {
            bail!(
                "{}: the relay builds them in the minutes after `make deploy`, and `listings-mirror report rebuild` does it from here",
                QueryError::NotSummarized
            );
        }
        if !std::mem::replace(&mut has_said_so, true) {
            note("Waiting for `serve` to build the summaries that reports are read from…");
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

async fn attention(args: AttentionArgs) -> Result<()> {
    let mut accounts = Vec::new();
    for target in args.accounts.open(&args.listing.target).await? {
        accounts.push(summarized(&target, &args.listing.target).await?);
    }
    let mut columns = Columns::from_names(
        "alert kind id location_id location_name stores since title summary details quote advice link",
        "since title details",
    );
    if args.accounts.all_accounts {
        columns.all.insert(0, "account");
        columns.brief.insert(0, "account");
    }
    let mut printer = args.listing.output.printer(columns)?;
    for queries in &accounts {
        print_attention(queries, &args, &mut printer).await?;
    }
    printer.finish("Nothing needs attention.").map(drop)
}

async fn print_attention(
    queries: &Queries,
    args: &AttentionArgs,
    printer: &mut Printer,
) -> Result<()> {
    let (viewer, mut after) = (queries.seen_by(Scope::Account), None);
    while args.listing.wants_more(printer) {
        let page = viewer.attention(None, &args.location, after.as_deref(), PAGE_SIZE);
        let page = page.await?;
        for item in &page.items {
            let (mut whole, mut cells) = (json!(item), attention_cells(item, printer.is_table()));
            if args.accounts.all_accounts {
                whole["account"] = json!(queries.mirror().account());
                cells.insert("account".into(), whole["account"].clone());
            }
            if args.listing.wants_more(printer) {
                printer.row(&whole, &cells)?;
            }
        }
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    Ok(())
}

fn members(item: Value) -> State {
    serde_json::from_value(item).unwrap_or_default()
}

fn attention_cells(item: &Attention, is_table: bool) -> State {
    let stores = Vec::from_iter(item.stores.iter().map(|store| store.label()));
    let details = item.details.iter();
    let mut details = Vec::from_iter(details.map(|(label, value)| format!("{label}: {value}")));
    let mut cells = members(json!(item));
    if is_table {
        // One narrow column has to say the most that it can.
        if item.location_id.is_none() && !stores.is_empty() {
            details.insert(0, stores.join(", "));
        } else if let Some(quote) = item
            .quote
            .clone()
            .filter(|_| item.kind.dated_by().is_some())
        {
            details = vec![quote];
        }
        cells["since"] = item.since.date().to_string().into();
    }
    cells["stores"] = stores.join("; ").into();
    cells["details"] = details.join("; ").into();
    cells
}

async fn ratings(args: RatingsArgs) -> Result<()> {
    let query = RatingsQuery {
        locations: args.location,
        since: args.since,
        until: args.until,
        by: args.by,
    };
    let account = args.target.open().await?;
    let viewer = summarized(&account, &args.target)
        .await?
        .seen_by(Scope::Account);
    let ratings = viewer.ratings(&query).await?;

    let mut columns = Columns::from_names(
        "count average stars_1 stars_2 stars_3 stars_4 stars_5 answered share_answered previous_count previous_average trend",
        "count average trend share_answered",
    );
    let names: &[_] = match query.by {
        Grouping::Location => &["location_id", "location_name"],
        _ => &["period"],
    };
    columns.all = [names, &columns.all].concat();
    columns.brief = [names, &columns.brief].concat();
    let mut printer = args.output.printer(columns)?;
    for row in &ratings.data {
        printer.row(&json!(row), &rating_cells(row, printer.is_table()))?;
    }
    let is_table = printer.is_table();
    if printer.finish("No reviews with a rating found.")? > 0 && is_table {
        let zone = &ratings.time_zone;
        match (ratings.since, query.by) {
            (None, Grouping::Location) => note("With --since, it also shows the trend."),
            _ => note(format!("Days are those of the time zone {zone}.")),
        }
    }
    Ok(())
}

fn rating_cells(row: &Rating, is_table: bool) -> State {
    let mut cells = members(json!(row));
    for (stars, count) in &row.stars {
        cells.insert(format!("stars_{stars}"), json!(count));
    }
    if is_table {
        cells["average"] = json!(row.average.map(|stars| format!("{stars:.2}")));
        cells["trend"] = json!(row.trend.map(|stars| format!("{stars:+.2}")));
        let percent = |share: f64| format!("{:.0}%", share * 100.0);
        cells["share_answered"] = json!(row.share_answered.map(percent));
    }
    cells
}
