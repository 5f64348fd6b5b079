//! Which of a receiver's rows differ from those of a twin that got every event once, in true order,
//! and whether anything that reads REST could have put them right.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::StrictReceiver;
use super::rows::{Row, RowKey, Table, member, rows_of};
use crate::time::MINUTE;
use crate::{Archiving, Key, Kind, Millis, Revision, Simulator, TruthRecord};

const ACCOUNT: &str = "data.connected_account_id";

/// Why REST cannot put a row right. See `docs/concepts.md#what-cannot-be-recovered`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Snapshot,
    NoPostItemId,
    Overtaken,
    NoTrace,
    BeforeImport,
    FailureText,
    HiddenEdit,
    FirstVerification,
    ChannelCause,
    WhichStore,
    UnseenLink,
    BulkPost,
    NotOwed,
}

impl Cause {
    pub fn text(self) -> &'static str {
        match self {
            Self::Snapshot => "a snapshot's figures, as of when it was made",
            Self::NoPostItemId => "a post whose post_item_id no webhook gave",
            Self::Overtaken => "a step that a silent one has overtaken",
            Self::NoTrace => "a step that left REST as it was",
            Self::BeforeImport => "a step from before the record was imported",
            Self::FailureText => "the words for a listing's latest failure",
            Self::HiddenEdit => "an edit within three minutes of an announced one",
            Self::FirstVerification => "a new location's verification, before a list showed it",
            Self::ChannelCause => "whether a channel was removed or lost",
            Self::WhichStore => "which store has lost access",
            Self::UnseenLink => "the account of a link that came and went between two reads",
            Self::BulkPost => "a bulk post's status at one store",
            Self::NotOwed => "a true event that the vendor did not owe",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Mismatch {
    pub record: Key,
    /// Unset if the row could have been put right.
    pub cause: Option<Cause>,
    pub detail: String,
}

#[derive(Debug, Clone, Default)]
pub struct Verdict {
    /// The record of each row that the receiver or its twin has.
    pub rows: Vec<Key>,
    pub mismatches: Vec<Mismatch>,
}

/// What the mirror has of a record.
#[derive(Debug, Clone, Default)]
pub struct Mirrored {
    /// Set if its first read was part of an import.
    pub imported_at: Option<Millis>,
    /// Unset if the mirror never had it.
    pub last_changed_at: Option<Millis>,
    /// For a connection, the accounts that it has been seen linked to, and when.
    pub linked_accounts: Vec<(Value, Millis)>,
}

/// The last event that the vendor made about a row.
struct Owed {
    row: Row,
    /// The receiver got it, and nothing that was made earlier arrived after it.
    came_last: bool,
    /// The receiver got some event about the row that names the same connected account, since `linked_at`.
    was_account_named: bool,
    /// When the store was last linked to that account.
    linked_at: Option<Millis>,
}

impl StrictReceiver {
    /// The vendor must keep its history.
    pub fn verdict(&self, vendor: &Simulator, mirrored: impl Fn(&Key) -> Mirrored) -> Verdict {
        let twin = self.twin(vendor);
        let mut verdict = Verdict::default();
        for key in BTreeSet::from_iter(twin.keys().chain(self.rows.keys())) {
            let (ours, owed) = (self.rows.get(key), twin.get(key));
            let Some(record) = ours.or(owed.map(|it| &it.row)).map(|it| it.record.clone()) else {
                continue;
            };
            verdict.rows.push(record.clone());
            if let (Some(ours), Some(owed)) = (ours, owed)
                && agree(key.0, ours, &owed.row)
            {
                continue;
            }
            let case = Case {
                vendor,
                table: key.0,
                history: vendor.history().get(&record).map_or(&[], Vec::as_slice),
                mirrored: mirrored(&record),
                ours,
            };
            let show = |row: Option<&Row>| row.map_or("nothing".into(), |it| it.event.to_string());
            let theirs = show(owed.map(|it| &it.row));
            verdict.mismatches.push(Mismatch {
                cause: case.cause(&record, owed),
                detail: format!(
                    "{:?} {} ends on {}, and not on {theirs}",
                    key.0,
                    record.1,
                    show(ours)
                ),
                record,
            });
        }
        verdict
    }

    fn twin(&self, vendor: &Simulator) -> BTreeMap<RowKey, Owed> {
        let mut links = BTreeMap::new();
        let (mut twin, mut last_arrivals) = (BTreeMap::new(), BTreeMap::new());
        let mut accounts_named = BTreeSet::new();
        for made in vendor.events_made() {
            // An earlier event may have had the same bytes.
            let was_taken = self.sent_at.get(made.body.to_string().as_bytes()) >= Some(&made.at);
            for (key, row) in rows_of(&made.body, made.at) {
                let last_arrival = last_arrivals.entry(key.clone()).or_insert(Millis::MIN);
                let came_last = was_taken && made.arrivals.first() > Some(last_arrival);
                *last_arrival = made.arrivals.iter().copied().fold(*last_arrival, Ord::max);
                let account = (key.clone(), member(&row.event, ACCOUNT).to_string());
                if row.name() == "connection.location_connected" {
                    accounts_named.remove(&account);
                    links.insert(account.clone(), row.at);
                }
                accounts_named.extend(was_taken.then(|| account.clone()));
                let was_account_named = accounts_named.contains(&account);
                twin.insert(
                    key,
                    Owed {
                        row,
                        came_last,
                        was_account_named,
                        linked_at: links.get(&account).copied(),
                    },
                );
            }
        }
        twin
    }
}

fn agree(table: Table, ours: &Row, owed: &Row) -> bool {
    if table == Table::ProfileEdit {
        return ours.at >= owed.at;
    }
    (ours.members.iter()).all(|(path, value)| owed.members.get(path) == Some(value))
}

struct Case<'a> {
    vendor: &'a Simulator,
    table: Table,
    history: &'a [Revision],
    mirrored: Mirrored,
    ours: Option<&'a Row>,
}

impl Case<'_> {
    fn cause(&self, record: &Key, owed: Option<&Owed>) -> Option<Cause> {
        if self.table == Table::Snapshot {
            return Some(Cause::Snapshot);
        }
        let truth = self.vendor.record(record)?;
        let Mirrored {
            imported_at,
            last_changed_at,
            ..
        } = self.mirrored;
        let is_ours_true = self.ours.is_some_and(|ours| {
            ours.is_from_mirror && self.history.iter().any(|it| self.shows(&it.record, ours))
        });
        let Some(Owed {
            row,
            came_last,
            was_account_named,
            linked_at,
        }) = owed
        else {
            return is_ours_true.then_some(Cause::NotOwed);
        };
        let readings = &self.vendor.config().readings;
        let names = [Some(row), self.ours].map(|row| row.map_or("", Row::name));
        match self.table {
            Table::LocalPost if self.ours.is_none() => return Some(Cause::NoPostItemId),
            Table::LocalPost
                if readings.site_stats_cover_first_location_only && self.is_bulk(record) =>
            {
                return Some(Cause::BulkPost);
            }
            Table::Listing
                if self
                    .ours
                    .is_some_and(|it| it.event["status"] == "incomplete")
                    && row.event["status"] == "incomplete"
                    && !came_last =>
            {
                return Some(Cause::FailureText);
            }
            Table::ProfileEdit if self.ours.is_some_and(|it| row.at <= it.at + 3 * MINUTE) => {
                return Some(Cause::HiddenEdit);
            }
            Table::Verification
                if self.ours.is_none() && imported_at.is_none() && readings.by_ids_is_abridged =>
            {
                return Some(Cause::FirstVerification);
            }
            Table::Channel if truth.deleted && names.iter().all(|it| is_offline(it)) => {
                return Some(Cause::ChannelCause);
            }
            Table::Connection if names.contains(&"connection.listing_inaccessible") => {
                return Some(Cause::WhichStore);
            }
            Table::Connection
                if names == ["connection.location_disconnected"; 2]
                    && !was_account_named
                    && !self.has_seen_link(&member(&row.event, ACCOUNT), *linked_at) =>
            {
                return Some(Cause::UnseenLink);
            }
            Table::Profile
                if readings.archiving == Archiving::AnnouncedOnEffect && is_ours_true =>
            {
                return Some(Cause::NotOwed);
            }
            _ => {}
        }
        // The vendor may hide what is under an archived location or brand, and what is deleted.
        let was_shown = last_changed_at.is_some();
        let is_hidden =
            (truth.dormant && record.0 != Kind::Location) || (truth.deleted && !was_shown);
        if is_hidden || !self.shows(&truth, row) {
            let is_later = self.ours.is_some_and(|ours| ours.at > row.at);
            let is_present = |row: &Row| self.shows(&truth, row);
            return match *came_last {
                _ if is_ours_true && is_later => Some(Cause::NotOwed),
                // It is the twin that is behind, since the later step had no event.
                true if self.ours.is_some_and(is_present) && !is_present(row) => {
                    Some(Cause::Overtaken)
                }
                false => Some(Cause::Overtaken),
                true => None,
            };
        }
        // A receiver that has been told anything since can be corrected.
        if self.table != Table::ProfileEdit && self.ours.is_some() {
            return None;
        }
        if imported_at >= Some(row.at) {
            return Some(Cause::BeforeImport);
        }
        let told_at = match self.table {
            // A wrong clock may have dated it after its arrival.
            Table::ProfileEdit => (self.ours.and_then(Row::sent_at))
                .min(self.ours.map(|it| it.at))
                .min(last_changed_at),
            _ => None,
        };
        let told_at = told_at.max(imported_at);
        let as_known = self
            .history
            .partition_point(|step| Some(step.at) <= told_at);
        let mut earlier = self.history[as_known.saturating_sub(1)..].iter();
        let is_as_now = |step: &Revision| match self.table {
            Table::ProfileEdit => profile_of(&step.record).eq(profile_of(&truth)),
            _ => self.shows(&step.record, row),
        };
        let was_so_before = earlier.any(|step| step.at < row.at && is_as_now(step));
        was_so_before.then_some(Cause::NoTrace)
    }

    fn has_seen_link(&self, account: &Value, linked_at: Option<Millis>) -> bool {
        let mut seen = self.mirrored.linked_accounts.iter();
        seen.any(|(seen, at)| seen == account && Some(*at) >= linked_at)
    }

    fn is_bulk(&self, (_, id): &Key) -> bool {
        let post = id.split(':').next();
        let ids = self.vendor.ids(Kind::LocalPost);
        ids.iter()
            .filter(|other| other.split(':').next() == post)
            .count()
            > 1
    }

    /// Whether REST, showing this, would imply the row's event.
    fn shows(&self, truth: &TruthRecord, row: &Row) -> bool {
        let field = |name| member(&Value::Object(truth.state.clone()), name);
        let said = |path| member(&row.event, path);
        let is = |name, words: &[&str]| words.iter().any(|word| field(name) == *word);
        let stage = row.name().split_once('.').unwrap_or_default().1;
        match (self.table, stage) {
            (Table::Profile, "deleted") => truth.deleted,
            (Table::Profile | Table::ProfileEdit, "created" | "updated") => !truth.deleted,
            (Table::Profile | Table::ProfileEdit, _) => truth.deleted,
            (Table::Verification, _) => {
                let words: &[&str] = match said("data.failure_type").as_str() {
                    None => &["verified"],
                    Some("transient") => &["error_while_fetching"],
                    Some(_) => &["suspended", "duplicate"],
                };
                is("google_verification_status", words) && field("archived") != true
            }
            (Table::Listing, _) => field("status") == said("status"),
            (Table::Connection, "location_disconnected") => is("status", &["disconnected"]),
            (Table::Connection, _) => {
                let status = stage.trim_start_matches("location_");
                is("status", &[status]) && field("connected_account_id") == said(ACCOUNT)
            }
            (Table::Interaction, _) => {
                let is_alike = |name, path| field(name) == said(path);
                !truth.deleted
                    && !is("status", &["created", "failed"])
                    && is_alike("content", "data.interaction.content")
                    && is_alike("rating", "data.interaction.rating")
            }
            (Table::LocalPost | Table::SocialPost, "deleted") => truth.deleted,
            (Table::LocalPost, "created") => is("status", &["created", "scheduled"]),
            (Table::LocalPost, "published") => is("status", &["published", "expired"]),
            (Table::SocialPost, "created") => is("status", &["draft", "pending", "scheduled"]),
            (Table::SocialPost, "failed") => is("status", &["failed", "published"]),
            (Table::LocalPost | Table::SocialPost, _) => is("status", &[stage]),
            (Table::Channel, _) => truth.deleted == is_offline(row.name()),
            (Table::Snapshot, _) => true,
        }
    }
}

fn is_offline(event: &str) -> bool {
    [
        "social_connection.disconnected",
        "social_connection.archived",
    ]
    .contains(&event)
}

/// The fields that a customer edits.
fn profile_of(location: &TruthRecord) -> impl Iterator<Item = (&String, &Value)> {
    let unedited = [
        "google_verification",
        "archiv",
        "plan_name",
        "folder_name",
        "tags",
    ];
    let is_edited = move |name: &String| !unedited.iter().any(|it| name.starts_with(it));
    location
        .state
        .iter()
        .filter(move |(name, _)| is_edited(name))
}
