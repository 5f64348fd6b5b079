//! The list of locations, and the watch on verifications that are under way.

use super::rest::{list, page_of};
use crate::paging::by_cursor;
use crate::sweep::{Coverage, List};
use crate::{
    Api, ApiError, HOUR, Kind, MINUTE, Page, PageRequest, Request, Scope, Sweep, SweepName,
};

pub(super) const SWEEPS: &[Sweep] = &[
    BY_SEARCH
        .over(
            Scope::Account,
            List::new(&["/locations"], |api, page| Box::pin(list(api, page))),
        )
        .with_detour(&BY_SEARCH),
    Sweep::in_flight(
        SweepName::Verifications,
        MINUTE.saturating_mul(5),
        &[Kind::Location],
    ),
];

const BY_SEARCH: Sweep = Sweep::new(
    SweepName::Locations,
    HOUR,
    &[Kind::Location],
    Coverage::Everything,
)
.over(
    Scope::Account,
    List::new(&["/locations/search"], |api, page| {
        Box::pin(search(api, page))
    }),
);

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
