//! `local_post.*`: one event for each stage of a post at each of its locations.

use serde_json::Value;

use super::rest::{ID_TYPE, POST_TYPES, key};
use crate::claim::{Claim, EventSpec, MissingId, Weight, required_location};
use crate::fields::{Fields, text, words};
use crate::ids::numeric_id;

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "local_post.created",
        claims: |payload| stage(payload, "created", Weight::FirstStage),
    },
    EventSpec {
        name: "local_post.published",
        claims: |payload| stage(payload, "published", Weight::Ordinary),
    },
    EventSpec {
        name: "local_post.rejected",
        claims: |payload| stage(payload, "rejected", Weight::Ordinary),
    },
    EventSpec {
        name: "local_post.deleted",
        claims: |payload| stage(payload, "deleted", Weight::Ordinary),
    },
];

fn stage(payload: &Value, status: &str, weight: Weight) -> Result<Vec<Claim>, MissingId> {
    let (location, data) = (required_location(payload)?, &payload["data"]);
    let post = numeric_id(ID_TYPE, &data["post_id"]).ok_or(MissingId("data.post_id"))?;
    let fields = Fields::of_event(data)
        .set("post_id", post.to_string())
        .set("status", status)
        .copy(&["post_type"], words(POST_TYPES))
        .copy(&["published_url"], text);
    Ok(vec![Claim {
        weight,
        ..Claim::new(key(post, location), Some(location), fields.done())
    }])
}
