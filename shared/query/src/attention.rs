//! What needs a person now: the records that are in a trouble for which the mirror sends alerts.
//!
//! The summaries say which records those are, in order. The words come from the records themselves,
//! so they are current, and an erasure reaches them.

use std::collections::{BTreeMap, BTreeSet};

use mirror_model::{
    AlertKind, Kind, LocationId, NamedStore, Notice, Record, RecordKey, Related, Time,
};
use mirror_pipeline::StoreResult;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::QueryError;
use crate::namesakes::Namesakes;
use crate::page::{MOST_READ_QUICKLY, some_at_a_time};
use crate::queries::Queries;
use crate::summary::{AttentionList, Draft, linked_range, trouble_since};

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
    /// Every store that it concerns, each with its `id` and `name`. A name that several stores
    /// share is followed by the city or the code, here and in `title`.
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

/// How many more records are read at a time, for a page that the first did not fill.
const READ_ON_BY: usize = 50;

type Records = BTreeMap<RecordKey, Record>;

impl Attention {
    pub fn key(&self) -> RecordKey {
        let (kind, id) = (self.kind, self.id.clone());
        RecordKey { kind, id }
    }

    fn new(record: &Record, location_name: Option<&str>, notice: Notice) -> Self {
        Self {
            alert: notice.kind,
            kind: record.key.kind,
            id: record.key.id.clone(),
            location_id: record.location_id,
            location_name: location_name.map(str::to_owned),
            stores: notice.stores,
            since: trouble_since(record),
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
        let lists = match locations {
            [] => vec![AttentionList::Account],
            _ => Vec::from_iter(locations.iter().copied().map(AttentionList::Store)),
        };
        let mut draft = self.view().await?.draft;
        self.page_of(&mut draft, &lists, alert, after, limit).await
    }

    /// A list also names records that turn out not to need anyone, such as those of an archived
    /// store. It reads on past those, within a bound, so that they do not hide the rest.
    pub(crate) async fn page_of(
        &self,
        draft: &mut Draft,
        lists: &[AttentionList],
        alert: Option<AlertKind>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<AttentionPage, QueryError> {
        let locations = Vec::from_iter(lists.iter().filter_map(|list| list.store()));
        let (mut items, mut next) = (Vec::new(), after.map(str::to_owned));
        let (mut read, mut wanted) = (0, limit);
        loop {
            let (named, has_more) =
                candidates(draft, alert, lists, next.as_deref(), wanted).await?;
            let keys = Vec::from_iter(named.iter().map(|(_, key)| key.clone()));
            items.extend(self.describe(draft, &keys, &locations).await?);
            read += named.len();
            let mut last = named.last().filter(|_| has_more);
            if items.len() > limit {
                items.truncate(limit);
                let key = items.last().map(Attention::key);
                last = named.iter().find(|(_, other)| Some(other) == key.as_ref());
            }
            next = last.map(|(place, _)| place.clone());
            if next.is_none() || items.len() == limit || read >= MOST_READ_QUICKLY {
                return Ok(AttentionPage { items, next });
            }
            wanted = READ_ON_BY;
        }
    }

    /// Words the trouble of each record that is still in one, and at one of `locations` if any is named.
    pub(crate) async fn describe(
        &self,
        draft: &mut Draft,
        keys: &[RecordKey],
        locations: &[LocationId],
    ) -> StoreResult<Vec<Attention>> {
        let mut records = Records::new();
        self.load_with_locations(&mut records, keys.to_vec())
            .await?;

        let rules = draft.head.alert_rules();
        let mut cases = Vec::new();
        for record in keys.iter().filter_map(|key| records.get(key)) {
            // The summaries may trail a record that has moved to another store.
            if locations.is_empty() || locations.iter().any(|id| record.location_id == Some(*id)) {
                let related = Notice::related_to_record(record, &rules);
                cases.push((record.key.clone(), related_keys(draft, related).await?));
            }
        }
        let related = cases.iter().flat_map(|(_, related)| related.clone());
        self.load_with_locations(&mut records, related.collect())
            .await?;

        let mut namesakes = Namesakes::default();
        if records.keys().any(|key| key.kind == Kind::Location) {
            namesakes = draft.stores(locations).await?.namesakes();
        }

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
            let label = (record.location_id.zip(name)).map(|(id, name)| namesakes.label(id, name));
            let Some(mut notice) = Notice::for_record(record, label.as_deref(), &rules, &related)
            else {
                continue;
            };
            if record.location_id.is_none() {
                namesakes.relabel(&mut notice.stores);
            }
            items.push(Attention::new(record, name, notice));
        }
        Ok(items)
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

/// The first `limit` records that the summaries name, each after its place, and whether there are more.
async fn candidates(
    draft: &Draft,
    alert: Option<AlertKind>,
    lists: &[AttentionList],
    after: Option<&str>,
    limit: usize,
) -> StoreResult<(Vec<(String, RecordKey)>, bool)> {
    let of_list = |list: AttentionList| async move {
        let (whole, mut found) = (list.range(), Vec::new());
        let mut range = alert.map_or(whole.clone(), |alert| list.range_of(alert));
        if let Some(place) = after {
            range = range.after(&format!("{}{place}", whole.start()));
        }
        let add = |name: String, key: RecordKey| {
            found.push((name[whole.start().len()..].to_owned(), key));
        };
        draft.visit(&range, limit + 1, add).await.map(|()| found)
    };
    let mut found = some_at_a_time(lists.iter().copied().map(of_list).collect())
        .await?
        .concat();
    found.sort();
    let has_more = found.len() > limit;
    found.truncate(limit);
    Ok((found, has_more))
}

pub(crate) async fn related_keys(draft: &Draft, related: Related) -> StoreResult<Vec<RecordKey>> {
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
