//! Reviews as a store's manager looks for them, each with its replies.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use mirror_model::{Kind, LocationId, Record, RecordKey};
use mirror_pipeline::{Listing, pages};

use crate::condition::Condition;
use crate::error::QueryError;
use crate::page::{MOST_READ_QUICKLY, Place};
use crate::period::Period;
use crate::queries::Queries;
use crate::records::RecordQuery;
use crate::rows::{Columns, Row};
use crate::summary::failed_range;

/// The default is every review that is not deleted, at the stores that are not archived.
#[derive(Debug, Clone, Default)]
pub struct InboxQuery {
    /// Empty for all. An archived store's reviews are listed only if it is named.
    pub locations: Vec<LocationId>,
    /// Words to find, in any order, in a review's title, its text or its author's name.
    pub search: String,
    /// The fewest and the most.
    pub stars: Option<(u8, u8)>,
    pub answered: Option<bool>,
    pub period: Period,
}

#[derive(Debug, Clone)]
pub struct Thread {
    pub review: Row,
    /// Oldest first, without those that are deleted.
    pub replies: Vec<Record>,
}

impl Thread {
    /// As the ratings count it: it has a reply that has not failed, or that only a webhook has shown.
    pub fn is_answered(&self) -> bool {
        let is_unread = |reply: &Record| reply.tracking.read_at.is_none();
        self.review.record.is_answered(&self.replies) || self.replies.iter().any(is_unread)
    }
}

#[derive(Debug, Clone)]
pub struct InboxPage {
    /// Newest first.
    pub threads: Vec<Thread>,
    /// Where to go on from, if there may be more.
    pub next: Option<Place>,
}

impl Queries {
    pub(crate) async fn inbox(
        &self,
        query: &InboxQuery,
        locations: &[LocationId],
        after: Option<Place>,
        limit: usize,
    ) -> Result<InboxPage, QueryError> {
        let mut conditions = Vec::new();
        if let Some((fewest, most)) = query.stars {
            conditions.extend([format!("rating>={fewest}"), format!("rating<={most}")]);
        }
        let columns = Columns::of_kinds(&[Kind::Review]);
        let parse = |text: &String| Condition::parse(text, &columns, self.now());
        let mut conditions: Vec<_> = conditions.iter().map(parse).collect::<Result<_, _>>()?;
        // A review that REST has not spoken for passes either test, and its replies then decide.
        match query.answered {
            Some(true) => conditions.push(parse(&"responded!=false".into())?),
            Some(false) => {
                let unanswered = parse(&"responded!=true".into())?;
                conditions.push(unanswered.or_id_in(self.with_only_failed_replies().await?));
            }
            None => {}
        }
        let others = &["title", "author_name"];
        conditions.extend(Condition::search(&query.search, "content", others));
        let reviews = RecordQuery {
            kind: Kind::Review,
            include_deleted: false,
            conditions,
            period: query.period,
        };

        let page = self.record_page(&reviews, locations, after, limit, MOST_READ_QUICKLY);
        let mut page = page.await?;
        if query.locations.is_empty() {
            self.drop_archived(&mut page.rows).await?;
        }
        let mut threads = self.threads(page.rows).await?;
        threads.retain(|thread| query.answered.is_none_or(|is| is == thread.is_answered()));
        let next = page.next;
        Ok(InboxPage { threads, next })
    }

    async fn drop_archived(&self, reviews: &mut Vec<Row>) -> Result<(), QueryError> {
        let store_of = |review: &Row| review.record.location_id.map(LocationId::key);
        let keys = BTreeSet::from_iter(reviews.iter().filter_map(store_of));
        let stores = self.store().records(&Vec::from_iter(keys)).await?;
        let archived = stores.into_iter().filter(Record::is_dormant);
        let archived = BTreeSet::from_iter(archived.map(|store| store.key));
        reviews.retain(|review| store_of(review).is_none_or(|key| !archived.contains(&key)));
        Ok(())
    }

    /// The ids of the reviews that REST wrongly calls answered.
    async fn with_only_failed_replies(&self) -> Result<BTreeSet<String>, QueryError> {
        let (draft, mut ids) = (self.view().await?.draft, BTreeSet::new());
        let add = |_, review: RecordKey| ids.extend([review.id]);
        draft.visit(&failed_range(), usize::MAX, add).await?;
        Ok(ids)
    }

    pub(crate) async fn threads(&self, reviews: Vec<Row>) -> Result<Vec<Thread>, QueryError> {
        let records = || reviews.iter().map(|row| &row.record);
        let mut keys: BTreeSet<RecordKey> = records().flat_map(Record::children).collect();
        let unread = records().filter(|review| review.tracking.read_at.is_none());
        keys.extend(self.replies_to_unread(&Vec::from_iter(unread)).await?);
        let mut replies = self.store().records(&Vec::from_iter(keys)).await?;
        replies.retain(|reply| !reply.deleted);
        replies.sort_by(|a, b| a.text("date").cmp(&b.text("date")));
        let thread = |review: Row| {
            let is_its = |reply: &mut Record| reply.parent().as_ref() == Some(&review.record.key);
            let replies = replies.extract_if(.., is_its).collect();
            Thread { review, replies }
        };
        Ok(reviews.into_iter().map(thread).collect())
    }

    /// A review that only a webhook has shown does not name its replies. The summaries know them,
    /// which only saves work: until they are built, the replies at its location are read.
    async fn replies_to_unread(&self, reviews: &[&Record]) -> Result<Vec<RecordKey>, QueryError> {
        if reviews.is_empty() {
            return Ok(Vec::new());
        }
        let keys = Vec::from_iter(reviews.iter().map(|review| review.key.clone()));
        match self.view().await {
            Ok(mut view) => return Ok(view.draft.unread_replies(&keys).await?),
            Err(QueryError::NotSummarized) => {}
            Err(error) => return Err(error),
        }
        let mut found = Vec::new();
        for location in BTreeSet::from_iter(reviews.iter().map(|review| review.location_id)) {
            let listing = match location {
                Some(location) => Listing::AtLocation(Kind::Reply, location),
                None => Listing::ById(Kind::Reply),
            };
            let mut replies = pages::records(self.store(), listing);
            while let Some(reply) = replies.try_next().await? {
                if reply.version > 0 && reply.parent().is_some_and(|key| keys.contains(&key)) {
                    found.push(reply.key);
                }
            }
        }
        Ok(found)
    }
}
