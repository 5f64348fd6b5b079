//! Whether the mirror keeps working: with no fault, and while one culprit fails every time.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{HOUR, Time, sweeps};
use mirror_pipeline::{Status, Store, SweepStatus};
use vendor_simulator::{Call, Difference, Kind, Simulator};

use super::{Promise, Violation, convergence, vendors_key};
use crate::allowance::Allowance;
use crate::culprit::{Culprit, FailingCalls};
use crate::world::FaultyWorld;

/// How long the cost of a culprit is watched. What is set aside is retried once in this time.
pub(crate) const WATCH: Duration = HOUR.saturating_mul(7);
const MOST_REFUSED_CALLS: usize = 12;
/// A server error may be an outage, whose end has to be noticed soon.
const MOST_FAILED_CALLS: usize = 70;
/// Fewer failing locations or records than this are each tried by themselves. This many close their
/// route, and from then on share one allowance.
const SUBJECTS_THAT_CLOSE_A_ROUTE: usize = 5;

/// A call that has failed this often is no longer a passing fault.
const FAILURES_WORTH_NAMING: usize = 3;
/// How long after its last failure a call is named.
const NAMED_FOR: Duration = HOUR.saturating_mul(26);

pub(crate) async fn status(world: &FaultyWorld) -> Status {
    world
        .mirror
        .status()
        .await
        .expect("the bare store does not fail")
}

/// Every full sweep has completed a pass, no other is behind, and `status` has no complaint left.
pub(crate) async fn of_a_healthy_mirror(world: &FaultyWorld, since: Time) -> Vec<Violation> {
    let status = status(world).await;
    let mut violations = Vec::new();
    for sweep in sweeps_in(&status).filter(|sweep| !is_shortcut(sweep)) {
        let is_full = sweeps().any(|it| it.name == sweep.name && it.is_full());
        let must_be_complete_since = if is_full { since } else { Time::MIN };
        if sweep.behind || sweep.last_complete_at < Some(must_be_complete_since) {
            violations.push(Promise::NeverStuck.broken("GET", format!("since {since}: {sweep:?}")));
        }
    }
    for problem in &status.problems {
        let violation = Promise::NeverStuck.broken("GET", format!("status says: {problem}"));
        let allowance =
            is_about_untried_route(world, problem).then_some(Allowance::RouteUntriedSinceItHealed);
        violations.extend(world.unless_allowed(violation, allowance));
    }
    violations
}

/// A route that has not been needed since it healed is still reported, for up to a day.
fn is_about_untried_route(world: &FaultyWorld, problem: &str) -> bool {
    // Where a read asks two routes in turn, the problem names both.
    let mut words = problem.split([' ', ')']);
    words.any(|word| word.starts_with('/') && is_untried(world, word))
}

fn is_untried(world: &FaultyWorld, route: &str) -> bool {
    let (vendor, journal) = (world.vendor.simulator(), world.journal());
    let is_on_route = |call: &&Call| {
        route
            .split("ID")
            .all(|part| call.path_and_query.contains(part))
    };
    let last_tried_at = vendor
        .call_log()
        .iter()
        .rfind(is_on_route)
        .map(|call| call.at);
    (journal.lasting_faults.iter()).any(|fault| {
        route.contains(fault.calls.route) && last_tried_at < Some(fault.healed_at.millis())
    })
}

/// Every problem that `status` names now.
pub(crate) async fn complaints(world: &FaultyWorld) -> Vec<String> {
    let status = status(world).await;
    let of_sweeps = sweeps_in(&status).flat_map(|sweep| &sweep.problems);
    let mut said = status.problems.clone();
    said.extend(of_sweeps.map(|it| format!("{}: {}", it.what, it.cause)));
    said
}

/// `status` names the culprit, and every record that it does not hide is right.
/// `earlier` is what `status` has said since the round began.
pub(crate) async fn despite(
    world: &FaultyWorld,
    culprit: &Culprit,
    since: Time,
    earlier: Vec<String>,
) -> Vec<Violation> {
    let (mut violations, names) = match culprit {
        Culprit::ForeignKey => {
            let accounts = [&world.vendor, &world.stranger];
            (
                Vec::new(),
                accounts
                    .map(|vendor| vendor.simulator().config().account_id.to_string())
                    .into(),
            )
        }
        Culprit::Calls(failing) => {
            let has_kept_failing = calls_to(world, culprit, since).len() >= FAILURES_WORTH_NAMING;
            (
                convergence(world, Some(failing)),
                Vec::from_iter(has_kept_failing.then(|| failing.name.clone())),
            )
        }
    };
    let said = complaints(world).await;
    for name in names {
        let names_it = |said: &[String]| said.iter().any(|problem| problem.contains(&name));
        if names_it(&said) {
            continue;
        }
        let allowance = match culprit {
            Culprit::Calls(failing) if is_left_behind(world, failing) => {
                Some(Allowance::FailingPageLeftBehind)
            }
            _ if names_it(&earlier) && is_made_up_for(world, culprit) => {
                Some(Allowance::FailingCallMadeUpFor)
            }
            _ => None,
        };
        let detail = format!("status does not name {name}: {said:?}");
        violations
            .extend(world.unless_allowed(Promise::NeverStuck.broken("GET", detail), allowance));
    }
    violations
}

/// Whether the culprit is a page of a list that starts at a date, and the mirror has since moved on
/// to a later date. Nothing fails then, so there is nothing to name.
fn is_left_behind(world: &FaultyWorld, failing: &FailingCalls) -> bool {
    let Some(date) = start_date(&failing.containing) else {
        return false;
    };
    let vendor = world.vendor.simulator();
    let latest = (vendor.call_log().iter().rev())
        .filter(|call| path(&call.path_and_query) == path(&failing.containing))
        .find_map(|call| start_date(&call.path_and_query));
    latest.is_some_and(|latest| latest > date)
}

/// Whether other calls have given all that the culprit withheld, so that it has long gone unasked.
/// It must then have been named while it was failing.
fn is_made_up_for(world: &FaultyWorld, culprit: &Culprit) -> bool {
    matches!(culprit, Culprit::Calls(_))
        && calls_to(world, culprit, world.now() - NAMED_FOR).is_empty()
        && convergence(world, None).is_empty()
}

fn path(call: &str) -> &str {
    call.split_once('?').map_or(call, |(path, _)| path)
}

fn parameter<'a>(call: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = call.split_once('?')?.1.split('&');
    pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

/// It is a parameter of its own, or for social posts a member of the JSON in `filters`.
fn start_date(call: &str) -> Option<&str> {
    let spellings = ["startDate=", "%22startDate%22%3A%22"];
    let (_, rest) = spellings.iter().find_map(|it| call.split_once(it))?;
    rest.get(.."YYYY-MM-DD".len())
}

/// Every sweep has begun and ended a pass, complete or not. `status` shows only complete ones, so
/// this reads the sweeps' stored progress.
pub(crate) async fn every_sweep_ends_a_pass(world: &FaultyWorld, since: Time) -> Vec<Violation> {
    let mut violations = Vec::new();
    let status = status(world).await;
    for sweep in sweeps_in(&status).filter(|sweep| !sweep.not_offered && !is_shortcut(sweep)) {
        let document = world.store.document(&format!("sweep#{}", sweep.name)).await;
        let progress = document
            .ok()
            .flatten()
            .map(|it| it.body)
            .unwrap_or_default();
        let started_at = serde_json::from_value::<Time>(progress["last"]["started_at"].clone());
        if !started_at.is_ok_and(|at| at >= since) {
            let detail = format!("{} has ended no pass since {since}: {progress}", sweep.name);
            violations.push(Promise::NeverStuck.broken("GET", detail));
        }
    }
    violations
}

/// A shortcut runs only while it is of use.
fn is_shortcut(sweep: &SweepStatus) -> bool {
    sweeps().any(|it| it.name == sweep.name && it.shortcut.is_some())
}

fn sweeps_in(status: &Status) -> impl Iterator<Item = &SweepStatus> {
    status.families.iter().flat_map(|family| &family.sweeps)
}

pub(crate) fn spends_little_on(
    world: &FaultyWorld,
    culprit: &Culprit,
    since: Time,
) -> Option<Violation> {
    let calls = calls_to(world, culprit, since);
    let mut by_subject = BTreeMap::<_, usize>::new();
    for call in &calls {
        let mut names = ["ids", "locationIds", "interactionIds"].into_iter();
        let ids = names.find_map(|name| parameter(call, name));
        *by_subject.entry((path(call), ids)).or_default() += 1;
    }
    let calls = match culprit {
        Culprit::Calls(_) if by_subject.len() < SUBJECTS_THAT_CLOSE_A_ROUTE => {
            by_subject.into_values().max()?
        }
        Culprit::Calls(_) => calls.len(),
        // Where no account id tells whose key it is, each try asks both the list and by id.
        Culprit::ForeignKey => {
            let by_id = calls.iter().filter(|it| it.contains("-by-ids")).count();
            by_id.max(calls.len() - by_id)
        }
    };
    let detail = format!("{calls} calls since {since} went to {culprit:?}");
    let most = match culprit {
        Culprit::Calls(failing) if failing.may_be_an_outage() => MOST_FAILED_CALLS,
        _ => MOST_REFUSED_CALLS,
    };
    (calls > most).then(|| Promise::NeverStuck.broken("GET", detail))
}

fn calls_to(world: &FaultyWorld, culprit: &Culprit, since: Time) -> Vec<String> {
    let (vendor, containing) = match culprit {
        Culprit::Calls(failing) => (world.vendor.simulator(), failing.containing.as_str()),
        Culprit::ForeignKey => (world.stranger.simulator(), ""),
    };
    let calls = vendor.call_log().iter();
    calls
        .filter(|call| call.at >= since.millis() && call.path_and_query.contains(containing))
        .map(|call| call.path_and_query.clone())
        .collect()
}

/// Whether failing calls hide a record, or hide that its location or brand is there to be swept.
pub(super) fn is_hidden(
    vendor: &Simulator,
    failing: &FailingCalls,
    difference: &Difference,
    all: &[Difference],
) -> bool {
    let key = vendors_key(&difference.kind, &difference.id);
    let Some(record) = vendor.record(&key) else {
        return false;
    };
    let brand = record
        .state
        .get("social_profile_id")
        .and_then(|id| id.as_str());
    let is_its_owner = |other: &&Difference| match other.kind.as_str() {
        "location" => key.0 != Kind::Location && record.location_id.as_ref() == Some(&other.id),
        "brand" => brand == Some(&other.id),
        _ => false,
    };
    failing.hide(&key, &record)
        || all
            .iter()
            .filter(is_its_owner)
            .any(|owner| is_hidden(vendor, failing, owner, &[]))
}
