//! `listings-mirror`: runs, inspects and repairs a mirror, in a directory or in a deployed stack.
//!
//! This crate reads arguments and prints results. A command finds its mirror through `target`, asks
//! `mirror-deployment` or `mirror-query` for what it needs, and prints through `output`. What `serve`
//! runs is in `mirror-server`.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod args;
mod commands;
mod connect;
mod consent;
mod demo;
mod filters;
mod interrupt;
mod listening;
mod mail;
mod output;
mod owner;
mod sender;
mod stack;
mod summaries;
mod target;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

use args::RecordArgs;
use commands::{
    account, alert, backup, changes, deliveries, destination, erase, explain, export, get, key,
    list, purge, replay, report, restore, send, serve, status, sync, web,
};

/// A correct copy of a Listings API account, and a feed of every change to it
#[derive(Parser)]
#[command(name = "listings-mirror", version, max_term_width = 100)]
enum Command {
    /// Watch lost webhooks being recovered, against a simulated vendor
    Demo(demo::Args),
    /// Receive webhooks and reconcile, in one process and with no AWS account
    ///
    /// Reads LISTINGSAPI_WEBHOOK_SECRET and LISTINGSAPI_KEY, or the files that the same names with
    /// _FILE give, or else what `secret set` has stored. Logs JSON to standard output.
    Serve(serve::Args),
    /// Sign payloads with LISTINGSAPI_WEBHOOK_SECRET and post them, as the vendor would
    Send(send::Args),
    /// List the records of one kind
    List(list::Args),
    /// Show one record
    Get(RecordArgs),
    /// Write out every record of every kind, deleted ones included
    Export(export::Args),
    /// List the webhooks that arrived, and what came of each
    Deliveries(deliveries::Args),
    /// List, follow or republish the changes
    Changes(changes::Args),
    /// Show everything that happened to one record, in order
    Explain(RecordArgs),
    /// See what needs attention, and the ratings by store or period
    #[command(subcommand)]
    Report(report::Command),
    /// Serve the console and the HTTP API of a directory or a stack from this machine
    Web(web::Args),
    /// Make and revoke the keys of the console and the HTTP API
    #[command(subcommand)]
    Key(key::Command),
    /// Read from the vendor now, within the budget
    Sync(sync::Args),
    /// Apply logged deliveries or dead letters again, without undoing newer state
    Replay(replay::Args),
    /// Remove a reviewer's name and text for good
    Erase(erase::Args),
    /// Remove a location with everything under it, and tell subscribers
    Purge(purge::Args),
    /// Send changes, webhooks and alerts to your receiver, Slack, Teams or email
    #[command(subcommand)]
    Destination(Box<destination::Command>),
    /// Forward webhooks to a receiver that you are developing, for as long as this runs
    Listen(Box<commands::listen::Args>),
    /// Check that alerts arrive
    #[command(subcommand)]
    Alert(alert::Command),
    /// Show the mirror's health; exits 1 if it is unhealthy
    Status(status::Args),
    /// Write a local mirror to one file, while `serve` runs or not
    Backup(backup::Args),
    /// Restore a backup, or finish a stack's point-in-time restore, and bring subscribers up to date
    Restore(restore::Args),
    /// Serve further vendor accounts from the same stack or directory
    #[command(subcommand)]
    Account(account::Command),
    /// Connect a new stack to Listings API
    Setup(connect::setup::Args),
    /// Set or rotate the signing secret or the API key
    Secret(connect::secret::Args),
    /// Find what is misconfigured or broken, and how to fix it
    Doctor(connect::doctor::Args),
    /// Print a shell's completion script
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// With glibc's, `serve` spends a fifth of its time on allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let matches = without_blank_variables(Command::command()).get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // A mirror's files hold reviews and secrets. What `export` writes is for others to read.
    #[cfg(unix)]
    if !matches!(command, Command::Export(_)) {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    }
    let ran = async {
        owner::check(&matches)?;
        run(command).await
    };
    match ran.await {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format!("error: {}", mirror_aws::describe(&*error)));
            ExitCode::FAILURE
        }
    }
}

/// Compose and systemd pass on a variable that has no value as a blank one, which means unset.
fn without_blank_variables(command: clap::Command) -> clap::Command {
    let is_blank =
        |name: &std::ffi::OsStr| std::env::var(name).is_ok_and(|it| it.trim().is_empty());
    command
        .mut_args(|arg| match arg.get_env().is_some_and(is_blank) {
            true => arg.env(None),
            false => arg,
        })
        .mut_subcommands(without_blank_variables)
}

/// Most commands succeed unless they return an error. The few that judge something choose the code.
async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Demo(args) => demo::run(args).await?,
        Command::Serve(args) => serve::run(args).await?,
        Command::Send(args) => send::run(args).await?,
        Command::List(args) => list::run(args).await?,
        Command::Get(args) => get::run(args).await?,
        Command::Export(args) => export::run(args).await?,
        Command::Deliveries(args) => deliveries::run(args).await?,
        Command::Changes(args) => changes::run(args).await?,
        Command::Explain(args) => explain::run(args).await?,
        Command::Report(command) => report::run(command).await?,
        Command::Web(args) => web::run(args).await?,
        Command::Key(command) => key::run(command).await?,
        Command::Sync(args) => return sync::run(args).await,
        Command::Replay(args) => return replay::run(args).await,
        Command::Erase(args) => erase::run(args).await?,
        Command::Purge(args) => purge::run(args).await?,
        Command::Destination(command) => destination::run(*command).await?,
        Command::Listen(args) => commands::listen::run(*args).await?,
        Command::Alert(command) => alert::run(command).await?,
        Command::Status(args) => return status::run(args).await,
        Command::Backup(args) => backup::run(args).await?,
        Command::Restore(args) => restore::run(args).await?,
        Command::Account(command) => account::run(command).await?,
        Command::Setup(args) => connect::setup::run(args).await?,
        Command::Secret(args) => connect::secret::run(args).await?,
        Command::Doctor(args) => return connect::doctor::run(args).await,
        Command::Completions { shell } => {
            // The generator panics if it cannot write, so it is given a buffer and not the pipe.
            let (mut command, mut script) = (Command::command(), Vec::new());
            clap_complete::generate(shell, &mut command, "listings-mirror", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
