//! The mirror as someone may see it: the whole account, or only some locations.
//!
//! This is the one place that decides what is inside a scope. The web's handlers are given a
//! [`Viewer`] and no store, so none of them can forget to ask. Whatever is outside the scope is
//! [`QueryError::NotFound`], exactly as if it did not exist.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use mirror_model::{AlertKind, Kind, LocationId, MINUTE, RecordKey, Time};
use mirror_pipeline::LogEntry;

use crate::attention::AttentionPage;
use crate::error::QueryError;
use crate::follow::{ChangePage, ChangeQuery, Position};
use crate::inbox::{InboxPage, InboxQuery, Thread};
use crate::log::ChangeFilter;
use crate::page::{MOST_READ, Place, RecordPage};
use crate::queries::Queries;
use crate::ratings::{Ratings, RatingsQuery};
use crate::records::RecordQuery;
use crate::rows::Row;
use crate::selector::Selector;
use crate::summary::{DayCounts, StoreCard, Stores};
use crate::timeline::{Step, steps};

/// How many locations and groups a scope or a question may name. Each location costs a read.
pub const MOST_LOCATIONS: usize = 250;

/// How many of its latest log entries a record's timeline shows.
const MOST_STEPS: usize = 200;

/// With more broken connections than this, their count may include their accounts.
const MOST_RECOUNTED: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    Account,
    /// Their records, and none that belongs to the whole account.
    Locations(BTreeSet<LocationId>),
}

impl Scope {
    fn has(&self, location: Option<LocationId>) -> bool {
        match self {
            Self::Account => true,
            Self::Locations(own) => location.is_some_and(|location| own.contains(&location)),
        }
    }

    /// Whether it has all that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Account, _) => true,
            (Self::Locations(_), Self::Account) => false,
            (Self::Locations(own), Self::Locations(others)) => own.is_superset(others),
        }
    }

    fn has_kind(&self, kind: Kind) -> bool {
        use Kind::{Brand, ConnectedAccount, SocialChannel, SocialPost};
        let is_account_wide = matches!(kind, ConnectedAccount | Brand | SocialPost | SocialChannel);
        *self == Self::Account || !is_account_wide
    }

    /// The locations to read for a question that names `asked`, or none. Empty is the whole account.
    fn narrow(&self, asked: &[LocationId]) -> Result<Vec<LocationId>, QueryError> {
        let mut locations = BTreeSet::from_iter(asked.iter().copied());
        if let Self::Locations(own) = self {
            if own.is_empty() || !locations.is_subset(own) {
                return Err(QueryError::NotFound("location"));
            }
            if locations.is_empty() {
                locations = own.clone();
            }
        }
        Ok(locations.into_iter().collect())
    }
}

#[derive(Clone)]
pub struct Viewer {
    queries: Queries,
    scope: Scope,
    /// What the scope was made from, if that has groups.
    groups: Option<Vec<Selector>>,
}

impl Queries {
    pub fn seen_by(&self, scope: Scope) -> Viewer {
        let queries = self.clone();
        Viewer {
            queries,
            scope,
            groups: None,
        }
    }

    /// The scope of someone who is limited to these stores, as of now. With none, it is the account.
    pub async fn scope_of(&self, selectors: &[Selector]) -> Result<Scope, QueryError> {
        if selectors.is_empty() {
            return Ok(Scope::Account);
        }
        let mut own = BTreeSet::from_iter(selectors.iter().filter_map(Selector::id));
        if selectors.iter().any(Selector::is_group) {
            let stores = self.view().await?.draft.stores(&[]).await?;
            let members = selectors.iter().flat_map(|it| stores.selected_by(it));
            let keys = BTreeSet::from_iter(members.map(LocationId::key));
            // The summaries may trail, and a store that has left must not stay for that.
            for location in self.store().records(&Vec::from_iter(keys)).await? {
                let card = StoreCard::of(&location);
                let is_member = |id: &LocationId| selectors.iter().any(|it| it.selects(*id, &card));
                own.extend(location.location_id.filter(is_member));
            }
        }
        Ok(Scope::Locations(own))
    }
}

impl Viewer {
    /// Says what the scope was made from, so that the changes of a store that has joined since are
    /// not passed over.
    pub fn following(mut self, selectors: &BTreeSet<Selector>) -> Self {
        if selectors.iter().any(Selector::is_group) {
            self.groups = Some(selectors.iter().cloned().collect());
        }
        self
    }

    /// Whether a [`Position`] may name stores that are outside the scope.
    pub fn follows_groups(&self) -> bool {
        self.groups.is_some()
    }

    pub fn now(&self) -> Time {
        self.queries.now()
    }

    /// The locations that a question names. It is empty, which means all, only if none is named.
    pub async fn select(&self, selectors: &[Selector]) -> Result<Vec<LocationId>, QueryError> {
        let selectors = BTreeSet::from_iter(selectors);
        if selectors.len() > MOST_LOCATIONS {
            let (named, most) = (selectors.len(), MOST_LOCATIONS);
            return Err(QueryError::TooManyLocations { named, most });
        }
        let mut locations = BTreeSet::from_iter(selectors.iter().filter_map(|it| it.id()));
        if selectors.iter().any(|it| it.is_group()) {
            let stores = self.stores(&[]).await?;
            for group in selectors.into_iter().filter(|it| it.is_group()) {
                let members = stores.selected_by(group);
                if members.is_empty() {
                    return Err(QueryError::EmptyGroup(group.clone()));
                }
                locations.extend(members);
            }
        }
        Ok(locations.into_iter().collect())
    }

    /// The same viewer, limited to these locations unless there is none.
    pub fn at(&self, locations: &[LocationId]) -> Result<Self, QueryError> {
        let locations = self.scope.narrow(locations)?;
        if locations.is_empty() {
            return Ok(self.clone());
        }
        let scope = Scope::Locations(locations.into_iter().collect());
        Ok(self.queries.seen_by(scope))
    }

    /// The time zone whose days the ratings count by.
    pub async fn time_zone(&self) -> Result<TimeZone, QueryError> {
        Ok(self.queries.view().await?.draft.head.zone())
    }

    pub fn sees_whole_account(&self) -> bool {
        self.scope == Scope::Account
    }

    /// For what only a viewer of the whole account may know, such as its status.
    pub fn whole_account(&self) -> Result<&Queries, QueryError> {
        match self.scope {
            Scope::Account => Ok(&self.queries),
            Scope::Locations(_) => Err(QueryError::NotFound("page")),
        }
    }

    pub async fn record(&self, key: &RecordKey) -> Result<Row, QueryError> {
        let row = Row::get(self.queries.store(), key).await?;
        row.filter(|row| self.scope.has_kind(key.kind) && self.scope.has(row.record.location_id))
            .ok_or(QueryError::NotFound("record"))
    }

    /// Up to `limit` matching records at `locations`, or at all if there is none.
    pub async fn records(
        &self,
        query: &RecordQuery,
        locations: &[LocationId],
        after: Option<Place>,
        limit: usize,
    ) -> Result<RecordPage, QueryError> {
        if !self.scope.has_kind(query.kind) {
            return Err(QueryError::NotFound("kind of record"));
        }
        let locations = self.scope.narrow(locations)?;
        (self
            .queries
            .record_page(query, &locations, after, limit, MOST_READ))
        .await
    }

    /// The latest steps of one record's life, in order of time.
    pub async fn timeline(&self, key: &RecordKey) -> Result<Vec<Step>, QueryError> {
        // A webhook that was not applied may explain why a record is missing, but it cannot show
        // whose that record is.
        if !self.sees_whole_account() {
            self.record(key).await?;
        }
        let view = self.queries.view().await?;
        let mut entries = self.queries.entries_about(&view, key, MOST_STEPS).await?;
        entries.retain(|entry| match entry {
            LogEntry::Change(change) => self.scope.has(change.location_id),
            LogEntry::Delivery(delivery) => {
                let names_it = self.sees_whole_account() || delivery.records.contains(key);
                names_it && self.scope.has(delivery.location_id)
            }
        });
        let steps = steps(&self.queries.mirror, key, entries).await?;
        if steps.is_empty() {
            return Err(QueryError::NotFound("record"));
        }
        Ok(steps)
    }

    /// Where to follow from after a listing that starts now. Indexes lag, so it is a minute back.
    ///
    /// A cursor shows how busy the whole account is. Hide its text from a limited viewer.
    pub async fn cursor_for_listing(&self) -> Result<Position, QueryError> {
        let feed = &self.queries.feed;
        Ok(feed.cursor_before(self.now() - MINUTE).await?.into())
    }

    /// Up to `limit` changes after the position, or from the oldest that is kept. With no `kinds` or
    /// no `stores`, they are of any.
    pub async fn changes(
        &self,
        kinds: &[Kind],
        stores: &[Selector],
        after: Option<Position>,
        limit: usize,
    ) -> Result<ChangePage, QueryError> {
        self.scope.narrow(&self.select(stores).await?)?;
        let own = match (&self.groups, &self.scope) {
            (Some(groups), _) => groups.clone(),
            (None, Scope::Locations(own)) => own.iter().copied().map(Selector::Id).collect(),
            (None, Scope::Account) => Vec::new(),
        };
        let mut query = ChangeQuery {
            filter: ChangeFilter::default(),
            stores: vec![own, stores.to_vec()],
            skips_expired: after.is_none(),
        };
        query.filter.log.kinds = kinds.to_vec();
        let after = match after {
            Some(position) => position,
            None => self.queries.feed.start().await?.into(),
        };
        let mut page = self.queries.change_page(&query, after, limit).await?;
        (page.changes).retain(|(change, _)| self.scope.has_kind(change.key.kind));
        Ok(page)
    }

    /// What needs a person now, most urgent first: for one reason, or for any.
    pub async fn attention(
        &self,
        alert: Option<AlertKind>,
        locations: &[LocationId],
        after: Option<&str>,
        limit: usize,
    ) -> Result<AttentionPage, QueryError> {
        let locations = self.scope.narrow(locations)?;
        self.queries
            .attention(alert, &locations, after, limit)
            .await
    }

    /// These stores, or all that the viewer may see.
    pub async fn stores(&self, locations: &[LocationId]) -> Result<Stores, QueryError> {
        let locations = self.scope.narrow(locations)?;
        Ok(self.queries.view().await?.draft.stores(&locations).await?)
    }

    /// How many items [`Self::attention`] has for each reason that has any. `stores` are all of the
    /// viewer's.
    pub async fn troubles(&self, stores: &Stores) -> Result<BTreeMap<AlertKind, u32>, QueryError> {
        let mut troubles = stores.troubles();
        // A connection and its connected account may be in one trouble, which is listed once.
        for alert in [
            AlertKind::ConnectionInaccessible,
            AlertKind::ConnectionUnlinked,
            // A channel of an archived brand is not listed.
            AlertKind::ChannelLost,
        ] {
            if troubles
                .get(&alert)
                .is_some_and(|count| *count as usize <= MOST_RECOUNTED)
            {
                let listed = self
                    .attention(Some(alert), &[], None, MOST_RECOUNTED)
                    .await?;
                troubles.insert(alert, listed.items.len() as u32);
            }
        }
        troubles.retain(|_, count| *count > 0);
        Ok(troubles)
    }

    pub async fn inbox(
        &self,
        query: &InboxQuery,
        after: Option<Place>,
        limit: usize,
    ) -> Result<InboxPage, QueryError> {
        let locations = self.scope.narrow(&query.locations)?;
        self.queries.inbox(query, &locations, after, limit).await
    }

    /// One review with its replies.
    pub async fn thread(&self, review: &RecordKey) -> Result<Thread, QueryError> {
        let review = self.record(review).await?;
        let thread = self.queries.threads(vec![review]).await?.pop();
        thread.ok_or(QueryError::NotFound("record"))
    }

    pub async fn ratings(&self, query: &RatingsQuery) -> Result<Ratings, QueryError> {
        let locations = self.scope.narrow(&query.locations)?;
        self.queries.ratings(query, &locations).await
    }

    /// The deliveries and the recovered changes of each UTC day that has any.
    pub async fn days(&self, since: Time) -> Result<BTreeMap<Date, DayCounts>, QueryError> {
        let view = self.whole_account()?.view().await?;
        Ok(view.draft.days(since).await?)
    }
}
