//! Prints rows for a terminal, a spreadsheet or a program.
//!
//! A command makes a [`Printer`] from its output flags and passes it one row at a time, so a listing
//! of any length takes little memory. Data goes to standard output, and remarks to standard error.

mod format;
mod lines;
mod printer;
mod sorted;
mod table;
mod text;
mod workbook;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use mirror_query::text::one_line;
use mirror_query::{Columns, Order};
use serde::Serialize;

pub(crate) use format::Format;
pub(crate) use lines::{is_closed_pipe, note, say};
pub(crate) use mirror_query::text::{count, span};
pub(crate) use printer::Printer;
use printer::Sink;
use sorted::Sorted;
use table::Table;
pub(crate) use text::json_line;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputArgs {
    /// How to print
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    pub format: Format,

    /// The columns to print, in order
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    columns: Vec<String>,

    /// Sort by these columns. Write -rating or rating:desc for the largest first
    #[arg(long, value_name = "NAME,…", allow_hyphen_values = true)]
    sort: Vec<String>,

    /// What separates CSV cells. Excel expects ';' where decimals are written with a comma
    #[arg(long, value_parser = [",", ";"], default_value = ",")]
    delimiter: String,
}

impl OutputArgs {
    pub(crate) fn printer(&self, columns: Columns) -> Result<Printer> {
        self.printer_of_first(None, columns)
    }

    /// With `--sort`, it prints only the first `limit` rows. Otherwise its caller stops at that.
    pub(crate) fn printer_of_first(&self, limit: Option<u64>, columns: Columns) -> Result<Printer> {
        self.check_standard_output()?;
        self.build(Box::new(io::stdout()), columns, limit)
    }

    pub(crate) fn printer_to(&self, out: Box<dyn Write>, columns: Columns) -> Result<Printer> {
        self.build(out, columns, None)
    }

    /// Refuses to write a workbook to a terminal.
    pub(crate) fn check_standard_output(&self) -> Result<()> {
        ensure!(
            self.format != Format::Xlsx || !io::stdout().is_terminal(),
            "a workbook cannot be shown in a terminal: add `> FILE.xlsx`"
        );
        Ok(())
    }

    fn build(&self, out: Box<dyn Write>, columns: Columns, limit: Option<u64>) -> Result<Printer> {
        let mut sorted = None;
        if self.is_sorted() {
            let order = Order::parse(&self.sort.join(","), &columns).context("--sort")?;
            sorted = Some(Sorted::new(order, limit));
        }
        let chosen = self.columns.iter().filter(|name| !name.trim().is_empty());
        let chosen = chosen.map(|name| columns.named(name));
        let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
        let whole = chosen.is_empty();
        let columns = match self.format {
            _ if !whole => chosen,
            Format::Table => columns.brief,
            _ => columns.all,
        };
        let sink = Sink::new(out, self.format, &columns, self.delimiter.as_bytes()[0])?;
        Ok(Printer::new(sink, columns, whole, sorted))
    }

    /// Prints items that are all at hand, and whose own members are their columns.
    pub(crate) fn print_all(&self, columns: Columns, items: &[impl Serialize]) -> Result<()> {
        let mut printer = self.printer(columns)?;
        items.iter().try_for_each(|item| printer.item(item))?;
        printer.finish("").map(drop)
    }

    pub(crate) fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    pub(crate) fn is_sorted(&self) -> bool {
        !self.sort.is_empty()
    }
}

pub(crate) fn exit_code(succeeded: bool) -> ExitCode {
    ExitCode::from(u8::from(!succeeded))
}

/// Prints a short table whose rows are all at hand.
pub(crate) fn table(
    columns: &[&'static str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    let (mut out, mut table) = (io::stdout(), Table::new(columns));
    for row in rows {
        table.push(&mut out, row.iter().map(|text| one_line(text)).collect())?;
    }
    table.flush(&mut out)
}
