//! Reads the feed's changes a page at a time, for the API and the command line.
//!
//! A new store's first changes can come before REST has shown its tags, folder and code. A reader
//! of a group passes them, so that they delay no other store's, and its [`Position`] says so. They
//! are given once the store turns out to be a member.

mod position;

use mirror_model::{Change, Kind, LocationId, State};
use mirror_pipeline::feed::{FeedEntry, FeedError};
use mirror_pipeline::{LogEntry, StoreResult};

pub use position::Position;

use crate::log::ChangeFilter;
use crate::membership::{Membership, Standing};
use crate::page::{MOST_READ, READ_AT_ONCE, Room};
use crate::queries::Queries;
use crate::selector::Selector;
use crate::summary::StoreCard;

/// The changes that a reader wants.
#[derive(Debug, Clone)]
pub struct ChangeQuery {
    pub filter: ChangeFilter,
    /// A store must be in each of these that is not empty.
    pub stores: Vec<Vec<Selector>>,
    /// Whether to go on with what the log still has, where it would refuse an old position.
    pub skips_expired: bool,
}

#[derive(Debug, Clone)]
pub struct ChangePage {
    /// Each with the position just after it.
    pub changes: Vec<(Change, Position)>,
    pub next: Position,
    /// Whether to ask again at once.
    pub more: bool,
}

impl Queries {
    /// Up to `limit` changes after the position.
    pub async fn change_page(
        &self,
        query: &ChangeQuery,
        position: Position,
        limit: usize,
    ) -> Result<ChangePage, FeedError> {
        let memberships = query.stores.iter();
        let mut reader = Reader {
            queries: self,
            query,
            memberships: Vec::from_iter(memberships.map(|it| Membership::new(self.store(), it))),
            position,
            changes: Vec::new(),
            room: Room::for_items(limit),
            // The feed has about one delivery for each change.
            wanted: READ_AT_ONCE.min(limit * 2),
            read: 0,
        };
        let more = reader.fill().await?;
        Ok(ChangePage {
            changes: reader.changes,
            next: reader.position,
            more,
        })
    }
}

struct Reader<'a> {
    queries: &'a Queries,
    query: &'a ChangeQuery,
    memberships: Vec<Membership<'a>>,
    position: Position,
    changes: Vec<(Change, Position)>,
    room: Room,
    /// How many entries the next read asks for.
    wanted: usize,
    read: usize,
}

impl Reader<'_> {
    /// Returns whether there is more.
    async fn fill(&mut self) -> Result<bool, FeedError> {
        self.position.forget_expired(self.queries.now());
        for store in Vec::from_iter(self.position.held.keys().copied()) {
            let is_settled = match self.standing_of(Some(store)).await? {
                Standing::Undecided => continue,
                Standing::Outsider => true,
                Standing::Member => self.give_held(store).await?,
            };
            if !is_settled {
                return Ok(true);
            }
            self.position.held.remove(&store);
        }
        self.give_new().await
    }

    /// Returns false if the page ends before the store's held changes do.
    async fn give_held(&mut self, store: LocationId) -> Result<bool, FeedError> {
        let (mut hold, end) = (self.position.held[&store], self.position.cursor);
        while hold.after < end {
            if self.is_full() {
                return Ok(false);
            }
            let wanted = self.count_read();
            let batch = self.queries.feed.read_surviving(hold.after, wanted).await?;
            for entry in batch.entries.iter().take_while(|it| it.cursor <= end) {
                let change = self.wanted_change(entry);
                let change = change.filter(|it| it.location_id == Some(store));
                if change.is_some() && self.room.is_full() {
                    return Ok(false);
                }
                hold.after = entry.cursor;
                self.position.held.insert(store, hold);
                if let Some(change) = change {
                    self.give(change);
                }
            }
            if !batch.more {
                break;
            }
            hold.after = batch.next;
            self.position.held.insert(store, hold);
        }
        Ok(true)
    }

    /// Returns whether there is more.
    async fn give_new(&mut self) -> Result<bool, FeedError> {
        let (feed, now) = (&self.queries.feed, self.queries.now());
        while !self.is_full() {
            let (after, wanted) = (self.position.cursor, self.count_read());
            let batch = match self.query.skips_expired {
                true => feed.read_surviving(after, wanted).await?,
                false => feed.read(after, wanted).await?,
            };
            for membership in &self.memberships {
                let changes = batch.entries.iter().filter_map(|it| self.wanted_change(it));
                let stores = Vec::from_iter(changes.filter_map(|it| it.location_id));
                membership.look_up(stores).await?;
            }
            for entry in &batch.entries {
                if let Some(store) = self.store_that_joins(entry)
                    && self.standing_of(Some(store)).await? == Standing::Member
                    && self.position.hold_again(store)
                {
                    self.position.cursor = entry.cursor;
                    return Ok(true);
                }
                let Some(change) = self.wanted_change(entry) else {
                    self.position.cursor = entry.cursor;
                    continue;
                };
                let standing = self.standing_of(change.location_id).await?;
                if standing == Standing::Member && self.room.is_full() {
                    return Ok(true);
                }
                if standing == Standing::Undecided
                    && let Some(store) = change.location_id
                    && !self.position.hold(store, change.changed_at, now)
                {
                    return Ok(false);
                }
                self.position.cursor = entry.cursor;
                if standing == Standing::Member {
                    self.give(change);
                }
            }
            self.position.cursor = batch.next;
            if !batch.more {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The store that this entry puts in one of the reader's groups.
    fn store_that_joins(&self, entry: &FeedEntry) -> Option<LocationId> {
        let LogEntry::Change(change) = &entry.entry else {
            return None;
        };
        let id = (change.location_id).filter(|_| change.key.kind == Kind::Location)?;
        let is_joined = |group: &Selector| {
            let selects = |state: &State| group.selects(id, &StoreCard::of_state(state));
            group.is_group() && selects(&change.after) && !change.before.iter().any(selects)
        };
        (self.query.stores.iter().flatten().any(is_joined)).then_some(id)
    }

    fn wanted_change<'e>(&self, entry: &'e FeedEntry) -> Option<&'e Change> {
        match &entry.entry {
            LogEntry::Change(change) if self.query.filter.matches(change) => Some(change),
            _ => None,
        }
    }

    async fn standing_of(&self, store: Option<LocationId>) -> StoreResult<Standing> {
        let mut weakest = Standing::Member;
        for membership in &self.memberships {
            weakest = weakest.min(membership.standing_of(store).await?);
        }
        Ok(weakest)
    }

    fn give(&mut self, change: &Change) {
        self.room.take(change);
        self.changes.push((change.clone(), self.position.clone()));
    }

    fn is_full(&self) -> bool {
        self.room.is_full() || self.read >= MOST_READ
    }

    /// Returns how many entries to ask for.
    fn count_read(&mut self) -> usize {
        self.read += self.wanted;
        std::mem::replace(&mut self.wanted, READ_AT_ONCE)
    }
}
