//! A brand's social posts.
//!
//! The list and the read by id each lack fields that the other has, and the list may show only some
//! of a post's channels. So the list only says which posts to read by id, and lends that read its
//! own fields.

mod alerts;
mod events;
mod rebuild;
mod rest;
mod sweeps;

use self::rest::BY_ID;
use crate::change::is_one_of;
use crate::spec::{FamilySpec, KindSpec};
use crate::{Family, FieldType, Kind};

pub(super) static FAMILY: FamilySpec = FamilySpec {
    kinds: &[&SOCIAL_POST],
    events: events::EVENTS,
    sweeps: sweeps::SWEEPS,
};

static SOCIAL_POST: KindSpec = KindSpec {
    fields: &[
        "name",
        "status",
        "published_on",
        "content",
        "scheduled_at",
        "approval_state",
        "items",
        "social_profile_id",
        "created_by",
    ],
    types: &[
        (FieldType::Time, &["published_on", "scheduled_at"]),
        (FieldType::Integer, &["created_by"]),
        (FieldType::Json, &["items"]),
    ],
    list_only_fields: &["social_profile_id", "created_by", "published_on"],
    parent: Some(("social_profile_id", Kind::Brand)),
    is_deleted: |state| is_one_of(state, "status", &["archived"]),
    alerts: Some(&alerts::SOCIAL_POST),
    rebuilder: Some(&rebuild::SOCIAL_POST),
    ..KindSpec::plain(Kind::SocialPost, Family::Social, &BY_ID)
};
