//! `replay`: applies logged deliveries, or dead letters, again.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use aws_lambda_events::sqs::SqsMessage;
use futures::{StreamExt, TryStreamExt, stream};
use mirror_deployment::OpenAccount;
use mirror_model::Delivery;
use mirror_pipeline::StoreResult;
use mirror_query::{DeliveryFilter, find_delivery};

use super::deliveries;
use crate::filters::{DeliveryArgs, in_terms_of_flags};
use crate::output::{OutputArgs, Printer, count, exit_code, note, say};
use crate::target::TargetArgs;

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
    let account = args.target.open().await?;
    let filter = args.filter.filter(&account).await?;
    ensure!(
        args.dead_letters || !args.ids.is_empty() || filter != DeliveryFilter::default(),
        "say what to replay: ids from `deliveries`, a filter such as --since 2h or --outcome quarantined, or --dead-letters"
    );
    if args.dead_letters && args.dry_run {
        let mut letters = account.deployment.host().dead_letters(account.label())?;
        let waiting = count(letters.count().await?, "dead letter");
        say(format!("Would apply {waiting}."))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut printer = args.output.printer(deliveries::columns())?;
    printer.outlive_reader();
    let failures = if args.dead_letters {
        redrive(&account, printer).await?
    } else {
        replay(&account, &args.ids, &filter, args.dry_run, printer).await?
    };
    account.wake_reconciler();
    for failure in &failures {
        note(format!("error: {failure:#}"));
    }
    Ok(exit_code(failures.is_empty()))
}

/// Replays the deliveries that match the filter: among those named, or else in the whole log.
/// One failure does not stop the rest. Returns the failures.
async fn replay(
    account: &OpenAccount,
    ids: &[String],
    filter: &DeliveryFilter,
    dry_run: bool,
    mut printer: Printer,
) -> Result<Vec<anyhow::Error>> {
    let mirror = account.mirror();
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
    // Another account's are tried again last: a later one may show that their sender is this account.
    let mut strangers = Vec::new();
    let mut show = |delivery: &Delivery, replayed: StoreResult<Delivery>| {
        match replayed.with_context(|| format!("{} was not replayed", delivery.id)) {
            Ok(replayed) => deliveries::print(&mut printer, &replayed)?,
            Err(error) => failures.push(error),
        }
        anyhow::Ok(())
    };
    while let Some(delivery) = chosen.try_next().await? {
        if dry_run {
            show(&delivery, Ok(delivery.clone()))?;
            continue;
        }
        match account.queries.replay(&delivery).await {
            Ok(replayed) if replayed.is_from_stranger() => strangers.push(replayed),
            replayed => show(&delivery, replayed)?,
        }
    }
    for delivery in &strangers {
        show(delivery, account.queries.replay(delivery).await)?;
    }
    let total = count(printer.finish(deliveries::NONE_FOUND)?, "delivery");
    let verb = if dry_run { "Would replay" } else { "Replayed" };
    note(format!("{verb} {total}."));
    Ok(failures)
}

/// Applies each dead letter in this process, as the consumer would. If it were sent to the queue
/// again, the queue could drop it as a duplicate. Returns the failures.
async fn redrive(account: &OpenAccount, mut printer: Printer) -> Result<Vec<anyhow::Error>> {
    let deployment = &account.deployment;
    let owner = deployment
        .open(&deployment.host().queue_owner(account.label()))
        .await?;
    let further = deployment.accounts_beside(owner.mirror());
    let mut apply = async |letter: &SqsMessage| {
        match consumer::redrive(owner.mirror(), &further, letter).await? {
            Some(delivery) => deliveries::print(&mut printer, &delivery)?,
            None => note("A dead letter was dropped, because its account has been purged."),
        }
        anyhow::Ok(())
    };
    let mut failures = Vec::new();
    let is_applied = async |letter: &SqsMessage| {
        let Err(error) = apply(letter).await else {
            return true;
        };
        let id = letter.message_id.as_deref().unwrap_or_default();
        failures.push(error.context(format!("dead letter {id} stays in the queue")));
        false
    };
    deployment
        .drain_dead_letters(account.label(), None, is_applied)
        .await?;
    let applied = printer.finish("No dead letter was applied.")?;
    note(format!("Redrove {}.", count(applied, "dead letter")));
    Ok(failures)
}
