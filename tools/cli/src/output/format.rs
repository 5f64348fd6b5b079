//! The formats that `--format` names.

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
    /// An Excel workbook, with typed cells
    Xlsx,
}

impl Format {
    pub(crate) fn is_spreadsheet(self) -> bool {
        matches!(self, Self::Csv | Self::Xlsx)
    }
}
