//! `backup`: writes a local mirror to one file.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use mirror_deployment::Config;
use mirror_server::{Backup, DataDir};

use crate::interrupt::remove_on_signal;
use crate::output::{note, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to write, or - for standard output. An earlier backup of this mirror is replaced
    file: PathBuf,
    /// Replace another mirror's backup too
    #[arg(long)]
    replace: bool,
    /// The mirror. A stack has point-in-time recovery instead
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let file = Some(args.file.as_path()).filter(|file| file.as_os_str() != "-");
    let backup = Backup::of(DataDir::open(&args.data_dir, Config::load()?)?, file);
    remove_on_signal(&backup.scratch)?;
    let Some(file) = file else {
        ensure!(
            !io::stdout().is_terminal(),
            "a backup cannot be shown in a terminal: name a file, or pipe it on"
        );
        let taken_at = backup.write_to(io::stdout()).await?;
        note(format!(
            "Wrote every webhook that was acknowledged before {taken_at}."
        ));
        return Ok(());
    };
    let taken_at = backup.write_to_file(file, args.replace).await?;
    Ok(say(format!(
        "Wrote {}, with every webhook that was acknowledged before {taken_at}.",
        file.display()
    ))?)
}
