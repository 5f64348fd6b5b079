//! Which backups a mirror, and its list of removals, is newer than.
//!
//! An id does not say that. A standby that was restored last week has the same id as today's
//! backup, and knows nothing of the days between. So each unbroken run of a mirror is a *history*.
//! A restore starts a new one, unless the tables that it finds went on from the backup and are whole.

use futures::TryStreamExt;
use mirror_model::{Kind, Time};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::list::{LINEAGE, Removal, Removals, Removed, parse};
use super::request::reapply;
use crate::feed::{Feed, MirrorId};
use crate::ledger::Ledger;
use crate::state::health;
use crate::{Listing, StoreResult, pages};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    pub mirror: MirrorId,
    /// The feed's epoch when this history began.
    history: u64,
    /// The histories of which the list has every removal, each from the time given.
    listed: Vec<(u64, Time)>,
    /// The histories that this one was restored from, each with the time of the backup.
    ancestors: Vec<(u64, Time)>,
}

impl Lineage {
    /// Whether this mirror went on from a backup, and so has all that the backup had.
    pub fn descends_from(&self, backup: &Self, taken_at: Time) -> bool {
        let passed_it =
            |(history, until): &(u64, Time)| *history == backup.history && taken_at <= *until;
        let is_later = self.history == backup.history || self.ancestors.iter().any(passed_it);
        self.mirror == backup.mirror && is_later
    }

    /// Whether its list has all that was removed after a backup was taken.
    pub fn lists_all_since(&self, backup: &Self, taken_at: Time) -> bool {
        let covers =
            |(history, since): &(u64, Time)| *history == backup.history && *since <= taken_at;
        self.mirror == backup.mirror && self.listed.iter().any(covers)
    }

    /// The history that begins when a backup of this one is restored. `survivor` is the lineage of
    /// a list that has all that was removed since.
    pub fn forked(mut self, taken_at: Time, survivor: Option<Self>, now: Time) -> Self {
        self.ancestors.push((self.history, taken_at));
        self.history = now.millis().unsigned_abs().max(self.history + 1);
        self.listed = survivor.map(|survivor| survivor.listed).unwrap_or_default();
        self.listed.push((self.history, Time::MIN));
        self
    }
}

impl Removals {
    /// `None` until the list has begun.
    pub async fn lineage(&self) -> StoreResult<Option<Lineage>> {
        let stored = self.store.document(LINEAGE).await?;
        stored.map(|item| parse(item.name, item.body)).transpose()
    }

    pub async fn lineage_of_spare_copy(&self) -> StoreResult<Option<Lineage>> {
        let mut items = self.spare_items().await?.into_iter();
        let stored = items.find(|(name, _)| name == LINEAGE);
        stored.map(|(name, body)| parse(name, body)).transpose()
    }

    pub async fn set_lineage(&self, lineage: &Lineage) -> StoreResult<()> {
        self.save(LINEAGE, &json!(lineage)).await
    }
}

/// The stored lineage, or else the one that a list would begin with now.
pub(crate) async fn lineage_of(ledger: &Ledger, feed: &Feed) -> StoreResult<Lineage> {
    if let Some(stored) = ledger.removals().lineage().await? {
        return Ok(stored);
    }
    let mirror = feed.begun_id(&ledger.settings.account).await?;
    let history = feed.epoch().await?;
    Ok(Lineage {
        mirror,
        history,
        listed: vec![(history, ledger.now())],
        ancestors: Vec::new(),
    })
}

/// Begins the list, unless that has been done. It takes in what an earlier release erased or purged,
/// and what the spare copy has: a new stack that adopts an old one's tables finds that there.
pub(crate) async fn begin(ledger: &Ledger, feed: &Feed) -> StoreResult<()> {
    let removals = ledger.removals();
    if removals.lineage().await?.is_some() {
        return Ok(());
    }
    let (found, has_records) = removals_in_records(ledger).await?;
    let mut lineage = lineage_of(ledger, feed).await?;
    if let Some(adopted) = removals.lineage_of_spare_copy().await?
        && adopted.mirror != lineage.mirror
    {
        // Without its records this is an empty replacement, and must not pass for the old mirror.
        if has_records {
            feed.adopt_id(&adopted.mirror).await?;
            lineage.mirror = adopted.mirror;
        }
        health::raise_version_floor(ledger).await?;
    }
    if removals.merge(found).await? {
        reapply(ledger).await?;
    }
    removals.set_lineage(&lineage).await
}

/// What the records show to have been erased or purged, and whether there are any records.
async fn removals_in_records(ledger: &Ledger) -> StoreResult<(Vec<Removal>, bool)> {
    let (mut found, mut has_records) = (Vec::new(), false);
    let mut live_locations = std::collections::BTreeSet::new();
    for kind in Kind::ALL {
        let mut records = pages::records(ledger.store(), Listing::ById(*kind));
        while let Some(record) = records.try_next().await? {
            has_records = true;
            let at = record.updated_at;
            if record.tracking.erased {
                let removed = Removed::Text {
                    record: record.key.clone(),
                };
                found.push(Removal { removed, at });
            }
            match record.location_id {
                Some(id) if record.is_purged() => {
                    found.push(Removal {
                        removed: Removed::Location { id },
                        at,
                    });
                }
                id => live_locations.extend(id),
            }
        }
    }
    let has_returned = |it: &Removal| matches!(&it.removed, Removed::Location { id } if live_locations.contains(id));
    found.retain(|removal| !has_returned(removal));
    Ok((found, has_records))
}
