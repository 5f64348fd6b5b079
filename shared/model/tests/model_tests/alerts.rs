//! Which changes send an alert, and what it says.

use mirror_model::{Alert, AlertKind, AlertRules, Change, Kind, Notice};
use serde_json::{Value, json};

use crate::support::{Subject, at, key, sample};

/// The alert of each change, as reads show one state after another.
fn alerts(kind: Kind, is_backfill: bool, states: &[Value]) -> Vec<Option<Alert>> {
    let mut subject = Subject::new(key(kind, "a1"));
    subject.cause.is_backfill = is_backfill;
    for (index, state) in (0..).zip(states) {
        subject.read(index * 100, state.clone());
    }
    let alert = |change| Alert::for_change(change, 2);
    subject.changes.iter().map(alert).collect()
}

fn subjects(alerts: &[Option<Alert>]) -> Vec<&str> {
    (alerts.iter())
        .map(|alert| alert.as_ref().map_or("", |alert| &alert.subject))
        .collect()
}

#[test]
fn a_review_alerts_when_it_becomes_low_and_not_while_it_stays_so() {
    let states = [2, 1, 3, 2].map(|rating| json!({ "rating": rating }));
    let edited = "Review edited down to 2 of 5 stars for an unknown location";
    let new = "New 2-star review for an unknown location";
    assert_eq!(
        subjects(&alerts(Kind::Review, false, &states)),
        [new, "", "", edited]
    );
    assert_eq!(
        subjects(&alerts(Kind::Review, true, &states)),
        ["", "", "", edited]
    );
}

#[test]
fn a_review_alert_has_the_store_stars_text_and_link_and_no_control_character() {
    let edits = [
        ("/data/interaction/rating", json!(1)),
        ("/data/interaction/content", json!("Dry.\n\tVery\u{1b}[2J")),
        ("/data/interaction/author_name", json!("Sam\nLink: x")),
    ];
    let payload = sample("interaction.review", &edits);
    let mut review = Subject::of(&payload).without_api_key();
    review.receive(0, &payload);
    let mut change = review.changes.remove(0);
    let unnamed = Alert::for_change(&change, 2).unwrap();
    assert_eq!(unnamed.subject, "New 1-star review for location 7001");
    for part in [
        "Rating: ★☆☆☆☆ (1 of 5 stars)\nBy: Sam Link: x\n",
        "\nDry.\n\tVery[2J\n",
        "\nLink: https://reviews.example.com/example-bakery/201\n",
    ] {
        assert!(unnamed.body.contains(part), "{}", unnamed.body);
    }
    change.location_name = Some(format!("Bakery\r\nBcc: {}", "x".repeat(200)));
    let subject = Alert::for_change(&change, 2).unwrap().subject;
    assert!(subject.contains("for Bakery  Bcc") && subject.len() < 100);
    change.deleted = true;
    assert_eq!(Alert::for_change(&change, 2), None);
}

#[test]
fn a_broken_connection_alerts_once_even_in_the_first_import() {
    let states = [
        json!({ "status": "reauth_required", "platform": "google" }),
        json!({ "email": "a@example.com" }),
        json!({ "status": "connected" }),
    ];
    let sent = alerts(Kind::ConnectedAccount, true, &states);
    assert_eq!(
        subjects(&sent),
        ["Your Google connection needs re-authorizing", "", ""]
    );
}

#[test]
fn a_channel_alerts_unless_it_is_known_to_have_been_removed_on_purpose() {
    for (name, is_sent) in [
        ("social_connection.archived", true),
        ("social_connection.disconnected", false),
    ] {
        let payload = sample(name, &[]);
        let mut channel = Subject::of(&payload).without_api_key();
        channel.receive(0, &payload);
        assert_eq!(Alert::for_change(&channel.changes[0], 2).is_some(), is_sent);
    }
    let states = ["archived", "connected", "archived"].map(|word| json!({ "status": word }));
    let sent = alerts(Kind::SocialChannel, false, &states);
    assert_eq!(
        subjects(&sent),
        ["", "", "Your social channel needs re-authorizing"]
    );
}

#[test]
fn a_review_is_quoted_whole_up_to_8_kib() {
    for (bytes, is_cut) in [(8192, false), (8193, true)] {
        let review = json!({ "rating": 1, "content": "x".repeat(bytes) });
        let alert = alerts(Kind::Review, false, &[review]).remove(0).unwrap();
        assert_eq!(alert.body.contains('…'), is_cut);
    }
}

/// A change of a record of store 7001, made on 1 June 2026.
fn change(kind: Kind, origin: &str, before: Value, after: Value) -> Change {
    serde_json::from_value(json!({
        "account": "default", "kind": kind, "id": "a1", "version": 1, "location_id": "7001",
        "location_name": "Bakery", "changed_at": "2026-06-01T00:00:00Z", "action": "updated",
        "origin": origin, "events": [], "deleted": false, "changed": [],
        "before": before, "after": after,
    }))
    .unwrap()
}

fn notice(change: &Change) -> Option<Notice> {
    let rules = AlertRules::new(AlertKind::ALL.iter().copied(), 2);
    Notice::for_change(change, &rules, &[])
}

#[test]
fn a_review_that_a_sweep_finds_over_30_days_late_is_no_alert() {
    for (origin, before, date, is_sent) in [
        ("recovered", json!(null), "2026-05-02T00:00:00Z", true),
        ("recovered", json!(null), "2026-05-01T23:59:59Z", false),
        ("polled", json!(null), "2024-06-01T00:00:00Z", false),
        ("webhook", json!(null), "2024-06-01T00:00:00Z", true),
        (
            "recovered",
            json!({ "rating": 5 }),
            "2024-06-01T00:00:00Z",
            true,
        ),
        ("erasure", json!(null), "2026-06-01T00:00:00Z", false),
    ] {
        let change = change(
            Kind::Review,
            origin,
            before,
            json!({ "rating": 1, "date": date }),
        );
        assert_eq!(notice(&change).is_some(), is_sent, "{change:?}");
        assert_eq!(Alert::for_change(&change, 2).is_some(), is_sent);
    }
}

#[test]
fn a_connection_alerts_for_its_own_trouble_and_not_for_its_accounts() {
    let linked = json!({ "status": "connected", "connected_account_id": "b2" });
    let becomes = |status: &str| {
        let after = json!({ "status": status, "platform": "google" });
        change(Kind::Connection, "webhook", linked.clone(), after)
    };
    assert_eq!(notice(&becomes("reauth_required")), None);
    assert_eq!(
        notice(&becomes("listing_inaccessible")).unwrap().title,
        "The Google listing of Bakery is no longer accessible"
    );
    assert_eq!(Alert::for_change(&becomes("listing_inaccessible"), 2), None);
    let never_linked = json!({ "status": "disconnected" });
    assert_eq!(
        notice(&change(
            Kind::Connection,
            "polled",
            json!(null),
            never_linked
        )),
        None
    );
}

#[test]
fn a_post_that_another_site_refused_alerts_and_one_that_google_refused_elsewhere_does_not() {
    let refused_by = |site: &str| {
        let details = json!([{ "site": site, "status": "ERROR", "submission_error": "Too long" }]);
        let after = json!({ "status": "published", "publish_details": details });
        notice(&change(Kind::LocalPost, "polled", json!({}), after))
    };
    assert!(
        refused_by("FACEBOOK")
            .unwrap()
            .body()
            .contains("FACEBOOK (Too long)")
    );
    assert_eq!(refused_by("GOOGLE"), None);
}

#[test]
fn alerts_are_chosen_by_name_as_people_type_them() {
    let chosen = AlertKind::parse_list(" Poor-Reviews, listing failed,").unwrap();
    assert_eq!(
        chosen,
        [AlertKind::PoorReview, AlertKind::ListingFailed].into()
    );
    assert_eq!(
        AlertKind::parse_list("ALL").unwrap().len(),
        AlertKind::ALL.len()
    );
    let error = AlertKind::parse_list("poor_reveiw")
        .unwrap_err()
        .to_string();
    assert!(error.contains("did you mean poor_review?"), "{error}");
    assert!(AlertKind::parse_list(",").is_err());
}

/// A listing whose webhook has given the reason "Old", and whose read has borne that out.
fn failed_listing() -> Subject {
    let mut payload = sample("listing.submission", &[("/status", json!("incomplete"))]);
    payload["error_message"] = "Old".into();
    let mut listing = Subject::of(&payload);
    listing.receive(0, &payload);
    listing.read(40, json!({ "status": "incomplete", "sync_issue": "old" }));
    listing
}

#[test]
fn a_webhook_s_reason_is_not_given_for_a_later_failure() {
    let mut listing = failed_listing();
    let alert = |listing: &Subject| {
        let rules = AlertRules::new([AlertKind::ListingFailed], 2);
        let (change, related) = (listing.changes.last().unwrap(), [listing.record().clone()]);
        Notice::for_change(change, &rules, &related).unwrap().body()
    };
    assert!(alert(&listing).contains("Reason: Old"));
    listing.read(100, json!({ "status": "success", "sync_issue": null }));
    listing.read(200, json!({ "status": "incomplete", "sync_issue": "New" }));
    assert!(alert(&listing).contains("Reason: New"));
    assert_eq!(listing.record().explanation(), None);
}

#[test]
fn a_webhook_s_reason_outlasts_a_change_to_something_else() {
    let mut listing = failed_listing();
    listing.read(90_000, json!({ "status": "incomplete", "verified": true }));
    assert_eq!(
        listing.record().explanation().unwrap()["error_message"],
        "Old"
    );
}

#[test]
fn a_reason_that_an_earlier_release_stored_counts_unless_the_record_changed_much_later() {
    let mut record = failed_listing().record().clone();
    record.tracking.explanation_holds = None;
    assert!(record.explanation().is_some());
    record.updated_at = at(90_000);
    assert_eq!(record.explanation(), None);
}

#[test]
fn a_reason_that_was_stored_as_outdated_stays_so() {
    let stored = include_str!("../../../../tests/frozen/format-3/sql/listing.json");
    let listing: mirror_model::Record = serde_json::from_str(stored).unwrap();
    assert!(listing.notes.contains_key("listing.submission"));
    assert_eq!(listing.explanation(), None);
}
