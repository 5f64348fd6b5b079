//! The Google and Facebook accounts that locations are linked to.
//!
//! No account route names a location. So the link itself, a `connection`, is read with the listings,
//! and takes its trouble from the account that is read here.

pub(super) mod alerts;
mod events;
mod rebuild;
mod rest;
mod sweeps;

use self::rest::DETAILS;
use crate::spec::{FamilySpec, KindSpec};
use crate::{Action, Family, FieldType, Kind, State, SweepName};

pub(super) static FAMILY: FamilySpec = FamilySpec {
    kinds: &[&CONNECTED_ACCOUNT],
    events: events::EVENTS,
    sweeps: sweeps::SWEEPS,
};

static CONNECTED_ACCOUNT: KindSpec = KindSpec {
    fields: &[
        "platform",
        "email",
        "status",
        "issue",
        "connected_locations_count",
        "client_name",
    ],
    types: &[(FieldType::Integer, &["connected_locations_count"])],
    // If the count moves or the account goes, with no webhook, a location was linked or unlinked.
    // Only the listings say which.
    wakes: |change| {
        let count = |state: &State| state.get("connected_locations_count")?.as_u64();
        let before = change.before.as_ref().and_then(count).unwrap_or(0);
        let after = match change.action {
            Action::Deleted => 0,
            _ => count(&change.after)?,
        };
        (after != before).then_some(SweepName::Listings)
    },
    alerts: Some(&alerts::CONNECTED_ACCOUNT),
    rebuilder: Some(&rebuild::CONNECTED_ACCOUNT),
    ..KindSpec::plain(Kind::ConnectedAccount, Family::Connections, &DETAILS)
};
