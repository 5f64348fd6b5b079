//! Promise 10: nothing crosses from one account to another.
//!
//! The other checks do much of this. Each account's records must equal its own vendor's truth, and
//! its calls must keep to its own budget.

use std::collections::BTreeSet;

use mirror_pipeline::LogEntry;
use mirror_pipeline::feed::{EntryKey, FeedStore};
use serde_json::Value;

use super::{Promise, Violation, alerts};
use crate::downstream::{Downstream, Receiver};

pub(super) async fn nothing_crossed(side: &Downstream, log: &[LogEntry]) -> Vec<Violation> {
    let (world, mut crossed) = (&side.world, Vec::new());
    let own = world.account();
    for record in world.store.all_records() {
        if record.account != *own {
            crossed.push(format!("the record {} of {}", record.key, record.account));
        }
    }

    let own_ids = [
        Some(world.plan.vendor.account_id),
        world.plan.vendor.webhook_account_id,
    ];
    let is_own_webhook = |body: &str| {
        let id = serde_json::from_str::<Value>(body).unwrap_or_default()["account_id"].as_u64();
        id.is_none() || own_ids.contains(&id)
    };
    for entry in log {
        let is_foreign_webhook =
            matches!(entry, LogEntry::Delivery(it) if !is_own_webhook(&it.body));
        if entry.account() != own || is_foreign_webhook {
            crossed.push(format!("the log entry {}", EntryKey::of(entry)));
        }
    }

    let logged = BTreeSet::from_iter(log.iter().map(EntryKey::of));
    for page in world.store.pages(0, usize::MAX).await.unwrap_or_default() {
        let strays = page.entries.iter().filter(|key| !logged.contains(key));
        crossed.extend(strays.map(|key| format!("the feed entry {key}")));
    }

    let owed_alerts = alerts::owed(world);
    for request in &side.seen().taken {
        let is_own = match request.to {
            Receiver::Changes => request.body.contains(&format!(r#""account":"{own}""#)),
            Receiver::Vendor => is_own_webhook(&request.body),
            Receiver::Chat => alerts::is_about_one_of(&owed_alerts, request),
        };
        if !is_own {
            crossed.push(format!("the message {}", request.body));
        }
    }
    let broken = |what| Promise::NothingCrosses.broken("", format!("{own} has {what}"));
    crossed.iter().map(broken).collect()
}
