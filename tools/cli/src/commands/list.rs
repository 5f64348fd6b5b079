//! `list`: the records of one kind.

use anyhow::Result;
use mirror_model::Kind;
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::{Columns, Condition, RecordQuery, Row, Vocabulary};

use crate::args::{KindParser, ListingArgs};
use crate::filters::{PeriodArgs, StoreArgs, in_terms_of_flags};
use crate::output::{count, note};

/// How many of a field's words are named when nothing matches.
const WORDS_SHOWN: usize = 12;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_parser = KindParser)]
    kind: Kind,

    #[command(flatten)]
    stores: StoreArgs,

    /// Also those that are flagged deleted
    #[arg(long)]
    include_deleted: bool,

    /// Only where this holds, as in 'rating<=2'. One of = != < <= > >= ~ (contains); repeatable
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,

    #[command(flatten)]
    period: PeriodArgs,

    #[command(flatten)]
    listing: ListingArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let (kind, now) = (args.kind, SystemClock.now());
    let columns = Columns::of_kinds(&[kind]);
    let parse = |text: &String| Condition::parse(text, &columns, now).map_err(in_terms_of_flags);
    let query = RecordQuery {
        kind,
        include_deleted: args.include_deleted,
        conditions: args.conditions.iter().map(parse).collect::<Result<_>>()?,
        period: args.period.period()?,
    };
    query
        .conditions
        .iter()
        .try_for_each(Condition::check_type)?;
    let account = args.listing.target.open().await?;
    let locations = args.stores.locations(&account).await?;
    let mut printer = args.listing.printer(query.columns())?;

    let mut matches = query.list(account.mirror().store(), &locations);
    while args.listing.wants_more(&printer)
        && let Some(Row { record, mut cells }) = matches.try_next().await?
    {
        // A table has no column for the location's id, so the id stands in for a missing name.
        if printer.is_table() && cells["location_name"].is_null() {
            cells["location_name"] = cells["location_id"].clone();
        }
        printer.row(&record.to_json(), &cells)?;
    }
    printer.finish(&format!("No {kind} records found."))?;
    matches.vocabularies().map(describe).for_each(note);
    for (field, records) in matches.left_out {
        note(format!(
            "Left out for having no {field}: {}. `--where {field}=` lists such records.",
            count(records, "record")
        ));
    }
    Ok(())
}

/// `No status matches. The records have: success (40), incomplete (28).`
fn describe(vocabulary: &Vocabulary) -> String {
    let words = vocabulary.words();
    let shown = words.iter().take(WORDS_SHOWN);
    let mut shown = Vec::from_iter(shown.map(|(word, records)| format!("{word} ({records})")));
    if words.len() > WORDS_SHOWN {
        shown.push(format!("and {} more", words.len() - WORDS_SHOWN));
    }
    let (field, shown) = (vocabulary.field(), shown.join(", "));
    let remark = format!("No {field} matches. The records have: {shown}.");
    match vocabulary.guess() {
        Some(guess) => format!("{remark} Did you mean {guess}?"),
        None => remark,
    }
}
