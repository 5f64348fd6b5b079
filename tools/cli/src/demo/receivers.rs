//! What an unchanged receiver got straight from the vendor, and what it got through the mirror.

use std::fmt::Display;
use std::io;

use anyhow::{Result, ensure};
use mirror_demo::{Forwarding, Owed};
use mirror_model::Family;

use super::summary::family_of;
use crate::output::{count, say};

fn print_row(name: &str, [owed, direct, mirrored]: [impl Display; 3]) -> io::Result<()> {
    say(format!("   {name:<13}{owed:>6}{direct:>27}{mirrored:>20}"))
}

/// Fails if either receiver was sent a bad signature.
pub(super) fn print(owed: &Owed, receivers: &Forwarding) -> Result<()> {
    let inboxes = [receivers.straight_from_vendor(), receivers.through_mirror()];
    let [direct, mirrored] = inboxes.each_ref().map(|inbox| owed.covered_by(inbox));
    let columns = [&owed.names(), &direct.received, &mirrored.received];

    say(format!(
        "{:>22}{:>47}",
        "events", "received, each counted once"
    ))?;
    print_row(
        "",
        ["owed", "straight from the vendor", "through the mirror"],
    )?;
    for &family in Family::ALL {
        let is_of_family = |event: &&&str| family_of(event) == Some(family);
        let row = columns.map(|events| events.iter().filter(is_of_family).count());
        print_row(family.name(), row)?;
    }
    let totals = columns.map(Vec::len);
    let [all, _, through_mirror] = totals;
    print_row("all events", totals)?;
    // Rounded down, so that 100% means every one.
    let share = |events: usize| format!("{}%", (events * 100).checked_div(all).unwrap_or(100));
    print_row("share", totals.map(share))?;
    say("   not counted:")?;
    for (name, direct, mirrored) in [
        ("  repeats", direct.repeated, mirrored.repeated),
        ("  never owed", direct.never_owed, mirrored.never_owed),
    ] {
        print_row(
            name,
            [String::new(), direct.to_string(), mirrored.to_string()],
        )?;
    }

    say(format!(
        "\n   Still missing through the mirror: {}. For {} of those, the receiver got a\n   \
         later event about the same record. An event that was never owed tells of a\n   \
         change that the vendor keeps quiet about, such as credentials that expire.\n   \
         docs/rebuilt-events.md says what is rebuilt, and what cannot be.\n",
        all - through_mirror,
        mirrored.overtaken,
    ))?;
    let refused = inboxes.iter().map(|inbox| inbox.refused).sum();
    ensure!(
        refused == 0,
        "the receiver refused {}",
        count(refused, "signature")
    );
    Ok(())
}
