//! Faults that last: a route, a page or an id that fails every time, or another account's key.
//!
//! A culprit knows which records it hides. The mirror must keep all the others right meanwhile.

use mirror_model::{Kind as RecordKind, Time};
use vendor_simulator::{Key, Kind, RestFault, TruthRecord};

use crate::world::{FaultyWorld, LastingFault};

#[derive(Debug)]
pub(crate) enum Culprit {
    Calls(FailingCalls),
    ForeignKey,
}

#[derive(Debug, Clone)]
pub(crate) struct FailingCalls {
    /// The text in the path or query of each call that fails.
    pub(crate) containing: String,
    fault: RestFault,
    pub(crate) route: &'static str,
    /// What `status` must mention once the calls have kept failing.
    pub(crate) name: String,
    /// The kinds of record that cannot be kept right without these calls.
    kinds: &'static [Kind],
    /// The location, review or other record to which the harm is confined, if there is one.
    only: Option<String>,
}

/// A part of a route's path, and the kinds that depend on that route.
type Route = (&'static str, &'static [Kind]);

const LISTINGS: Route = ("/listings/premium", &[Kind::Listing, Kind::Connection]);
const OVERVIEW: Route = ("/review-analytics-overview", &[Kind::ReviewStats]);
const BULK_POSTS: Route = ("/bulk-posts", &[Kind::LocalPost]);
const ACCOUNTS: Route = (
    "/connected-accounts",
    &[Kind::ConnectedAccount, Kind::Connection],
);
const REVIEW_DETAILS: Route = ("/reviewDetails", &[Kind::Review, Kind::Reply]);
/// Each location's own list leads to the same reviews.
const ROLLUP: Route = ("/rollup_interactions", &[]);
const SOCIAL_POST: Route = ("/social/posts", &[Kind::SocialPost]);
const LOCATIONS_BY_ID: Route = ("/locations-by-ids", &[Kind::Location]);

const WHOLE_ROUTES: [Route; 8] = [
    LISTINGS,
    OVERVIEW,
    BULK_POSTS,
    ACCOUNTS,
    REVIEW_DETAILS,
    ROLLUP,
    SOCIAL_POST,
    LOCATIONS_BY_ID,
];

/// The lists that have pages. Of two that match a path, the first counts.
const PAGED_LISTS: [Route; 7] = [
    ROLLUP,
    ACCOUNTS,
    BULK_POSTS,
    ("/reviews", &[Kind::Review, Kind::Reply]),
    ("/social/brands", &[Kind::Brand, Kind::SocialPost]),
    ("/posts", &[Kind::LocalPost]),
    ("/locations", &[Kind::Location]),
];

/// A 404 is not among them, since one that is repeated rightly means that the thing has gone.
const FAULTS: [RestFault; 5] = [
    RestFault::ServerError(500),
    RestFault::ServerError(502),
    RestFault::Status(400),
    RestFault::RefusalIn200,
    RestFault::NotJson(200),
];

impl Culprit {
    /// Sets the stranger's key, unless the mirror is so new that any account could be its own.
    pub(crate) fn swap_key(world: &FaultyWorld) -> Option<Self> {
        let records = world.store.all_records();
        records.iter().find(|record| {
            record.key.kind == RecordKind::Location && record.tracking.read_at.is_some()
        })?;
        world.trace(|| "the key is swapped for another account's".into());
        world.journal().totals.foreign_keys += 1;
        world.state().has_foreign_key = true;
        world.ask();
        Some(Self::ForeignKey)
    }

    /// Makes a route, a page or an id fail, unless the account has none of the sort that is drawn.
    pub(crate) fn break_something(world: &FaultyWorld) -> Option<Self> {
        let draw = world.pick([
            forbidden_route,
            failing_route,
            failing_page,
            failing_page,
            failing_location,
            failing_id,
            failing_id,
        ])?;
        let calls = draw(world)?;
        world.trace(|| format!("calls begin to fail for good: {calls:?}"));
        world.journal().lasting_faults.push(LastingFault {
            calls: calls.clone(),
            began_at: world.now(),
            healed_at: Time::MAX,
        });
        world
            .vendor
            .simulator()
            .fail_always(&calls.containing, calls.fault);
        Some(Self::Calls(calls))
    }

    pub(crate) fn heal(self, world: &FaultyWorld) {
        world.trace(|| "the culprit is healed".into());
        if let Self::Calls(_) = self
            && let Some(fault) = world.journal().lasting_faults.last_mut()
        {
            fault.healed_at = world.now();
        }
        world.vendor.simulator().heal();
        world.state().has_foreign_key = false;
        world.ask();
    }
}

impl FailingCalls {
    fn new((route, kinds): Route, fault: RestFault) -> Self {
        Self {
            containing: route.into(),
            fault,
            route,
            name: route.into(),
            kinds,
            only: None,
        }
    }

    pub(crate) fn may_be_an_outage(&self) -> bool {
        matches!(
            self.fault,
            RestFault::ServerError(_) | RestFault::NotJson(_)
        )
    }

    /// Whether the calls are refused, and this record's read by id is one of them.
    pub(crate) fn refuse_read_of(&self, key: &Key, record: &TruthRecord) -> bool {
        let is_one_page = self.containing.contains('?');
        !self.may_be_an_outage() && !is_one_page && self.hide(key, record)
    }

    /// Whether the mirror may be wrong about this record while the calls fail.
    pub(crate) fn hide(&self, (kind, id): &Key, record: &TruthRecord) -> bool {
        let is_about = |only: &String| {
            id == only
                || record.location_id.as_ref() == Some(only)
                || record.state.values().any(|value| value == only)
        };
        self.kinds.contains(kind) && self.only.as_ref().is_none_or(is_about)
    }
}

fn forbidden_route(world: &FaultyWorld) -> Option<FailingCalls> {
    world.journal().totals.forbidden_routes += 1;
    Some(FailingCalls::new(
        world.pick(WHOLE_ROUTES)?,
        RestFault::Status(403),
    ))
}

fn failing_route(world: &FaultyWorld) -> Option<FailingCalls> {
    world.journal().totals.failing_routes += 1;
    Some(FailingCalls::new(
        world.pick(WHOLE_ROUTES)?,
        world.pick(FAULTS)?,
    ))
}

/// A page after the first that the mirror has asked for before, by cursor or by number.
fn failing_page(world: &FaultyWorld) -> Option<FailingCalls> {
    let vendor = world.vendor.simulator();
    let asked = vendor.call_log().iter().map(|call| &call.path_and_query);
    let page =
        world.pick(asked.filter(|call| call.contains("after=") || call.contains("page=2")))?;
    let list = PAGED_LISTS
        .into_iter()
        .find(|(path, _)| page.contains(path))?;
    world.journal().totals.failing_pages += 1;
    Some(FailingCalls {
        containing: page.clone(),
        ..FailingCalls::new(list, world.pick(FAULTS)?)
    })
}

/// One route, for one location only.
fn failing_location(world: &FaultyWorld) -> Option<FailingCalls> {
    let location = world.pick(world.vendor.simulator().ids(Kind::Location))?;
    let route = world.pick([LISTINGS, OVERVIEW, BULK_POSTS])?;
    world.journal().totals.failing_ids += 1;
    Some(FailingCalls {
        containing: format!("/{location}{}", route.0),
        only: Some(location),
        ..FailingCalls::new(route, world.pick(FAULTS)?)
    })
}

/// Every call that names one review, social post or connected account.
fn failing_id(world: &FaultyWorld) -> Option<FailingCalls> {
    let (kind, route) = world.pick([
        (Kind::Review, REVIEW_DETAILS),
        (Kind::Review, REVIEW_DETAILS),
        (Kind::SocialPost, SOCIAL_POST),
        (Kind::ConnectedAccount, ACCOUNTS),
    ])?;
    let id = world.pick(world.vendor.simulator().ids(kind))?;
    // `reviewDetails` leaves an unknown id out of its answer, so a 404 from it is a fault too.
    let not_found = (kind == Kind::Review).then_some(RestFault::NotFound);
    let fault = world.pick(FAULTS.into_iter().chain(not_found))?;
    world.journal().totals.failing_ids += 1;
    Some(FailingCalls {
        containing: id.clone(),
        name: id.clone(),
        only: Some(id),
        ..FailingCalls::new(route, fault)
    })
}
