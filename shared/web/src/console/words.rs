//! The customer's words for the mirror's kinds, fields and states.

use mirror_model::{AlertKind, Kind, Origin, Outcome, Record, RecordKey, State};
use serde_json::Value;

use super::parts::{ACCENT, BAD, Badge, GOOD, PLAIN, WARN, capitalized, short};

pub(super) fn kind(kind: Kind) -> String {
    match kind {
        Kind::Location => "Store".into(),
        Kind::LocalPost => "Post".into(),
        Kind::ReviewStats => "Review statistics".into(),
        other => label(other.name()),
    }
}

/// `postal_code` becomes `Postal code`.
pub(super) fn label(name: &str) -> String {
    capitalized(&name.replace('_', " ").replace("location", "store"))
}

pub(super) fn trouble(alert: AlertKind) -> &'static str {
    match alert {
        AlertKind::PoorReview => "Unanswered poor reviews",
        AlertKind::LocationBlocked => "Stores that Google blocked",
        AlertKind::LocalPostRejected => "Rejected posts",
        other => other.label(),
    }
}

/// [`trouble`] for a count of one.
pub(super) fn one_trouble(alert: AlertKind) -> &'static str {
    match alert {
        AlertKind::PoorReview => "Unanswered poor review",
        AlertKind::ListingFailed => "Failed listing",
        AlertKind::LocationBlocked => "Store that Google blocked",
        AlertKind::ConnectionUnlinked => "Unlinked connection",
        AlertKind::ConnectionInaccessible => "Inaccessible listing",
        AlertKind::ReauthRequired => "Connection to re-authorize",
        AlertKind::ChannelLost => "Lost social channel",
        AlertKind::LocalPostRejected => "Rejected post",
        AlertKind::SocialPostFailed => "Failed social post",
        AlertKind::MirrorProblem => "Problem of the mirror",
    }
}

/// What tells a record from the others of its kind.
pub(super) fn title(key: &RecordKey, state: &State) -> String {
    let text = |field: &str| state.get(field)?.as_str().map(short);
    let kind = kind(key.kind);
    let title = match key.kind {
        Kind::Review | Kind::Reply => text("author_name").map(|name| format!("{kind} by {name}")),
        Kind::Listing => text("site_name").map(|site| format!("Listing on {site}")),
        Kind::Connection => text("platform").map(|it| format!("{} connection", label(&it))),
        Kind::ReviewStats => text("period").map(|period| format!("{kind} for {period}")),
        _ => ["name", "display_name", "email"].into_iter().find_map(text),
    };
    title.unwrap_or(kind)
}

/// A word that the mirror does not know is shown as it came.
pub(super) fn status(word: &str) -> Badge {
    let (tone, shown) = match word {
        "success" => (GOOD, "Live"),
        "incomplete" => (BAD, "Failed"),
        "available" => (PLAIN, "Not submitted"),
        "pending_approval" => (WARN, "Pending"),
        "reauth_required" => (BAD, "Needs re-authorizing"),
        "listing_inaccessible" => (BAD, "No access"),
        "disconnected" => (PLAIN, "Not linked"),
        "connected" | "verified" | "published" | "confirmed" | "completed" => (GOOD, word),
        "failed" | "rejected" | "suspended" | "duplicate" | "connectivity_issue" => (BAD, word),
        "in_progress" | "created" | "pending" | "pending_verification" | "under_review" => {
            (WARN, word)
        }
        _ => (PLAIN, word),
    };
    Badge::new(tone, label(&short(shown)))
}

/// A record's state in one word, if it has such a word.
pub(super) fn standing(record: &Record) -> Option<Badge> {
    let is_set = |field| record.state.get(field) == Some(&Value::Bool(true));
    match record.key.kind {
        Kind::Location if record.deleted => Some(Badge::new(PLAIN, "Archived")),
        Kind::Location if is_set("temporarily_closed") => {
            Some(Badge::new(WARN, "Temporarily closed"))
        }
        Kind::Location => None,
        _ if record.deleted => Some(Badge::new(PLAIN, "Deleted")),
        _ => record.text("status").map(status),
    }
}

/// Why a listing failed, as its webhook or else REST gave it.
pub(super) fn failure(listing: &Record) -> Option<&str> {
    if listing.text("status") != Some("incomplete") {
        return None;
    }
    Some(
        listing
            .failure_reason()
            .unwrap_or("The site gave no reason"),
    )
}

pub(super) fn origin(origin: Origin) -> Badge {
    match origin {
        Origin::Webhook => Badge::new(PLAIN, "Webhook"),
        Origin::Recovered => Badge::new(ACCENT, "Recovered"),
        Origin::Polled => Badge::new(PLAIN, "Polled"),
        Origin::Backfill => Badge::new(PLAIN, "Imported"),
        Origin::Erasure => Badge::new(WARN, "Erased"),
    }
}

pub(super) fn outcome(outcome: Outcome) -> Badge {
    let tone = match outcome {
        Outcome::Applied => GOOD,
        Outcome::Ignored => PLAIN,
        Outcome::Quarantined => BAD,
    };
    Badge::new(tone, label(outcome.into()))
}
