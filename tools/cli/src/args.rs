//! Arguments that several commands share.

use std::ffi::OsStr;
use std::str::FromStr;

use clap::builder::{PossibleValue, TypedValueParser};
use mirror_model::{InvalidInput, Kind, RecordKey};
use mirror_query::Columns;

use crate::output::{OutputArgs, Printer};
use crate::target::TargetArgs;

/// Reads a kind in any spelling, and offers the proper spellings to help and completions.
#[derive(Clone)]
pub(crate) struct KindParser;

impl TypedValueParser for KindParser {
    type Value = Kind;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Kind, clap::Error> {
        Kind::from_str.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Kind::ALL.iter().map(|kind| kind.name().into())))
    }
}

#[derive(clap::Args)]
pub(crate) struct KeyArgs {
    #[arg(value_parser = KindParser)]
    kind: Kind,

    /// The record's id, as `list` shows it
    id: String,
}

impl KeyArgs {
    pub(crate) fn parse(&self) -> Result<RecordKey, InvalidInput> {
        RecordKey::parse(self.kind, &self.id)
    }
}

// For a command that prints one record, or something about it.
#[derive(clap::Args)]
pub(crate) struct RecordArgs {
    #[command(flatten)]
    pub key: KeyArgs,

    #[command(flatten)]
    pub target: TargetArgs,

    #[command(flatten)]
    pub output: OutputArgs,
}

// For a command that prints a listing.
#[derive(clap::Args)]
pub(crate) struct ListingArgs {
    /// Stop after this many
    #[arg(long, value_name = "N")]
    limit: Option<u64>,

    #[command(flatten)]
    pub target: TargetArgs,

    #[command(flatten)]
    pub output: OutputArgs,
}

impl ListingArgs {
    pub(crate) fn printer(&self, columns: Columns) -> anyhow::Result<Printer> {
        self.output.printer_of_first(self.limit, columns)
    }

    pub(crate) fn wants_more(&self, printer: &Printer) -> bool {
        self.limit != Some(printer.rows())
    }
}

pub(crate) fn share(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.trim().parse().ok();
    number
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1, such as 0.3 for 30%")
}
