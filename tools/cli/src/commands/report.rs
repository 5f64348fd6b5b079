//! `report`: what needs attention, and the ratings.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use mirror_model::{Account, LocationId, State, Time};
use mirror_query::{
    Attention, Columns, Day, Grouping, QueryError, Rating, RatingsQuery, SummarySettings, Viewer,
};
use serde_json::{Value, json};

use crate::args::ListingArgs;
use crate::filters::StoreArgs;
use crate::output::{OutputArgs, Printer, note};
use crate::summaries::summarized;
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
    #[command(flatten)]
    stores: StoreArgs,

    #[command(flatten)]
    listing: ListingArgs,

    #[command(flatten)]
    accounts: AllAccountsArgs,
}

#[derive(clap::Args)]
pub(crate) struct RatingsArgs {
    /// A row for each location, tag, folder, state, day, week or month
    #[arg(long, value_name = "WHAT", default_value = "location")]
    by: Grouping,

    #[command(flatten)]
    stores: StoreArgs,

    /// The first day, in the account's time zone: a date (2026-03-02) or an age (30d)
    #[arg(long, value_name = "DAY")]
    since: Option<Day>,

    /// The last day
    #[arg(long, value_name = "DAY")]
    until: Option<Day>,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    accounts: AllAccountsArgs,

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

/// One account, and the stores that are asked for in it.
struct Subject {
    label: Account,
    viewer: Viewer,
    locations: Vec<LocationId>,
}

/// Among several accounts, a group need not be in each.
async fn subjects(
    target: &TargetArgs,
    accounts: &AllAccountsArgs,
    stores: &StoreArgs,
) -> Result<Vec<Subject>> {
    let (mut subjects, mut found) = (Vec::new(), BTreeSet::new());
    for account in accounts.open(target).await? {
        let (viewer, mut locations) = (summarized(&account).await?, Vec::new());
        for selector in &stores.location {
            match viewer.select(std::slice::from_ref(selector)).await {
                Err(QueryError::EmptyGroup(_)) => continue,
                selected => locations.extend(selected?),
            }
            found.insert(selector);
        }
        if stores.location.is_empty() || !locations.is_empty() {
            let label = account.label().clone();
            subjects.push(Subject {
                label,
                viewer,
                locations,
            });
        }
    }
    match stores.location.iter().find(|it| !found.contains(it)) {
        Some(group) => Err(QueryError::EmptyGroup(group.clone()).into()),
        None => Ok(subjects),
    }
}

/// With `--all-accounts`, every row says whose it is.
struct Rows {
    printer: Printer,
    has_account: bool,
}

impl Rows {
    fn new(output: &OutputArgs, mut columns: Columns, accounts: &AllAccountsArgs) -> Result<Self> {
        let has_account = accounts.all_accounts;
        if has_account {
            columns.all.insert(0, "account");
            columns.brief.insert(0, "account");
        }
        let printer = output.printer(columns)?;
        Ok(Self {
            printer,
            has_account,
        })
    }

    fn print(&mut self, subject: &Subject, mut whole: Value, mut cells: State) -> Result<()> {
        if self.has_account {
            whole["account"] = json!(subject.label);
            cells.insert("account".into(), json!(subject.label));
        }
        self.printer.row(&whole, &cells)
    }
}

async fn attention(args: AttentionArgs) -> Result<()> {
    let subjects = subjects(&args.listing.target, &args.accounts, &args.stores).await?;
    let columns = Columns::from_names(
        "alert kind id location_id location_name stores since title summary details quote advice link",
        "since title details",
    );
    let mut rows = Rows::new(&args.listing.output, columns, &args.accounts)?;
    for subject in &subjects {
        print_attention(subject, &args.listing, &mut rows).await?;
    }
    rows.printer.finish("Nothing needs attention.").map(drop)
}

async fn print_attention(subject: &Subject, listing: &ListingArgs, rows: &mut Rows) -> Result<()> {
    let (viewer, mut after) = (&subject.viewer, None);
    while listing.wants_more(&rows.printer) {
        let page = viewer.attention(None, &subject.locations, after.as_deref(), PAGE_SIZE);
        let page = page.await?;
        for item in &page.items {
            if listing.wants_more(&rows.printer) {
                let cells = attention_cells(item, rows.printer.is_table());
                rows.print(subject, json!(item), cells)?;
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
    let mut answers = Vec::new();
    for subject in subjects(&args.target, &args.accounts, &args.stores).await? {
        let query = RatingsQuery {
            locations: subject.locations.clone(),
            since: args.since,
            until: args.until,
            by: args.by,
        };
        answers.push((subject.viewer.ratings(&query).await?, subject));
    }

    let mut columns = Columns::from_names(
        "count average stars_1 stars_2 stars_3 stars_4 stars_5 answered share_answered previous_count previous_average trend",
        "count average trend share_answered",
    );
    let names: &[_] = match args.by {
        Grouping::Location => &["location_id", "location_name"],
        Grouping::Tag => &["tag"],
        Grouping::Folder => &["folder"],
        Grouping::State => &["state"],
        Grouping::Day | Grouping::Week | Grouping::Month => &["period"],
    };
    columns.all = [names, &columns.all].concat();
    columns.brief = [names, &columns.brief].concat();
    let mut rows = Rows::new(&args.output, columns, &args.accounts)?;
    let is_table = rows.printer.is_table();
    for (ratings, subject) in &answers {
        for row in &ratings.data {
            rows.print(subject, json!(row), rating_cells(row, is_table))?;
        }
    }
    if rows.printer.finish("No reviews with a rating found.")? > 0 && is_table {
        match &answers[..] {
            _ if args.since.is_none() && names != ["period"] => {
                note("With --since, it also shows the trend.");
            }
            [(only, _)] => note(format!(
                "Days are those of the time zone {}.",
                only.time_zone
            )),
            _ => note("Days are those of each account's time zone."),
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
        cells["share_answered"] = json!(row.percent_answered());
    }
    cells
}
