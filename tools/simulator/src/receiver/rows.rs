//! What the receiver keeps of each event: a row for each thing that it describes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Key, Kind, Millis};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Table {
    /// Whether a location is archived.
    Profile,
    /// When it was last told to read a location again, since these events carry no fields.
    ProfileEdit,
    Verification,
    Listing,
    Connection,
    Interaction,
    LocalPost,
    SocialPost,
    Channel,
    Snapshot,
}

pub(super) type RowKey = (Table, String);

#[derive(Debug, Clone)]
pub(super) struct Row {
    pub(super) event: Value,
    /// The record that REST has for it.
    pub(super) record: Key,
    /// The members that describe the record, by their paths. Times and workflow states are not such.
    pub(super) members: BTreeMap<&'static str, Value>,
    pub(super) at: Millis,
    pub(super) is_from_mirror: bool,
}

const INTERACTION: &[&str] = &[
    "data.interaction.type",
    "data.interaction.content",
    "data.interaction.rating",
    "data.interaction.title",
    "data.interaction.author_name",
    "data.interaction.author_avatar",
    "data.interaction.date",
    "data.interaction.source",
    "data.interaction.permalink",
    "data.interaction.category",
    "data.interaction.parent_id",
];
const LISTING: &[&str] = &["status", "live_link", "error_message", "data.site.name"];
const SOCIAL_POST: &[&str] = &[
    "event",
    "data.social_profile_id",
    "data.items[].platform",
    "data.items[].social_platform_id",
    "data.items[].status",
    "data.items[].published_url",
    "data.items[].reason",
];
const SNAPSHOT: &[&str] = &[
    "data.total_reviews",
    "data.new_reviews_in_period",
    "data.average_rating",
    "data.previous_average_rating",
];

pub(super) fn rows_of(event: &Value, at: Millis) -> Vec<(RowKey, Row)> {
    let text = |path: &str| match member(event, path) {
        Value::String(text) => text,
        other => other.to_string(),
    };
    let row = |table, id: String, record: Key, paths: &[&'static str]| {
        let row = Row {
            event: event.clone(),
            record,
            members: paths
                .iter()
                .map(|path| (*path, member(event, path)))
                .collect(),
            at,
            is_from_mirror: false,
        };
        ((table, id), row)
    };
    let keyed = |table, record: Key, paths| row(table, record.1.clone(), record, paths);
    let (name, location) = (text("event"), text("location_id"));
    let profile = || Kind::Location.key(&location);
    vec![match name.split_once('.').unwrap_or_default() {
        ("profile", "updated") => keyed(Table::ProfileEdit, profile(), &[]),
        ("profile", _) => {
            let edit = keyed(Table::ProfileEdit, profile(), &[]);
            return vec![keyed(Table::Profile, profile(), &["event"]), edit];
        }
        ("connection", rest) if rest.starts_with("google_verification") => keyed(
            Table::Verification,
            profile(),
            &["event", "data.failure_type"],
        ),
        ("connection", _) => {
            let record = Kind::Connection.pair(&location, text("data.platform"));
            keyed(
                Table::Connection,
                record,
                &["event", "data.connected_account_id"],
            )
        }
        ("listing", _) => {
            let record = Kind::Listing.pair(text("data.business_id"), text("data.site.id"));
            keyed(Table::Listing, record, LISTING)
        }
        ("interaction", rest) => {
            let kind = if rest == "review" {
                Kind::Review
            } else {
                Kind::Reply
            };
            keyed(
                Table::Interaction,
                kind.key(text("data.interaction.id")),
                INTERACTION,
            )
        }
        ("local_post", _) => {
            let record = Kind::LocalPost.pair(text("data.post_id"), &location);
            let paths = &["event", "data.post_id", "data.post_type"];
            row(Table::LocalPost, text("data.post_item_id"), record, paths)
        }
        ("social_post", _) => keyed(
            Table::SocialPost,
            Kind::SocialPost.key(text("data.post_id")),
            SOCIAL_POST,
        ),
        ("social_connection", _) => {
            let record = Kind::SocialChannel.key(text("data.connected_account_id"));
            keyed(
                Table::Channel,
                record,
                &["event", "data.platform", "data.display_name"],
            )
        }
        ("review_analytics", _) => {
            let period = format!("{}:{}", text("data.granularity"), text("data.period"));
            keyed(
                Table::Snapshot,
                Kind::ReviewStats.pair(&location, period),
                SNAPSHOT,
            )
        }
        _ => return Vec::new(),
    }]
}

/// Absent is null, as the reference says. A path through a list gives its members' values, sorted.
pub(super) fn member(value: &Value, path: &str) -> Value {
    if let Some((list, rest)) = path.split_once("[].") {
        let items = member(value, list).as_array().cloned().unwrap_or_default();
        let mut values = Vec::from_iter(items.iter().map(|item| member(item, rest)));
        values.sort_by_key(Value::to_string);
        return values.into();
    }
    match path.split('.').fold(value, |value, name| &value[name]) {
        // `5` and `5.0` are one number.
        Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => {
            json!(number.as_f64().map(|it| it as i64))
        }
        other => other.clone(),
    }
}

impl Row {
    /// Leaves the members that the sender says are stand-ins out of the comparison.
    pub(super) fn forget(&mut self, assumed: &str) {
        (self.members).retain(|path, _| !assumed.split(", ").any(|it| it == *path));
    }

    pub(super) fn sent_at(&self) -> Option<Millis> {
        let time: jiff::Timestamp = self.event["timestamp"].as_str()?.parse().ok()?;
        Some(time.as_millisecond() + 999)
    }

    pub(super) fn name(&self) -> &str {
        self.event["event"].as_str().unwrap_or_default()
    }
}
