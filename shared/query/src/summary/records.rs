//! Makes the summaries agree with records as they are now.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use mirror_model::{AlertKind, AlertRules, DAY, Kind, LocationId, Notice, Record, RecordKey, Time};
use mirror_pipeline::{Store, StoreResult};
use serde::{Deserialize, Serialize};

use super::countdown;
use super::dismissals::Dismissals;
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

/// After this, a poor review is only in the inbox.
pub(super) const POOR_REVIEWS_LISTED_FOR: Duration = DAY.saturating_mul(90);

/// Items that name records in trouble. The rest of an item's name is the same in every list, and
/// sorts by urgency and then newest first.
#[derive(Clone, Copy)]
pub(crate) enum AttentionList {
    Account,
    Store(LocationId),
    Dismissed,
}

impl AttentionList {
    pub(crate) fn range(self) -> Range {
        Range::prefix(&match self {
            Self::Account => "attention#all#".into(),
            Self::Store(id) => format!("attention#{id}#"),
            Self::Dismissed => "attention#dismissed#".into(),
        })
    }

    pub(crate) fn store(self) -> Option<LocationId> {
        match self {
            Self::Store(id) => Some(id),
            Self::Account | Self::Dismissed => None,
        }
    }

    /// The part that is for one reason.
    pub(crate) fn range_of(self, alert: AlertKind) -> Range {
        let rank = MOST_URGENT_FIRST.iter().take_while(|it| **it != alert);
        Range::prefix(&format!("{}{}#", self.range().start(), rank.count()))
    }

    /// The poor reviews that have become too old to be listed.
    pub(super) fn outdated(self, now: Time) -> Range {
        let reviews = self.range_of(AlertKind::PoorReview);
        let newest = countdown(now - POOR_REVIEWS_LISTED_FOR);
        reviews.after(&format!("{}{newest}", reviews.start()))
    }

    fn item(self, record: &Record, alert: AlertKind) -> String {
        let (since, RecordKey { kind, id }) = (countdown(trouble_since(record)), &record.key);
        format!("{}{since}#{kind}#{id}", self.range_of(alert).start())
    }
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
pub(super) fn trouble_of(record: &Record, rules: &AlertRules) -> Option<AlertKind> {
    let notice = Notice::for_record(record, None, rules, std::slice::from_ref(record));
    notice.map(|notice| notice.kind)
}

/// When a review was written, or when any other record last changed.
pub(crate) fn trouble_since(record: &Record) -> Time {
    let written = record.date().and_then(|date| date.parse().ok());
    written.unwrap_or(record.updated_at)
}

impl Counted {
    /// What the record should add. One that waits for its first read adds nothing, since it may
    /// yet be dropped without a word in the feed.
    fn of(
        record: &Record,
        replies: &[Record],
        was: &Self,
        zone: &TimeZone,
        trouble: Option<AlertKind>,
        dismissals: &Dismissals,
    ) -> Self {
        let mut counted = Self::default();
        if record.version > 0 {
            let responded = record.state.get("responded").and_then(|it| it.as_bool());
            let answered = record.is_answered(replies) || !was.replies.is_empty();
            counted.rated = rated(record, answered, zone);
            if let Some(alert) = trouble.filter(|_| !answered) {
                counted.add_trouble(record, alert, dismissals);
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

    fn add_trouble(&mut self, record: &Record, alert: AlertKind, dismissals: &Dismissals) {
        let is_dismissed =
            |key: &RecordKey| dismissals.get(key).is_some_and(|it| it.alert == alert);
        // A connected account stands for all of its connections: in the whole account's list, and
        // when it is dismissed.
        let is_its_accounts =
            record.key.kind == Kind::Connection && alert == AlertKind::ReauthRequired;
        if is_dismissed(&record.key) {
            self.listed_in
                .insert(AttentionList::Dismissed.item(record, alert));
            return;
        }
        if is_its_accounts
            && record
                .source()
                .is_some_and(|account| is_dismissed(&account))
        {
            return;
        }
        self.trouble = Some((record.location_id, alert));
        if let Some(id) = record.location_id {
            self.listed_in
                .insert(AttentionList::Store(id).item(record, alert));
        }
        if !is_its_accounts {
            self.listed_in
                .insert(AttentionList::Account.item(record, alert));
        }
    }
}

impl Draft {
    /// It is safe to repeat, in any order.
    pub(super) async fn count(
        &mut self,
        store: &dyn Store,
        records: Vec<Record>,
        now: Time,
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
            let is_too_old = trouble_since(&record) <= now - POOR_REVIEWS_LISTED_FOR;
            let trouble = trouble_of(&record, &rules)
                .filter(|alert| !(*alert == AlertKind::PoorReview && is_too_old));
            let dismissals = match trouble {
                Some(_) => &*self.dismissals(store).await?,
                None => &Dismissals::new(),
            };
            let is = Counted::of(&record, &replies, &was, &zone, trouble, dismissals);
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
