//! Promises 3 and 6: each field takes only values that it has had at the vendor, in the order in
//! which it had them.

use std::time::Duration;

use mirror_model::{HOUR, Kind, MINUTE, Origin, SECOND};
use vendor_simulator::Simulator;

use super::steps::{Placed, shows};
use super::{Promise, Violation, vendors_key};
use crate::allowance::Allowance;
use crate::world::{FaultyWorld, Journal};

const SETTLE_TIME: Duration = SECOND.saturating_mul(95);

/// The longest that the mirror leaves alone a call that has kept failing.
const SET_ASIDE: Duration = HOUR.saturating_mul(6);

pub(super) fn kept(
    world: &FaultyWorld,
    vendor: &Simulator,
    journal: &Journal,
    placed: &Placed,
) -> Vec<Violation> {
    let (change, key) = (placed.change, &placed.change.key);
    // A period's figures are computed when they are read. The check of convergence judges those.
    if key.kind == Kind::ReviewStats {
        return Vec::new();
    }
    let mut violations = Vec::new();
    let mut broken = |promise: Promise, what: String, allowance: Option<Allowance>| {
        let violation = promise.broken_for(key, format!("{key} v{} {what}", change.version));
        violations.extend(world.unless_allowed(violation, allowance));
    };
    // A jump forward ends the waits for the API's lag and for the settle time.
    let leapt_by = world.leapt_by(placed.made_at - MINUTE * 2..=placed.made_at);
    let leap = (!leapt_by.is_zero()).then_some(Allowance::LeapEndsWaitForLag);

    let is_at_its_location = |step| shows(change, "location_id", step);
    if change.location_id.is_some() && !placed.past.iter().any(is_at_its_location) {
        broken(
            Promise::NeverBackwards,
            "is at another location".into(),
            None,
        );
    }
    // Before REST has spoken an event's claim may be published, but only once the settle time is up.
    if placed.tracking.read_at.is_none() {
        let settled_before = (placed.made_at - SETTLE_TIME).millis();
        let has_waited = placed
            .past
            .first()
            .is_some_and(|it| it.at <= settled_before);
        if !has_waited || change.origin != Origin::Webhook {
            broken(
                Promise::NeverBackwards,
                "came before its first read".into(),
                leap,
            );
        }
        return violations;
    }

    let is_standing_claim =
        || placed.tracking.claimed_at.is_some() && was_refused(vendor, journal, placed);
    for &field in &placed.out_of_order {
        // Of a deleted thing only the flag is promised.
        if change.deleted && field != "deleted" {
            continue;
        }
        let has_had_it = placed.past.iter().any(|step| shows(change, field, step));
        if field == "deleted" && change.deleted && !has_had_it {
            broken(
                Promise::AbsenceProvesNothing,
                "is flagged and never was deleted".into(),
                None,
            );
            continue;
        }
        let allowance = if is_standing_claim() {
            Some(Allowance::ClaimStandsAfterRefusal)
        } else {
            leap.filter(|_| has_had_it)
        };
        let value = change.after.get(field).unwrap_or_default();
        broken(
            Promise::NeverBackwards,
            format!("sets {field} to {value} "),
            allowance,
        );
    }
    if let Some(status) = status_that_it_never_had(placed) {
        let allowance = if is_standing_claim() {
            Some(Allowance::ClaimStandsAfterRefusal)
        } else {
            is_status_of_its_account(vendor, placed, status)
                .then_some(Allowance::ConnectionFollowsAccount)
        };
        broken(
            Promise::NeverBackwards,
            format!("sets status to {status}"),
            allowance,
        );
    }
    violations
}

fn status_that_it_never_had<'a>(Placed { change, past, .. }: &Placed<'a>) -> Option<&'a str> {
    let is_set = change.key.kind == Kind::Connection
        && !change.deleted
        && change.changed.iter().any(|it| it == "status");
    let has_had_it = past.iter().any(|step| shows(change, "status", step));
    change
        .after
        .get("status")?
        .as_str()
        .filter(|_| is_set && !has_had_it)
}

/// A link is read from the listings and its trouble from the account, so the two may be from
/// different moments.
fn is_status_of_its_account(vendor: &Simulator, placed: &Placed, status: &str) -> bool {
    let id = placed
        .change
        .after
        .get("connected_account_id")
        .and_then(|id| id.as_str());
    let key = vendors_key(Kind::ConnectedAccount.name(), id.unwrap_or_default());
    let steps = vendor.history().get(&key).into_iter().flatten();
    let mut past = steps.take_while(|step| step.at <= placed.made_at.millis());
    // A link counts as working until its account has been read.
    status == "connected" || past.any(|step| step.record.state["status"] == status)
}

/// Whether REST kept refusing the read of this very record, so that its latest event's claim stands.
fn was_refused(vendor: &Simulator, journal: &Journal, placed: &Placed) -> bool {
    let (key, made_at) = (&placed.change.key, placed.made_at);
    let path_part = match (key.kind, placed.change.location_id) {
        (Kind::Listing | Kind::Connection, Some(location)) => format!("/{location}/listings"),
        _ => key.id.clone(),
    };
    let refusals = journal.refusals.iter().filter(|(at, call)| {
        call.contains(&path_part) && placed.tracking.read_at < Some(*at) && *at < made_at
    });
    let key = vendors_key(key.kind.name(), &key.id);
    let is_set_aside = journal.lasting_faults.iter().any(|fault| {
        let is_remembered = fault.began_at < made_at && made_at - SET_ASIDE < fault.healed_at;
        let refuses_it = |record| fault.calls.refuse_read_of(&key, &record);
        is_remembered && vendor.record(&key).is_some_and(refuses_it)
    });
    refusals.count() >= 2 || is_set_aside
}
