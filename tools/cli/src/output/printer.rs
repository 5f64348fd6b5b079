//! Writes rows in one format, as they come or, for `--sort`, once they have all come.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use mirror_model::State;
use mirror_query::text::{cell, count, spreadsheet_cell};
use serde::Serialize;
use serde_json::Value;

use super::format::Format;
use super::lines::{is_closed_pipe, note};
use super::sorted::Sorted;
use super::table::Table;
use super::text::json_line;
use super::workbook::{LONGEST_CELL, ROWS_PER_SHEET, Workbook};

type Out = BufWriter<Box<dyn Write>>;

pub(super) enum Sink {
    Table(Out, Table),
    Jsonl(Out),
    Json(Out),
    Csv(Box<csv::Writer<Out>>),
    Xlsx(Out, Box<Workbook>),
}

impl Sink {
    pub(super) fn new(
        out: Box<dyn Write>,
        format: Format,
        columns: &[&'static str],
        delimiter: u8,
    ) -> Result<Self> {
        let mut out = BufWriter::new(out);
        Ok(match format {
            Format::Table => Self::Table(out, Table::new(columns)),
            Format::Jsonl => Self::Jsonl(out),
            Format::Json => Self::Json(out),
            Format::Csv => {
                // Without a byte order mark, Excel reads the file in the machine's legacy encoding.
                out.write_all("\u{FEFF}".as_bytes())?;
                let mut csv = csv::WriterBuilder::new()
                    .delimiter(delimiter)
                    .terminator(csv::Terminator::CRLF)
                    .from_writer(out);
                csv.write_record(columns)?;
                Self::Csv(Box::new(csv))
            }
            Format::Xlsx => Self::Xlsx(out, Box::new(Workbook::new(columns, ROWS_PER_SHEET))),
        })
    }
}

/// As much of a row as its format prints.
pub(super) struct Line {
    /// Empty unless the format is JSON.
    json: String,
    /// Empty if it is.
    cells: Vec<Value>,
}

pub(crate) struct Printer {
    sink: Sink,
    columns: Vec<&'static str>,
    /// True when `--columns` was not given. JSON then shows each item whole, and not flattened.
    whole: bool,
    sorted: Option<Sorted<Line>>,
    rows: u64,
    outlives_reader: bool,
}

impl Printer {
    pub(super) fn new(
        sink: Sink,
        columns: Vec<&'static str>,
        whole: bool,
        sorted: Option<Sorted<Line>>,
    ) -> Self {
        Self {
            sink,
            columns,
            whole,
            sorted,
            rows: 0,
            outlives_reader: false,
        }
    }

    /// Prints an item whose own members are its columns.
    pub(crate) fn item(&mut self, item: &impl Serialize) -> Result<()> {
        let item = serde_json::to_value(item)?;
        self.row(&item, item.as_object().unwrap_or(&State::new()))
    }

    /// Prints one item. `flat` holds its values by column name.
    pub(crate) fn row(&mut self, item: &Value, flat: &State) -> Result<()> {
        let line = self.line(item, flat);
        match &mut self.sorted {
            Some(sorted) => sorted.push(flat, line),
            None => self.print(&line)?,
        }
        Ok(())
    }

    /// In a workbook, gives the rows that follow a sheet and columns of their own. That is left
    /// undone if the user has chosen columns or an order for all the rows.
    pub(crate) fn start_sheet(
        &mut self,
        name: &'static str,
        columns: Vec<&'static str>,
    ) -> Result<()> {
        if let Sink::Xlsx(_, workbook) = &mut self.sink
            && self.whole
            && self.sorted.is_none()
        {
            workbook.start_section(name, &columns)?;
            self.columns = columns;
        }
        Ok(())
    }

    /// Ignores a closed pipe from now on. A command that changes things calls this, so that
    /// `| head` cannot stop it half way.
    pub(crate) fn outlive_reader(&mut self) {
        self.outlives_reader = true;
    }

    pub(crate) fn is_table(&self) -> bool {
        matches!(self.sink, Sink::Table(..))
    }

    /// How many rows have been printed. Those that wait to be sorted have not.
    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        match &mut self.sink {
            Sink::Table(out, table) => table.flush(out).and_then(|()| out.flush()),
            Sink::Jsonl(out) | Sink::Json(out) | Sink::Xlsx(out, _) => out.flush(),
            Sink::Csv(csv) => csv.flush(),
        }
    }

    /// Ends the output and returns the number of rows. In place of an empty table, `if_empty` goes
    /// to standard error.
    pub(crate) fn finish(mut self, if_empty: &str) -> Result<u64> {
        for line in self.sorted.take().into_iter().flat_map(Sorted::into_rows) {
            self.print(&line)?;
        }
        let ended = self.write_end(if_empty);
        self.tolerate(ended)?;
        Ok(self.rows)
    }

    fn line(&self, item: &Value, flat: &State) -> Line {
        let value = |name: &&str| flat.get(*name).cloned().unwrap_or_default();
        let values = self.columns.iter().map(value);
        let (json, cells) = match self.sink {
            Sink::Jsonl(_) | Sink::Json(_) if self.whole => (json_line(item), Vec::new()),
            Sink::Jsonl(_) | Sink::Json(_) => {
                let chosen = self.columns.iter().copied().zip(values).collect();
                (json_line(&chosen), Vec::new())
            }
            Sink::Table(..) | Sink::Csv(_) | Sink::Xlsx(..) => (String::new(), values.collect()),
        };
        Line { json, cells }
    }

    fn print(&mut self, line: &Line) -> Result<()> {
        let written = self.write(line);
        self.rows += 1;
        self.tolerate(written)
    }

    fn write(&mut self, Line { json, cells }: &Line) -> Result<()> {
        match &mut self.sink {
            Sink::Jsonl(out) => writeln!(out, "{json}")?,
            Sink::Json(out) if self.rows == 0 => write!(out, "[\n{json}")?,
            Sink::Json(out) => write!(out, ",\n{json}")?,
            Sink::Csv(csv) => csv.write_record(cells.iter().map(spreadsheet_cell))?,
            Sink::Table(out, table) => table.push(out, cells.iter().map(cell).collect())?,
            Sink::Xlsx(_, workbook) => workbook.push(cells.iter())?,
        }
        Ok(())
    }

    fn write_end(&mut self, if_empty: &str) -> Result<()> {
        match (&mut self.sink, self.rows) {
            (Sink::Json(out), 0) => writeln!(out, "[]")?,
            (Sink::Json(out), _) => writeln!(out, "\n]")?,
            (Sink::Table(..), 0) => note(if_empty),
            (Sink::Xlsx(out, workbook), _) => {
                let cut = workbook.save(out)?;
                if cut > 0 {
                    note(format!(
                        "Cut to Excel's {LONGEST_CELL} characters: {}. --format jsonl has the whole text.",
                        count(cut, "cell")
                    ));
                }
            }
            _ => {}
        }
        Ok(self.flush()?)
    }

    fn tolerate(&self, written: Result<()>) -> Result<()> {
        match written {
            Err(error) if self.outlives_reader && is_closed_pipe(&error) => Ok(()),
            other => other,
        }
    }
}
