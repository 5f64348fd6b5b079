//! Each location's listings.

use super::rest::{ROUTE, fetch};
use crate::families::locations::rest::location_in;
use crate::quirks::Choice;
use crate::{Api, ApiError, DAY, Kind, Page, PageRequest, Sweep, SweepName};

pub(super) const SWEEPS: &[Sweep] =
    &[
        Sweep::full(SweepName::Listings, DAY, &[Kind::Listing, Kind::Connection]).for_each(
            Kind::Location,
            &[ROUTE],
            |api, page| Box::pin(list(api, page)),
        ),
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
