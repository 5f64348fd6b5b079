//! Makes the summaries agree with records as they are now.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use mirror_model::{AlertKind, AlertRules, Kind, LocationId, Notice, Record, RecordKey, Time};
use mirror_pipeline::{Store, StoreResult};
use serde::{Deserialize, Serialize};

use super::countdown;
use super::draft::{Draft, Halt, Range};
use super::stores::card_item;
use super::tallies::{Rated, UNDATED};

/// What stops a whole store comes first. Poor reviews are last, since there can be thousands.
pub const MOST_URGENT_FIRST: [AlertKind; 9] = [
    AlertKind::ReauthRequired,
    AlertKind::LocationBlocked,
    AlertKind::ConnectionInaccessible,
    AlertKind::ConnectionUnlinked,
    AlertKind::ChannelLost,
    AlertKind::ListingFailed,
    AlertKind::LocalPostRejected,
    AlertKind::SocialPostFailed,
    AlertKind::PoorReview,
];

/// The items that name the records in need of a person, at one store or in the whole account. The
/// rest of an item's name is the same in both, and sorts by urgency and then newest first.
pub(crate) fn attention_range(location: Option<LocationId>) -> Range {
    let scope = location.map_or("all".into(), |id| id.to_string());
    Range::prefix(&format!("attention#{scope}#"))
}

/// The part of [`attention_range`] that is for one reason.
pub(crate) fn alert_range(location: Option<LocationId>, alert: AlertKind) -> Range {
    let rank = MOST_URGENT_FIRST.iter().take_while(|it| **it != alert);
    let whole = attention_range(location);
    Range::prefix(&format!("{}{}#", whole.start(), rank.count()))
}

/// The items that name the connections of a connected account.
pub(crate) fn linked_range(connected_account_id: &str) -> Range {
    Range::prefix(&format!("linked#{connected_account_id}#"))
}

/// The items that name the reviews which REST calls answered, and whose replies have all failed.
pub(crate) fn failed_range() -> Range {
    Range::prefix("failed#")
}

/// What one record has added to the summaries.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Counted {
    #[serde(skip_serializing_if = "Option::is_none")]
    rated: Option<Rated>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trouble: Option<(Option<LocationId>, AlertKind)>,
    /// The items that name the record.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    listed_in: BTreeSet<String>,
    /// A review's replies that only a webhook has shown. Without an API key, nothing else says that
    /// the review is answered.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    replies: BTreeSet<String>,
    /// Set for good once one of a review's replies has failed. Only then are its replies read to
    /// see whether it is answered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    had_failed_reply: bool,
}

fn counted_item(key: &RecordKey) -> String {
    format!("counted#{}#{}", key.kind, key.id)
}

fn rated(review: &Record, answered: bool, zone: &TimeZone) -> Option<Rated> {
    let stars = review.state.get("rating")?.as_f64()?.round();
    let written: Option<Timestamp> = review.date().and_then(|date| date.parse().ok());
    let day = written.map_or(UNDATED, |time| zone.to_datetime(time).date());
    let counts = review.key.kind == Kind::Review && !review.deleted && (1.0..=5.0).contains(&stars);
    counts.then_some(Rated {
        location: review.location_id,
        day: day.max(UNDATED),
        stars: stars as u8,
        answered,
    })
}

/// Why a record needs a person. A report judges it again, with the records around it.
fn trouble_of(record: &Record, rules: &AlertRules) -> Option<AlertKind> {
    let notice = Notice::for_record(record, None, rules, std::slice::from_ref(record));
    notice.map(|notice| notice.kind)
}

fn attention_items(record: &Record, alert: AlertKind) -> BTreeSet<String> {
    let written: Option<Time> = record.date().and_then(|date| date.parse().ok());
    let since = countdown(written.unwrap_or(record.updated_at));
    let RecordKey { kind, id } = &record.key;
    let mut scopes = Vec::from_iter(record.location_id.map(Some));
    // In the whole account's report, the connected account stands for all of its connections.
    if !(*kind == Kind::Connection && alert == AlertKind::ReauthRequired) {
        scopes.push(None);
    }
    let item = |scope| format!("{}{since}#{kind}#{id}", alert_range(scope, alert).start());
    scopes.into_iter().map(item).collect()
}

impl Counted {
    /// What the record should add. One that waits for its first read adds nothing, since it may
    /// yet be dropped without a word in the feed.
    fn of(
        record: &Record,
        replies: &[Record],
        was: &Self,
        zone: &TimeZone,
        rules: &AlertRules,
    ) -> Self {
        let mut counted = Self::default();
        if record.version > 0 {
            let responded = record.state.get("responded").and_then(|it| it.as_bool());
            let answered = record.is_answered(replies) || !was.replies.is_empty();
            counted.rated = rated(record, answered, zone);
            if let Some(alert) = trouble_of(record, rules).filter(|_| !answered) {
                counted.trouble = Some((record.location_id, alert));
                counted.listed_in = attention_items(record, alert);
            }
            if responded == Some(true) && !answered {
                let item = format!("{}{}", failed_range().start(), record.key.id);
                counted.listed_in.insert(item);
            }
        }
        if let Some(account) = record.source().filter(|_| !record.deleted) {
            let item = format!("{}{}", linked_range(&account.id).start(), record.key.id);
            counted.listed_in.insert(item);
        }
        if !record.is_purged() {
            counted.replies.clone_from(&was.replies);
            counted.had_failed_reply = was.had_failed_reply;
        }
        counted
    }
}

impl Draft {
    /// It is safe to repeat, in any order.
    pub(super) async fn count(
        &mut self,
        store: &dyn Store,
        records: Vec<Record>,
    ) -> Result<(), Halt> {
        let (replies, records): (Vec<_>, Vec<_>) =
            (records.into_iter()).partition(|record| record.key.kind == Kind::Reply);
        let mut records = BTreeMap::from_iter(records.into_iter().map(|it| (it.key.clone(), it)));
        let reviews: BTreeSet<_> = replies.iter().filter_map(Record::parent).collect();
        self.prefetch(records.keys().chain(&reviews).map(counted_item))
            .await?;

        let mut touched = self.note_replies(&replies).await?;
        touched.retain(|review| !records.contains_key(review));
        let touched = store.records(&Vec::from_iter(touched)).await?;
        records.extend(touched.into_iter().map(|it| (it.key.clone(), it)));

        let (zone, rules) = (self.head.zone(), self.head.alert_rules());
        let cards = records.values().map(|record| card_item(record.location_id));
        self.prefetch(Vec::from_iter(cards)).await?;
        let mut changed = Vec::new();
        for (key, record) in records {
            self.note_store(&record).await?;
            self.commit_if_full().await?;
            let was: Counted = self.get(&counted_item(&key)).await?.unwrap_or_default();
            let mut replies = Vec::new();
            if was.had_failed_reply {
                replies = store.records(&Vec::from_iter(record.children())).await?;
                replies.retain(|reply| !reply.deleted);
            }
            let is = Counted::of(&record, &replies, &was, &zone, &rules);
            if is != was {
                changed.push((record.location_id, key, was, is));
            }
        }
        // A store's reviews share their items, so together they take fewer writes.
        changed.sort_by_key(|(location, ..)| *location);
        let ratings = changed
            .iter()
            .flat_map(|(.., was, is)| [was.rated, is.rated]);
        self.prefetch(Vec::from_iter(ratings.flatten().flat_map(Rated::items)))
            .await?;
        for (_, key, was, is) in changed {
            self.recount(&key, was, is).await?;
            self.commit_if_full().await?;
        }
        Ok(())
    }

    /// The replies to each of the reviews that only a webhook has shown.
    pub(crate) async fn unread_replies(
        &mut self,
        reviews: &[RecordKey],
    ) -> StoreResult<Vec<RecordKey>> {
        let names = Vec::from_iter(reviews.iter().map(counted_item));
        self.prefetch(names.clone()).await?;
        let mut replies = Vec::new();
        for name in names {
            let counted: Counted = self.get(&name).await?.unwrap_or_default();
            let (kind, ids) = (Kind::Reply, counted.replies.into_iter());
            replies.extend(ids.map(|id| RecordKey { kind, id }));
        }
        Ok(replies)
    }

    /// Returns the reviews whose answer may have changed.
    async fn note_replies(&mut self, replies: &[Record]) -> Result<BTreeSet<RecordKey>, Halt> {
        let mut reviews = BTreeSet::new();
        for reply in replies {
            let Some(review) = reply.parent() else {
                continue;
            };
            let name = counted_item(&review);
            let mut counted: Counted = self.get(&name).await?.unwrap_or_default();
            let answers = reply.version > 0 && !reply.deleted && reply.tracking.read_at.is_none();
            let is_first_failure = reply.is_failed_reply() && !counted.had_failed_reply;
            if is_first_failure || answers != counted.replies.contains(&reply.key.id) {
                counted.had_failed_reply |= is_first_failure;
                if answers {
                    counted.replies.insert(reply.key.id.clone());
                } else {
                    counted.replies.remove(&reply.key.id);
                }
                self.set(name, &counted);
                self.commit_if_full().await?;
            }
            // Even if nothing changed now: an earlier attempt may have ended just above.
            let is_counted_as_answered = counted.rated.is_some_and(|rated| rated.answered);
            if counted.had_failed_reply || answers != is_counted_as_answered {
                reviews.insert(review);
            }
        }
        Ok(reviews)
    }

    async fn recount(&mut self, key: &RecordKey, was: Counted, is: Counted) -> Result<(), Halt> {
        if was.rated != is.rated {
            for (rated, step) in [(was.rated, -1), (is.rated, 1)] {
                if let Some(rated) = rated {
                    self.tally(rated, step).await?;
                }
            }
        }
        if was.trouble != is.trouble {
            for (trouble, step) in [(was.trouble, -1), (is.trouble, 1)] {
                if let Some(trouble) = trouble {
                    self.count_trouble(trouble, step).await?;
                }
            }
        }
        for name in was.listed_in.difference(&is.listed_in) {
            self.delete(name.clone());
        }
        for name in is.listed_in.difference(&was.listed_in) {
            self.put(name.clone(), key, None);
        }
        self.set(counted_item(key), &is);
        Ok(())
    }
}
