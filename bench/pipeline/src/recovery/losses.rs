//! The changes whose webhooks were lost, by the simulator's history, and how soon each was found.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use mirror_model::Change;
use serde_json::Value;
use vendor_simulator::{Fate, Key, Kind, Millis, Revision, Simulator};

/// `review` and `reply` are new ones. Their edits are found in another way, and so are kept apart.
pub(super) const KINDS: [&str; 8] = [
    "review",
    "reply",
    "location",
    "connected_account",
    "listing",
    "local_post",
    "review_edit",
    "reply_edit",
];

/// Milliseconds by kind. One that was never found counts as the longest.
#[derive(Default)]
pub(super) struct Delays(BTreeMap<String, Vec<Millis>>);

const NEVER: Millis = Millis::MAX;

struct Loss<'a> {
    key: &'a Key,
    kind: String,
    /// The step whose webhook was lost, and the record's later ones.
    steps: &'a [Revision],
}

impl Delays {
    /// Until the first change in the feed that has the record as it was at that step, or later.
    pub(super) fn in_feed(
        vendor: &Simulator,
        during: Range<Millis>,
        changes: Vec<Change>,
    ) -> Result<Self> {
        let mut by_record = BTreeMap::<Key, Vec<Change>>::new();
        for change in changes {
            let kind = serde_json::from_value(change.key.kind.name().into())?;
            let key = (kind, change.key.id.clone());
            by_record.entry(key).or_default().push(change);
        }
        Ok(Self::of(vendor, during, |Loss { key, steps, .. }| {
            let shows_it = |change: &&Change| {
                let after = Value::Object(change.after.clone());
                let mut past = steps
                    .iter()
                    .filter(|it| it.at <= change.changed_at.millis());
                past.any(|step| step.record.agrees_with(change.deleted, &after))
            };
            Some(
                by_record
                    .get(key)?
                    .iter()
                    .find(shows_it)?
                    .changed_at
                    .millis(),
            )
        }))
    }

    /// Until the poller first got an answer in which the record differed. A new or archived reply
    /// shows in its review's count.
    pub(super) fn by_poller(
        vendor: &Simulator,
        during: Range<Millis>,
        noticed: &BTreeMap<Key, Vec<Millis>>,
    ) -> Self {
        Self::of(vendor, during, |Loss { key, kind, steps }| {
            let review = steps[0]
                .record
                .state
                .get("parent_id")
                .and_then(Value::as_str);
            let review = review.filter(|_| kind == "reply" || steps[0].record.deleted);
            let keys = [Some((*key).clone()), review.map(|id| Kind::Review.key(id))];
            let times = keys.iter().flatten().filter_map(|key| noticed.get(key));
            times
                .flatten()
                .copied()
                .filter(|at| *at >= steps[0].at)
                .min()
        })
    }

    fn of(
        vendor: &Simulator,
        during: Range<Millis>,
        found_at: impl Fn(&Loss) -> Option<Millis>,
    ) -> Self {
        let mut delays = Self::default();
        for (key, history) in vendor.history() {
            for (index, step) in history.iter().enumerate() {
                let (before, steps) = history.split_at(index);
                if !during.contains(&step.at)
                    || !is_lost(key.0, step)
                    || is_undone(before.last(), steps)
                {
                    continue;
                }
                // A reply is announced once it is posted, and not while it is queued.
                let is_queued = |it: &Revision| {
                    it.record
                        .state
                        .get("status")
                        .is_some_and(|it| it == "created")
                };
                let is_new = before.iter().all(is_queued);
                let kind = match key.0 {
                    Kind::Review | Kind::Reply if !is_new => format!("{}_edit", key.0),
                    kind => kind.to_string(),
                };
                let loss = Loss { key, kind, steps };
                let delay = found_at(&loss).map_or(NEVER, |at| at - step.at);
                delays.0.entry(loss.kind).or_default().push(delay);
            }
        }
        delays.0.values_mut().for_each(|delays| delays.sort());
        delays
    }

    pub(super) fn count(&self, kind: &str) -> usize {
        self.0.get(kind).map_or(0, Vec::len)
    }

    /// `None` if none was lost, or if over one in twenty was never found.
    pub(super) fn p95_seconds(&self, kind: &str) -> Option<Millis> {
        let delays = self.0.get(kind)?;
        let p95 = delays[(delays.len() * 95).div_ceil(100) - 1];
        (p95 != NEVER).then(|| (p95 + 999) / 1000)
    }
}

/// A connected account's one event is sent for each of its locations, and so is hardly ever lost
/// whole. Its changes that have no event are found by the same sweep, and are timed too.
fn is_lost(kind: Kind, step: &Revision) -> bool {
    let is_sent = |(_, fate): &(&str, Fate)| matches!(fate, Fate::Sent { .. });
    (step.webhook_owed || kind == Kind::ConnectedAccount) && !step.webhooks.iter().any(is_sent)
}

/// A step that changes nothing, or that is later taken back, may leave REST nothing to show.
fn is_undone(before: Option<&Revision>, steps: &[Revision]) -> bool {
    let Some(before) = before.map(|before| &before.record) else {
        return steps.iter().any(|step| step.record.deleted);
    };
    let after = &steps[0].record.state;
    let names = before.state.keys().chain(after.keys());
    let changed = Vec::from_iter(names.filter(|name| before.state.get(*name) != after.get(*name)));
    steps.iter().map(|step| &step.record).any(|later| {
        let is_back = |name: &&String| later.state.get(*name) == before.state.get(*name);
        later.deleted == before.deleted && changed.iter().all(is_back)
    })
}
