//! What either kind of restore tells the user.

use anyhow::Result;
use mirror_deployment::Settled;

use crate::output::{count, say};
use crate::target::Target;

pub(super) fn report_records(records: u64) -> Result<()> {
    let records = count(records, "record");
    Ok(say(format!(
        "Published {records} again, under versions above any that a subscriber holds. Every sweep is due, and earlier cursors are refused."
    ))?)
}

pub(super) fn report_settled(target: &Target, settled: &Settled) -> Result<()> {
    if !settled.revoked_keys.is_empty() {
        let names = Vec::from_iter(settled.revoked_keys.iter().map(ToString::to_string)).join(", ");
        say(format!(
            "Revoked the keys that may have been revoked since the backup: {names}. Make new ones with {}.",
            target.command("key create NAME")
        ))?;
    }
    for name in &settled.paused_destinations {
        say(format!(
            "Paused destination {name}, which may have been removed or changed since the backup. If it is still right, run {}.",
            target.command(&format!("destination resume {name}"))
        ))?;
    }
    Ok(())
}

pub(super) fn report_emptied(target: &Target) -> Result<()> {
    Ok(say(format!(
        "The account {} was added after the backup. It is served again, but its settings, destinations and keys are lost.",
        target.label
    ))?)
}
