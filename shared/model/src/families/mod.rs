//! The registry of families. A new one is a module, and its lines here and in `kind.rs`.

mod connected_accounts;
mod listings;
mod local_posts;
pub(crate) mod locations;
mod review_stats;
mod reviews;
mod social_channels;
mod social_posts;

use crate::event::EventSpec;
use crate::kind::KindSpec;
use crate::{Kind, Sweep};

const FAMILIES: [(&[EventSpec], &[Sweep]); 8] = [
    (locations::EVENTS, locations::SWEEPS),
    (connected_accounts::EVENTS, connected_accounts::SWEEPS),
    (reviews::EVENTS, reviews::SWEEPS),
    (listings::EVENTS, listings::SWEEPS),
    (local_posts::EVENTS, local_posts::SWEEPS),
    (social_channels::EVENTS, social_channels::SWEEPS),
    (social_posts::EVENTS, social_posts::SWEEPS),
    (review_stats::EVENTS, review_stats::SWEEPS),
];

pub(crate) fn events() -> impl Iterator<Item = &'static EventSpec> {
    FAMILIES.iter().flat_map(|family| family.0)
}

/// Every sweep, each after the one that it depends on.
pub fn sweeps() -> impl Iterator<Item = &'static Sweep> {
    FAMILIES.iter().flat_map(|family| family.1)
}

impl Kind {
    pub(crate) fn spec(self) -> &'static KindSpec {
        match self {
            Self::Location => &locations::LOCATION,
            Self::Listing => &listings::LISTING,
            Self::Connection => &listings::CONNECTION,
            Self::ConnectedAccount => &connected_accounts::CONNECTED_ACCOUNT,
            Self::Review => &reviews::REVIEW,
            Self::Reply => &reviews::REPLY,
            Self::LocalPost => &local_posts::LOCAL_POST,
            Self::ReviewStats => &review_stats::REVIEW_STATS,
            Self::Brand => &social_channels::BRAND,
            Self::SocialPost => &social_posts::SOCIAL_POST,
            Self::SocialChannel => &social_channels::SOCIAL_CHANNEL,
        }
    }
}
