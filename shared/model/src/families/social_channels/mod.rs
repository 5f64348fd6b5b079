//! Brands, and the social channels that are connected to them.
//!
//! The vendor sends no event about a brand. Channels can be listed only brand by brand.

mod alerts;
mod events;
mod rebuild;
pub(crate) mod rest;
mod sweeps;

use serde_json::Value;

use self::rest::{BRAND_BY_ID, CHANNELS_OF_BRAND};
use crate::change::is_one_of;
use crate::spec::{FamilySpec, KindSpec};
use crate::{Family, FieldType, Kind};

pub(super) static FAMILY: FamilySpec = FamilySpec {
    kinds: &[&BRAND, &SOCIAL_CHANNEL],
    events: events::EVENTS,
    sweeps: sweeps::SWEEPS,
};

static BRAND: KindSpec = KindSpec {
    fields: &["name", "timezone", "archived"],
    types: &[(FieldType::Flag, &["archived"])],
    is_deleted: |state| state.get("archived") == Some(&Value::Bool(true)),
    ..KindSpec::plain(Kind::Brand, Family::Social, &BRAND_BY_ID)
};

static SOCIAL_CHANNEL: KindSpec = KindSpec {
    fields: &[
        "platform",
        "display_name",
        "status",
        "user_name",
        "social_profile_id",
        "listing_connected_account_id",
    ],
    parent: Some(("social_profile_id", Kind::Brand)),
    goes_with_parent: true,
    is_deleted: |state| is_one_of(state, "status", &["archived"]),
    alerts: Some(&alerts::SOCIAL_CHANNEL),
    rebuilder: Some(&rebuild::SOCIAL_CHANNEL),
    ..KindSpec::plain(Kind::SocialChannel, Family::Social, &CHANNELS_OF_BRAND)
};
