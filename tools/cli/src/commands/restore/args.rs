//! The flags of `restore`.

use std::path::PathBuf;

use mirror_model::Time;
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::parse_since;

use crate::target::TargetArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file from `backup`, for --data-dir
    #[arg(conflicts_with = "stack")]
    pub(super) file: Option<PathBuf>,

    /// The time to which the stack's table was restored. Alerts sent since then are not repeated
    #[arg(long, value_name = "WHEN", conflicts_with = "data_dir", value_parser = |text: &str| parse_since(text, SystemClock.now()))]
    pub(super) restored_to: Option<Time>,

    /// The config table that a restored one replaces. Only the keys and destinations that it no longer has are removed
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["data_dir", "keep_keys"])]
    pub(super) keys_from: Option<String>,

    /// Keep the restored API keys, even if there is no telling which have been revoked since
    #[arg(long)]
    pub(super) keep_keys: bool,
    /// Restore even if the directory holds another mirror
    #[arg(long, conflicts_with = "stack")]
    pub(super) replace: bool,

    #[command(flatten)]
    pub(super) target: TargetArgs,
}
