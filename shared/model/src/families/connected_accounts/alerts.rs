//! The alerts for a whole Google or Facebook account. Each is one notice that names its stores.

use crate::change::is_one_of;
use crate::notice::{AlertSpec, Case, Condition, capitalized};
use crate::related::{connected_stores, is_linked_to};
use crate::{AlertKind, DAY, Notice, Origin, Record, Related, State};

pub(super) static CONNECTED_ACCOUNT: AlertSpec = AlertSpec {
    trouble,
    explained_by: None,
    related: |case| Related::stores_of(case.key),
    describe,
};

/// REST may show a disconnected account as such, or no longer find it.
pub(crate) fn is_removed(account: &State, deleted: bool) -> bool {
    deleted || is_one_of(account, "status", &["disconnected"])
}

pub(crate) fn platform_name(case: &Case) -> String {
    capitalized(case.text("platform").unwrap_or("listings"))
}

fn trouble(account: Condition) -> Option<AlertKind> {
    if is_removed(account.state, account.deleted) {
        Some(AlertKind::ConnectionUnlinked)
    } else if account.is_live_and("status", &["reauth_required"]) {
        Some(AlertKind::ReauthRequired)
    } else if account.is_live_and("issue", &["connected_locations_issue"]) {
        Some(AlertKind::ConnectionInaccessible)
    } else {
        None
    }
}

fn describe(case: &Case) -> Option<Notice> {
    let notice = match case.kind {
        AlertKind::ReauthRequired => needs_reauthorizing(case),
        AlertKind::ConnectionUnlinked => removed(case)?,
        _ => lost_access(case)?,
    };
    Some(notice.with_detail("Account", case.text("email")))
}

fn with_linked_stores(notice: Notice, case: &Case) -> Notice {
    let stores = connected_stores(case.related, |link| is_linked_to(link, case.key));
    notice.with_stores(case.named(stores))
}

fn needs_reauthorizing(case: &Case) -> Notice {
    let platform = platform_name(case);
    let notice = case.notice(
        &format!("Your {platform} connection needs re-authorizing"),
        "Re-authorize it in the Listings API dashboard.",
    );
    with_linked_stores(notice, case)
        .with_summary("The account's credentials no longer work, so nothing syncs for its stores.")
        .with_detail("Issue", case.text("issue"))
}

/// Names the stores that were linked when the removal was seen. Those that were seen to be
/// unlinked before that have had a notice of their own.
fn removed(case: &Case) -> Option<Notice> {
    // A record that is judged as it stands leaves this to the connections.
    case.change?;
    let was_unlinked_since = |link: &Record| {
        link.text("status") == Some("disconnected")
            && link.text("platform") == case.text("platform")
            && link.version > 1
            && (case.at..case.at + DAY).contains(&link.updated_at)
    };
    let stores = connected_stores(case.related, |link| {
        is_linked_to(link, case.key) || was_unlinked_since(link)
    });
    if stores.is_empty() {
        return None;
    }
    let notice = case.notice(
        &format!("Your {} account was disconnected", platform_name(case)),
        "If that was not intended, connect it again in the Listings API dashboard.",
    );
    let notice =
        notice.with_summary("Its stores' listings, reviews and posts no longer sync there.");
    Some(notice.with_stores(case.named(stores)))
}

/// A webhook names the store that lost access, and that store's connection raises the alert. This
/// one is for when the webhook was lost: REST says only that some store of the account did.
fn lost_access(case: &Case) -> Option<Notice> {
    let was_announced = (case.change).is_some_and(|change| change.origin == Origin::Webhook);
    let known = connected_stores(case.related, |link| {
        is_linked_to(link, case.key) && link.text("status") == Some("listing_inaccessible")
    });
    if was_announced || !known.is_empty() {
        return None;
    }
    let notice = case.notice(
        &format!(
            "Your {} account lost access to a listing",
            platform_name(case)
        ),
        "Find the listing in the Listings API dashboard, and give the account access to it again.",
    );
    let summary =
        "At least one store of this account no longer syncs. The vendor does not say which.";
    Some(with_linked_stores(notice, case).with_summary(summary))
}
