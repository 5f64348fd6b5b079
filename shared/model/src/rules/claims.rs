//! What a record's notes claim, and how that becomes state where REST has not spoken.

use serde_json::Value;

use crate::claim::{Claim, ListMerge, Weight};
use crate::event::claim_of_note;
use crate::fields::members;
use crate::record::overlay;
use crate::{Record, State, Time};

/// The claims of the record's notes, weakest first. Working from the notes makes the result the
/// same in whatever order the events were handled.
pub(super) fn claims_in_order(
    record: &Record,
    keep: impl Fn(&str, Time) -> bool,
) -> Vec<(Claim, Time)> {
    let mut claims: Vec<_> = (record.tracking.noted_at.iter())
        .filter(|(name, at)| keep(name, **at))
        .filter_map(|(name, at)| {
            Some((
                claim_of_note(&record.key, name, record.notes.get(name)?)?,
                *at,
            ))
        })
        .collect();
    claims.sort_by_key(|(claim, at)| (claim.weight, *at));
    claims
}

/// Sets state from the events that came after the last read.
pub(super) fn let_claims_stand(record: &mut Record, now: Time) {
    let (read_at, before, mut latest) = (record.tracking.read_at, record.state.clone(), None);
    for (claim, at) in claims_in_order(record, |_, at| Some(at) > read_at) {
        if claim.weight == Weight::FirstStage && read_at.is_some() {
            fill_in(&mut record.state, &claim);
        } else if !claim.fields.is_empty() {
            let merged = merged_list(&record.state, &claim.fields, claim.merges);
            overlay(&mut record.state, &claim.fields);
            record.state.extend(merged);
            latest = latest.max(Some(at));
        }
    }
    // A claim that is dated ahead of the clock would be new each time, and every read too early.
    let claimed_at = &mut record.tracking.claimed_at;
    let stands_already = claimed_at.is_some() && record.state == before;
    if let Some(at) = latest.filter(|at| !(stands_already && at.is_ahead_of(now))) {
        *claimed_at = (*claimed_at).max(Some(at.at_most(now)));
    }
}

/// Adds what a claim knows and the state does not, and replaces nothing.
pub(super) fn fill_in(state: &mut State, claim: &Claim) {
    let merged = merged_list(&claim.fields, state, claim.merges);
    for (name, value) in claim.fields.iter().filter(|(_, value)| !value.is_null()) {
        state.entry(name).or_insert_with(|| value.clone());
    }
    state.extend(merged);
}

/// The entries of `newer`'s list, each in place of one in `older`'s that it matches.
fn merged_list(older: &State, newer: &State, merge: Option<ListMerge>) -> Option<(String, Value)> {
    let ListMerge {
        field,
        matched_by,
        id,
    } = merge?;
    let (older, newer) = (members(older.get(field)?), members(newer.get(field)?));
    let (mut entries, mut left) = (newer.to_vec(), older.to_vec());
    for entry in &mut entries {
        let is_alike = |other: &Value| other[matched_by] == entry[matched_by];
        let has_one = |list: &[Value]| list.iter().filter(|it| is_alike(it)).count() == 1;
        let is_certain = has_one(older) && has_one(newer);
        let equal = left.iter().position(|old| old == entry);
        let Some(index) = equal.or_else(|| left.iter().position(is_alike)) else {
            continue;
        };
        let replaced = left.remove(index);
        if is_certain && entry[id].is_null() && !replaced[id].is_null() {
            entry[id] = replaced[id].clone();
        }
    }
    entries.extend(left);
    entries.sort_by_cached_key(|entry| (entry[matched_by].to_string(), entry[id].to_string()));
    Some((field.to_owned(), entries.into()))
}
