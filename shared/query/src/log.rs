//! Questions about the log of deliveries and changes.
//!
//! In every filter, an empty list accepts everything.

use futures::{Stream, TryStreamExt, future};
use mirror_model::{
    Action, Change, Delivery, Kind, LocationId, Origin, Outcome, Time, event_names,
};
use mirror_pipeline::{Span, Store, StoreResult, pages};

use crate::error::QueryError;
use crate::period::Period;

/// A webhook event's name, or the part before its dot, in any letter case.
///
/// Any text is accepted, because ignored deliveries have names that this version does not know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventPattern(String);

impl EventPattern {
    /// `interaction`, `interaction.` and `interaction.*` all mean the same.
    pub fn new(text: &str) -> Self {
        Self(text.trim().trim_end_matches(['*', '.']).to_lowercase())
    }

    pub fn matches(&self, event: &str) -> bool {
        let family = event.split_once('.').map_or(event, |(family, _)| family);
        event.eq_ignore_ascii_case(&self.0) || family.eq_ignore_ascii_case(&self.0)
    }

    /// Whether it matches any event that the vendor documents.
    pub fn is_known(&self) -> bool {
        event_names().any(|name| self.matches(name))
    }

    /// The documented event that a mistyped pattern most resembles.
    pub fn closest(&self) -> Option<&'static str> {
        mirror_model::closest(&self.0, event_names())
    }
}

/// The filters that deliveries and changes have in common.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LogFilter {
    pub period: Period,
    pub events: Vec<EventPattern>,
    pub kinds: Vec<Kind>,
    pub locations: Vec<LocationId>,
}

impl LogFilter {
    pub(crate) fn span(&self, newest_first: bool) -> Span {
        Span {
            newest_first,
            ..self.period.span()
        }
    }

    fn accepts_events(&self, events: &[String]) -> bool {
        let is_wanted = |event: &String| self.events.iter().any(|wanted| wanted.matches(event));
        self.events.is_empty() || events.iter().any(is_wanted)
    }
}

/// Whether any value that an entry has is among those wanted.
pub(crate) fn accepts<T: PartialEq>(wanted: &[T], values: impl IntoIterator<Item = T>) -> bool {
    wanted.is_empty() || values.into_iter().any(|value| wanted.contains(&value))
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DeliveryFilter {
    pub log: LogFilter,
    pub outcomes: Vec<Outcome>,
}

impl DeliveryFilter {
    pub fn matches(&self, delivery: &Delivery) -> bool {
        self.log.period.contains(delivery.received_at)
            && self.log.accepts_events(delivery.event.as_slice())
            && accepts(&self.log.kinds, delivery.records.iter().map(|key| key.kind))
            && accepts(&self.log.locations, delivery.location_id)
            && accepts(&self.outcomes, [delivery.outcome])
    }

    /// The deliveries that match, in order of receipt.
    pub fn list(
        &self,
        store: &dyn Store,
        newest_first: bool,
    ) -> impl Stream<Item = StoreResult<Delivery>> + Unpin + Send {
        pages::deliveries(store, self.log.span(newest_first))
            .try_filter(|delivery| future::ready(self.matches(delivery)))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChangeFilter {
    pub log: LogFilter,
    pub origins: Vec<Origin>,
    pub actions: Vec<Action>,
}

impl ChangeFilter {
    pub fn matches(&self, change: &Change) -> bool {
        self.log.period.contains(change.changed_at)
            && self.log.accepts_events(&change.events)
            && accepts(&self.log.kinds, [change.key.kind])
            && accepts(&self.log.locations, change.location_id)
            && accepts(&self.origins, [change.origin])
            && accepts(&self.actions, [change.action])
    }

    /// The changes that match, in the order that they were made.
    pub fn list(
        &self,
        store: &dyn Store,
        newest_first: bool,
    ) -> impl Stream<Item = StoreResult<Change>> + Unpin + Send {
        pages::changes(store, self.log.span(newest_first))
            .try_filter(|change| future::ready(self.matches(change)))
    }
}

/// Finds a delivery by its id, or by enough of the id's beginning to tell it from the others.
///
/// An id is the time of receipt, `_` and a hash, so only one millisecond of the log is read.
pub async fn find_delivery(store: &dyn Store, typed: &str) -> Result<Delivery, QueryError> {
    let missing = || QueryError::NoSuchDelivery(typed.into());
    let (time, hash) = typed.trim().split_once('_').unwrap_or((typed, ""));
    let time: Time = time.parse().map_err(|_| missing())?;
    let prefix = format!("{time}_{}", hash.to_lowercase());
    let span = Span {
        until: time.next(),
        ..Span::since(time)
    };
    let mut found: Vec<_> = pages::deliveries(store, span).try_collect().await?;
    found.retain(|delivery| delivery.id.starts_with(&prefix));
    if found.len() > 1 {
        let (typed, matches) = (typed.into(), found.len());
        return Err(QueryError::AmbiguousDelivery { typed, matches });
    }
    found.pop().ok_or_else(missing)
}
