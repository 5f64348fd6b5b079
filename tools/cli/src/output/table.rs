//! A table that is printed while its rows are still arriving.
//!
//! The first rows are held back to decide the widths of the columns. Later rows keep those widths.
//! On a terminal, cells are cut and columns dropped until the table fits.

use std::io::{self, Write};

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};

const SAMPLE_ROWS: usize = 200;
const GAP: &str = "  ";
/// A column is dropped rather than cut to less than this.
const NARROWEST: usize = 10;
/// In piped output cells are never cut. Padding stops at this width, so that one long cell does
/// not widen every row.
const WIDEST_PADDING: usize = 60;

pub(super) struct Table {
    columns: Vec<&'static str>,
    /// The terminal's width. Output that is piped is never cut.
    limit: Option<usize>,
    held: Vec<Vec<String>>,
    widths: Option<Vec<usize>>,
}

impl Table {
    pub(super) fn new(columns: &[&'static str]) -> Self {
        let stated = mirror_aws::variable("COLUMNS").and_then(|width| width.parse().ok());
        let measured = || Term::stdout().size_checked().map(|(_, width)| width.into());
        Self {
            columns: columns.to_vec(),
            limit: stated.or_else(measured).filter(|width| *width > 0),
            held: Vec::new(),
            widths: None,
        }
    }

    pub(super) fn push(&mut self, out: &mut impl Write, row: Vec<String>) -> io::Result<()> {
        self.held.push(row);
        match self.held.len() {
            SAMPLE_ROWS.. => self.flush(out),
            _ => Ok(()),
        }
    }

    pub(super) fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.widths.is_none() && !self.held.is_empty() {
            let header = self.columns.iter().map(|name| name.to_uppercase());
            self.held.insert(0, header.collect());
            self.widths = Some(self.fit());
        }
        let widths = self.widths.as_deref().unwrap_or_default();
        for row in self.held.drain(..) {
            let columns = widths.iter().zip(&self.columns);
            let cells = row.iter().zip(columns).map(|(text, (&width, name))| {
                let may_cut = self.limit.is_some() && !is_copied(name);
                let cut = may_cut && measure_text_width(text) > width;
                pad_str(text, width, Alignment::Left, cut.then_some("…"))
            });
            let line = cells.collect::<Vec<_>>().join(GAP);
            let line = line.trim_end();
            match self.limit.filter(|limit| measure_text_width(line) > *limit) {
                Some(limit) => writeln!(out, "{}", truncate_str(line, limit, "…"))?,
                None => writeln!(out, "{line}")?,
            }
        }
        Ok(())
    }

    /// Narrows the widest columns first, and drops the last ones when that is not enough.
    fn fit(&self) -> Vec<usize> {
        let widest = |column: usize| {
            let widths = self.held.iter().map(|row| measure_text_width(&row[column]));
            widths.max().unwrap_or_default()
        };
        let natural: Vec<_> = (0..self.columns.len()).map(widest).collect();
        let capped = |shown: usize, cap: usize| -> Vec<usize> {
            let cap_of = |name: &str| if is_copied(name) { usize::MAX } else { cap };
            let columns = natural.iter().zip(&self.columns).take(shown);
            Vec::from_iter(columns.map(|(&width, name)| width.min(cap_of(name))))
        };
        let Some(limit) = self.limit else {
            return capped(natural.len(), WIDEST_PADDING);
        };
        let total =
            |widths: &[usize]| widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1);
        let choices = (1..=natural.len())
            .rev()
            .flat_map(|shown| (NARROWEST..=limit).rev().map(move |cap| (shown, cap)));
        let mut widths = choices
            .map(|(shown, cap)| capped(shown, cap))
            .find(|widths| total(widths) <= limit)
            .unwrap_or_else(|| vec![limit]);
        if widths.len() < natural.len() {
            let hidden = self.columns[widths.len()..].join(", ");
            super::lines::note(format!("Too narrow for: {hidden}"));
        }
        // Any spare width goes to the last column, in case later rows are longer.
        let spare = limit - total(&widths);
        if let Some(last) = widths.last_mut() {
            *last += spare;
        }
        widths
    }
}

/// Whether people copy this column into other commands, so that it must never be cut.
fn is_copied(column: &str) -> bool {
    column == "id"
}
