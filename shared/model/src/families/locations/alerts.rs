//! The alert for a location that Google suspended, rejected or marked a duplicate.

use super::rest::VERIFICATION;
use crate::notice::{AlertSpec, Case, Explanation};
use crate::{AlertKind, Notice};

const GOOGLE_BUSINESS_PROFILES: &str = "https://business.google.com/locations";

pub(super) static LOCATION: AlertSpec = AlertSpec {
    // `rejected` is a webhook's word for either of the others, until REST says which.
    trouble: |location| {
        let is_blocked =
            location.is_live_and(VERIFICATION, &["suspended", "duplicate", "rejected"]);
        is_blocked.then_some(AlertKind::LocationBlocked)
    },
    explained_by: Some(Explanation {
        event: "connection.google_verification_failed",
        fields: &[VERIFICATION],
    }),
    related: |case| case.own_record(),
    describe,
};

fn describe(case: &Case) -> Option<Notice> {
    let store = case.store_label();
    let (title, advice) = match case.text(VERIFICATION)? {
        "suspended" => (
            format!("Google suspended {store}"),
            "Correct what Google objects to, and appeal in Google Business Profile.",
        ),
        "duplicate" => (
            format!("Google marked {store} as a duplicate"),
            "Remove or merge the duplicate in Google Business Profile.",
        ),
        _ => (
            format!("Google rejected {store}"),
            "Open Google Business Profile to see whether it is suspended or a duplicate.",
        ),
    };
    let reason = (case.text("google_verification_message")).or(case.noted("/data/reason"));
    let notice = case
        .notice(&title, advice)
        .with_summary("Customers may not find this location on Google Search or Maps.")
        .with_detail("Reason", reason)
        .with_link(Some(GOOGLE_BUSINESS_PROFILES));
    Some(notice)
}
