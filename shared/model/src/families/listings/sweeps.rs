//! Each location's listings, and those of the locations that a bulk edit has changed.

use super::rest::{ROUTE, fetch};
use crate::families::locations::rest::location_in;
use crate::quirks::Choice;
use crate::{Api, ApiError, DAY, Kind, MINUTE, Page, PageRequest, Shortcut, Sweep, SweepName};

const KINDS: &[Kind] = &[Kind::Listing, Kind::Connection];

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep::full(SweepName::Listings, DAY, KINDS)
        .at_best_every(MINUTE.saturating_mul(210))
        .for_each(Kind::Location, &[ROUTE], |api, page| {
            Box::pin(list(api, page))
        }),
    Sweep::recent(SweepName::EditedListings, DAY, KINDS)
        .by_shortcut(Shortcut::EditedOwners)
        .for_each(Kind::Location, &[ROUTE], |api, page| {
            Box::pin(async { fetch(api, location_in(&page.owner)?, None).await })
        }),
];

async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    // Stray refusals can lead to a way that hides listings, and its answers never show that. So each
    // pass begins with the full way.
    let quirks = api.quirks();
    if quirks.listings_pass != Some(page.started_at) {
        quirks.listings_pass = Some(page.started_at);
        quirks.listing_types = Choice::default();
    }
    fetch(api, location_in(&page.owner)?, None).await
}
