//! Loads the stored records that a read is compared with.
//!
//! Nearly all that a sweep sees is as the mirror has it. So a sweep first skims the records, which
//! DynamoDB bills at half the price, and then loads properly only those that may need a write.
//!
//! A skimmed copy may lack a write of a moment ago. The sweep then passes the record over, as it
//! would if that write had come a moment later.

use std::collections::BTreeSet;

use mirror_model::{Observation, Record, RecordKey};

use crate::ledger::{Ledger, Records};
use crate::store::StoreResult;

/// What a read is likely to show.
pub(super) enum Expecting {
    /// It follows a webhook or a request, or is part of an import.
    Changes,
    FewChanges {
        /// Records that this step has skimmed already.
        skimmed: Records,
    },
}

/// The records that applying `found` needs, those of `wanted` as they are now, and those of
/// `looked_up`, which are only looked at.
pub(super) async fn load(
    ledger: &Ledger,
    expecting: Expecting,
    found: &[Observation],
    mut wanted: BTreeSet<RecordKey>,
    looked_up: BTreeSet<RecordKey>,
) -> StoreResult<Records> {
    let mut all = looked_up;
    all.extend(found.iter().flat_map(with_parent));
    // A record takes part of its state from its source, so an old copy could undo a change.
    wanted.extend(found.iter().filter_map(Observation::source));
    let Expecting::FewChanges {
        skimmed: mut records,
    } = expecting
    else {
        wanted.extend(all);
        return ledger.load(wanted).await;
    };

    let mut to_skim = &all - &wanted;
    to_skim.retain(|key| !records.contains_key(key));
    records.extend(ledger.skim(to_skim).await?);
    records.retain(|_, record| record.confirmed() && record.tracking.unannounced.is_none());
    let is_news = |seen: &&Observation| !records.get(&seen.key).is_some_and(|it| shows(seen, it));
    let news = Vec::from_iter(found.iter().filter(is_news));
    wanted.extend(news.iter().flat_map(|seen| with_parent(seen)));
    // The webhook that explains a review's change may be waiting on one of its replies.
    let containers = BTreeSet::from_iter(news.iter().map(|seen| &seen.key));
    for seen in found {
        if seen.parent().is_some_and(|it| containers.contains(&it)) {
            wanted.insert(seen.key.clone());
        }
    }
    wanted.extend(all.into_iter().filter(|key| !records.contains_key(key)));
    records.extend(ledger.load(wanted).await?);
    Ok(records)
}

fn with_parent(seen: &Observation) -> impl Iterator<Item = RecordKey> {
    [Some(seen.key.clone()), seen.parent()]
        .into_iter()
        .flatten()
}

/// Whether the read shows the record as it is stored.
fn shows(seen: &Observation, record: &Record) -> bool {
    let has_moved = seen.location_id.is_some() && seen.location_id != record.location_id;
    record.holds(&seen.fields) && !has_moved && !record.tracking.gone
}
