//! Remembers which records a pass's lists have shown, so that the audit can find the others.
//!
//! A pass may span many runs and a million records, so each is stored as a six-byte hash. A mistake
//! here is safe both ways. A record wrongly taken for unseen is read by id, and one
//! wrongly taken for seen waits for the next pass, whose hashes are different.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mirror_model::{RecordKey, Sweep};
use sha2::{Digest, Sha256};

use crate::state::pass::Pass;
use crate::store::doc::Doc;
use crate::store::{Store, StoreResult};

/// A whole number of base64 characters, so that encoded marks can be joined as text.
type Mark = [u8; 6];

/// How much text stays in the sweep's own item before it moves to one of its own.
const SPILL_AT: usize = 700;

fn mark(pass: &Pass, key: &RecordKey) -> Mark {
    let digest = Sha256::new()
        .chain_update(pass.started_at.millis().to_be_bytes())
        .chain_update(key.kind.name())
        .chain_update(&key.id)
        .finalize();
    std::array::from_fn(|index| digest[index])
}

fn item_name(sweep: &Sweep, index: u32) -> String {
    format!("seen#{}#{index:07}", sweep.name)
}

/// Each pass writes over the items of the one before, so none has to be deleted.
pub(super) async fn remember(
    store: &dyn Store,
    sweep: &Sweep,
    pass: &mut Pass,
    keys: &[RecordKey],
) -> StoreResult<()> {
    for mark in keys
        .iter()
        .map(|key| mark(pass, key))
        .collect::<std::collections::BTreeSet<_>>()
    {
        STANDARD.encode_string(mark, &mut pass.coverage.seen);
    }
    if pass.coverage.seen.len() >= SPILL_AT {
        let mut item =
            Doc::<String>::load(store, &item_name(sweep, pass.coverage.seen_items)).await?;
        item.update(store, |marks| marks.clone_from(&pass.coverage.seen))
            .await?;
        pass.coverage.seen.clear();
        pass.coverage.seen_items += 1;
    }
    Ok(())
}

pub(super) struct Seen(Vec<Mark>);

impl Seen {
    pub(super) async fn load(store: &dyn Store, sweep: &Sweep, pass: &Pass) -> StoreResult<Self> {
        let items = match pass.coverage.seen_items {
            0 => Vec::new(),
            _ => store.documents(&format!("seen#{}#", sweep.name)).await?,
        };
        let spilled = items
            .iter()
            .take(pass.coverage.seen_items as usize)
            .filter_map(|item| item.body.as_str());
        let mut marks = Vec::new();
        for text in spilled.chain([pass.coverage.seen.as_str()]) {
            marks.extend(STANDARD.decode(text).unwrap_or_default().as_chunks().0);
        }
        marks.sort_unstable();
        Ok(Self(marks))
    }

    pub(super) fn has(&self, pass: &Pass, key: &RecordKey) -> bool {
        self.0.binary_search(&mark(pass, key)).is_ok()
    }
}
