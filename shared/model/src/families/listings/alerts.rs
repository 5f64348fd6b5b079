//! The alerts for a failed listing, and for one location's link to Google or Facebook.
//!
//! A connection that needs re-authorizing sends no alert. Its connected account sends one, which
//! names all of its stores. The connection's own notice is for a report on that one store.

use crate::families::connected_accounts::alerts::{is_removed, platform_name};
use crate::notice::{AlertSpec, Case, Condition, Explanation};
use crate::related::find;
use crate::{AlertKind, Kind, Notice, Record, RecordKey, Related};

const SUBMISSION: &str = "listing.submission";

pub(super) static LISTING: AlertSpec = AlertSpec {
    trouble: |listing| {
        let has_failed = listing.is_live_and("status", &["incomplete"]);
        has_failed.then_some(AlertKind::ListingFailed)
    },
    explained_by: Some(Explanation {
        event: SUBMISSION,
        fields: &["status", "sync_status", "sync_issue"],
    }),
    related: |case| case.own_record(),
    describe: |case| Some(failed_listing(case)),
};

pub(super) static CONNECTION: AlertSpec = AlertSpec {
    trouble: connection_trouble,
    explained_by: Some(Explanation {
        event: "connection.listing_inaccessible",
        fields: &["status"],
    }),
    related: |case| {
        let keys = [Some(case.key.clone()), former_account(case)];
        Related::Records(keys.into_iter().flatten().collect())
    },
    describe: |case| match case.kind {
        AlertKind::ConnectionUnlinked => unlinked(case),
        AlertKind::ReauthRequired => case.change.is_none().then(|| needs_reauthorizing(case)),
        _ => Some(inaccessible(case)),
    },
};

impl Record {
    /// Why a listing has failed. Its webhook often says more than REST does, but it has no time and
    /// may be about an earlier failure. So REST's reason stands wherever the two differ.
    pub fn failure_reason(&self) -> Option<&str> {
        let noted = self
            .explanation()
            .and_then(|note| note["error_message"].as_str());
        let (Some(noted), Some(issue)) = (noted, self.text("sync_issue")) else {
            return noted.or(self.text("sync_issue"));
        };
        let noted_at = self.tracking.noted_at.get(SUBMISSION);
        let has_rest_spoken = self.confirmed() || noted_at < self.tracking.read_at.as_ref();
        let is_same = noted.to_lowercase().contains(&issue.to_lowercase());
        Some(if has_rest_spoken && !is_same {
            issue
        } else {
            noted
        })
    }
}

fn failed_listing(case: &Case) -> Notice {
    let site = case.text("site_name").unwrap_or("a directory");
    let explained = case.explained().and_then(Record::failure_reason);
    let reason = explained.or(case.text("sync_issue"));
    case.notice(
        &format!("The listing of {} on {site} failed", case.store_label()),
        "Fix the cause in the Listings API dashboard, and submit the listing again.",
    )
    .with_detail("Site", case.text("site_name"))
    .with_detail("Reason", reason)
    .with_link(case.text("live_link"))
}

fn connection_trouble(connection: Condition) -> Option<AlertKind> {
    if connection.is_live_and("status", &["disconnected"]) {
        Some(AlertKind::ConnectionUnlinked)
    } else if connection.is_live_and("status", &["listing_inaccessible"]) {
        Some(AlertKind::ConnectionInaccessible)
    } else if connection.is_live_and("status", &["reauth_required"]) {
        Some(AlertKind::ReauthRequired)
    } else {
        None
    }
}

fn former_account(case: &Case) -> Option<RecordKey> {
    let id = case.state_before()?.get("connected_account_id")?;
    RecordKey::from_uuid(Kind::ConnectedAccount, id)
}

fn unlinked(case: &Case) -> Option<Notice> {
    const EVENT: &str = "connection.location_disconnected";
    let account = former_account(case);
    // A store that was never linked reads `disconnected` too.
    let was_linked = account.is_some()
        || case.change.is_some_and(|change| change.has_event(EVENT))
        || case.record.is_some_and(|it| it.notes.contains_key(EVENT));
    // If the whole account was removed first, its one notice has named this store.
    let went_with_account =
        (account.and_then(|key| find(case.related, &key))).is_some_and(|account| {
            is_removed(&account.state, account.deleted) && account.updated_at <= case.at
        });
    if !was_linked || went_with_account {
        return None;
    }
    let notice = case.notice(
        &format!(
            "{} was unlinked from {}",
            case.store_label(),
            platform_name(case)
        ),
        "If that was not intended, link it again in the Listings API dashboard.",
    );
    Some(notice.with_summary("Its listing, reviews and posts no longer sync there."))
}

fn needs_reauthorizing(case: &Case) -> Notice {
    let (platform, store) = (platform_name(case), case.store_label());
    case.notice(
        &format!("The {platform} connection of {store} needs re-authorizing"),
        "Re-authorize it in the Listings API dashboard.",
    )
    .with_summary("The account's credentials no longer work, so nothing syncs for this store.")
}

fn inaccessible(case: &Case) -> Notice {
    let (platform, store) = (platform_name(case), case.store_label());
    let reason = case.noted("/data/reason");
    case.notice(
        &format!("The {platform} listing of {store} is no longer accessible"),
        "Give the connected account access to the listing again, or link another account in the Listings API dashboard.",
    )
    .with_summary("The connected account has lost access to this listing, so it no longer syncs.")
    .with_detail("Reason", reason)
}
