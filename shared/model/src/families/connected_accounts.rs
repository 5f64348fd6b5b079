//! Connected Google and Facebook accounts, and the `connection.*` events that name them.
//!
//! No account route names a location, so the link itself is read with the listings.

use serde_json::Value;

use super::listings::{self, INACCESSIBLE, connection_key};
use crate::change::is_one_of;
use crate::event::{Claim, EventSpec, required_location};
use crate::fields::{Fields, number, text, uuid, words};
use crate::kind::KindSpec;
use crate::paging::by_offset;
use crate::read::optional;
use crate::sweep::{Coverage, List};
use crate::{
    Absence, Answer, Api, ApiError, Family, HOUR, Kind, Observation, Page, PageRequest, Reader,
    RecordKey, Request, Scope, State, Sweep, Target,
};

pub(super) const PLATFORMS: [&str; 2] = ["google", "facebook"];
const ACCOUNT_TYPES: &[&str] = &["google GoogleAccount", "facebook FacebookAccount"];
const STATUSES: &[&str] = &[
    "connected",
    "disconnected NotConnected",
    "connectivity_issue CONNECTION_ISSUE ConnectionIssue",
    "match_in_progress",
];
const ISSUES: &[&str] = &[
    "credentials_invalidated",
    "expired",
    "connected_locations_issue",
];

pub(super) static CONNECTED_ACCOUNT: KindSpec = KindSpec {
    fields: &[
        "platform",
        "email",
        "status",
        "issue",
        "connected_locations_count",
        "client_name",
    ],
    owes_webhook: |change| {
        // Its events are sent once for each of its locations.
        change
            .after
            .get("connected_locations_count")
            .is_none_or(|count| count != 0)
            && (change.became("status", &["reauth_required"]) || change.became("issue", ISSUES))
    },
    // A location was linked or unlinked without a word, and only the listings can say which.
    wakes: |change| {
        let count = |state: &State| state.get("connected_locations_count")?.as_u64();
        let before = change.before.as_ref().and_then(count).unwrap_or(0);
        (count(&change.after)? != before).then_some(listings::SWEEP)
    },
    ..KindSpec::plain(Family::Connections, &DETAILS)
};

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
) -> Result<Vec<Claim>, &'static str> {
    let (location, data) = (required_location(payload)?, &payload["data"]);
    let key = (data["platform"].as_str())
        .and_then(|platform| connection_key(location, platform))
        .ok_or("data.platform")?;
    let platform = || Fields::of_event(data).copy(&["platform"], words(&PLATFORMS));
    let fields = match status {
        "disconnected" => platform().set("connected_account_id", Value::Null),
        _ => platform().copy(&["connected_account_id"], uuid),
    };
    let fields = fields.set("status", status);
    let mut claims = vec![Claim::new(key, Some(location), fields.done())];
    if let Some(account) =
        RecordKey::from_uuid(Kind::ConnectedAccount, &data["connected_account_id"])
    {
        let fields = account_status
            .iter()
            .fold(platform(), |f, status| f.set("status", *status));
        claims.push(Claim {
            only_if_known: account_status != Some("reauth_required"),
            ..Claim::new(account, None, fields.done())
        });
    }
    Ok(claims)
}

fn observe(node: &Value) -> Option<Observation> {
    let key = RecordKey::from_uuid(Kind::ConnectedAccount, &node["connectedAccountId"])?;
    let mut fields = Fields::of_rest(node)
        .map("platform", "connectedAccountType", words(ACCOUNT_TYPES))
        .copy(&["email", "client_name"], text)
        .copy(&["connected_locations_count"], number)
        .copy(&["status"], words(STATUSES))
        .map("issue", "connectivityIssue", words(ISSUES))
        .map("issue", "connectivityIssue.issue", words(ISSUES))
        .done();
    if is_one_of(&fields, "issue", &ISSUES[..2]) {
        fields.insert("status".into(), "reauth_required".into());
    }
    Some(Observation::new(key, None, fields))
}

static DETAILS: Reader = Reader {
    route: "/connected-accounts/ID/details",
    batch: 1,
    asks_about: Target::itself,
    read: |api, targets| Box::pin(read(api, targets)),
};

async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let path = format!("/connected-accounts/{}/details", targets[0].key.id);
    let found = optional(
        api.get(Request::new(path, &["connectedAccountDetails"]))
            .await,
    )?
    .map(|result| observe(&result["details"]).ok_or_else(|| ApiError::unexpected("account id")))
    .transpose()?;
    Ok(Answer::complete(
        found.into_iter().collect(),
        targets,
        Absence::NotFound,
    ))
}

pub(super) const SWEEPS: &[Sweep] = &[Sweep {
    name: "connected_accounts",
    every: HOUR,
    over: Scope::Account,
    kinds: &[Kind::ConnectedAccount],
    coverage: Coverage::Everything,
    after: None,
    list: List::new(&["/connected-accounts"], |api, page| {
        Box::pin(list(api, page))
    }),
    detour: None,
}];

async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let request = Request::new("/connected-accounts", &["connectedAccountsInfo"]);
    let listed = by_offset(
        api,
        request,
        ("perPage", |quirks| &mut quirks.accounts_page),
        "records",
        &page.position,
    )
    .await?;
    Ok(Page::of_records(
        Kind::ConnectedAccount,
        &listed.items,
        listed.next,
        observe,
    ))
}
