//! `get`: one record.

use anyhow::{Context, Result};
use mirror_query::text::cell;
use mirror_query::{Columns, Row};

use crate::args::RecordArgs;
use crate::output::{Format, json_line, say};

pub(crate) async fn run(mut args: RecordArgs) -> Result<()> {
    let key = args.key.parse()?;
    let account = args.target.open().await?;
    let row = Row::get(account.mirror().store(), &key).await?.with_context(|| {
        let kind = key.kind;
        format!(
            "the mirror has no {key}: `list {kind}` shows the ids, and `sync {key}` asks the vendor"
        )
    })?;
    let columns = Columns::of_kinds(&[key.kind]);
    match args.output.format {
        Format::Table if !args.output.has_columns() => return print_in_full(&row, &columns),
        // One record is printed as an object, not as a list of one.
        Format::Json => args.output.format = Format::Jsonl,
        _ => {}
    }
    let mut printer = args.output.printer(columns)?;
    printer.row(&row.record.to_json(), &row.cells)?;
    printer.finish("").map(drop)
}

/// A line for each field that has a value, and then the record's notes.
fn print_in_full(Row { record, cells }: &Row, columns: &Columns) -> Result<()> {
    let width = columns.all.iter().map(|name| name.len()).max().unwrap_or(0);
    for &name in &columns.all {
        if let Some(value) = cells.get(name).filter(|value| !value.is_null()) {
            say(format!("{name:width$}  {}", cell(value)))?;
        }
    }
    for (event, payload) in &record.notes {
        match record.tracking.noted_at.get(event) {
            Some(time) => say(format!("\n{event}, received {time}"))?,
            None => say(format!("\n{event}"))?,
        }
        say(format!("  {}", json_line(payload)))?;
    }
    Ok(())
}
