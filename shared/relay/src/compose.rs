//! Decides which messages the feed's entries call for at one destination.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use mirror_model::{
    AlertKind, AlertRules, Change, Correction, Delivery, Event, Form, Kind, LocationId, Notice,
    Origin, RebuiltEvent, RecordKey, Time,
};
use mirror_pipeline::feed::{Cursor, EntryKey, FeedError};
use mirror_pipeline::{LogEntry, StoreResult, load_related};
use mirror_query::{Membership, Namesakes, QueryError, Report, ReportPeriod, Scope};
use tokio::sync::OnceCell;

use crate::destination::Destination;
use crate::destination_type::DestinationType;
use crate::error::RelayError;
use crate::filter::Matcher;
use crate::progress::{Place, Progress, Source};
use crate::relay::Relay;
use crate::roster::Tracked;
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
    Report(Box<Report>),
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
    pub(crate) membership: Membership<'a>,
    known_members: BTreeSet<LocationId>,
    /// For each store whose groups are not known, the date of the oldest entry that was left out.
    left_undecided: Mutex<BTreeMap<LocationId, Time>>,
    rules: AlertRules,
    form: OnceCell<Form>,
    namesakes: OnceCell<Namesakes>,
}

impl<'a> Composer<'a> {
    pub(crate) fn of(relay: &'a Relay, tracked: &'a Tracked) -> Result<Self, RelayError> {
        Self::new(
            relay,
            &tracked.destination,
            tracked.max_rating,
            &tracked.progress.value,
        )
    }

    /// `max_rating` is the account's.
    pub(crate) fn new(
        relay: &'a Relay,
        destination: &'a Destination,
        max_rating: u8,
        progress: &Progress,
    ) -> Result<Self, RelayError> {
        let (setup, matcher) = (&destination.setup, destination.setup.filter.compile()?);
        let max_rating = setup.threshold(&matcher, max_rating);
        let rules = match &setup.alerts {
            _ if destination.name.is_alert_email() => AlertRules::for_alert_email(max_rating),
            Some(kinds) => AlertRules::new(kinds.iter().copied(), max_rating),
            None => AlertRules::new(AlertKind::ALL.iter().copied(), max_rating),
        };
        Ok(Self {
            relay,
            destination,
            matcher,
            membership: Membership::new(relay.store(), &setup.filter.locations),
            known_members: progress.known_members.clone(),
            left_undecided: Mutex::default(),
            rules,
            form: OnceCell::new(),
            namesakes: OnceCell::new(),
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
                self.note_if_undecided(&entry.entry);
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

    fn note_if_undecided(&self, entry: &LogEntry) {
        if let Some(id) = entry.location_id()
            && self.membership.is_undecided(id)
        {
            let mut left = self.left_undecided.lock().expect("nothing panics with it");
            let oldest = left.entry(id).or_insert(Time::MAX);
            *oldest = EntryKey::of(entry).time().min(*oldest);
        }
    }

    pub(crate) fn take_left_undecided(&self) -> BTreeMap<LocationId, Time> {
        std::mem::take(&mut self.left_undecided.lock().expect("nothing panics with it"))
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
            (Vendor, LogEntry::Delivery(delivery)) => self.webhook(delivery).await?,
            (Changes, LogEntry::Change(change)) => self.change(change).await?,
            // These are only counted, as what is waiting.
            (Postgres, LogEntry::Change(change)) => Some(Content::Change(Box::new(change.clone()))),
            (Slack | Teams | Email, LogEntry::Change(change)) => self.alert(change).await?,
            (_, LogEntry::Delivery(_)) => None,
        };
        Ok(Vec::from_iter(only.map(|content| (0, content))))
    }

    async fn change(&self, change: &Change) -> StoreResult<Option<Content>> {
        let location = change.location_id;
        let is_wanted = match change.origin {
            // Whoever has a copy must hear that it is to go, and an erased record meets no condition.
            Origin::Erasure => {
                location.is_some_and(|id| self.known_members.contains(&id))
                    || self.membership.has(location).await?
            }
            // An import would otherwise send every record that the account has ever had.
            Origin::Backfill if self.destination.setup.filter.origins.is_empty() => false,
            _ => self.matcher.takes_change(change) && self.membership.has(location).await?,
        };
        Ok(is_wanted.then(|| Content::Change(Box::new(change.clone()))))
    }

    /// A delivery with no event name may not have come from the vendor, so it is never signed.
    /// Nor is another account's, until a replay has found it to be this one's. Leaving repeats out
    /// ends the loop through a receiver that still forwards to the mirror.
    async fn webhook(&self, delivery: &Delivery) -> StoreResult<Option<Content>> {
        let is_left_out =
            delivery.is_from_stranger() || delivery.is_purged() || delivery.repeats.is_some();
        let Some(event) = delivery.event.clone().filter(|_| !is_left_out) else {
            return Ok(None);
        };
        let kinds = delivery.records.iter().map(|key| key.kind);
        let is_wanted = self.matcher.takes_webhook(&event, Origin::Webhook, kinds)
            && !delivery.body.is_empty()
            && self.membership.has(delivery.location_id).await?;
        Ok(is_wanted.then(|| Content::Webhook {
            event,
            body: delivery.bytes().into_owned(),
            remarks: None,
        }))
    }

    async fn rebuilt_webhooks(&self, change: &Change) -> StoreResult<Vec<(usize, Content)>> {
        if change.origin != Origin::Recovered {
            return Ok(Vec::new());
        }
        let related = load_related(self.relay.store(), &RebuiltEvent::related(change)).await?;
        let events = RebuiltEvent::for_change(change, self.form().await?, &related);
        let mut messages = Vec::new();
        for (index, event) in events.into_iter().enumerate() {
            if self.takes_rebuilt(&event, change.key.kind).await? {
                messages.push((index, Content::rebuilt(event, "recovered")));
            }
        }
        Ok(messages)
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
            is_last_original: false,
            readable: &mirror.readable().await?,
            now: mirror.now(),
        };
        let related = load_related(mirror.store(), &correction.related()).await?;
        match correction.event(self.form().await?, &related) {
            Some(event) if self.takes_rebuilt(&event, key.kind).await? => {
                Ok(Some(Content::rebuilt(event, "correction")))
            }
            _ => Ok(None),
        }
    }

    async fn takes_rebuilt(&self, event: &RebuiltEvent, kind: Kind) -> StoreResult<bool> {
        let kinds = [kind].into_iter();
        Ok(self
            .matcher
            .takes_webhook(event.name, Origin::Recovered, kinds)
            && self.membership.has(event.location_id).await?)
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
        let Some(mut notice) = Notice::for_change(change, &self.rules, &related) else {
            return Ok(None);
        };
        // A connected account's change has no location, but its notice names the stores that it serves.
        for store in std::mem::take(&mut notice.stores) {
            if self.membership.has(Some(store.id)).await? {
                notice.stores.push(store);
            }
        }
        if notice.stores.is_empty() {
            let is_wanted = self.membership.has(None).await?;
            return Ok(is_wanted.then(|| Content::Alert(Box::new(notice))));
        }
        let namesakes = self
            .namesakes
            .get_or_try_init(|| self.read_namesakes())
            .await?;
        match change.location_id.zip(change.location_name.as_deref()) {
            // The title has the name too, so the notice is worded again.
            Some((id, name)) if namesakes.label(id, name) != name => {
                let location_name = Some(namesakes.label(id, name));
                let change = Change {
                    location_name,
                    ..change.clone()
                };
                notice = Notice::for_change(&change, &self.rules, &related).unwrap_or(notice);
            }
            _ => namesakes.relabel(&mut notice.stores),
        }
        Ok(Some(Content::Alert(Box::new(notice))))
    }

    /// Among the destination's own stores. No alert waits for summaries that are being built.
    async fn read_namesakes(&self) -> StoreResult<Namesakes> {
        let selectors = &self.destination.setup.filter.locations;
        match self.relay.queries.seen_by(Scope::Account).stores(&[]).await {
            Ok(mut stores) => {
                stores.cards.retain(|id, card| {
                    selectors.is_empty() || selectors.iter().any(|it| it.selects(*id, card))
                });
                Ok(stores.namesakes())
            }
            Err(QueryError::Store(error)) => Err(error),
            Err(_) => Ok(Namesakes::default()),
        }
    }
}

impl Relay {
    /// `None` if its groups have no store.
    pub(crate) async fn report_for(
        &self,
        destination: &Destination,
        period: ReportPeriod,
    ) -> Result<Option<Content>, QueryError> {
        let selectors = &destination.setup.filter.locations;
        let viewer = self
            .queries
            .seen_by(self.queries.scope_of(selectors).await?);
        match viewer.report(period).await {
            Err(QueryError::NotFound(_)) => Ok(None),
            report => Ok(Some(Content::Report(Box::new(report?)))),
        }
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
