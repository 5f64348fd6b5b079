//! `destination`: where the mirror sends its changes, the vendor's webhooks, alerts and records.
//!
//! These commands write to the mirror's tables, and its relay does the sending. Only `test` on a
//! directory, and `test --events`, send from this process.

mod setup;

use anyhow::{Result, bail, ensure};
use mirror_deployment::OpenAccount;
use mirror_model::Time;
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::{Columns, parse_since};
use mirror_relay::{DestinationName, DestinationType, Field, Hidden, Relay, Sample, Setup};
use serde_json::json;

use crate::output::{Format, OutputArgs, count, json_line, note, say};
use crate::summaries::summarized;
use crate::target::TargetArgs;
pub(crate) use setup::ReceiverArgs;
use setup::{Part, SetupArgs};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Start sending to a receiver, a chat, a mailbox or a database
    Add(AddArgs),
    /// Show each destination's state, and how much is waiting for it
    List {
        #[command(flatten)]
        target: TargetArgs,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Show the latest attempts, and what the receiver answered
    Attempts(Named),
    /// Send a test message; exits 1 if it is not taken
    Test(TestArgs),
    /// Change the URL, the filters or the alerts, and keep the position
    Edit(EditArgs),
    /// Stop sending, and keep the position
    Pause(Named),
    /// Go on at once with one that is paused, disabled or failing
    Resume(Named),
    /// Make a new signing secret. The old one signs beside it for a day
    Rotate(Named),
    /// Stop sending for good, and forget the URL and the secret
    Remove(Named),
    /// Send again what was sent since a time
    Resend(ResendArgs),
    /// Give up on the messages that are failing now
    Skip(Named),
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The destination's name: letters, digits, '-' or '_'
    #[arg(help_heading = None)]
    name: String,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
pub(crate) struct AddArgs {
    /// changes (signed by Standard Webhooks), vendor (the vendor's own webhooks), slack, teams, email or postgres
    #[arg(long = "type", value_name = "TYPE", default_value = "changes")]
    destination_type: DestinationType,

    /// Also send what happened since then: an age (90m, 7d), a UTC date or a time
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Time>,

    /// For postgres: overwrite this account's rows even if another mirror wrote them
    #[arg(long)]
    replace: bool,

    #[command(flatten)]
    setup: SetupArgs,

    #[command(flatten)]
    named: Named,
}

#[derive(clap::Args)]
pub(crate) struct EditArgs {
    /// Put these back to their defaults
    #[arg(long, value_name = "FLAG,…", value_delimiter = ',', ignore_case = true)]
    clear: Vec<Part>,

    /// For postgres: overwrite this account's rows even if another mirror wrote them
    #[arg(long)]
    replace: bool,

    #[command(flatten)]
    setup: SetupArgs,

    #[command(flatten)]
    named: Named,
}

#[derive(clap::Args)]
pub(crate) struct TestArgs {
    /// For vendor: send one of each event that can be rebuilt, about made-up records. It is meant for a staging receiver
    #[arg(long)]
    events: bool,

    /// For slack, teams and email: send the report on the last full week or month
    #[arg(long, conflicts_with = "events")]
    report: bool,

    /// Do not ask first
    #[arg(long, requires = "events")]
    yes: bool,

    #[command(flatten)]
    named: Named,
}

#[derive(clap::Args)]
pub(crate) struct ResendArgs {
    /// From this time on: an age (90m, 7d), a UTC date (2026-03-02) or a time (2026-03-02T09:14Z)
    #[arg(long, value_name = "WHEN", value_parser = since, required_unless_present = "failed")]
    since: Option<Time>,

    /// Only the messages that have failed, without waiting for their next retry
    #[arg(long)]
    failed: bool,

    #[command(flatten)]
    named: Named,
}

fn since(text: &str) -> Result<Time, mirror_query::InvalidTime> {
    parse_since(text, SystemClock.now())
}

/// A destination's name, and the mirror that it belongs to.
struct Opened {
    name: DestinationName,
    account: OpenAccount,
    relay: Relay,
}

impl Named {
    async fn open(&self) -> Result<Opened> {
        // A secret is printed only once, so nothing is done unless it can be.
        self.output.check_standard_output()?;
        let name = self.name.parse()?;
        let account = self.target.open().await?;
        let relay = account.relay();
        Ok(Opened {
            name,
            account,
            relay,
        })
    }
}

impl Opened {
    /// Says what was done, and has it take effect soon.
    async fn done(&self, remark: String) {
        note(remark);
        let host = self.account.deployment.host();
        if !host.is_running() {
            note("Nothing is sent until `listings-mirror serve` runs.");
        }
        host.wake_relay(std::slice::from_ref(self.account.label()))
            .await;
    }
}

pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Add(args) => add(args).await?,
        Command::List { target, output } => list(&target, &output).await?,
        Command::Attempts(named) => attempts(&named).await?,
        Command::Test(args) if args.events => test_events(&args).await?,
        Command::Test(args) => test(&args).await?,
        Command::Edit(args) => edit(args).await?,
        Command::Resend(args) => resend(&args).await?,
        Command::Rotate(named) => rotate(&named).await?,
        Command::Pause(named) => {
            let Opened { name, relay, .. } = named.open().await?;
            relay.pause(&name).await?;
            note(format!(
                "Paused {name}. What it has not got is kept for 30 days."
            ));
        }
        Command::Resume(named) => {
            let opened = named.open().await?;
            opened.relay.resume(&opened.name).await?;
            opened.done(format!("Resumed {}.", opened.name)).await;
        }
        Command::Remove(named) => {
            let Opened { name, relay, .. } = named.open().await?;
            relay.remove(&name).await?;
            note(format!("Removed {name}."));
        }
        Command::Skip(named) => {
            let opened = named.open().await?;
            let skipped = opened.relay.skip(&opened.name).await?;
            opened
                .done(format!("Gave up on {}.", count(skipped as u64, "message")))
                .await;
        }
    }
    Ok(())
}

async fn add(mut args: AddArgs) -> Result<()> {
    if args.replace {
        args.destination_type.check_takes(Field::Replace)?;
    }
    args.setup.read_input_if_asked()?;
    ensure!(
        args.setup.url.is_some() || args.destination_type == DestinationType::Email,
        "say where to send: add --url URL"
    );
    let mut setup = Setup::new(args.destination_type, "");
    args.setup.apply(&mut setup)?;
    let opened = args.named.open().await?;
    // Otherwise what was logged earlier, and is numbered later, would count as news.
    opened.account.number_pending().await?;
    let secret = opened.relay.add(&opened.name, setup, args.since).await?;
    if args.replace {
        opened.relay.replace_tables(&opened.name).await?;
    }
    print_secret(
        &args.named.output,
        &opened.name,
        args.destination_type,
        secret,
    )?;
    let name = &opened.name;
    if args.destination_type == DestinationType::Vendor && args.since.is_none() {
        let earlier = opened.relay.details(name).await?.summary.waiting;
        if earlier > 0 {
            note("The mirror is new, so it also gets the webhooks that have come so far.");
        }
    }
    opened
        .done(format!(
            "Added {name}. Try it with `listings-mirror destination test {name}`."
        ))
        .await;
    Ok(())
}

async fn rotate(named: &Named) -> Result<()> {
    let Opened { name, relay, .. } = named.open().await?;
    let secret = relay.rotate(&name).await?;
    print_secret(&named.output, &name, DestinationType::Changes, Some(secret))?;
    note("For a day, each message is signed with both the old secret and this one.");
    Ok(())
}

/// The secret is shown only here, so it is printed whole whatever the terminal's width.
fn print_secret(
    output: &OutputArgs,
    name: &DestinationName,
    destination_type: DestinationType,
    secret: Option<Hidden>,
) -> Result<()> {
    let secret = secret.as_ref().map(Hidden::expose);
    let row = json!({ "name": name, "type": destination_type, "secret": secret });
    match (output.format, secret) {
        (Format::Json | Format::Jsonl, _) => say(json_line(&row))?,
        (Format::Csv | Format::Xlsx, _) => {
            let names = "name type secret";
            output.print_all(Columns::from_names(names, names), &[row])?;
        }
        (Format::Table, Some(secret)) => {
            note("Give your receiver this signing secret. It is not shown again:");
            say(secret)?;
        }
        (Format::Table, None) => {}
    }
    Ok(())
}

async fn list(target: &TargetArgs, output: &OutputArgs) -> Result<()> {
    let mut printer = output.printer(Columns::from_names(
        "name type state waiting set_aside refused_incomplete last_success_at last_error filter alerts digest max_rating report",
        "name type state waiting last_success_at last_error",
    ))?;
    let account = target.open().await?;
    account.number_pending().await?;
    for row in account.relay().list().await? {
        printer.item(&row)?;
    }
    printer.finish("There are no destinations. Add one with `listings-mirror destination add`.")?;
    Ok(())
}

fn attempt_columns() -> Columns {
    Columns::from_names(
        "time message_id event origin status duration_ms error answer",
        "time event status duration_ms error answer",
    )
}

async fn attempts(named: &Named) -> Result<()> {
    let mut printer = named.output.printer(attempt_columns())?;
    let Opened { name, relay, .. } = named.open().await?;
    for attempt in relay.attempts(&name).await? {
        printer.item(&attempt)?;
    }
    printer
        .finish(&format!("Nothing has been sent to {name} yet."))
        .map(drop)
}

async fn test(TestArgs { named, report, .. }: &TestArgs) -> Result<()> {
    let Opened { name, account, .. } = named.open().await?;
    let mut sample = Sample::Plain;
    if *report {
        summarized(&account).await?;
        sample = Sample::Report;
    }
    let attempt = account.test_destination(&name, sample).await?;
    match named.output.format {
        Format::Json | Format::Jsonl => say(json_line(&json!(attempt)))?,
        _ => named.output.print_all(attempt_columns(), &[&attempt])?,
    }
    if let Some(error) = attempt.error {
        bail!("{name} did not take the test message: {error}");
    }
    Ok(())
}

async fn test_events(args: &TestArgs) -> Result<()> {
    let Opened { name, relay, .. } = args.named.open().await?;
    let own_type = relay.details(&name).await?.setup.destination_type();
    own_type.check_takes(Field::Events)?;
    let question =
        format!("Send {name} events about made-up records, which its receiver may store?");
    crate::consent::ask(args.yes, "sent", &[], &question)?;
    let (mut rows, mut refused) = (Vec::new(), Vec::new());
    for (attempt, missing) in relay.test_events(&name).await? {
        if attempt.error.is_some() && (missing.is_empty() || attempt.status.is_none()) {
            refused.push(attempt.event.clone());
        }
        let mut row = json!(attempt);
        row["missing"] = missing.into();
        rows.push(row);
    }
    let names = "event status error missing answer";
    (args.named.output).print_all(Columns::from_names(names, names), &rows)?;
    ensure!(
        refused.is_empty(),
        "{name} did not take {}",
        refused.join(", ")
    );
    note(format!("{name} took every event that has all of its ids."));
    Ok(())
}

async fn edit(mut args: EditArgs) -> Result<()> {
    let changes_setup = args.setup != SetupArgs::default() || !args.clear.is_empty();
    ensure!(
        changes_setup || args.replace,
        "say what to change, such as --url or --kind: see `listings-mirror destination edit --help`"
    );
    args.setup.read_input_if_asked()?;
    let opened = args.named.open().await?;
    let edit = |setup: &mut Setup| {
        args.clear.iter().for_each(|part| part.clear(setup));
        args.setup.apply(setup)
    };
    if changes_setup {
        opened.relay.edit(&opened.name, edit).await?;
    }
    if args.replace {
        opened.relay.replace_tables(&opened.name).await?;
    }
    opened.done(format!("Changed {}.", opened.name)).await;
    Ok(())
}

async fn resend(args: &ResendArgs) -> Result<()> {
    let opened = args.named.open().await?;
    let Opened { name, relay, .. } = &opened;
    let remark = match args.since {
        Some(since) if !args.failed => {
            relay.resend(name, since).await?;
            format!("{name} will get everything since {since} again.")
        }
        since => {
            let failed = relay
                .resend_failed(name, since.unwrap_or(Time::MIN))
                .await?;
            format!(
                "{} will be tried now.",
                count(failed as u64, "failed message")
            )
        }
    };
    opened.done(remark).await;
    Ok(())
}
