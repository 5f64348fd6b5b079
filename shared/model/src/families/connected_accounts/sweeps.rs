//! The list of connected accounts.

use super::rest::observe;
use crate::paging::by_offset;
use crate::{Api, ApiError, HOUR, Kind, MINUTE, Page, PageRequest, Request, Sweep, SweepName};

pub(super) const SWEEPS: &[Sweep] = &[Sweep::full(
    SweepName::ConnectedAccounts,
    HOUR,
    &[Kind::ConnectedAccount],
)
.at_best_every(MINUTE.saturating_mul(8))
.of_account(&["/connected-accounts"], |api, page| {
    Box::pin(list(api, page))
})];

async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let request = Request::new("/connected-accounts", &["connectedAccountsInfo"]);
    let listed = by_offset(
        api,
        request,
        ("perPage", |quirks| &mut quirks.accounts_page),
        "records",
        &page.position,
    )
    .await?;
    Ok(Page::of_records(
        Kind::ConnectedAccount,
        &listed.items,
        listed.next,
        observe,
    ))
}
