//! What needs a person now: the records that are in a trouble for which the mirror sends alerts.
//!
//! The summaries say which records those are, in order. The words come from the records themselves,
//! so they are current, and an erasure reaches them.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use mirror_model::{
    AlertKind, Kind, LocationId, NamedStore, Notice, Record, RecordKey, Related, Time,
};
use mirror_pipeline::StoreResult;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::QueryError;
use crate::queries::Queries;
use crate::summary::{Draft, alert_range, attention_range, linked_range};

/// One thing that needs a person. `summary` and `advice` are the mirror's own words. A stranger may
/// have written any other text.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Attention {
    /// What is wrong, named as the alert for it is.
    #[schema(value_type = String, example = "poor_review")]
    pub alert: AlertKind,
    /// The kind of the record that it is about.
    #[schema(value_type = String, example = "review")]
    pub kind: Kind,
    pub id: String,
    #[schema(value_type = Option<String>)]
    pub location_id: Option<LocationId>,
    pub location_name: Option<String>,
    /// Every store that it concerns, each with its `id` and `name`.
    #[schema(value_type = Vec<Object>)]
    pub stores: Vec<NamedStore>,
    /// When the review was written, or when any other record last changed.
    #[schema(value_type = String, format = DateTime)]
    pub since: Time,
    pub title: String,
    pub summary: Option<String>,
    /// Pairs of a label and a value, such as the reason for a failure.
    #[schema(value_type = Vec<Vec<String>>)]
    pub details: Vec<(String, String)>,
    /// The text of the review or post.
    pub quote: Option<String>,
    /// What to do.
    pub advice: String,
    /// Where to do it. It is always `http` or `https`.
    pub link: Option<String>,
}

#[derive(Debug, Clone)]
pub struct AttentionPage {
    pub items: Vec<Attention>,
    /// Where to go on from, if there may be more.
    pub next: Option<String>,
}

type Records = BTreeMap<RecordKey, Record>;

impl Attention {
    fn new(record: &Record, location_name: Option<&str>, notice: Notice) -> Self {
        let written = record.date().and_then(|date| date.parse().ok());
        Self {
            alert: notice.kind,
            kind: record.key.kind,
            id: record.key.id.clone(),
            location_id: record.location_id,
            location_name: location_name.map(str::to_owned),
            stores: notice.stores,
            since: written.unwrap_or(record.updated_at),
            title: notice.title,
            summary: notice.summary,
            details: notice.details,
            quote: notice.quote,
            advice: notice.advice,
            link: notice.link.map(String::from),
        }
    }
}

impl Queries {
    pub(crate) async fn attention(
        &self,
        alert: Option<AlertKind>,
        locations: &[LocationId],
        after: Option<&str>,
        limit: usize,
    ) -> Result<AttentionPage, QueryError> {
        let draft = self.view().await?.draft;
        let (keys, next) = candidates(&draft, alert, locations, after, limit).await?;
        let mut records = Records::new();
        self.load_with_locations(&mut records, keys.clone()).await?;

        let rules = draft.head.alert_rules();
        let mut cases = Vec::new();
        for record in keys.iter().filter_map(|key| records.get(key)) {
            // The summaries may trail a record that has moved to another store.
            if locations.is_empty() || locations.iter().any(|id| record.location_id == Some(*id)) {
                let related = Notice::related_to_record(record, &rules);
                cases.push((record.key.clone(), related_keys(&draft, related).await?));
            }
        }
        let related = cases.iter().flat_map(|(_, related)| related.clone());
        self.load_with_locations(&mut records, related.collect())
            .await?;

        let mut items = Vec::new();
        for (key, related) in cases {
            let record = &records[&key];
            let location = location_of(record, &records);
            if location.is_some_and(Record::is_dormant) {
                continue;
            }
            let related = related.iter().filter_map(|key| records.get(key));
            let related = related.flat_map(|it| [Some(it), location_of(it, &records)]);
            let related = Vec::from_iter(related.flatten().cloned());
            let name = location.and_then(|location| location.text("name"));
            let notice = Notice::for_record(record, name, &rules, &related);
            items.extend(notice.map(|notice| Attention::new(record, name, notice)));
        }
        Ok(AttentionPage { items, next })
    }

    /// Adds the records, and then their locations, unless they are there already.
    async fn load_with_locations(
        &self,
        records: &mut Records,
        keys: Vec<RecordKey>,
    ) -> StoreResult<()> {
        let mut keys = BTreeSet::from_iter(keys);
        for _ in 0..2 {
            keys.retain(|key| !records.contains_key(key));
            let found = self.store().records(&Vec::from_iter(keys)).await?;
            let locations = found.iter().filter_map(|record| record.location_id);
            keys = locations.map(LocationId::key).collect();
            records.extend(found.into_iter().map(|record| (record.key.clone(), record)));
        }
        Ok(())
    }
}

fn location_of<'a>(record: &Record, records: &'a Records) -> Option<&'a Record> {
    records.get(&record.location_id?.key())
}

/// The first `limit` records that the summaries name, and the place of the last if there are more.
async fn candidates(
    draft: &Draft,
    alert: Option<AlertKind>,
    locations: &[LocationId],
    after: Option<&str>,
    limit: usize,
) -> StoreResult<(Vec<RecordKey>, Option<String>)> {
    let scopes = match locations {
        [] => vec![None],
        _ => locations.iter().copied().map(Some).collect(),
    };
    let of_scope = |scope| async move {
        let (whole, mut found) = (attention_range(scope), Vec::new());
        let mut range = alert.map_or(whole.clone(), |alert| alert_range(scope, alert));
        if let Some(place) = after {
            range = range.after(&format!("{}{place}", whole.start()));
        }
        let add = |name: String, key: RecordKey| {
            found.push((name[whole.start().len()..].to_owned(), key));
        };
        draft.visit(&range, limit + 1, add).await.map(|()| found)
    };
    let mut found = try_join_all(scopes.into_iter().map(of_scope))
        .await?
        .concat();
    found.sort();
    let has_more = found.len() > limit;
    found.truncate(limit);
    let last_place = found.last().map(|(place, _)| place.clone());
    let keys = found.into_iter().map(|(_, key)| key).collect();
    Ok((keys, last_place.filter(|_| has_more)))
}

async fn related_keys(draft: &Draft, related: Related) -> StoreResult<Vec<RecordKey>> {
    match related {
        Related::Records(keys) => Ok(keys),
        Related::StoresOf {
            connected_account_id,
        } => {
            let (range, mut keys) = (linked_range(&connected_account_id), Vec::new());
            let add = |_, connection| keys.push(connection);
            draft.visit(&range, usize::MAX, add).await?;
            Ok(keys)
        }
    }
}
