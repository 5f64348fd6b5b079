//! Decides which messages the feed's entries call for at one destination.

use mirror_model::{
    AlertKind, AlertRules, Change, Correction, Delivery, Event, Form, Kind, Notice, Origin,
    RebuiltEvent, RecordKey, Time,
};
use mirror_pipeline::feed::{Cursor, EntryKey, FeedError};
use mirror_pipeline::{LogEntry, StoreResult, load_related};
use tokio::sync::OnceCell;

use crate::destination::Destination;
use crate::destination_type::DestinationType;
use crate::error::RelayError;
use crate::filter::Matcher;
use crate::progress::{Place, Progress, Source};
use crate::relay::Relay;
use crate::target::vendor::Remarks;

/// The most entries that are read at a time.
pub(crate) const ENTRIES_PER_READ: usize = 100;

/// What a message says, before it is put in a destination's format.
#[derive(Clone)]
pub(crate) enum Content {
    Change(Box<Change>),
    Webhook {
        event: String,
        body: Vec<u8>,
        /// Unset for the vendor's own bytes.
        remarks: Option<Remarks>,
    },
    Alert(Box<Notice>),
    Summary(Vec<Notice>),
    Digest(Vec<Notice>),
    Test,
}

impl Content {
    pub(crate) fn rebuilt(event: RebuiltEvent, origin: &'static str) -> Self {
        Self::Webhook {
            event: event.name.into(),
            body: event.body.into_bytes(),
            remarks: Some(Remarks {
                origin,
                assumed: event.assumed,
                missing: event.missing,
            }),
        }
    }
}

/// A message that an entry of the feed calls for.
#[derive(Clone)]
pub(crate) struct Item {
    pub(crate) place: Place,
    /// The position from which this item would be read again.
    pub(crate) before: Cursor,
    pub(crate) entry: EntryKey,
    /// The records that it is about, with a reply's review. Messages about one record are never in flight together.
    pub(crate) records: Vec<RecordKey>,
    pub(crate) content: Content,
}

impl Item {
    /// What it is made from again, if it gets a schedule of its own.
    pub(crate) fn source(&self) -> Source {
        let (entry, index) = (self.entry.clone(), self.place.index);
        Source::SetAside { entry, index }
    }
}

/// The unsent messages in a stretch of the feed.
pub(crate) struct Stretch {
    pub(crate) items: Vec<Item>,
    pub(crate) end: Cursor,
    pub(crate) more: bool,
    pub(crate) skipped_expired: bool,
}

pub(crate) struct Composer<'a> {
    relay: &'a Relay,
    destination: &'a Destination,
    matcher: Matcher,
    rules: AlertRules,
    form: OnceCell<Form>,
}

impl<'a> Composer<'a> {
    pub(crate) fn new(
        relay: &'a Relay,
        destination: &'a Destination,
        max_rating: u8,
    ) -> Result<Self, RelayError> {
        let rules = match &destination.setup.alerts {
            _ if destination.name.is_alert_email() => AlertRules::for_alert_email(max_rating),
            Some(kinds) => AlertRules::new(kinds.iter().copied(), max_rating),
            None => AlertRules::new(AlertKind::ALL.iter().copied(), max_rating),
        };
        Ok(Self {
            relay,
            destination,
            matcher: destination.setup.filter.compile()?,
            rules,
            form: OnceCell::new(),
        })
    }

    pub(crate) async fn read(
        &self,
        after: Cursor,
        limit: usize,
        progress: &Progress,
    ) -> Result<Stretch, FeedError> {
        let batch = self.relay.feed.read_surviving(after, limit).await?;
        let (mut items, mut before) = (Vec::new(), after);
        for entry in &batch.entries {
            let cursor = entry.cursor;
            if progress.scope.includes(entry) {
                for (index, content) in self.messages(&entry.entry).await? {
                    items.push(Item {
                        place: Place { cursor, index },
                        before,
                        entry: EntryKey::of(&entry.entry),
                        records: records_of(&entry.entry),
                        content,
                    });
                }
            }
            before = cursor;
        }
        items.retain(|item| !progress.done_ahead.contains(&item.place));
        if let Some(told) = &progress.alerts.already_told {
            items.retain(|item| !matches!(&item.content, Content::Alert(it) if told.covers(it)));
        }
        Ok(Stretch {
            items,
            end: batch.next,
            more: batch.more,
            skipped_expired: batch.skipped_expired,
        })
    }

    /// Every unsent alert after one cursor, up to and including another.
    pub(crate) async fn alerts_between(
        &self,
        mut after: Cursor,
        until: Cursor,
        progress: &Progress,
    ) -> Result<Vec<Notice>, FeedError> {
        let mut notices = Vec::new();
        loop {
            let stretch = self.read(after, ENTRIES_PER_READ, progress).await?;
            for item in stretch.items {
                if let Content::Alert(notice) = item.content
                    && item.place.cursor <= until
                {
                    notices.push(*notice);
                }
            }
            after = stretch.end;
            if !stretch.more || after >= until {
                return Ok(notices);
            }
        }
    }

    /// Each message has an index within its entry, which the filters do not affect.
    pub(crate) async fn messages(&self, entry: &LogEntry) -> StoreResult<Vec<(usize, Content)>> {
        use DestinationType::{Changes, Email, Postgres, Slack, Teams, Vendor};
        let only = match (self.destination.destination_type(), entry) {
            (Vendor, LogEntry::Change(change)) => return self.rebuilt_webhooks(change).await,
            (Vendor, LogEntry::Delivery(delivery)) => self.webhook(delivery),
            (Changes, LogEntry::Change(change)) => self.change(change),
            // These are only counted, as what is waiting.
            (Postgres, LogEntry::Change(change)) => Some(Content::Change(Box::new(change.clone()))),
            (Slack | Teams | Email, LogEntry::Change(change)) => self.alert(change).await?,
            (_, LogEntry::Delivery(_)) => None,
        };
        Ok(Vec::from_iter(only.map(|content| (0, content))))
    }

    fn change(&self, change: &Change) -> Option<Content> {
        // Whoever has a copy must hear that it is to go, and an erased record meets no condition.
        if change.origin == Origin::Erasure {
            let is_its_own = self.matcher.takes_location(change.location_id);
            return is_its_own.then(|| Content::Change(Box::new(change.clone())));
        }
        // An import would otherwise send every record that the account has ever had.
        if change.origin == Origin::Backfill && self.destination.setup.filter.origins.is_empty() {
            return None;
        }
        let is_wanted =
            self.matcher.takes_change(change) && self.matcher.takes_location(change.location_id);
        is_wanted.then(|| Content::Change(Box::new(change.clone())))
    }

    /// A delivery with no event name may not have come from the vendor, so it is never signed.
    /// Nor is another account's, until a replay has found it to be this one's. Leaving repeats out
    /// ends the loop through a receiver that still forwards to the mirror.
    fn webhook(&self, delivery: &Delivery) -> Option<Content> {
        if delivery.is_from_stranger() || delivery.is_purged() || delivery.repeats.is_some() {
            return None;
        }
        let event = delivery.event.clone()?;
        let kinds = delivery.records.iter().map(|key| key.kind);
        let is_wanted = self.matcher.takes_webhook(&event, Origin::Webhook, kinds)
            && self.matcher.takes_location(delivery.location_id);
        (is_wanted && !delivery.body.is_empty()).then(|| Content::Webhook {
            event,
            body: delivery.bytes().into_owned(),
            remarks: None,
        })
    }

    async fn rebuilt_webhooks(&self, change: &Change) -> StoreResult<Vec<(usize, Content)>> {
        if change.origin != Origin::Recovered {
            return Ok(Vec::new());
        }
        let related = load_related(self.relay.store(), &RebuiltEvent::related(change)).await?;
        let events = RebuiltEvent::for_change(change, self.form().await?, &related);
        let wanted = (events.into_iter().enumerate())
            .filter(|(_, event)| self.takes_rebuilt(event, change.key.kind));
        Ok(wanted
            .map(|(index, event)| (index, Content::rebuilt(event, "recovered")))
            .collect())
    }

    /// The latest state of one topic of a record, as of now.
    pub(crate) async fn correction(
        &self,
        key: &RecordKey,
        topic: &str,
    ) -> StoreResult<Option<Content>> {
        let mirror = &self.relay.mirror;
        let Some(record) = mirror.record(key).await? else {
            return Ok(None);
        };
        let correction = Correction {
            record: &record,
            topic,
            last: None,
            last_at: Time::MIN,
            readable: &mirror.readable().await?,
        };
        let related = load_related(mirror.store(), &correction.related()).await?;
        let event = correction.event(self.form().await?, &related, mirror.now());
        let wanted = event.filter(|event| self.takes_rebuilt(event, key.kind));
        Ok(wanted.map(|event| Content::rebuilt(event, "correction")))
    }

    fn takes_rebuilt(&self, event: &RebuiltEvent, kind: Kind) -> bool {
        let kinds = [kind].into_iter();
        self.matcher
            .takes_webhook(event.name, Origin::Recovered, kinds)
            && self.matcher.takes_location(event.location_id)
    }

    pub(crate) async fn form(&self) -> StoreResult<Form> {
        let of_account = self
            .form
            .get_or_try_init(|| self.relay.mirror.webhook_form());
        Ok(Form {
            omit_unknown: self.destination.setup.omit_unknown,
            ..*of_account.await?
        })
    }

    async fn alert(&self, change: &Change) -> StoreResult<Option<Content>> {
        if !self.matcher.takes_change(change) {
            return Ok(None);
        }
        let store = self.relay.store();
        let related = load_related(store, &Notice::related(change, &self.rules)).await?;
        // A connection's change has no location, but its notice names the stores that it serves.
        let locations = &self.destination.setup.filter.locations;
        let notice = Notice::for_change(change, &self.rules, &related)
            .and_then(|notice| notice.at_locations(locations));
        Ok(notice.map(|notice| Content::Alert(Box::new(notice))))
    }
}

fn records_of(entry: &LogEntry) -> Vec<RecordKey> {
    let is_reply = |key: &RecordKey| key.kind == Kind::Reply;
    let (mut records, review) = match entry {
        LogEntry::Change(change) if is_reply(&change.key) => {
            (vec![change.key.clone()], change.parent())
        }
        LogEntry::Change(change) => (vec![change.key.clone()], None),
        LogEntry::Delivery(delivery) if delivery.records.iter().any(is_reply) => {
            let event = Event::decode(&delivery.bytes()).ok();
            (delivery.records.clone(), event.and_then(|it| it.parent()))
        }
        LogEntry::Delivery(delivery) => (delivery.records.clone(), None),
    };
    records.extend(review);
    records
}
