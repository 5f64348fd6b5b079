//! Takes a database from wherever it is to the mirror's present, a step at a time.
//!
//! A copy notes a cursor, and then lists each kind in order of id. A page replaces the rows in its
//! own range of ids, so a fresh copy never empties a table that people are reading.
//!
//! After that the feed only says which records to look at. Each row is made from the record as it
//! is now, so a change that comes late, twice or out of order cannot undo an erasure or a purge.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use mirror_model::{Account, Kind, MINUTE, Record, RecordKey};
use mirror_pipeline::feed::{Cursor, Feed, FeedBatch, FeedError, MirrorId};
use mirror_pipeline::{Listing, LogEntry, Mirror};

use crate::address::Address;
use crate::error::SqlError;
use crate::ownership::{Owner, owner};
use crate::position::{CopyPlace, Position, Saved};
use crate::row::row_of;
use crate::schema::{Table, field_count};
use crate::tables::{Edit, Extent, Tables};

/// These bound a step's memory. DynamoDB also ends a page at 1 MB.
const RECORDS_PER_PAGE: usize = 1000;
const ENTRIES_PER_READ: usize = 200;

/// Why every record is being copied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyReason {
    NoCursor,
    NewColumns,
    ExpiredCursor,
    ForeignCursor,
    Emptied,
    Asked,
}

impl fmt::Display for CopyReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoCursor => "the database has no cursor for this account",
            Self::NewColumns => "there are new columns to fill",
            Self::ExpiredCursor => "the database's cursor is older than the log's 30 days",
            Self::ForeignCursor => "the database's cursor is from before a restore",
            Self::Emptied => "a table has been emptied",
            Self::Asked => "a fresh copy was asked for",
        })
    }
}

/// What one transaction did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Step {
    pub written: u64,
    pub removed: u64,
    /// The columns, as `table.column`, in which a value did not fit and was written as NULL.
    pub misfits: BTreeSet<String>,
    pub began_copy: Option<CopyReason>,
    /// The tables have every change up to here. It is unset until a copy is complete.
    pub reached: Option<Cursor>,
    /// Whether to take another step at once.
    pub more: bool,
}

/// A step that has been read from the mirror, and not yet written.
struct Plan {
    to: Position,
    edits: Vec<Edit>,
    step: Step,
}

/// What the database holds of the account, just before a step.
struct Found {
    saved: Option<Saved>,
    owner: Owner,
    our_id: MirrorId,
}

/// One account's export to one database. After an error, drop it and open another.
pub struct Export<'a> {
    account: &'a Account,
    mirror: &'a Mirror,
    feed: &'a Feed,
    tables: Tables,
}

impl<'a> Export<'a> {
    /// Connects, and creates the tables and columns that are missing.
    pub async fn open(
        address: &Address,
        account: &'a Account,
        mirror: &'a Mirror,
        feed: &'a Feed,
    ) -> Result<Self, SqlError> {
        let mut export = Self::connect(address, account, mirror, feed).await?;
        export.tables.prepare().await?;
        Ok(export)
    }

    /// Fails as an export would, and leaves the database as it was.
    pub async fn rehearse(
        address: &Address,
        account: &'a Account,
        mirror: &'a Mirror,
        feed: &'a Feed,
    ) -> Result<(), SqlError> {
        let mut export = Self::connect(address, account, mirror, feed).await?;
        let rehearsed = match export.tables.rehearse().await {
            Ok(()) => export.find_own().await.map(drop),
            failed => failed,
        };
        export.close().await;
        rehearsed
    }

    async fn connect(
        address: &Address,
        account: &'a Account,
        mirror: &'a Mirror,
        feed: &'a Feed,
    ) -> Result<Self, SqlError> {
        // A mirror that has never run gets its id now.
        if feed.id(account).await?.is_none() {
            feed.begin().await?;
        }
        Ok(Self {
            account,
            mirror,
            feed,
            tables: Tables::new(address.connect().await?),
        })
    }

    /// Writes the next page of the copy, or the next changes. With nothing new, it writes nothing.
    pub async fn step(&mut self) -> Result<Step, SqlError> {
        let found = self.find_own().await?;
        let saved = found.saved.as_ref();
        // A cursor that nothing vouches for may be another mirror's.
        let saved = saved.filter(|_| found.owner == Owner::ThisMirror);
        let plan = match self.tables.was_emptied(self.account).await? {
            true => Planner::of(self).begin_copy(CopyReason::Emptied).await?,
            false => Planner::of(self).after(saved).await?,
        };
        let step = self.carry_out(found, plan).await?.unwrap_or(Step {
            more: true,
            ..Step::default()
        });
        if !step.more {
            self.tables.scrub().await?;
        }
        Ok(step)
    }

    /// Makes the steps that follow copy every record again.
    pub async fn copy_afresh(&mut self) -> Result<(), SqlError> {
        loop {
            let found = self.find_own().await?;
            let plan = Planner::of(self).begin_copy(CopyReason::Asked).await?;
            if self.carry_out(found, plan).await?.is_some() {
                return Ok(());
            }
        }
    }

    /// If the account's rows are another mirror's, makes the steps that follow replace them.
    pub async fn take_over(&mut self) -> Result<(), SqlError> {
        loop {
            let found = self.find().await?;
            if found.owner != Owner::AnotherMirror {
                return Ok(());
            }
            let plan = Planner::of(self).begin_copy(CopyReason::Asked).await?;
            if self.carry_out(found, plan).await?.is_some() {
                return Ok(());
            }
        }
    }

    /// Whether the database has a copy of the account that is this mirror's.
    pub async fn has_copy(&mut self) -> Result<bool, SqlError> {
        Ok(self.find().await?.owner == Owner::ThisMirror)
    }

    pub async fn close(self) {
        self.tables.close().await;
    }

    /// The id is read each time, since the label may pass to a new account while an export runs.
    async fn find(&mut self) -> Result<Found, SqlError> {
        let (account, store) = (self.account, self.mirror.store());
        let saved = self.tables.position(account).await?;
        if saved
            .as_ref()
            .is_some_and(|saved| saved.field_count > field_count())
        {
            return Err(SqlError::NewerTables);
        }
        let our_id = self.feed.id(account).await?;
        let our_id = our_id.ok_or_else(|| SqlError::Purged(account.clone()))?;
        let owner = owner(&mut self.tables, account, saved.as_ref(), &our_id, store).await?;
        Ok(Found {
            saved,
            owner,
            our_id,
        })
    }

    async fn find_own(&mut self) -> Result<Found, SqlError> {
        let found = self.find().await?;
        if found.owner == Owner::AnotherMirror {
            return Err(SqlError::AnotherMirror(self.account.clone()));
        }
        Ok(found)
    }

    /// `None` if someone else moved the position first, so that nothing was written.
    async fn carry_out(&mut self, found: Found, plan: Plan) -> Result<Option<Step>, SqlError> {
        let (from, to) = (found.saved.as_ref(), Saved::of(&plan.to, found.our_id));
        let mut step = plan.step;
        step.reached = plan.to.copying.is_none().then_some(plan.to.cursor);
        if from == Some(&to) && step.began_copy.is_none() {
            return Ok(Some(step));
        }
        let write = self.tables.write(self.account, from, &to, &plan.edits);
        Ok(write.await?.map(|counts| Step {
            written: counts.written,
            removed: counts.removed,
            ..step
        }))
    }
}

/// Reads from the mirror what the next step writes.
#[derive(Clone, Copy)]
struct Planner<'a> {
    mirror: &'a Mirror,
    feed: &'a Feed,
}

impl<'a> Planner<'a> {
    fn of(export: &Export<'a>) -> Self {
        let (mirror, feed) = (export.mirror, export.feed);
        Self { mirror, feed }
    }

    async fn after(self, saved: Option<&Saved>) -> Result<Plan, SqlError> {
        if saved.is_some_and(|saved| saved.field_count < field_count()) {
            return self.begin_copy(CopyReason::NewColumns).await;
        }
        let Some(Position { cursor, copying }) = saved.and_then(Saved::position) else {
            return self.begin_copy(CopyReason::NoCursor).await;
        };
        if let Some(place) = copying {
            return self.copy_page(cursor, place).await;
        }
        match self.feed.read(cursor, ENTRIES_PER_READ).await {
            Ok(batch) => self.follow(batch).await,
            Err(FeedError::Expired) => self.begin_copy(CopyReason::ExpiredCursor).await,
            Err(FeedError::Foreign) => self.begin_copy(CopyReason::ForeignCursor).await,
            Err(FeedError::Store(error)) => Err(error.into()),
        }
    }

    /// Whatever changes during the copy comes after its cursor, and so is looked at again.
    async fn begin_copy(self, reason: CopyReason) -> Result<Plan, SqlError> {
        let cursor = self.feed.cursor_before(self.mirror.now() - MINUTE).await?;
        let copying = Some(CopyPlace::first());
        Ok(Plan {
            to: Position { cursor, copying },
            edits: Vec::new(),
            step: Step {
                began_copy: Some(reason),
                more: true,
                ..Step::default()
            },
        })
    }

    async fn copy_page(self, cursor: Cursor, place: CopyPlace) -> Result<Plan, SqlError> {
        let after = (!place.after.is_empty()).then_some(place.after.as_str());
        let listing = Listing::ById(place.kind);
        let page = (self.mirror.store().list(listing, after, RECORDS_PER_PAGE)).await?;
        let mut step = Step {
            more: true,
            ..Step::default()
        };
        let erases = page.items.iter().any(is_erased);
        let records = page.items.into_iter().filter(has_row);
        let rows = records.map(|record| row_of(record, &mut step.misfits));
        let copying = place.next(page.next.clone());
        let edit = Edit {
            table: Table::of(place.kind),
            rows: rows.collect(),
            extent: Extent::Page {
                after: place.after,
                last: page.next,
            },
            erases,
        };
        Ok(Plan {
            to: Position { cursor, copying },
            edits: vec![edit],
            step,
        })
    }

    async fn follow(self, batch: FeedBatch) -> Result<Plan, SqlError> {
        let changed = |entry: LogEntry| match entry {
            LogEntry::Change(change) => Some(change.key),
            LogEntry::Delivery(_) => None,
        };
        let entries = batch.entries.into_iter();
        let keys: BTreeSet<RecordKey> = entries.filter_map(|one| changed(one.entry)).collect();
        let mut by_kind: BTreeMap<Kind, Vec<Record>> = BTreeMap::new();
        for record in self.mirror.store().records(&Vec::from_iter(keys)).await? {
            by_kind.entry(record.key.kind).or_default().push(record);
        }

        let mut step = Step {
            more: batch.more,
            ..Step::default()
        };
        let mut edits = Vec::new();
        for (kind, records) in by_kind {
            let erases = records.iter().any(is_erased);
            let (mut rows, mut purged) = (Vec::new(), Vec::new());
            for record in records {
                match has_row(&record) {
                    true => rows.push(row_of(record, &mut step.misfits)),
                    false => purged.push(record.key.id),
                }
            }
            edits.push(Edit {
                table: Table::of(kind),
                rows,
                extent: Extent::Changes { purged },
                erases,
            });
        }
        let (cursor, copying) = (batch.next, None);
        let to = Position { cursor, copying };
        Ok(Plan { to, edits, step })
    }
}

/// A record has no row until its first change. Before that it can be erased or purged with no
/// change to say so.
fn has_row(record: &Record) -> bool {
    record.version > 0 && !record.is_purged()
}

fn is_erased(record: &Record) -> bool {
    record.tracking.erased
}
