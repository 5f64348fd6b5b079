//! `backup`: writes a local mirror to one file.

use std::path::PathBuf;

use anyhow::Result;
use mirror_server::DataDir;

use crate::output::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to write. An earlier backup there is replaced
    file: PathBuf,

    /// The mirror. A stack has point-in-time recovery instead
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let taken_at = mirror_server::backup(&DataDir::open(&args.data_dir)?, &args.file)?;
    let file = args.file.display();
    say(format!(
        "Wrote {file}, with every webhook that was acknowledged before {taken_at}."
    ))?;
    Ok(())
}
