//! The list of locations, and the watch on verifications that are under way.

use super::rest::{list, page_of};
use crate::paging::by_cursor;
use crate::{Api, ApiError, HOUR, Kind, MINUTE, Page, PageRequest, Request, Sweep, SweepName};

pub(super) const SWEEPS: &[Sweep] = &[
    BY_SEARCH
        .of_account(&["/locations"], |api, page| Box::pin(list(api, page)))
        .at_best_every(MINUTE.saturating_mul(8))
        .with_detour(&BY_SEARCH),
    Sweep::recent(
        SweepName::Verifications,
        MINUTE.saturating_mul(5),
        &[Kind::Location],
    ),
];

const BY_SEARCH: Sweep = Sweep::full(SweepName::Locations, HOUR, &[Kind::Location])
    .of_account(&["/locations/search"], |api, page| {
        Box::pin(search(api, page))
    });

/// A search for nothing in particular finds every location.
async fn search(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let listed = by_cursor(
        api,
        |quirks| &mut quirks.location_search_page,
        &page.position,
        |size| {
            Request::new("/locations/search", &["searchLocations"]).with("first", usize::from(size))
        },
    );
    Ok(page_of(listed.await?, page))
}
