//! Prints rows for a terminal, a spreadsheet or a program.
//!
//! A command makes a [`Printer`] from its output flags and passes it one row at a time, so a listing
//! of any length takes little memory. Data goes to standard output, and remarks to standard error.

mod table;
mod text;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use mirror_model::State;
use mirror_query::Columns;
use mirror_query::text::{cell, one_line};
use serde::Serialize;
use serde_json::Value;

use table::Table;
pub(crate) use text::{count, json_line, span};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For reading; fits the terminal
    Table,
    /// One JSON object per line
    Jsonl,
    /// One JSON document
    Json,
    /// For spreadsheets
    Csv,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputArgs {
    /// How to print
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    pub format: Format,

    /// The columns to print, in order
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    columns: Vec<String>,

    /// What separates CSV cells. Excel expects ';' where decimals are written with a comma
    #[arg(long, value_parser = [",", ";"], default_value = ",")]
    delimiter: String,
}

impl OutputArgs {
    pub(crate) fn printer(&self, columns: Columns) -> Result<Printer> {
        self.printer_to(Box::new(io::stdout()), columns)
    }

    pub(crate) fn printer_to(&self, out: Box<dyn Write>, columns: Columns) -> Result<Printer> {
        let chosen = self.columns.iter().filter(|name| !name.trim().is_empty());
        let chosen = chosen.map(|name| columns.named(name));
        let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
        let whole = chosen.is_empty();
        let columns = match self.format {
            _ if !whole => chosen,
            Format::Table => columns.brief,
            _ => columns.all,
        };
        let mut out = BufWriter::new(out);
        let sink = match self.format {
            Format::Table => Sink::Table(out, Table::new(&columns)),
            Format::Jsonl => Sink::Jsonl(out),
            Format::Json => Sink::Json(out),
            Format::Csv => {
                // Without a byte order mark, Excel reads the file in the machine's legacy encoding.
                out.write_all("\u{FEFF}".as_bytes())?;
                let mut csv = csv::WriterBuilder::new()
                    .delimiter(self.delimiter.as_bytes()[0])
                    .terminator(csv::Terminator::CRLF)
                    .from_writer(out);
                csv.write_record(&columns)?;
                Sink::Csv(Box::new(csv))
            }
        };
        Ok(Printer {
            sink,
            columns,
            whole,
            rows: 0,
            outlives_reader: false,
        })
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
}

type Out = BufWriter<Box<dyn Write>>;

enum Sink {
    Table(Out, Table),
    Jsonl(Out),
    Json(Out),
    Csv(Box<csv::Writer<Out>>),
}

pub(crate) struct Printer {
    sink: Sink,
    columns: Vec<&'static str>,
    /// True when `--columns` was not given. JSON then shows each item whole, and not flattened.
    whole: bool,
    rows: u64,
    outlives_reader: bool,
}

impl Printer {
    /// Prints an item whose own members are its columns.
    pub(crate) fn item(&mut self, item: &impl Serialize) -> Result<()> {
        let item = serde_json::to_value(item)?;
        self.row(&item, item.as_object().unwrap_or(&State::new()))
    }

    /// Ignores a closed pipe from now on. A command that changes things calls this, so that
    /// `| head` cannot stop it half way.
    pub(crate) fn outlive_reader(&mut self) {
        self.outlives_reader = true;
    }

    fn tolerate(&self, written: Result<()>) -> Result<()> {
        match written {
            Err(error) if self.outlives_reader && is_closed_pipe(&error) => Ok(()),
            other => other,
        }
    }

    /// Prints one item. `flat` holds its values by column name.
    pub(crate) fn row(&mut self, item: &Value, flat: &State) -> Result<()> {
        let written = self.write(item, flat);
        self.rows += 1;
        self.tolerate(written)
    }

    fn write(&mut self, item: &Value, flat: &State) -> Result<()> {
        let cells = self.columns.iter();
        let cells = cells.map(|name| (*name, flat.get(*name).unwrap_or(&Value::Null)));
        let json = || match self.whole {
            true => json_line(item),
            false => json_line(&cells.clone().map(|(k, v)| (k, v.clone())).collect()),
        };
        match &mut self.sink {
            Sink::Jsonl(out) => writeln!(out, "{}", json())?,
            Sink::Json(out) if self.rows == 0 => write!(out, "[\n{}", json())?,
            Sink::Json(out) => write!(out, ",\n{}", json())?,
            Sink::Csv(csv) => {
                csv.write_record(cells.map(|(_, value)| text::spreadsheet_cell(value)))?
            }
            Sink::Table(out, table) => {
                table.push(out, cells.map(|(_, value)| cell(value)).collect())?
            }
        }
        Ok(())
    }

    pub(crate) fn is_table(&self) -> bool {
        matches!(self.sink, Sink::Table(..))
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        match &mut self.sink {
            Sink::Table(out, table) => table.flush(out).and_then(|()| out.flush()),
            Sink::Jsonl(out) | Sink::Json(out) => out.flush(),
            Sink::Csv(csv) => csv.flush(),
        }
    }

    /// Ends the output and returns the number of rows. In place of an empty table, `if_empty` goes
    /// to standard error.
    pub(crate) fn finish(mut self, if_empty: &str) -> Result<u64> {
        let mut ended = Ok(());
        match (&mut self.sink, self.rows) {
            (Sink::Json(out), 0) => ended = writeln!(out, "[]"),
            (Sink::Json(out), _) => ended = writeln!(out, "\n]"),
            (Sink::Table(..), 0) => note(if_empty),
            _ => {}
        }
        let ended = ended.and_then(|()| self.flush());
        self.tolerate(ended.map_err(Into::into))?;
        Ok(self.rows)
    }
}

/// A line on standard output. Unlike `println!`, it does not panic when the reader has gone.
pub(crate) fn say(line: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", line.as_ref())
}

/// A remark on standard error, apart from the data. Control characters are replaced, so it may
/// quote text that others wrote.
pub(crate) fn note(line: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", one_line(line.as_ref()));
}

/// Whether the error only means that our reader has gone, as `head` does once it has enough.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let io = match error.downcast_ref().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(io)) => Some(io),
        _ => error.downcast_ref::<io::Error>(),
    };
    io.is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe)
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
