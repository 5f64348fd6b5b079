//! The list of brands, and each brand's channels.

use serde_json::json;

use super::rest::{CHANNELS, channels_of, observe_brand};
use crate::paging::by_offset;
use crate::{Api, ApiError, HOUR, Kind, Next, Page, PageRequest, Request, Sweep, SweepName};

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep::full(SweepName::Brands, HOUR, &[Kind::Brand])
        .of_account(&["/social/brands"], |api, page| {
            Box::pin(list_brands(api, page))
        }),
    Sweep::full(SweepName::SocialChannels, HOUR, &[Kind::SocialChannel]).for_each(
        Kind::Brand,
        &[CHANNELS],
        |api, page| Box::pin(channels_of(api, &page.owner)),
    ),
];

async fn list_brands(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let request = Request::new("/social/brands", &["listSocialProfiles"])
        .with("filters", json!({ "statuses": ["ACTIVE", "ARCHIVED"] }));
    match by_offset(
        api,
        request,
        ("size", |quirks| &mut quirks.brands_page),
        "profiles",
        &page.position,
    )
    .await
    {
        Ok(listed) => Ok(Page::of_records(
            Kind::Brand,
            &listed.items,
            listed.next,
            observe_brand,
        )),
        Err(ApiError::Forbidden(_) | ApiError::NotFound(_)) if page.position.pages == 0 => {
            Ok(Page {
                next: Next::NotOffered,
                ..Page::default()
            })
        }
        Err(error) => Err(error),
    }
}
