//! `restore --stack`, for a stack that has been given a table from point-in-time recovery.

use anyhow::Result;
use mirror_deployment::TableRestore;

use super::args::Args;
use super::report::{report_emptied, report_records, report_settled};
use crate::output::{count, say};
use crate::target::Target;

pub(super) async fn finish(args: &Args) -> Result<()> {
    let stack = args.target.mirror.stack().await?;
    let target = Target::on_stack(&stack)?;
    let restore = TableRestore {
        account: args.target.account.clone(),
        restored_to: args.restored_to,
        keys_from: args.keys_from.clone(),
        keep_keys: args.keep_keys,
    };
    let restored = restore.finish(&stack, &target.deployment).await?;
    for label in &restored.emptied {
        report_emptied(&target.of_account(label))?;
    }
    for (label, settled) in &restored.settled {
        report_settled(&target.of_account(label), settled)?;
    }
    report_records(restored.records)?;
    let deliveries = count(restored.deliveries, "delivery");
    say(format!("Applied {deliveries} from the log again."))?;
    if target.deployment.awaits_restore().await? {
        say("The stack serves nothing until `restore` has been run without --account.")?;
    }
    Ok(())
}
