//! `social_connection.*`.

use serde_json::Value;

use super::rest::channel_fields;
use crate::claim::{Claim, EventSpec, MissingId};
use crate::fields::Fields;
use crate::{Kind, RecordKey};

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "social_connection.connected",
        claims: |payload| channel(payload, "connected"),
    },
    EventSpec {
        name: "social_connection.disconnected",
        claims: |payload| channel(payload, "archived"),
    },
    EventSpec {
        name: "social_connection.archived",
        claims: |payload| channel(payload, "archived"),
    },
];

fn channel(payload: &Value, status: &str) -> Result<Vec<Claim>, MissingId> {
    let data = &payload["data"];
    let key = RecordKey::from_uuid(Kind::SocialChannel, &data["connected_account_id"])
        .ok_or(MissingId("data.connected_account_id"))?;
    let fields = channel_fields(Fields::of_event(data)).set("status", status);
    Ok(vec![Claim::new(key, None, fields.done())])
}
