//! Keeps root from leaving files in a service's directory that the service cannot read.

use std::path::PathBuf;

use anyhow::Result;
use clap::ArgMatches;

/// The commands that create or replace files in a directory. The others only use its database.
const FILE_WRITERS: [&str; 8] = [
    "serve",
    "secret",
    "restore",
    "erase",
    "purge",
    "alert",
    "account add",
    "account remove",
];

pub(crate) fn check(mut matches: &ArgMatches) -> Result<()> {
    let mut words = Vec::new();
    while let Some((word, rest)) = matches.subcommand() {
        words.push(word);
        matches = rest;
    }
    let words = words.join(" ");
    let directory = matches.try_get_one::<PathBuf>("data_dir").ok().flatten();
    match directory {
        Some(path) if FILE_WRITERS.iter().any(|it| words.starts_with(it)) => {
            mirror_server::ensure_owned(path)
        }
        _ => Ok(()),
    }
}
