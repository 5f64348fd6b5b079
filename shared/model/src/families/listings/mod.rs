//! A location's listings, and its Google and Facebook connections.
//!
//! Both come from one route, which gives a location's listing on each site. The listings on Google
//! and Facebook also name the account that the location is linked to.

mod alerts;
mod events;
mod rebuild;
pub(crate) mod rest;
mod sweeps;

use self::rest::{INACCESSIBLE, OF_LOCATION, connection_key, listing_key};
use crate::fields::uuid;
use crate::ids::parse_numeric_id;
use crate::spec::{FamilySpec, Follows, KindSpec};
use crate::{Family, FieldType, HOUR, Kind, Record, State};

pub(super) static FAMILY: FamilySpec = FamilySpec {
    kinds: &[&LISTING, &CONNECTION],
    events: events::EVENTS,
    sweeps: sweeps::SWEEPS,
};

static LISTING: KindSpec = KindSpec {
    fields: &[
        "site_name",
        "status",
        "live_link",
        "site_id",
        "site_url",
        "sync_status",
        "display_status",
        "sync_issue",
        "connected_account_id",
        "action_required",
        "verified",
        "last_update",
    ],
    types: &[
        (FieldType::Id, &["site_id"]),
        (FieldType::Flag, &["action_required", "verified"]),
        (FieldType::Time, &["last_update"]),
    ],
    added_fields: &["last_update"],
    id_form: "LOCATION:SITE, such as 7001:42",
    parse_id: |text| {
        let (location, site) = text.split_once(':')?;
        Some(listing_key(location.parse().ok()?, parse_numeric_id("Site", site)?).id)
    },
    alerts: Some(&alerts::LISTING),
    rebuilder: Some(&rebuild::LISTING),
    ..KindSpec::plain(Kind::Listing, Family::Listings, &OF_LOCATION)
};

static CONNECTION: KindSpec = KindSpec {
    fields: &["platform", "status", "connected_account_id"],
    id_form: "LOCATION:PLATFORM, such as 7001:google",
    parse_id: |text| {
        let (location, platform) = text.split_once(':')?;
        Some(connection_key(location.parse().ok()?, platform)?.id)
    },
    follows: Some(Follows {
        source: ("connected_account_id", Kind::ConnectedAccount),
        fields: |stored, account| {
            State::from_iter([("status".into(), linked_status(stored, account).into())])
        },
    }),
    alerts: Some(&alerts::CONNECTION),
    rebuilder: Some(&rebuild::CONNECTION),
    ..KindSpec::plain(Kind::Connection, Family::Connections, &OF_LOCATION)
};

/// A listing shows only which account it is linked to. Whether the link works is on the account.
fn linked_status(stored: Option<&Record>, account: &Record) -> &'static str {
    if account.deleted || account.tracking.read_at.is_none() {
        "connected"
    } else if account.text("status") == Some("reauth_required") {
        "reauth_required"
    } else if account.text("issue") == Some("connected_locations_issue")
        && stored.is_some_and(|stored| has_lost_access(stored, account))
    {
        INACCESSIBLE
    } else {
        "connected"
    }
}

/// The account counts the locations that it cannot reach, and only a webhook names them. That
/// webhook holds from its arrival until the account's issue ends or the location is linked anew.
fn has_lost_access(connection: &Record, account: &Record) -> bool {
    const EVENT: &str = "connection.listing_inaccessible";
    let tracking = &connection.tracking;
    let Some(lost_at) = tracking.noted_at.get(EVENT) else {
        return false;
    };
    let named_account = &connection.notes[EVENT]["data"]["connected_account_id"];
    let is_this_account = uuid(named_account).is_none_or(|id| id == *account.key.id);
    let linked_at = tracking.noted_at.get("connection.location_connected");
    // A loss that no read bore out is over if the connection has had another status since, and a
    // later webhook explains the account's issue.
    let has_had_another =
        connection.updated_at > *lost_at || connection.text("status") == Some("reauth_required");
    let is_overtaken = has_had_another && account.tracking.noted_at.get(EVENT) > Some(lost_at);
    let awaits_read = |it: &Record| {
        it.tracking
            .pending
            .iter()
            .any(|it| it.events.contains(EVENT))
    };
    // A login that is renewed may lose several stores at once, and those overtake none.
    let is_long_overtaken =
        has_had_another && account.tracking.noted_at.get(EVENT) > Some(&(*lost_at + HOUR));
    let is_new = (tracking.outstanding.contains(EVENT) && !is_overtaken)
        || (awaits_read(connection) && !is_long_overtaken);
    // The account's issue may have given way to another since it was read.
    let is_account_stale = awaits_read(account) && account.tracking.read_at < Some(*lost_at);
    is_this_account
        && linked_at.is_none_or(|linked_at| linked_at < lost_at)
        && ((is_new && !is_account_stale) || connection.text("status") == Some(INACCESSIBLE))
}
