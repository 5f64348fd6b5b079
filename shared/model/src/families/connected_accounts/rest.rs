//! A connected account as REST shows it, and the read by id.

use serde_json::Value;

use crate::change::is_one_of;
use crate::fields::{Fields, number, text, words};
use crate::read::optional;
use crate::{
    Absence, Answer, Api, ApiError, Kind, Observation, Reader, RecordKey, Request, Target,
};

const ACCOUNT_TYPES: &[&str] = &["google GoogleAccount", "facebook FacebookAccount"];
const STATUSES: &[&str] = &[
    "connected",
    "disconnected NotConnected",
    "connectivity_issue CONNECTION_ISSUE ConnectionIssue",
    "match_in_progress",
];

pub(super) const ISSUES: &[&str] = &[
    "credentials_invalidated",
    "expired",
    "connected_locations_issue",
];

pub(super) fn observe(node: &Value) -> Option<Observation> {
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

pub(super) static DETAILS: Reader =
    Reader::by_id("/connected-accounts/ID/details", |api, targets| {
        Box::pin(read(api, targets))
    });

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
