//! Which changes that a read finds should have had a webhook.

use mirror_model::rules::Cause;
use mirror_model::{Kind, SweepName, Work};
use serde_json::{Value, json};

use crate::support::{Subject, key, sample};

fn subject(kind: Kind) -> Subject {
    let id = match kind {
        Kind::Listing | Kind::LocalPost => "1:2",
        Kind::Connection => "1:google",
        Kind::ReviewStats => "1:daily:2026-03-01",
        _ => "1",
    };
    Subject::new(key(kind, id))
}

/// The state that one read saw, if any; what the next one saw; and whether a webhook was owed.
#[rustfmt::skip]
const CHANGES: &[(Kind, &str, &str, bool)] = &[
    (Kind::Location, "", r#"{"plan_name":"a"}"#, true),
    (Kind::Location, "{}", r#"{"phone":"1"}"#, true),
    (Kind::Location, "{}", r#"{"archived":true}"#, true),
    (Kind::Location, "{}", r#"{"archival_scheduled_at":"2026-04-01"}"#, true),
    (Kind::Location, r#"{"archived":true}"#, r#"{"archived":false}"#, false),
    (Kind::Location, "{}", r#"{"google_verification_status":"verified"}"#, false),
    (Kind::Location, r#"{"google_verification_status":"under_review"}"#, r#"{"google_verification_status":"verified"}"#, true),
    (Kind::Location, r#"{"google_verification_status":"verified"}"#, r#"{"google_verification_status":"under_review"}"#, false),
    (Kind::Listing, "{}", r#"{"status":"success","sync_status":"SYNCED","site_id":"2"}"#, true),
    (Kind::Listing, "{}", r#"{"status":"in_progress","sync_status":"IN_PROGRESS"}"#, false),
    (Kind::Listing, r#"{"status":"success"}"#, r#"{"verified":true}"#, false),
    (Kind::Connection, "{}", r#"{"connected_account_id":"a"}"#, true),
    (Kind::Connection, "", r#"{"status":"disconnected"}"#, false),
    (Kind::Connection, r#"{"connected_account_id":"a"}"#, r#"{"status":"reauth_required"}"#, true),
    (Kind::ConnectedAccount, "{}", r#"{"status":"reauth_required"}"#, false),
    (Kind::ConnectedAccount, r#"{"connected_locations_count":2}"#, r#"{"issue":"connected_locations_issue"}"#, true),
    (Kind::ConnectedAccount, r#"{"connected_locations_count":0}"#, r#"{"issue":"connected_locations_issue"}"#, false),
    (Kind::ConnectedAccount, r#"{"issue":"expired"}"#, r#"{"email":"a@example.com"}"#, false),
    (Kind::Review, "", "{}", true),
    (Kind::Review, "{}", r#"{"rating":1}"#, true),
    (Kind::Review, "{}", r#"{"content":"a"}"#, true),
    (Kind::Review, "{}", r#"{"responded":true}"#, false),
    (Kind::Reply, "", "{}", true),
    (Kind::Reply, "{}", r#"{"content":"a"}"#, true),
    (Kind::Reply, "{}", r#"{"status":"confirmed"}"#, false),
    (Kind::LocalPost, "", r#"{"sites":["GOOGLE"]}"#, true),
    (Kind::LocalPost, "", r#"{"sites":["FACEBOOK"]}"#, false),
    (Kind::LocalPost, "{}", r#"{"status":"published"}"#, true),
    (Kind::LocalPost, "{}", r#"{"status":"expired"}"#, true),
    (Kind::LocalPost, r#"{"status":"published"}"#, r#"{"status":"expired"}"#, false),
    (Kind::ReviewStats, "", r#"{"new_reviews_in_period":1}"#, true),
    (Kind::ReviewStats, "", r#"{"new_reviews_in_period":0}"#, false),
    (Kind::ReviewStats, r#"{"new_reviews_in_period":0}"#, r#"{"new_reviews_in_period":1}"#, true),
    (Kind::ReviewStats, r#"{"new_reviews_in_period":1}"#, r#"{"new_reviews_in_period":2}"#, false),
    (Kind::ReviewStats, r#"{"new_reviews_in_period":1,"average_rating":4}"#, r#"{"average_rating":null}"#, false),
    (Kind::Brand, "", "{}", false),
    (Kind::SocialChannel, "", "{}", true),
    (Kind::SocialChannel, r#"{"status":"archived"}"#, r#"{"status":"connected"}"#, true),
    (Kind::SocialChannel, "{}", r#"{"display_name":"a"}"#, false),
    (Kind::SocialPost, "", r#"{"status":"draft"}"#, true),
    (Kind::SocialPost, "{}", r#"{"status":"failed"}"#, true),
    (Kind::SocialPost, "{}", r#"{"status":"scheduled"}"#, false),
];

#[test]
fn a_change_is_recovered_only_if_the_vendor_announces_its_like() {
    let mut wrong = Vec::new();
    for (kind, before, after, is_owed) in CHANGES {
        let mut subject = subject(*kind);
        if let Ok(before) = serde_json::from_str(before) {
            subject.read(0, before);
        }
        subject.changes.clear();
        subject.read(100, serde_json::from_str(after).unwrap());
        let expected = if *is_owed { "recovered" } else { "polled" };
        let origin = subject.changes[0].origin.to_string();
        if origin != expected {
            wrong.push(format!("{kind} {before} {after}: {origin}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_circumstances_of_a_read_can_explain_a_missing_webhook() {
    let history = |set: fn(&mut Cause)| {
        let mut reply = subject(Kind::Reply);
        set(&mut reply.cause);
        reply.read(0, json!({}));
        reply.read(100, json!({ "status": "archived" }));
        reply.history().join(", ")
    };
    let backfill = history(|cause| cause.is_backfill = true);
    assert_eq!(backfill, "created by backfill, deleted by recovered");
    let silent = history(|cause| cause.is_silent = true);
    assert_eq!(silent, "created by polled, deleted by polled");
    // A webhook about another record explains nothing.
    let followed = history(|cause| cause.follows_webhook = true);
    assert_eq!(followed, "created by recovered, deleted by recovered");
    let orphaned = history(|cause| cause.parent_is_dormant = true);
    assert_eq!(orphaned, "created by recovered, deleted by polled");
}

#[test]
fn a_scheduled_archiving_bears_out_its_webhook_however_late_rest_shows_it() {
    let deleted = sample("profile.deleted", &[]);
    let active = json!({ "archived": false, "archival_scheduled_at": null });
    let scheduled = json!({ "archived": false, "archival_scheduled_at": "2026-04-01" });
    for is_late in [false, true] {
        let mut location = Subject::of(&deleted);
        location.read(0, active.clone());
        location.receive(100, &deleted);
        if is_late {
            location.read(200, active.clone());
        }
        location.read(300, scheduled.clone());
        // The webhook explains one archiving, and not the next.
        location.read(400, active.clone());
        location.read(500, scheduled.clone());
        let mut deletions = location.history();
        deletions.retain(|change| change.starts_with("deleted"));
        assert_eq!(deletions, ["deleted by webhook", "deleted by recovered"]);
    }
}

#[test]
fn a_channel_that_goes_with_its_brand_is_no_lost_webhook() {
    let mut channel = subject(Kind::SocialChannel);
    channel.read(0, json!({ "status": "connected" }));
    channel.cause.parent_is_dormant = true;
    channel.read(100, json!({ "status": "archived" }));
    assert_eq!(channel.history()[1], "deleted by polled");
}

#[test]
fn an_unannounced_link_wakes_the_listings_sweep() {
    let mut account = subject(Kind::ConnectedAccount);
    account.cause.is_backfill = true;
    account.read(0, json!({ "connected_locations_count": 1 }));
    account.read(100, json!({ "connected_locations_count": 2 }));
    account.read(200, json!({ "email": "a@example.com" }));
    let woken = Vec::from_iter(account.changes.iter().map(|change| change.sweep_due()));
    assert_eq!(woken, [None, Some(SweepName::Listings), None]);
}

#[test]
fn a_new_account_wakes_the_listings_sweep_only_if_it_has_locations() {
    for (count, sweep) in [(0, None), (1, Some(SweepName::Listings))] {
        let mut account = subject(Kind::ConnectedAccount);
        account.read(0, json!({ "connected_locations_count": count }));
        assert_eq!(account.changes[0].sweep_due(), sweep);
    }
}

#[test]
fn a_location_is_active_since_rest_first_showed_it_or_showed_it_restored() {
    let mut location = subject(Kind::Location);
    let mut since = |second, state: Value| {
        location.read(second, state);
        let since = location.record().tracking.active_since;
        since.map(|time| time.since(crate::support::at(0)).as_secs())
    };
    assert_eq!(since(0, json!({ "archived": true })), None);
    assert_eq!(since(100, json!({ "archived": false })), Some(100));
    assert_eq!(since(200, json!({ "name": "Bakery" })), Some(100));
}

#[test]
fn what_the_vendor_is_still_working_on_is_in_flight() {
    for (kind, field, busy) in [
        (Kind::Location, "google_verification_status", "under_review"),
        (Kind::Reply, "status", "created"),
        (Kind::LocalPost, "status", "created"),
    ] {
        let mut subject = subject(kind);
        subject.read(0, json!({ field: busy }));
        assert_eq!(subject.record().work().unwrap().0, Work::InFlight(kind));
        let mut gone = subject.clone();
        gone.miss(100, mirror_model::Absence::NotFound);
        subject.read(100, json!({ field: "done" }));
        assert_eq!(
            (subject.record().work(), gone.record().work()),
            (None, None)
        );
    }
}
