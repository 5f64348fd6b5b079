//! One page of records or of the log, for a caller that comes back later for the next.
//!
//! A page stops at its limit, at a size that any HTTP front can pass on, or after a fixed amount of
//! reading. So a page with a narrow filter may be short, or empty, and still have more after it.

use std::cmp::Ordering;

use futures::future::ready;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use mirror_model::{Change, Delivery, LocationId, Record, SECOND, Time};
use mirror_pipeline::{Batch, Listing, StoreError, StoreResult};
use serde::{Deserialize, Serialize};

use crate::error::QueryError;
use crate::log::{ChangeFilter, DeliveryFilter};
use crate::queries::Queries;
use crate::records::{RecordQuery, Verdict};
use crate::rows::{Row, Rows};

/// No further read starts for a page once it has read this many records or feed entries.
pub(crate) const MOST_READ: usize = 2000;
/// The same for a page that a person waits for.
pub(crate) const MOST_READ_QUICKLY: usize = 400;
/// Lambda refuses an answer over 6 MB, and counts it after escaping it once more.
const MOST_BYTES: usize = 2 << 20;
/// How many are read at a time. Reading a whole page of long reviews would take many times the
/// memory of the part that fits in it.
pub(crate) const READ_AT_ONCE: usize = 200;

/// A group may have thousands of stores, and each of their reads takes a connection.
pub(crate) async fn some_at_a_time<T>(
    reads: Vec<impl Future<Output = StoreResult<T>>>,
) -> StoreResult<Vec<T>> {
    stream::iter(reads).buffered(64).try_collect().await
}

/// A place in a listing: just after where this record is, or was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Empty unless the kind is listed by date and the record has one.
    date: String,
    id: String,
}

impl Place {
    fn of(record: &Record) -> Self {
        Self {
            date: record.date().unwrap_or_default().to_owned(),
            id: record.key.id.clone(),
        }
    }

    /// Ahead of every record from before `time`, in a listing that has the newest first.
    fn ahead_of(time: Time) -> Self {
        Self {
            date: (time + SECOND).to_string(),
            id: "~".into(),
        }
    }

    fn order(&self, other: &Self, newest_first: bool) -> Ordering {
        let order = (&self.date, &self.id).cmp(&(&other.date, &other.id));
        if newest_first { order.reverse() } else { order }
    }
}

#[derive(Debug, Clone)]
pub struct RecordPage {
    pub rows: Vec<Row>,
    /// Where to go on from, if there may be more.
    pub next: Option<Place>,
}

/// The newest part of the log that matches a filter.
#[derive(Debug, Clone)]
pub struct LogPage<T> {
    pub entries: Vec<T>,
    /// Where to go on from, if there may be older ones.
    pub next: Option<String>,
}

/// What a page can still take.
pub(crate) struct Room {
    items: usize,
    bytes: usize,
}

impl Room {
    pub(crate) fn for_items(items: usize) -> Self {
        let bytes = MOST_BYTES;
        Self { items, bytes }
    }

    pub(crate) fn take(&mut self, item: &impl Serialize) {
        let size = serde_json::to_vec(item).map_or(0, |json| json.len());
        self.items = self.items.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(size);
    }

    pub(crate) fn is_full(&self) -> bool {
        self.items == 0 || self.bytes == 0
    }
}

/// The next records of several listings, merged.
struct Stretch {
    records: Vec<Record>,
    /// Unset if every listing has ended.
    end: Option<Place>,
    read: usize,
}

impl Queries {
    pub(crate) async fn record_page(
        &self,
        query: &RecordQuery,
        locations: &[LocationId],
        mut after: Option<Place>,
        limit: usize,
        most_read: usize,
    ) -> Result<RecordPage, QueryError> {
        let (kind, until) = (query.kind, query.period.span().until);
        let newest_first = kind.dated_by().is_some();
        let listings = match locations {
            [] if newest_first => vec![Listing::Newest(kind)],
            [] => vec![Listing::ById(kind)],
            _ => Vec::from_iter(locations.iter().map(|id| Listing::AtLocation(kind, *id))),
        };
        if newest_first && after.is_none() && until < Time::MAX {
            after = Some(Place::ahead_of(until));
        }

        let (mut rows, mut room) = (Vec::new(), Room::for_items(limit));
        let (mut read, mut wanted) = (0, limit.min(READ_AT_ONCE));
        loop {
            let stretch = self.stretch(&listings, after.as_ref(), wanted, newest_first);
            let stretch = stretch.await?;
            let records = ready(Ok(stretch.records)).into_stream().boxed();
            let mut candidates = Rows::of_pages(self.store(), records);
            while let Some(row) = candidates.try_next().await? {
                match query.judge(&row)? {
                    Verdict::PastTheEnd => return Ok(RecordPage { rows, next: None }),
                    Verdict::NoMatch | Verdict::LeftOut(_) => {}
                    Verdict::Match if room.is_full() => {
                        let next = rows.last().map(|row: &Row| Place::of(&row.record));
                        return Ok(RecordPage { rows, next });
                    }
                    Verdict::Match => {
                        room.take(&row.record);
                        rows.push(row);
                    }
                }
            }
            read += stretch.read;
            if stretch.end.is_none() || room.is_full() || read >= most_read {
                let next = stretch.end;
                return Ok(RecordPage { rows, next });
            }
            (after, wanted) = (stretch.end, READ_AT_ONCE);
        }
    }

    /// About `wanted` records. They end where the first listing that has more stopped, since its
    /// unread records may come before those of the others.
    async fn stretch(
        &self,
        listings: &[Listing],
        after: Option<&Place>,
        wanted: usize,
        newest_first: bool,
    ) -> Result<Stretch, QueryError> {
        let order = |a: &Place, b: &Place| a.order(b, newest_first);
        let each = match listings.len() {
            1 => wanted + 1,
            several => 2 * wanted / several + 3,
        };
        let batches = listings.iter().map(|&listing| async move {
            let cursor = after.map(|at| self.summaries.cursor_after(listing, &at.date, &at.id));
            self.store().list(listing, cursor.as_deref(), each).await
        });
        let batches = some_at_a_time(batches.collect()).await?;

        let (mut merged, mut end, mut read) = (Vec::new(), None::<Place>, 0);
        for (listing, mut batch) in listings.iter().zip(batches) {
            read += batch.items.len().max(1);
            // An index that lags can give a record that has since moved to another store or date.
            if let Listing::AtLocation(_, location) = listing {
                (batch.items).retain(|record| record.location_id == Some(*location));
            }
            let placed = batch.items.into_iter().map(|it| (Place::of(&it), it));
            let mut placed = Vec::from_iter(placed);
            placed.retain(|(place, _)| after.is_none_or(|after| order(place, after).is_gt()));
            placed.sort_by(|a, b| order(&a.0, &b.0));
            if batch.next.is_some() {
                // The last is read again next time, so one that has moved cannot carry `end` along.
                if placed.len() > 1 {
                    placed.pop();
                }
                let ends = placed.last().map(|(place, _)| place.clone());
                let ends = ends.ok_or(StoreError::Unavailable("an index is catching up".into()))?;
                end = end.into_iter().chain([ends]).min_by(order);
            }
            merged.append(&mut placed);
        }
        merged.retain(|(place, _)| end.as_ref().is_none_or(|end| order(place, end).is_le()));
        merged.sort_by(|a, b| order(&a.0, &b.0));
        let records = merged.into_iter().map(|(_, record)| record).collect();
        Ok(Stretch { records, end, read })
    }

    pub async fn latest_deliveries(
        &self,
        filter: &DeliveryFilter,
        after: Option<String>,
        limit: usize,
    ) -> StoreResult<LogPage<Delivery>> {
        let span = filter.log.span(true);
        let read = |after: Option<String>, limit| async move {
            self.store().deliveries(span, after.as_deref(), limit).await
        };
        let place_if_shown = |it: &Delivery| filter.matches(it).then(|| it.id.clone());
        log_page(read, place_if_shown, after, limit).await
    }

    pub async fn latest_changes(
        &self,
        filter: &ChangeFilter,
        after: Option<String>,
        limit: usize,
    ) -> StoreResult<LogPage<Change>> {
        let span = filter.log.span(true);
        let read = |after: Option<String>, limit| async move {
            self.store().changes(span, after.as_deref(), limit).await
        };
        let place_if_shown = |it: &Change| filter.matches(it).then(|| it.log_id());
        log_page(read, place_if_shown, after, limit).await
    }
}

async fn log_page<T, Read: Future<Output = StoreResult<Batch<T>>>>(
    read: impl Fn(Option<String>, usize) -> Read,
    place_if_shown: impl Fn(&T) -> Option<String>,
    mut next: Option<String>,
    limit: usize,
) -> StoreResult<LogPage<T>> {
    let (mut entries, mut last_place) = (Vec::new(), None);
    let (mut asked, mut wanted) = (0, limit + 1);
    while asked < MOST_READ_QUICKLY {
        let batch = read(next, wanted).await?;
        for entry in batch.items {
            let Some(place) = place_if_shown(&entry) else {
                continue;
            };
            if entries.len() == limit {
                let next = last_place;
                return Ok(LogPage { entries, next });
            }
            entries.push(entry);
            last_place = Some(place);
        }
        next = batch.next;
        if next.is_none() {
            break;
        }
        (asked, wanted) = (asked + wanted, READ_AT_ONCE);
    }
    Ok(LogPage { entries, next })
}
