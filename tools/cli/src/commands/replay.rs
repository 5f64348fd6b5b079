//! `replay`: applies logged deliveries, or dead letters, again.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use aws_lambda_events::sqs::SqsMessage;
use futures::{StreamExt, TryStreamExt, stream};
use mirror_model::Delivery;
use mirror_query::{DeliveryFilter, find_delivery};

use super::deliveries;
use crate::dead_letters;
use crate::filters::{DeliveryArgs, in_terms_of_flags};
use crate::output::{OutputArgs, Printer, count, exit_code, note, say};
use crate::target::{Place, Target, TargetArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ids from `deliveries`, or enough of their beginnings to tell them apart
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    #[command(flatten)]
    filter: DeliveryArgs,

    /// Instead, apply the deliveries that the consumer gave up on
    #[arg(long, conflicts_with_all = ["ids", "since", "until", "event", "kind", "location", "outcome"])]
    dead_letters: bool,

    /// Only show what would be applied
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filter.filter()?;
    ensure!(
        args.dead_letters || !args.ids.is_empty() || filter != DeliveryFilter::default(),
        "say what to replay: ids from `deliveries`, a filter such as --since 2h or --outcome quarantined, or --dead-letters"
    );
    let target = args.target.open().await?;
    if args.dead_letters && args.dry_run {
        let waiting = count(target.place.dead_letters().await?, "dead letter");
        say(format!("Would apply {waiting}."))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut printer = args.output.printer(deliveries::columns())?;
    printer.outlive_reader();
    let failures = if args.dead_letters {
        redrive(&target, printer).await?
    } else {
        replay(&target, &args.ids, &filter, args.dry_run, printer).await?
    };
    target.place.wake_reconciler();
    for failure in &failures {
        note(format!("error: {failure:#}"));
    }
    Ok(exit_code(failures.is_empty()))
}

/// Replays the deliveries that match the filter: among those named, or else in the whole log.
/// One failure does not stop the rest. Returns the failures.
async fn replay(
    target: &Target,
    ids: &[String],
    filter: &DeliveryFilter,
    dry_run: bool,
    mut printer: Printer,
) -> Result<Vec<anyhow::Error>> {
    let mirror = &target.mirror;
    let (mut named, mut failures) = (Vec::new(), Vec::new());
    for id in ids {
        match find_delivery(mirror.store(), id).await {
            Ok(delivery) if filter.matches(&delivery) => named.push(Ok(delivery)),
            Ok(_) => {}
            Err(error) => failures.push(in_terms_of_flags(error)),
        }
    }
    let mut chosen = match ids {
        [] => filter.list(mirror.store(), false).boxed(),
        _ => stream::iter(named).boxed(),
    };
    while let Some(delivery) = chosen.try_next().await? {
        if dry_run {
            deliveries::print(&mut printer, &delivery)?;
            continue;
        }
        let replayed = replay_one(target, &delivery).await;
        match replayed.with_context(|| format!("{} was not replayed", delivery.id)) {
            Ok(replayed) => deliveries::print(&mut printer, &replayed)?,
            Err(error) => failures.push(error),
        }
    }
    let total = count(printer.finish(deliveries::NONE_FOUND)?, "delivery");
    let verb = if dry_run { "Would replay" } else { "Replayed" };
    note(format!("{verb} {total}."));
    Ok(failures)
}

/// The log's stream passes over an entry that is rewritten, so it is put in the feed from here.
async fn replay_one(target: &Target, delivery: &Delivery) -> Result<Delivery> {
    let replayed = target.mirror.replay(delivery).await?;
    if target.has_relay() {
        target.feed().append_replayed(&replayed).await?;
    }
    Ok(replayed)
}

/// Applies each dead letter in this process, as the consumer would. If it were sent to the queue
/// again, the queue could drop it as a duplicate. Returns the failures.
async fn redrive(target: &Target, mut printer: Printer) -> Result<Vec<anyhow::Error>> {
    let failures = match &target.place {
        Place::Deployed(stack) => {
            // A stack's accounts share the queue, and each letter goes to its own.
            let first = Target::at(target.place.of_first_account()).await?.mirror;
            let (store, table) = (stack.store()?.1, stack.optional_output("ConfigTable"));
            let further = table.map(|table| store.further_accounts(table, &first));
            let apply = async |letter: &SqsMessage| {
                print_redriven(
                    &mut printer,
                    consumer::redrive(&first, further.as_ref(), letter).await?,
                )
            };
            dead_letters::drain_stack(stack, apply).await?
        }
        Place::Local(dir) => {
            let apply = async |letter: &SqsMessage| {
                print_redriven(
                    &mut printer,
                    consumer::redrive(&target.mirror, None, letter).await?,
                )
            };
            dead_letters::drain_local(&dir.queue()?, apply).await?
        }
    };
    let applied = printer.finish("No dead letter was applied.")?;
    note(format!("Redrove {}.", count(applied, "dead letter")));
    Ok(failures)
}

fn print_redriven(printer: &mut Printer, delivery: Option<Delivery>) -> Result<()> {
    match delivery {
        Some(delivery) => deliveries::print(printer, &delivery)?,
        None => note("A dead letter was dropped, because its account has been purged."),
    }
    Ok(())
}
