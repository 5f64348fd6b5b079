//! An Excel workbook, in which every cell has a type and so nothing is left to Excel's guess.
//!
//! Text is always written as text, so a postcode keeps its zero and a review is never a formula.
//! Rows wait in temporary files and not in memory.

use std::io::{self, Seek, Write};

use anyhow::{Context, Result};
use mirror_model::{DAY, FieldType, Time};
use mirror_query::column_type;
use mirror_query::text::{plain, printable_lines};
use rust_xlsxwriter::{Format, Worksheet};
use serde_json::Value;

/// Excel's limit, less the header. Further rows go on another sheet.
pub(super) const ROWS_PER_SHEET: u32 = 1_048_575;
/// Excel's limit, in UTF-16 units.
pub(super) const LONGEST_CELL: usize = 32_767;
/// Excel keeps 15 digits of a number.
const LARGEST_EXACT: u64 = 999_999_999_999_999;
/// Excel counts days from the end of 1899.
const DAYS_BEFORE_1970: f64 = 25_569.0;

pub(super) struct Workbook {
    book: rust_xlsxwriter::Workbook,
    rows_per_sheet: u32,
    section: Section,
    time_format: Format,
    date_format: Format,
    cells_cut: u64,
}

/// Rows with the same columns. They take one sheet, or more if there are too many.
#[derive(Default)]
struct Section {
    name: &'static str,
    columns: Vec<(&'static str, Option<FieldType>)>,
    sheets: u32,
    rows_on_sheet: u32,
}

impl Workbook {
    pub(super) fn new(columns: &[&'static str], rows_per_sheet: u32) -> Self {
        Self {
            book: rust_xlsxwriter::Workbook::new(),
            rows_per_sheet,
            section: Section::new("Sheet", columns),
            time_format: Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
            date_format: Format::new().set_num_format("yyyy-mm-dd"),
            cells_cut: 0,
        }
    }

    /// Puts the rows that follow on a sheet of this name. It exists even if none do.
    pub(super) fn start_section(
        &mut self,
        name: &'static str,
        columns: &[&'static str],
    ) -> Result<()> {
        self.section = Section::new(name, columns);
        self.add_sheet()
    }

    pub(super) fn push<'a>(&mut self, values: impl Iterator<Item = &'a Value>) -> Result<()> {
        if self.section.sheets == 0 || self.section.rows_on_sheet == self.rows_per_sheet {
            self.add_sheet()?;
        }
        self.section.rows_on_sheet += 1;
        let row = self.section.rows_on_sheet;
        let sheet = self.book.worksheets_mut().last_mut().context("no sheet")?;
        for (column, (value, (_, field_type))) in (0..).zip(values.zip(&self.section.columns)) {
            match Cell::of(value, *field_type) {
                Cell::Empty => continue,
                Cell::Flag(flag) => sheet.write_boolean(row, column, flag),
                Cell::Number(number) => sheet.write_number(row, column, number),
                Cell::Time(days) => {
                    sheet.write_number_with_format(row, column, days, &self.time_format)
                }
                Cell::Date(days) => {
                    sheet.write_number_with_format(row, column, days, &self.date_format)
                }
                Cell::Text(mut text) => {
                    self.cells_cut += u64::from(cut_to_fit(&mut text));
                    sheet.write_string(row, column, text)
                }
            }?;
        }
        Ok(())
    }

    /// Writes the whole workbook, and returns how many cells were too long and were cut.
    pub(super) fn save(&mut self, out: &mut impl Write) -> Result<u64> {
        if self.section.sheets == 0 {
            self.add_sheet()?;
        }
        // By way of a file, so that a closed pipe is an ordinary error and not the library's.
        let mut file = tempfile::tempfile()?;
        self.book.save_to_writer(&mut file)?;
        file.rewind()?;
        io::copy(&mut file, out)?;
        Ok(self.cells_cut)
    }

    fn add_sheet(&mut self) -> Result<()> {
        let section = &mut self.section;
        (section.sheets, section.rows_on_sheet) = (section.sheets + 1, 0);
        let sheet = (self.book.add_worksheet_with_constant_memory())
            .context("could not make a temporary file for the workbook: check TMPDIR")?;
        match section.sheets {
            1 => sheet.set_name(section.name)?,
            number => sheet.set_name(format!("{} {number}", section.name))?,
        };
        write_header(sheet, &section.columns)
    }
}

impl Section {
    fn new(name: &'static str, columns: &[&'static str]) -> Self {
        let columns = columns.iter().map(|name| (*name, column_type(name)));
        Self {
            name,
            columns: columns.collect(),
            ..Self::default()
        }
    }
}

fn write_header(sheet: &mut Worksheet, columns: &[(&str, Option<FieldType>)]) -> Result<()> {
    let bold = Format::new().set_bold();
    for (column, (name, field_type)) in (0..).zip(columns) {
        // A time that does not fit its column is shown as ####.
        let least = match field_type {
            Some(FieldType::Flag | FieldType::Integer | FieldType::Number) => 8,
            _ => 20,
        };
        sheet.set_column_width(column, (name.len() as u32 + 2).max(least))?;
        sheet.write_string_with_format(0, column, *name, &bold)?;
    }
    sheet.set_freeze_panes(1, 0)?;
    Ok(())
}

enum Cell {
    Empty,
    Flag(bool),
    Number(f64),
    /// In Excel's days, in UTC.
    Time(f64),
    Date(f64),
    Text(String),
}

impl Cell {
    fn of(value: &Value, field_type: Option<FieldType>) -> Self {
        let is_exact = value
            .as_f64()
            .is_some_and(|number| number.abs() <= LARGEST_EXACT as f64);
        match (value, field_type) {
            (Value::Null, _) => Self::Empty,
            (Value::Bool(flag), _) => Self::Flag(*flag),
            (Value::Number(number), _) if is_exact && let Some(number) = number.as_f64() => {
                Self::Number(number)
            }
            (Value::String(text), Some(FieldType::Time | FieldType::Date))
                if let Ok(time) = text.parse::<Time>() =>
            {
                let days = DAYS_BEFORE_1970 + time.since(Time::MIN).div_duration_f64(DAY);
                match text.contains(':') {
                    true => Self::Time(days),
                    false => Self::Date(days),
                }
            }
            _ => Self::Text(printable_lines(&plain(value))),
        }
    }
}

/// Returns whether it had to be cut.
fn cut_to_fit(text: &mut String) -> bool {
    if text.encode_utf16().count() <= LONGEST_CELL {
        return false;
    }
    let mut units = 0;
    text.retain(|c| {
        units += c.len_utf16();
        units < LONGEST_CELL
    });
    text.push('…');
    true
}
