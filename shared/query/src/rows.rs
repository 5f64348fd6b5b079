//! Records as flat rows, for tables, spreadsheets and conditions.
//!
//! A row is a record's state with its identity and version beside it, and the name of its location.
//! That name is not stored with the record, so it is looked up here, once for each location.

use std::collections::{BTreeSet, HashMap};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use mirror_model::{
    FieldType, Kind, LocationId, Record, RecordKey, State, closest, is_placeholder,
};
use mirror_pipeline::{Listing, Store, StoreResult, pages};
use serde_json::{Value, json};

use crate::error::QueryError;

/// How many state fields a brief row shows. Each kind lists its most useful fields first.
const BRIEF_FIELDS: usize = 4;
/// Past this many, the location names are forgotten and looked up again, to bound memory.
const NAMES_KEPT: usize = 10_000;

/// The columns that one sort of row has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Columns {
    pub all: Vec<&'static str>,
    /// The few that fit on a screen.
    pub brief: Vec<&'static str>,
}

impl Columns {
    /// Takes two lists of names, separated by spaces.
    pub fn from_names(all: &'static str, brief: &'static str) -> Self {
        let [all, brief] = [all, brief].map(|names| names.split_whitespace().collect());
        Self { all, brief }
    }

    /// The columns of a listing that holds records of these kinds.
    pub fn of_kinds(kinds: &[Kind]) -> Self {
        use Kind::{Brand, ConnectedAccount, Location, SocialChannel, SocialPost};

        let mut seen = BTreeSet::new();
        let fields = kinds.iter().flat_map(|kind| kind.fields()).copied();
        let fields: Vec<_> = fields.filter(|field| seen.insert(*field)).collect();
        let main_fields = &fields[..BRIEF_FIELDS.min(fields.len())];
        let brief = match kinds {
            [Location | ConnectedAccount | Brand | SocialPost | SocialChannel] => {
                [&["id"], main_fields].concat()
            }
            [_] => [&["id", "location_name"], main_fields].concat(),
            _ => vec!["kind", "id", "location_name", "deleted", "updated_at"],
        };
        let first = ["kind", "id", "location_id", "location_name"];
        let last = ["deleted", "confirmed", "version", "updated_at", "account"];
        let all = [&first, &fields[..], &last].concat();
        Self { all, brief }
    }

    /// Finds a column however its words are joined: `author_name`, `authorName`, `Author Name`.
    pub fn named(&self, typed: &str) -> Result<&'static str, QueryError> {
        let bare = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
        let wanted = bare(typed.trim().trim_start_matches("state."));
        let found = self.all.iter().find(|name| bare(name) == wanted);
        found.copied().ok_or_else(|| QueryError::UnknownField {
            typed: typed.into(),
            guess: closest(&wanted, self.all.iter().copied()),
            fields: self.all.clone(),
        })
    }
}

/// The type of a record's column, which is the same in every kind that has it. Of the columns of
/// other rows, such as deliveries, only the times are known.
pub fn column_type(name: &str) -> Option<FieldType> {
    let declared = Kind::ALL.iter().find_map(|kind| kind.field_type(name));
    declared.or(match name {
        "id" | "location_id" => Some(FieldType::Id),
        "kind" | "location_name" | "account" => Some(FieldType::Text),
        "deleted" | "confirmed" => Some(FieldType::Flag),
        "version" => Some(FieldType::Integer),
        _ if name == "time" || name.ends_with("_at") => Some(FieldType::Time),
        _ => None,
    })
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub record: Record,
    /// The record's values by column name.
    pub cells: State,
}

impl Row {
    /// The row of one record, if the mirror has it.
    pub async fn get(store: &dyn Store, key: &RecordKey) -> Result<Option<Self>, QueryError> {
        let page = store.records(std::slice::from_ref(key));
        let mut rows = Rows::of_pages(store, futures::stream::once(page).boxed());
        rows.try_next().await
    }

    fn new(record: Record, location_name: Option<&Value>) -> Self {
        let identity = [
            ("kind", json!(record.key.kind)),
            ("id", json!(record.key.id)),
            ("location_id", json!(record.location_id)),
            ("location_name", json!(location_name)),
            ("deleted", json!(record.deleted)),
            ("confirmed", json!(record.confirmed())),
            ("version", json!(record.version)),
            ("updated_at", json!(record.updated_at)),
            ("account", json!(record.account)),
        ];
        let mut cells = record.state.clone();
        cells.retain(|name, value| !is_placeholder(name, value));
        cells.extend(identity.map(|(name, value)| (name.to_owned(), value)));
        Self { record, cells }
    }
}

/// Every record of a listing as a row, deleted ones included.
pub struct Rows<'a> {
    store: &'a dyn Store,
    pages: BoxStream<'a, StoreResult<Vec<Record>>>,
    page: std::vec::IntoIter<Record>,
    location_names: HashMap<LocationId, Value>,
}

impl<'a> Rows<'a> {
    pub fn new(store: &'a dyn Store, listing: Listing) -> Self {
        Self::of_pages(store, pages::record_pages(store, listing).boxed())
    }

    /// The end of a listing that is newest first: the records that have no date.
    pub(crate) fn undated(store: &'a dyn Store, listing: Listing) -> Self {
        Self::of_pages(store, pages::undated_pages(store, listing).boxed())
    }

    pub(crate) fn of_pages(
        store: &'a dyn Store,
        pages: BoxStream<'a, StoreResult<Vec<Record>>>,
    ) -> Self {
        Self {
            store,
            pages,
            page: Default::default(),
            location_names: HashMap::new(),
        }
    }

    pub async fn try_next(&mut self) -> Result<Option<Row>, QueryError> {
        loop {
            if let Some(record) = self.page.next() {
                let names = &self.location_names;
                let name = record.location_id.and_then(|id| names.get(&id));
                return Ok(Some(Row::new(record, name)));
            }
            let Some(mut page) = self.pages.try_next().await? else {
                return Ok(None);
            };
            page.retain(|record| !record.is_purged());
            self.look_up_names(&page).await?;
            self.page = page.into_iter();
        }
    }

    /// Reads, in one call, the names of those of a page's locations that are not known yet.
    async fn look_up_names(&mut self, page: &[Record]) -> Result<(), QueryError> {
        let names = &mut self.location_names;
        if names.len() > NAMES_KEPT {
            names.clear();
        }
        let mut unnamed = Vec::new();
        for id in page.iter().filter_map(|record| record.location_id) {
            names.entry(id).or_insert_with(|| {
                unnamed.push(id.key());
                Value::Null
            });
        }
        for location in self.store.records(&unnamed).await? {
            names.insert(location.key.id.parse()?, location.text("name").into());
        }
        Ok(())
    }
}
