//! `export`: every record of every kind.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mirror_model::Kind;
use mirror_pipeline::{Listing, Store};
use mirror_query::{Columns, Rows};

use crate::output::{Format, OutputArgs, Printer, count, note};
use crate::target::TargetArgs;

#[derive(clap::Args)]
#[command(mut_arg("format", |format| format.default_value("jsonl")))]
pub(crate) struct Args {
    /// Write one file per kind here, each with its own columns, instead of printing
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let mirror = args.target.open().await?.mirror;
    if let Some(directory) = &args.out_dir {
        return to_files(mirror.store(), &args.output, directory).await;
    }
    let printer = args.output.printer(Columns::of_kinds(Kind::ALL))?;
    write(mirror.store(), Kind::ALL, printer).await.map(drop)
}

async fn to_files(store: &dyn Store, output: &OutputArgs, directory: &Path) -> Result<()> {
    ensure!(
        !output.has_columns(),
        "each kind has its own columns: drop --columns, or use `list KIND --columns`"
    );
    let extension = match output.format {
        Format::Csv => "csv",
        Format::Json => "json",
        Format::Jsonl => "jsonl",
        Format::Table => bail!("--out-dir writes files: use --format csv, json or jsonl"),
    };
    fs::create_dir_all(directory)
        .with_context(|| format!("could not create {}", directory.display()))?;
    for &kind in Kind::ALL {
        let path = directory.join(format!("{kind}.{extension}"));
        // Written under another name first, so that a failed export leaves the last good file.
        let draft = path.with_added_extension("partial");
        let failed = || format!("could not write {}", path.display());
        let file = File::create(&draft).with_context(failed)?;
        let printer = output.printer_to(Box::new(file), Columns::of_kinds(&[kind]))?;
        let written = write(store, &[kind], printer).await.with_context(failed)?;
        fs::rename(&draft, &path).with_context(failed)?;
        note(format!("{}: {}", path.display(), count(written, "record")));
    }
    Ok(())
}

async fn write(store: &dyn Store, kinds: &[Kind], mut printer: Printer) -> Result<u64> {
    for &kind in kinds {
        let mut rows = Rows::new(store, Listing::ById(kind));
        while let Some(row) = rows.try_next().await? {
            printer.row(&row.record.to_json(), &row.cells)?;
        }
    }
    printer.finish("The mirror is empty.")
}
