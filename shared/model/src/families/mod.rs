//! The registry of families: all that is particular to one part of the vendor's API.
//!
//! Each folder here has the same files. `mod.rs` describes its kinds of record to the rules,
//! `events.rs` says what each webhook claims, `rest.rs` maps REST's answers and reads by id, and
//! `sweeps.rs` pages through the lists. `rebuild.rs` turns a change back into its lost webhook, and
//! `alerts.rs` says which changes need a person.
//!
//! Nothing outside this module knows one family from another.
//! It asks [`Kind::spec`], [`events`] and [`sweeps`].

mod connected_accounts;
mod listings;
mod local_posts;
pub(crate) mod locations;
mod review_stats;
mod reviews;
mod social_channels;
mod social_posts;

use crate::claim::EventSpec;
use crate::spec::{FamilySpec, KindSpec};
use crate::{Family, Kind, Sweep, SweepName};

/// A family comes after those whose sweeps it depends on.
static FAMILIES: &[&FamilySpec] = &[
    &locations::FAMILY,
    &connected_accounts::FAMILY,
    &reviews::FAMILY,
    &listings::FAMILY,
    &local_posts::FAMILY,
    &social_channels::FAMILY,
    &social_posts::FAMILY,
    &review_stats::FAMILY,
];

pub(crate) fn events() -> impl Iterator<Item = &'static EventSpec> {
    FAMILIES.iter().flat_map(|family| family.events)
}

impl SweepName {
    pub fn sweep(self) -> &'static Sweep {
        let sweep = sweeps().find(|sweep| sweep.id == self);
        sweep.expect("every name has a sweep")
    }
}

/// Every sweep, each after the one that it depends on.
pub fn sweeps() -> impl Iterator<Item = &'static Sweep> {
    FAMILIES.iter().flat_map(|family| family.sweeps)
}

/// The families whose sweeps or reads call a route.
pub fn families_calling(route: &str) -> impl Iterator<Item = Family> {
    let lists = sweeps().filter(move |sweep| sweep.routes.contains(&route));
    let read_by_id = Kind::ALL
        .iter()
        .filter(move |kind| kind.reader().route == route);
    let kinds = lists.flat_map(|sweep| sweep.kinds).chain(read_by_id);
    kinds.map(|kind| kind.family())
}

impl Kind {
    /// The sweep that reads all of its records, and whose first pass is its backfill.
    pub fn full_sweep(self) -> &'static Sweep {
        let is_its = |sweep: &&Sweep| sweep.is_full() && sweep.kinds.contains(&self);
        sweeps().find(is_its).expect("every kind has a full sweep")
    }

    pub(crate) fn spec(self) -> &'static KindSpec {
        // In the order of the enum, so that a kind indexes it.
        static SPECS: std::sync::LazyLock<Vec<&KindSpec>> = std::sync::LazyLock::new(|| {
            let mut specs = Vec::from_iter(FAMILIES.iter().flat_map(|it| it.kinds).copied());
            specs.sort_by_key(|spec| spec.kind);
            assert!(specs.iter().map(|spec| &spec.kind).eq(Kind::ALL));
            specs
        });
        SPECS[self as usize]
    }
}
