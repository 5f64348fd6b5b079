//! Listings, and the connected accounts that they are linked to.

use serde_json::{Value, json};

use super::read::{Answer, Failure, Read};
use crate::{
    Kind, ListingType, Platform, SyncStatus,
    account::{Login, Site},
    ids::global_id,
    time,
    words::lower,
};

pub(super) fn listings(read: &mut Read<'_>) -> Answer {
    let additional = match (read.readings.listing_type, read.text("listingType")) {
        (ListingType::Ignored, _) | (ListingType::Refused, None) => None,
        (ListingType::Refused, Some(_)) => return Err(Failure::malformed("Unknown parameter")),
        (ListingType::Honoured, None) | (_, Some("premium")) => Some(false),
        (_, Some("additional")) => Some(true),
        _ => return Err(Failure::malformed("listingType is premium or additional")),
    };
    let location = read.location()?;
    let verified = if read.readings.synup_rest_spellings {
        "verfied"
    } else {
        "verified"
    };
    let mut entries = Vec::new();
    for (&(_, id), listing) in read
        .account
        .listings
        .range((location, 0)..=(location, u32::MAX))
    {
        let site = Site(id);
        let wanted = additional.is_none_or(|additional| additional == site.is_additional());
        let Some(listing) = listing.at(read.as_of).filter(|_| wanted) else {
            continue;
        };
        read.shown.push(Kind::Listing.pair(location, id));
        let platform = Platform::of_site(id);
        read.shown
            .extend(platform.map(|it| Kind::Connection.pair(location, lower(it))));
        let number = location * 1000 + u64::from(id);
        entries.push(json!({
            "id": global_id("Listing", number),
            "databaseId": number.to_string(),
            "site": {
                "id": global_id("Site", id),
                "databaseId": id.to_string(),
                "name": site.name(),
                "url": site.host(),
                "syScore": "75",
            },
            "syncStatus": listing.status,
            "displayStatus": listing.status.display(),
            "syncIssue": listing.status.issue(),
            "actionRequired": listing.status == SyncStatus::RequiringAction,
            "listingUrl": listing.link,
            "connectedAccountId": listing.login,
            "lastUpdate": time::seconds(listing.updated_at),
            "indexStatus": false,
            verified: listing.status == SyncStatus::Completed,
        }));
    }
    Ok(Value::Array(entries))
}

pub(super) fn list(read: &mut Read<'_>) -> Answer {
    let hide_disconnected = read.readings.lists_hide_disconnected_accounts;
    let wanted = |login: &Login| {
        let status = match login {
            Login {
                disconnected: true, ..
            } => "NotConnected",
            Login { issue: Some(_), .. } => "ConnectionIssue",
            _ => "Connected",
        };
        !(hide_disconnected && login.disconnected)
            && read
                .text("publisher")
                .is_none_or(|it| it == publisher(login))
            && read.text("status").is_none_or(|it| it == status)
    };
    let logins = (read.account.logins.iter())
        .filter_map(|(id, login)| Some((id, login.at(read.as_of).filter(|it| wanted(it))?)))
        .collect();
    let page = read.offset_page("perPage", 100, logins)?;
    let records = page.rows(|(id, login)| record(read, id, login));
    Ok(json!({"pageInfo": page.info(), "records": records}))
}

pub(super) fn details(read: &mut Read<'_>) -> Answer {
    let login = read
        .find(&read.account.logins, &read.id)
        .filter(|login| !(login.disconnected && read.readings.disconnected_account_is_not_found))
        .ok_or(Failure {
            status: 200,
            code: "SY30036",
            message: "No such connected account",
        })?;
    Ok(json!({"details": record(read, &read.id.clone(), login)}))
}

fn publisher(login: &Login) -> &'static str {
    match login.platform {
        Platform::Google => "GoogleAccount",
        Platform::Facebook => "FacebookAccount",
    }
}

fn record(read: &mut Read<'_>, id: &str, login: &Login) -> Value {
    read.shown.push(Kind::ConnectedAccount.key(id));
    let (status, issue) = match login.issue {
        _ if login.disconnected => ("DISCONNECTED", Value::Null),
        None => ("CONNECTED", Value::Null),
        Some(issue) if read.readings.synup_rest_spellings => ("CONNECTION_ISSUE", json!(issue)),
        Some(issue) => (
            "CONNECTIVITY_ISSUE",
            json!({"issue": issue, "impactedLocationsCount": login.locations}),
        ),
    };
    json!({
        "connectedAccountId": id,
        "connectedAccountType": publisher(login),
        "accountId": read.config.account_id.to_string(),
        "email": login.email,
        "clientName": "Example Bakery",
        "connectedLocationsCount": login.locations,
        "status": status,
        "connectivityIssue": issue,
        "remarks": null,
    })
}
