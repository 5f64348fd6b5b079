//! `restore --stack`, for a stack that has been given a table from point-in-time recovery.
//!
//! Its `log` and `control` tables are never restored, so they know all that has happened since.

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use mirror_deployment::{OpenAccount, RestoredConfig, Settled, created_at};
use mirror_model::{HOUR, Outcome, Time};
use mirror_pipeline::{Clock, ConfigStore, Span, SystemClock, pages};
use mirror_store::DynamoConfig;

use super::{Args, report_emptied, report_records, report_settled};
use crate::output::{count, say};
use crate::stack::Stack;
use crate::target::Place;

pub(super) async fn finish(args: &Args) -> Result<()> {
    let place = args.target.place().await?;
    let Place::Deployed(stack) = &place else {
        return Ok(());
    };
    let current = stack.output("ConfigTable")?;
    ensure!(
        args.keys_from.as_deref() != Some(current),
        "--keys-from names the table that the stack uses now: give the one that it replaced"
    );
    // A config table of the stack's own making was not restored.
    let is_adopted = stack.optional_output("ConfigTableAdopted").is_some();
    let is_config_restored = is_adopted || args.keys_from.is_some();

    let deployment = place.deployment().await?;
    deployment.drop_purged_accounts().await?;
    // A table holds every account, so unless one is named, all have been restored.
    let mut places = vec![place.clone()];
    if args.target.account.is_none() {
        if is_config_restored {
            follow_secrets(&place, stack).await?;
        }
        for member in place.members().await? {
            places.push(place.of_account(&member.account)?);
        }
    }
    let (mut records, mut deliveries) = (0, 0);
    for place in places {
        let account = deployment.open(&place.account()?).await?;
        renew_spare_copy(&account).await?;
        if is_config_restored {
            report_settled(&place, &settle_config(&account, args).await?)?;
        }
        let restored_to = args.restored_to.unwrap_or(SystemClock.now());
        records += account
            .republish(restored_to, Some(&account.relay()))
            .await?;
        deliveries += apply_log(&account, args.restored_to.unwrap_or(Time::MIN)).await?;
    }
    if args.target.account.is_none() {
        deployment.note_tables().await?;
    } else if deployment.awaits_restore().await? {
        say("The stack serves nothing until `restore` has been run without --account.")?;
    }
    report_records(records)?;
    Ok(say(format!(
        "Applied {} from the log again.",
        count(deliveries, "delivery")
    ))?)
}

/// A restored config table has an old copy of the list of removals, or none for a newer account.
async fn renew_spare_copy(account: &OpenAccount) -> Result<()> {
    let (mirror, feed) = (account.mirror(), account.feed());
    account.complete_removals().await?;
    let lineage = mirror.lineage(feed).await?;
    Ok(mirror.removals().set_lineage(&lineage).await?)
}

async fn follow_secrets(place: &Place, stack: &Stack) -> Result<()> {
    let Some(secrets) = stack.further_secrets() else {
        return Ok(());
    };
    let secrets = secrets.load_by_account().await;
    let secrets = secrets.context(
        "could not read which accounts have a signing secret (needs secretsmanager:GetSecretValue)",
    )?;
    let mut labels = Vec::from_iter(
        place
            .members()
            .await?
            .into_iter()
            .map(|member| member.account),
    );
    labels.extend(secrets.keys().filter_map(|label| label.parse().ok()));
    let deployment = place.deployment().await?;
    for label in labels {
        let has_secret = secrets.contains_key(&label.to_string());
        if deployment
            .follow_secret(&label, has_secret, SystemClock.now())
            .await?
        {
            report_emptied(&place.of_account(&label)?)?;
        }
    }
    Ok(())
}

async fn settle_config(account: &OpenAccount, args: &Args) -> Result<Settled> {
    let restored_to = args.restored_to.unwrap_or(Time::MIN);
    let lineage = account.mirror().lineage(account.feed()).await?;
    let is_listed = lineage.lists_all_since(&lineage, restored_to)
        || args.keep_keys
        || args.keys_from.is_some();
    let config = RestoredConfig {
        restored_to,
        is_listed,
        keep_keys: args.keep_keys,
    };
    let mut settled = account.settle_config(config).await?;

    if let Some(table) = &args.keys_from {
        let newer = DynamoConfig::new(&account.store, table).configs("").await?;
        for item in account.config.configs("").await? {
            let is_kept = newer
                .iter()
                .any(|it| it.name == item.name && created_at(it) == created_at(&item));
            match item.name.split_once('#') {
                _ if is_kept => {}
                Some(("key", name)) => {
                    account.keys().revoke(&name.parse()?).await?;
                    settled.revoked_keys.push(name.parse()?);
                }
                Some(("destination", name)) => account.relay().remove(&name.parse()?).await?,
                _ => {}
            }
        }
    }
    Ok(settled)
}

/// Applies the webhooks that the restored records may lack. Returns how many there were.
async fn apply_log(account: &OpenAccount, since: Time) -> Result<u64> {
    // A webhook can wait in the queue before it is applied.
    let span = Span::since(since - HOUR);
    let (mut deliveries, mut applied) = (pages::deliveries(account.mirror().store(), span), 0);
    while let Some(delivery) = deliveries.try_next().await? {
        if delivery.outcome == Outcome::Applied {
            account.mirror().replay(&delivery).await?;
            applied += 1;
        }
    }
    Ok(applied)
}
