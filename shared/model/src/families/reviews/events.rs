//! `interaction.*`. Each carries the whole review or reply.

use serde_json::Value;

use super::rest::{reply_fields, review_fields};
use crate::claim::{Claim, EventSpec, MissingId};
use crate::fields::{Fields, uuid};
use crate::{Kind, LocationId, RecordKey};

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "interaction.review",
        claims: |payload| {
            // The payload is the whole review, so a text that it leaves out has been removed.
            interaction(payload, Kind::Review, |fields| {
                review_fields(fields.set("title", Value::Null).set("content", Value::Null))
            })
        },
    },
    EventSpec {
        name: "interaction.response",
        claims: |payload| {
            interaction(payload, Kind::Reply, |f| {
                reply_fields(f.set("content", Value::Null)).copy(&["parent_id"], uuid)
            })
        },
    },
];

fn interaction(
    payload: &Value,
    kind: Kind,
    fields: fn(Fields) -> Fields,
) -> Result<Vec<Claim>, MissingId> {
    let node = &payload["data"]["interaction"];
    let key = RecordKey::from_uuid(kind, &node["id"]).ok_or(MissingId("data.interaction.id"))?;
    let location = LocationId::from_json(&payload["location_id"]);
    let mut fields = fields(Fields::of_whole_event(node)).done();
    // A reply stays with its review, and without one it could not be read.
    fields.retain(|name, value| name != "parent_id" || !value.is_null());
    Ok(vec![Claim {
        // A reply has the same text when it is queued, posted and archived.
        is_ambiguous: kind == Kind::Reply,
        ..Claim::new(key, location, fields)
    }])
}
