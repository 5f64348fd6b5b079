//! What a family says about a sweep: how often it runs, over what, and how to fetch one page.
//!
//! The reconciler does the rest. It keeps the position, applies each [`Page`], makes the reads by
//! id that the page asks for, and looks for stored records that no page showed.

use std::time::Duration;

use serde_json::Value;

use crate::api::Call;
use crate::{
    Absence, Answer, Api, ApiError, Families, Family, Kind, Next, Observation, Position, Record,
    Subject, SweepName, Target, Time, Unreadable, json,
};

type Routes = &'static [&'static str];
type Fetch = for<'a> fn(&'a mut dyn Api, &'a PageRequest) -> Call<'a, Page>;

pub struct Sweep {
    pub id: SweepName,
    /// The same as text.
    pub name: &'static str,
    pub every: Duration,
    pub over: Scope,
    /// The kinds that it reads.
    pub kinds: &'static [Kind],
    coverage: Coverage,
    /// The sweep whose records this one needs, and the same as text.
    pub needs: Option<SweepName>,
    pub after: Option<&'static str>,
    /// The path of each list that it reads in turn, with `ID` where one goes.
    routes: Routes,
    fetch: Fetch,
    way_round: fn(&Position) -> Option<Position>,
    /// Another way to the same records, for when this sweep's list breaks off.
    pub detour: Option<&'static Sweep>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// One list for the whole account.
    Account,
    /// One list for each location or brand.
    Each(Kind),
    /// No list: the records that are in flight, by id.
    InFlight(Kind),
}

#[derive(PartialEq)]
enum Coverage {
    /// Only what is most likely to have changed.
    Recent,
    /// All that the mirror should have, but not all that it may hold.
    Window,
    /// All that there is, so a stored record that it does not show needs checking.
    Everything,
}

impl Sweep {
    /// A sweep of all that there is. [`Self::of_account`] or [`Self::for_each`] gives it its list.
    pub(crate) const fn full(id: SweepName, every: Duration, kinds: &'static [Kind]) -> Self {
        Self {
            id,
            name: id.name(),
            every,
            over: Scope::InFlight(kinds[0]),
            kinds,
            coverage: Coverage::Everything,
            needs: None,
            after: None,
            routes: &[],
            fetch: |_, _| Box::pin(async { Ok(Page::default()) }),
            // A list ends at a page that cannot be read, unless its pages are numbered.
            way_round: |position| position.size.and(position.past_this_page()),
            detour: None,
        }
    }

    /// A sweep of what is most likely to have changed. With no list, that is the records in flight.
    pub(crate) const fn recent(id: SweepName, every: Duration, kinds: &'static [Kind]) -> Self {
        let mut sweep = Self::full(id, every, kinds);
        sweep.coverage = Coverage::Recent;
        sweep
    }

    pub(crate) const fn without_finding_deletions(mut self) -> Self {
        self.coverage = Coverage::Window;
        self
    }

    pub(crate) const fn of_account(mut self, routes: Routes, fetch: Fetch) -> Self {
        (self.over, self.routes, self.fetch) = (Scope::Account, routes, fetch);
        self
    }

    /// One list for each location or brand, once the sweep that finds those has run.
    pub(crate) const fn for_each(mut self, owner: Kind, routes: Routes, fetch: Fetch) -> Self {
        (self.over, self.routes, self.fetch) = (Scope::Each(owner), routes, fetch);
        self.after(match owner {
            Kind::Brand => SweepName::Brands,
            _ => SweepName::Locations,
        })
    }

    pub(crate) const fn with_way_round(mut self, way: fn(&Position) -> Option<Position>) -> Self {
        self.way_round = way;
        self
    }

    pub(crate) const fn after(mut self, other: SweepName) -> Self {
        (self.needs, self.after) = (Some(other), Some(other.name()));
        self
    }

    pub(crate) const fn with_detour(mut self, detour: &'static Self) -> Self {
        self.detour = Some(detour);
        self
    }

    pub fn family(&self) -> Family {
        self.kinds[0].family()
    }

    pub fn is_on(&self, families: &Families) -> bool {
        self.kinds.iter().any(|kind| families.reads(*kind))
    }

    /// Whether its first pass is the backfill of its kinds.
    pub fn is_full(&self) -> bool {
        self.coverage != Coverage::Recent
    }

    pub fn finds_deletions(&self) -> bool {
        self.coverage == Coverage::Everything
    }

    pub async fn page(&self, api: &mut dyn Api, request: &PageRequest) -> Result<Page, ApiError> {
        (self.fetch)(api, request).await
    }

    /// What the call for a page asks about.
    pub fn subject(&self, owner: &str, position: &Position) -> Subject {
        let owner = match self.over {
            Scope::Each(kind) => format!("{kind} {owner}"),
            Scope::Account | Scope::InFlight(_) => String::new(),
        };
        let part = match position.pages {
            0 => String::new(),
            pages => format!("page {}", pages + 1),
        };
        let route = self.routes.get(usize::from(position.list));
        let route = (*route.unwrap_or(&self.name)).into();
        Subject { route, owner, part }
    }

    /// Where to go on from when the page at `position` cannot be read.
    pub fn way_round(&self, position: &Position) -> Option<Position> {
        (self.way_round)(position)
    }
}

#[derive(Debug, Clone)]
pub struct PageRequest {
    /// The id of the location or brand. Empty for an account-wide list.
    pub owner: String,
    pub position: Position,
    pub started_at: Time,
    /// When the last complete pass started, or this one if there was none.
    pub since: Time,
}

#[derive(Default)]
pub struct Page {
    pub found: Vec<Observation>,
    pub lookups: Vec<Lookup>,
    pub unreadable: Vec<Unreadable>,
    pub next: Next,
}

type Test = Box<dyn Fn(Option<&Record>) -> bool + Send + Sync>;

/// A listed record that has to be read by id unless the mirror already has what the list shows.
pub struct Lookup {
    pub target: Target,
    needed: Test,
}

impl Lookup {
    pub(crate) fn when(
        target: Target,
        needed: impl Fn(Option<&Record>) -> bool + Send + Sync + 'static,
    ) -> Self {
        let needed = Box::new(needed);
        Self { target, needed }
    }

    /// Needed if `forced`, if the record is not as `listed`, or if part of it is only an event's claim.
    pub(crate) fn unless_same(target: Target, listed: crate::State, forced: bool) -> Self {
        Self::when(target, move |stored| {
            let same = |record: &Record| {
                let held = |name| record.state.get(name).unwrap_or(&Value::Null);
                record.tracking.read_at.is_some()
                    && record.tracking.claimed_at.is_none()
                    && !record.tracking.gone
                    && listed.iter().all(|(name, value)| held(name) == value)
            };
            forced || !stored.is_some_and(same)
        })
    }

    pub fn is_needed(&self, stored: Option<&Record>) -> bool {
        (self.needed)(stored)
    }
}

impl Page {
    /// Builds a page item by item. `add` gives `None` for an item with no usable id.
    pub(crate) fn of<'a>(
        kind: Kind,
        items: impl IntoIterator<Item = &'a Value>,
        next: Next,
        mut add: impl FnMut(&mut Self, &Value) -> Option<()>,
    ) -> Self {
        let mut page = Self {
            next,
            ..Self::default()
        };
        for item in items {
            if add(&mut page, item).is_none() {
                page.unreadable.push(Unreadable {
                    what: format!("{kind} {}", json::cut(&item["id"].to_string(), 64)),
                    cause: "it has no valid id".into(),
                });
            }
        }
        page
    }

    /// What a whole list, read for some of its records, says about them. An item that could not
    /// be read may be any of them.
    pub(crate) fn into_answer(self, targets: &[Target]) -> Answer {
        let absence = if self.unreadable.is_empty() {
            Absence::NotFound
        } else {
            Absence::Unanswerable
        };
        Answer::complete(self.found, targets, absence)
    }

    /// A page on which each item is one record, in full.
    pub(crate) fn of_records<'a>(
        kind: Kind,
        items: impl IntoIterator<Item = &'a Value>,
        next: Next,
        observe: impl Fn(&Value) -> Option<Observation>,
    ) -> Self {
        Self::of(kind, items, next, |page, item| {
            observe(item).map(|seen| page.found.push(seen))
        })
    }
}
