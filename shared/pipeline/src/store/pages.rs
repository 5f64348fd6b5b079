//! The store's listings as streams.
//!
//! [`Store`] returns one page at a time, with a cursor for the next. The streams here follow that
//! cursor, so no caller writes its own paging loop. A page is fetched only when the previous one
//! has been used up, so a caller never holds the whole account in memory and may stop early.
//! A stream ends after its first error.

use std::ops::Range;

use futures::{Stream, TryStreamExt, stream};
use mirror_model::{Change, Delivery, Kind, Record, Time};

use crate::store::{Batch, Listing, Span, Store, StoreResult};

/// How many items are asked of the store at a time.
const PAGE_SIZE: usize = 200;

/// Every record of a listing, in the listing's order.
pub fn records(
    store: &dyn Store,
    listing: Listing,
) -> impl Stream<Item = StoreResult<Record>> + Unpin + Send {
    items(record_pages(store, listing))
}

/// The same records a page at a time, for callers that work in batches. A page may be empty.
pub fn record_pages(
    store: &dyn Store,
    listing: Listing,
) -> impl Stream<Item = StoreResult<Vec<Record>>> + Unpin + Send {
    pages(move |after| async move { store.list(listing, after.as_deref(), PAGE_SIZE).await })
}

/// The pages of [`Store::list_undated`].
pub fn undated_pages(
    store: &dyn Store,
    listing: Listing,
) -> impl Stream<Item = StoreResult<Vec<Record>>> + Unpin + Send {
    pages(move |after| async move {
        store
            .list_undated(listing, after.as_deref(), PAGE_SIZE)
            .await
    })
}

/// The pages of [`Store::list_dated`].
pub(crate) fn dated_pages(
    store: &dyn Store,
    kind: Kind,
    Range { start, end }: Range<Time>,
) -> impl Stream<Item = StoreResult<Vec<Record>>> + Unpin + Send {
    pages(move |after| async move {
        (store.list_dated(kind, start..end, after.as_deref(), PAGE_SIZE)).await
    })
}

/// Every delivery that was received within the span.
pub fn deliveries(
    store: &dyn Store,
    span: Span,
) -> impl Stream<Item = StoreResult<Delivery>> + Unpin + Send {
    items(pages(move |after| async move {
        store.deliveries(span, after.as_deref(), PAGE_SIZE).await
    }))
}

/// Every change that was made within the span.
pub fn changes(
    store: &dyn Store,
    span: Span,
) -> impl Stream<Item = StoreResult<Change>> + Unpin + Send {
    items(pages(move |after| async move {
        store.changes(span, after.as_deref(), PAGE_SIZE).await
    }))
}

enum NextPage {
    Start,
    After(String),
    End,
}

/// Calls `fetch` with each page's cursor until the store says that there are no more.
fn pages<'a, T: 'a, F>(
    fetch: impl Fn(Option<String>) -> F + Copy + Send + 'a,
) -> stream::BoxStream<'a, StoreResult<Vec<T>>>
where
    F: Future<Output = StoreResult<Batch<T>>> + Send + 'a,
{
    let next_page = move |next| async move {
        let after = match next {
            NextPage::Start => None,
            NextPage::After(cursor) => Some(cursor),
            NextPage::End => return Ok(None),
        };
        let Batch { items, next } = fetch(after).await?;
        Ok(Some((items, next.map_or(NextPage::End, NextPage::After))))
    };
    Box::pin(stream::try_unfold(NextPage::Start, next_page))
}

fn items<'a, T: Send + 'a>(
    pages: impl Stream<Item = StoreResult<Vec<T>>> + Send + 'a,
) -> stream::BoxStream<'a, StoreResult<T>> {
    let each_item = |page: Vec<T>| stream::iter(page.into_iter().map(Ok));
    Box::pin(pages.map_ok(each_item).try_flatten())
}
