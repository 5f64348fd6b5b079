//! Review stats: which periods a mirror must hold, and with what figures.

use serde_json::{Map, Value, json};

use super::{TruthRecord, pruned};
use crate::{
    Fate, Key, Millis, Simulator,
    stats::{Overview, Period, four_decimals},
    time::{self, DAY, HOUR},
};

const STATS_REACH: Millis = 30 * DAY;
const STATS_EXPECTED_AFTER: Millis = 6 * HOUR;
const STATS_REQUIRED_AFTER: Millis = 31 * HOUR;

impl Simulator {
    pub(crate) fn stats_keys(&self) -> impl Iterator<Item = Key> {
        let latest = time::floor(self.now - STATS_EXPECTED_AFTER, DAY);
        let periods = self.account.locations.keys().flat_map(move |location| {
            (0..STATS_REACH / DAY)
                .flat_map(move |ago| Period::ending(*location, latest - ago * DAY))
        });
        periods
            .filter(|period| period.start >= self.now - STATS_REACH)
            .map(Period::key)
    }

    pub(super) fn review_stats(&self, period: Period) -> Option<TruthRecord> {
        let location = self.account.locations.get(&period.location)?;
        if period.end() > self.now {
            return None;
        }
        let sent = matches!(self.snapshots.get(&period), Some((_, Fate::Sent { .. })));
        let snapshot = self.snapshot_state(period).filter(|_| sent);
        let state = snapshot.unwrap_or_else(|| overview_state(period, self.overview_now(period)));
        let optional = location.is_archived()
            || location.archival_scheduled_at.is_some()
            || self.now - period.end() < STATS_REQUIRED_AFTER
            || self.now - period.start > STATS_REACH;
        let location_id = Some(period.location.to_string());
        Some(TruthRecord {
            location_id,
            deleted: false,
            optional,
            dormant: false,
            state,
        })
    }

    /// Whether REST has failed to give a period's figures, and has not been owed another try.
    pub(crate) fn may_be_unavailable(&self, period: Period) -> bool {
        let told = &self.gateway.told;
        told.unavailable.contains(&period)
            || (self.now - period.start > STATS_REACH && told.ever_unavailable.contains(&period))
    }

    pub(crate) fn snapshot_state(&self, period: Period) -> Option<Map<String, Value>> {
        let mut state = self.snapshots.get(&period)?.0.clone();
        state["status"] = json!("snapshot");
        Some(pruned(state))
    }

    pub(crate) fn overview_now(&self, period: Period) -> Overview {
        Overview::of(&self.account, period.location, period.dates(), self.now)
    }
}

pub(crate) fn overview_state(period: Period, overview: Overview) -> Map<String, Value> {
    let mut state = stats_state(period, "overview");
    state.insert("total_reviews".into(), json!(overview.total));
    state.insert("new_reviews_in_period".into(), json!(overview.new));
    state.insert(
        "average_rating".into(),
        json!(four_decimals(overview.rating)),
    );
    state
}

pub(crate) fn stats_state(period: Period, status: &str) -> Map<String, Value> {
    let date = time::date(period.start);
    pruned(json!({"period": date, "granularity": period.granularity(), "status": status}))
}
