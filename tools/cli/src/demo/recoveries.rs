//! Matches a recovered change with the webhook that the vendor lost.

use std::collections::BTreeSet;
use std::io;

use mirror_model::{Change, Kind, Time};
use mirror_query::text::cell;
use vendor_simulator::{Fate, Simulator};

use super::summary::family_of;
use crate::output::{say, span};

const SHOWN_PER_FAMILY: usize = 2;
const VERIFICATION: &str = "google_verification_status";

pub(super) struct Recoveries {
    shown: BTreeSet<&'static str>,
}

impl Recoveries {
    pub(super) fn begin() -> io::Result<Self> {
        print_row("at", "lost webhook", "late by", "what REST showed")?;
        let shown = BTreeSet::new();
        Ok(Self { shown })
    }

    /// Prints the change, unless its event or enough of its family have been shown.
    pub(super) fn show(&mut self, change: &Change, vendor: &Simulator) -> io::Result<()> {
        let of_family = self
            .shown
            .iter()
            .filter(|event| family_of(event) == Some(change.key.kind.family()));
        if of_family.count() < SHOWN_PER_FAMILY
            && let Some((event, lost_at)) = lost_webhook(change, vendor)
            && self.shown.insert(event)
        {
            let (time_of_day, delay) = (
                &change.changed_at.to_string()[11..16],
                change.changed_at.since(lost_at),
            );
            print_row(time_of_day, event, &span(delay), &finding(change))?;
        }
        Ok(())
    }
}

fn print_row(time: &str, event: &str, delay: &str, finding: &str) -> io::Result<()> {
    say(format!("   {time:<7}{event:<39}{delay:>8}  {finding}"))
}

fn lost_webhook(change: &Change, vendor: &Simulator) -> Option<(&'static str, Time)> {
    let kind = serde_json::from_value(change.key.kind.name().into()).ok()?;
    let revisions = vendor.history().get(&(kind, change.key.id.clone()))?;
    let latest = revisions.iter().rfind(|revision| revision.webhook_owed)?;
    let (event, _) = latest.webhooks.iter().find(|(event, fate)| {
        *fate == Fate::Dropped && family_of(event) == Some(change.key.kind.family())
    })?;
    Some((event, Time::from_millis(latest.at)))
}

fn finding(change: &Change) -> String {
    let field = |name: &str| change.after.get(name).map(cell);
    let touches = |name: &str| change.changed.iter().any(|changed| changed == name);
    let words = match change.key.kind {
        _ if change.deleted => Some("it is deleted".into()),
        Kind::Review => field("rating").map(|stars| format!("a {stars}-star review")),
        Kind::Reply => Some("the reply".into()),
        Kind::ReviewStats => Some("the figures".into()),
        Kind::Location if change.before.is_none() => Some("a new location".into()),
        Kind::Location if touches(VERIFICATION) => {
            field(VERIFICATION).map(|word| format!("status {word}"))
        }
        Kind::Location => change.changed.first().map(|name| format!("new {name}")),
        _ => field("status").map(|word| format!("status {word}")),
    };
    words.unwrap_or_else(|| format!("the {}", change.key.kind))
}
