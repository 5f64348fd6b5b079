//! `connection.*`. Each is about one location's connection, and names the account too.

use serde_json::Value;

use crate::claim::{Claim, EventSpec, MissingId, required_location};
use crate::families::listings::rest::{INACCESSIBLE, PLATFORMS, connection_key};
use crate::fields::{Fields, uuid, words};
use crate::{Kind, RecordKey};

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "connection.location_connected",
        claims: |payload| connection(payload, "connected", Some("connected")),
    },
    EventSpec {
        name: "connection.location_disconnected",
        claims: |payload| connection(payload, "disconnected", None),
    },
    EventSpec {
        name: "connection.reauth_required",
        claims: |payload| connection(payload, "reauth_required", Some("reauth_required")),
    },
    EventSpec {
        name: "connection.listing_inaccessible",
        claims: |payload| connection(payload, INACCESSIBLE, None),
    },
];

fn connection(
    payload: &Value,
    status: &str,
    account_status: Option<&str>,
) -> Result<Vec<Claim>, MissingId> {
    let (location, data) = (required_location(payload)?, &payload["data"]);
    let key = (data["platform"].as_str())
        .and_then(|platform| connection_key(location, platform))
        .ok_or(MissingId("data.platform"))?;
    let platform = || Fields::of_event(data).copy(&["platform"], words(&PLATFORMS));
    let fields = match status {
        "disconnected" => platform().set("connected_account_id", Value::Null),
        _ => platform().copy(&["connected_account_id"], uuid),
    };
    let fields = fields.set("status", status);
    // A trouble may be the whole account's. Its record then has the cause, and raises the one alert.
    let is_trouble = status != "connected";
    let mut claims = vec![Claim {
        comes_in_bulk: is_trouble,
        is_shown_elsewhere: is_trouble,
        ..Claim::new(key, Some(location), fields.done())
    }];
    if let Some(account) =
        RecordKey::from_uuid(Kind::ConnectedAccount, &data["connected_account_id"])
    {
        let fields = account_status
            .iter()
            .fold(platform(), |f, status| f.set("status", *status));
        claims.push(Claim {
            // REST shows these two troubles on the account, which must know that they were announced.
            only_if_known: !["reauth_required", INACCESSIBLE].contains(&status),
            is_shown_elsewhere: account_status.is_none(),
            ..Claim::new(account, None, fields.done())
        });
    }
    Ok(claims)
}
