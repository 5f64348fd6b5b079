//! What `status` reports. It is serialized as it is, for `status --format json`.

use mirror_model::{Account, Family, Pace, Time, Unreadable};
use serde::Serialize;

use crate::WindowUse;

#[derive(Debug, Clone, Serialize)]
pub struct Status {
    pub account: Account,
    pub checked_at: Time,
    pub healthy: bool,
    /// Why it is not healthy, each with its fix.
    pub problems: Vec<String>,
    /// `set`, `missing`, `rejected` or `wrong_account`. A mirror with no key follows its webhooks, and is healthy.
    pub api_key: &'static str,
    pub pace: Pace,
    pub last_run_at: Option<Time>,
    pub last_delivery_at: Option<Time>,
    /// The start of the time that `deliveries`, `loss` and each family's `recovered` cover.
    pub counted_since: Time,
    pub deliveries: DeliveryCounts,
    pub loss: Loss,
    pub pending_reads: PendingReads,
    pub budget: Vec<WindowUse>,
    /// Set while a 429 is being waited out.
    pub paused_until: Option<Time>,
    pub families: Vec<FamilyStatus>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct DeliveryCounts {
    pub applied: u64,
    pub ignored: u64,
    pub quarantined: u64,
    pub last_quarantined_at: Option<Time>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Loss {
    pub recovered: u64,
    /// Those, less any from before the first webhook came, and less one for each that was quarantined.
    pub lost: u64,
    /// `lost` over that plus applied deliveries. Unset while both are zero.
    pub share: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct PendingReads {
    pub count: u64,
    pub failing: u64,
    pub earliest_due_at: Option<Time>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FamilyStatus {
    pub family: Family,
    /// Whether it is read over REST.
    pub enabled: bool,
    pub behind: bool,
    /// The oldest of its full sweeps' last complete passes. Unset until its backfill is done.
    pub last_complete_at: Option<Time>,
    /// How long a change can go unnoticed if its webhook is lost, at today's intervals: the most
    /// likely sort of change, and any. Unset unless the family is read.
    pub usually_stale_seconds: Option<u64>,
    pub most_stale_seconds: Option<u64>,
    pub recovered: u64,
    pub sweeps: Vec<SweepStatus>,
}

#[derive(Debug, Clone, Serialize)]
pub struct SweepStatus {
    pub name: &'static str,
    /// Its interval at present, which the pace and the budget set.
    pub every_seconds: u64,
    pub last_complete_at: Option<Time>,
    pub running: bool,
    pub behind: bool,
    /// A pass takes longer than the interval, so the budget cannot meet it.
    pub stretched: bool,
    /// The account's plan does not have what this sweep lists.
    pub not_offered: bool,
    /// Why a shortcut last left its work to the full sweep, if it did.
    pub fell_back: Option<String>,
    /// Set until its first pass has ended.
    pub backfill: Option<Backfill>,
    pub last_error: Option<String>,
    /// What its last pass left out, and what the running one and pending reads have so far.
    pub problems: Vec<Unreadable>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Backfill {
    /// Items of an account-wide list, or locations or brands.
    pub done: u64,
    pub total: Option<u64>,
    /// At the pace so far.
    pub estimated_seconds_left: Option<u64>,
}
