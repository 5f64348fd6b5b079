//! `restore`: puts a backup into a directory, or finishes a stack's point-in-time restore.

mod args;
mod directory;
mod report;
mod stack;

use anyhow::Result;

pub(crate) use args::Args;

pub(crate) async fn run(args: Args) -> Result<()> {
    match &args.target.mirror.data_dir {
        Some(path) => directory::restore(&args, path).await,
        None => stack::finish(&args).await,
    }
}
