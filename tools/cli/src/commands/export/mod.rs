//! `export`: every record of every kind, printed, in files or in a database.

mod database;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mirror_deployment::OpenAccount;
use mirror_model::Kind;
use mirror_pipeline::Listing;
use mirror_query::{Columns, Rows};
use mirror_sql::Address;
use tempfile::TempPath;

use crate::output::{Format, OutputArgs, Printer, count, note};
use crate::target::{AllAccountsArgs, TargetArgs};

#[derive(clap::Args)]
#[command(mut_arg("format", |format| format.default_value("jsonl")))]
pub(crate) struct Args {
    /// Write one file per kind here, each with its own columns, instead of printing
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    // It is read by `Address` and not by clap, whose errors would quote its password.
    /// Bring a table for each kind up to date in sqlite:FILE or postgres://USER@HOST/DATABASE. Reads PGPASSWORD and libpq's other variables
    #[arg(long, value_name = "DATABASE", conflicts_with_all = ["out_dir", "format", "columns", "sort", "delimiter"])]
    to: Option<String>,

    /// With --to, the Postgres schema for the tables [default: the first in the search path]
    #[arg(long, value_name = "NAME", requires = "to")]
    schema: Option<String>,

    /// With --to, keep running and write each change as it happens
    #[arg(long, short, requires = "to")]
    follow: bool,

    /// With --to, overwrite the account's rows even if another mirror wrote them
    #[arg(long, requires = "to")]
    replace: bool,

    /// With --to, allow a database that is not encrypted, although it is not on this machine
    #[arg(long, requires = "to")]
    allow_http: bool,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    accounts: AllAccountsArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    if let Some(to) = &args.to {
        let address = Address::parse(to, args.allow_http).context("--to")?;
        let job = database::Job {
            address: address.in_schema(args.schema.as_deref())?,
            all_accounts: args.accounts.all_accounts,
            follow: args.follow,
            replace: args.replace,
        };
        return job.run(&args.target).await;
    }
    let accounts = args.accounts.open(&args.target).await?;
    if let Some(directory) = &args.out_dir {
        return to_files(&accounts, &args.output, directory).await;
    }
    let mut columns = Columns::of_kinds(Kind::ALL);
    if args.accounts.all_accounts {
        columns.brief.insert(0, "account");
    }
    write(&accounts, Kind::ALL, args.output.printer(columns)?)
        .await
        .map(drop)
}

async fn to_files(accounts: &[OpenAccount], output: &OutputArgs, directory: &Path) -> Result<()> {
    ensure!(
        !output.has_columns() && !output.is_sorted(),
        "each kind has its own columns: drop --columns and --sort, or give them to `list KIND`"
    );
    let extension = match output.format {
        Format::Csv => "csv",
        Format::Json => "json",
        Format::Jsonl => "jsonl",
        Format::Xlsx => "xlsx",
        Format::Table => bail!("--out-dir writes files: use --format csv, json, jsonl or xlsx"),
    };
    fs::create_dir_all(directory)
        .with_context(|| format!("could not create {}", directory.display()))?;
    for &kind in Kind::ALL {
        let path = directory.join(format!("{kind}.{extension}"));
        // Written under another name first, so that a failed export leaves the last good file.
        let failed = || format!("could not write {}", path.display());
        let draft = TempPath::try_from_path(path.with_added_extension("partial"))?;
        let file = File::create(&draft).with_context(failed)?;
        let printer = output.printer_to(Box::new(file), Columns::of_kinds(&[kind]))?;
        let written = write(accounts, &[kind], printer)
            .await
            .with_context(failed)?;
        draft.persist(&path).with_context(failed)?;
        note(format!("{}: {}", path.display(), count(written, "record")));
    }
    Ok(())
}

async fn write(accounts: &[OpenAccount], kinds: &[Kind], mut printer: Printer) -> Result<u64> {
    for &kind in kinds {
        printer.start_sheet(kind.name(), Columns::of_kinds(&[kind]).all)?;
        for account in accounts {
            let mut rows = Rows::new(account.mirror().store(), Listing::ById(kind));
            while let Some(row) = rows.try_next().await? {
                printer.row(&row.record.to_json(), &row.cells)?;
            }
        }
    }
    printer.finish("The mirror is empty.")
}
