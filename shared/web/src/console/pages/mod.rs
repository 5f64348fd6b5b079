//! A module for each page, with the actions that its buttons lead to.

pub(super) mod accounts;
pub(super) mod activity;
pub(super) mod attention;
pub(super) mod compare;
pub(super) mod destination_form;
pub(super) mod destinations;
pub(super) mod download;
pub(super) mod erase;
pub(super) mod listings;
pub(super) mod overview;
pub(super) mod record;
pub(super) mod report;
pub(super) mod reviews;
pub(super) mod settings;
pub(super) mod store;
pub(super) mod stores;
mod timeline;
pub(super) mod webhook;

use std::collections::BTreeSet;
use std::str::FromStr;

use mirror_model::{Kind, LocationId, Record, RecordKey};
use mirror_pipeline::{Status, SweepStatus};
use mirror_query::{Period, QueryError, RecordQuery, Viewer};

use crate::problem::Problem;

/// Reads a part of a page's address. One that cannot be read names nothing.
fn named<T: FromStr>(what: &'static str, segment: &str) -> Result<T, Problem> {
    segment
        .parse()
        .map_err(|_| QueryError::NotFound(what).into())
}

fn key_of(kind: Kind, id: &str) -> Result<RecordKey, Problem> {
    RecordKey::parse(kind, id).map_err(|_| QueryError::NotFound("record").into())
}

/// Each sweep once. The status lists it under every family that it reads.
fn sweeps_in(status: &Status) -> impl Iterator<Item = &SweepStatus> {
    let mut seen = BTreeSet::new();
    let listed = status.families.iter().flat_map(|family| &family.sweeps);
    listed.filter(move |sweep| seen.insert(sweep.name))
}

/// Up to `limit` records of a kind at these stores, without the deleted ones.
async fn records_at(
    viewer: &Viewer,
    kind: Kind,
    stores: &[LocationId],
    limit: usize,
) -> Result<Vec<Record>, Problem> {
    let query = RecordQuery {
        kind,
        include_deleted: false,
        conditions: Vec::new(),
        period: Period::default(),
    };
    let (mut records, mut after) = (Vec::new(), None);
    while !stores.is_empty() && records.len() < limit {
        let page = viewer
            .records(&query, stores, after, limit - records.len())
            .await?;
        records.extend(page.rows.into_iter().map(|row| row.record));
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    Ok(records)
}
