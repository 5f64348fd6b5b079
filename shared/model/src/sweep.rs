//! What a family says about a sweep: how often it runs, over what, and how to fetch one page.
//!
//! The reconciler does the rest. It keeps the position, applies each [`Page`], makes the reads by
//! id that the page asks for, and looks for stored records that no page showed.

use std::time::Duration;

use crate::api::Call;
use crate::{
    Api, ApiError, Families, Family, Kind, Page, PageRequest, Position, State, Subject, SweepName,
};

type Routes = &'static [&'static str];
type Fetch = for<'a> fn(&'a mut dyn Api, &'a PageRequest) -> Call<'a, Page>;

pub struct Sweep {
    pub id: SweepName,
    /// The same as text.
    pub name: &'static str,
    /// Its interval at the thrifty pace, and the shortest that is worth having at the fast one.
    pub every: Duration,
    pub at_best_every: Duration,
    pub over: Scope,
    /// The kinds that it reads.
    pub kinds: &'static [Kind],
    coverage: Coverage,
    /// The sweep whose records this one needs, and the same as text.
    pub needs: Option<SweepName>,
    pub after: Option<&'static str>,
    /// The path of each list that it reads in turn, with `ID` where one goes.
    pub(crate) routes: Routes,
    fetch: Fetch,
    way_round: fn(&Position) -> Option<Position>,
    /// Another way to the same records, for when this sweep's list breaks off.
    pub detour: Option<&'static Sweep>,
    pub shortcut: Option<Shortcut>,
    pub relief: Option<Relief>,
}

/// A cheap way to find some of what a full sweep would. The vendor may not support it, so its
/// failure is no problem: the full sweep covers the same records.
#[derive(Clone, Copy)]
pub enum Shortcut {
    /// A list in an order that puts the likely changes first.
    Order,
    /// No list: the stored records that are dated within this long, by id.
    RecentById(Duration),
    /// The lists of the locations that have changed since the last pass. It runs only when woken.
    EditedOwners,
    /// Compares the vendor's count of each class with the mirror's, and reads the dates that
    /// differ. The first class holds every record.
    Counts(&'static [Class]),
}

/// Records that the vendor can count, such as the reviews with four stars.
pub struct Class {
    pub(crate) holds: fn(&State) -> bool,
    /// The query parameter that selects them, and its value.
    pub(crate) filter: Option<(&'static str, &'static str)>,
}

impl Class {
    pub fn holds(&self, state: &State) -> bool {
        (self.holds)(state)
    }
}

/// Shortcuts that together find nearly all that a full sweep would. While they work, it can wait.
#[derive(Clone, Copy)]
pub struct Relief {
    pub by: &'static [SweepName],
    pub every: Duration,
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
            at_best_every: every,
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
            shortcut: None,
            relief: None,
        }
    }

    /// A sweep of what is most likely to have changed. With no list, that is the records in flight.
    pub(crate) const fn recent(id: SweepName, every: Duration, kinds: &'static [Kind]) -> Self {
        let mut sweep = Self::full(id, every, kinds);
        sweep.coverage = Coverage::Recent;
        sweep
    }

    pub(crate) const fn at_best_every(mut self, interval: Duration) -> Self {
        self.at_best_every = interval;
        self
    }

    pub(crate) const fn by_shortcut(mut self, shortcut: Shortcut) -> Self {
        self.shortcut = Some(shortcut);
        self
    }

    pub(crate) const fn relieved_by(mut self, by: &'static [SweepName], every: Duration) -> Self {
        self.relief = Some(Relief { by, every });
        self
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

    /// The classes that it counts, if it is that sort of shortcut.
    pub fn classes(&self) -> Option<&'static [Class]> {
        match self.shortcut {
            Some(Shortcut::Counts(classes)) => Some(classes),
            _ => None,
        }
    }

    /// Whether it asks for a list in a way that may fail while the plain list works.
    pub fn asks_its_own_way(&self) -> bool {
        matches!(self.shortcut, Some(Shortcut::Order | Shortcut::Counts(_)))
    }

    pub fn runs_only_when_woken(&self) -> bool {
        matches!(self.shortcut, Some(Shortcut::EditedOwners))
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
            _ if self.asks_its_own_way() => self.name.into(),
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
