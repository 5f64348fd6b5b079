//! What each webhook is about, and what it claims.

use mirror_model::{Event, Kind, SweepName, Undecoded, event_names};
use serde_json::{Value, json};

use crate::support::{Subject, decoded, key, sample};

const UUID: &str = "00000000-0000-4000-8000-000000000";

/// The sample's main record, and after it some of the state that it leaves with no API key.
#[rustfmt::skip]
const CLAIMS: [(&str, &str, &str); 26] = [
    ("profile.created", "location 7001", "{}"),
    ("profile.updated", "location 7001", "{}"),
    ("profile.deleted", "location 7002", r#"{"archived":true}"#),
    ("connection.google_verification_verified", "location 7001", r#"{"google_verification_status":"verified"}"#),
    ("connection.google_verification_failed", "location 7002", r#"{"google_verification_status":"rejected"}"#),
    ("connection.location_connected", "connection 7001:google", r#"{"status":"connected","connected_account_id":"…101"}"#),
    ("connection.location_disconnected", "connection 7002:facebook", r#"{"status":"disconnected","connected_account_id":null}"#),
    ("connection.reauth_required", "connection 7001:facebook", r#"{"status":"reauth_required"}"#),
    ("connection.listing_inaccessible", "connection 7002:google", r#"{"platform":"google","status":"listing_inaccessible"}"#),
    ("listing.submission", "listing 7001:61", r#"{"status":"success","site_id":"61","site_url":"directory.example.com"}"#),
    ("interaction.review", "review …201", r#"{"rating":4,"date":"2026-11-04T11:02:00Z","title":null}"#),
    ("interaction.response", "reply …202", r#"{"parent_id":"…201","author_name":"Example Bakery"}"#),
    ("local_post.created", "local_post 3002:7001", r#"{"status":"created","post_type":"STANDARD"}"#),
    ("local_post.published", "local_post 3002:7001", r#"{"status":"published"}"#),
    ("local_post.rejected", "local_post 3003:7001", r#"{"status":"rejected"}"#),
    ("local_post.deleted", "local_post 3001:7001", r#"{"status":"deleted"}"#),
    ("review_analytics.daily_snapshot", "review_stats 7001:daily:2026-11-04", r#"{"status":"snapshot","average_rating":4}"#),
    ("review_analytics.weekly_snapshot", "review_stats 7001:weekly:2026-11-02", r#"{"granularity":"weekly"}"#),
    ("social_connection.connected", "social_channel …501", r#"{"status":"connected","platform":"instagram"}"#),
    ("social_connection.disconnected", "social_channel …503", r#"{"status":"archived"}"#),
    ("social_connection.archived", "social_channel …502", r#"{"status":"archived"}"#),
    ("social_post.created", "social_post …601", r#"{"status":"scheduled","created_by":81}"#),
    ("social_post.published", "social_post …601", r#"{"published_on":"2026-11-05T07:00:02Z"}"#),
    ("social_post.failed", "social_post …602", r#"{"status":"failed"}"#),
    ("social_post.rejected", "social_post …603", r#"{"status":"rejected"}"#),
    ("social_post.deleted", "social_post …604", r#"{"status":"archived"}"#),
];

#[test]
fn each_of_the_26_events_sets_its_record() {
    assert_eq!(event_names().count(), CLAIMS.len());
    for (name, record, state) in CLAIMS {
        let payload = sample(name, &[]);
        let mut subject = Subject::of(&payload).without_api_key();
        subject.receive(0, &payload);
        assert_eq!(subject.key.to_string(), record.replace('…', UUID));
        let expected: Value = serde_json::from_str(&state.replace('…', UUID)).unwrap();
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(subject.state()[field], *value, "{name} {field}");
        }
        let (record, fields) = (subject.record(), subject.key.kind.fields());
        assert!(record.state.keys().all(|f| fields.contains(&f.as_str())));
        assert!(mirror_model::json::same(&record.notes[name], &payload));
        let is_removal = name.ends_with(".deleted") || state.contains(r#":"archived""#);
        assert_eq!(record.deleted, is_removal, "{name}");
    }
}

#[test]
fn a_location_id_has_three_spellings_and_may_be_null() {
    let location_of = |id| {
        let payload = sample("interaction.review", &[("/location_id", id)]);
        decoded(&payload).location_id().map(|id| id.to_string())
    };
    for id in [json!(7001), json!(" 7001"), json!("TG9jYXRpb246NzAwMQ==")] {
        assert_eq!(location_of(id).as_deref(), Some("7001"));
    }
    assert_eq!(location_of(Value::Null), None);
}

#[test]
fn a_strange_value_costs_only_its_own_field() {
    let edits = [
        ("/data/interaction/rating", json!(10)),
        ("/data/interaction/date", json!("last week")),
        ("/data/interaction/author_name", json!({ "first": "Sam" })),
        ("/data/interaction/title", json!(404)),
        ("/event", json!(" Interaction.Review ")),
    ];
    let payload = sample("interaction.review", &edits);
    let mut review = Subject::of(&payload).without_api_key();
    review.receive(0, &payload);
    let state = review.state();
    for lost in ["rating", "date", "author_name"] {
        assert_eq!(state.get(lost), None);
    }
    assert_eq!(state["title"], "404");
    assert_eq!(state["source"], "google.com");
}

#[test]
fn a_huge_value_is_cut_and_leaves_the_others_whole() {
    let cube = json!(vec![vec![vec![1; 48]; 48]; 48]);
    let text = "Good rye. ".repeat(400);
    let edits = [
        ("/data/interaction/interaction_request_id", cube),
        ("/data/interaction/content", json!(text)),
    ];
    let payload = sample("interaction.review", &edits);
    let mut review = Subject::of(&payload).without_api_key();
    review.receive(0, &payload);
    assert_eq!(review.state()["content"], text);
    let note = review.record().notes["interaction.review"].to_string();
    assert!((40 * 1024..=48 * 1024).contains(&note.len()));
}

#[test]
fn what_is_no_event_is_given_a_cause_that_quotes_nothing() {
    let crowd: Value = (0..20_000).map(|n| (format!("a{n}"), 0)).collect();
    let mut crowded = sample("social_post.deleted", &[("/data", crowd)]);
    crowded["data"]["post_id"] = format!("{UUID}604").into();
    for (body, expected) in [
        ("secret".into(), "the body is not JSON"),
        (r#"{"secret":1}"#.into(), "the body has no event name"),
        (
            sample("profile.created", &[("/location_id", json!("secret"))]).to_string(),
            "location_id is missing",
        ),
        (crowded.to_string(), "too many members"),
    ] {
        let Err(Undecoded::Unreadable { cause, .. }) = Event::decode(body.as_bytes()) else {
            panic!("{expected}");
        };
        assert!(cause.contains(expected), "{cause}");
        assert!(!cause.contains("secret"), "{cause}");
    }
}

#[test]
fn an_event_is_known_by_its_full_name() {
    let unknown = Undecoded::Unknown {
        name: "menu.created".into(),
        location_id: "7001".parse().ok(),
    };
    let body = br#"{"event":"menu.created","location_id":7001}"#;
    assert_eq!(Event::decode(body).err(), Some(unknown));
}

#[test]
fn only_reauth_required_creates_a_connected_account() {
    for (name, account, status) in [
        ("connection.location_connected", "101", None),
        ("connection.reauth_required", "102", Some("reauth_required")),
    ] {
        let account = key(Kind::ConnectedAccount, &format!("{UUID}{account}"));
        let mut account = Subject::new(account).without_api_key();
        account.receive(0, &sample(name, &[]));
        let stored = account.stored.as_ref();
        assert_eq!(stored.map(|record| record.text("status").unwrap()), status);
    }
}

#[test]
fn a_transient_verification_failure_is_no_rejection() {
    let edits = [("/data/failure_type", json!("transient"))];
    let payload = sample("connection.google_verification_failed", &edits);
    let mut location = Subject::of(&payload).without_api_key();
    location.receive(0, &payload);
    let status = location.record().text("google_verification_status");
    assert_eq!(status, Some("error_while_fetching"));
}

#[test]
fn a_bulk_edit_wakes_the_listings_sweep() {
    for (source, sweep) in [
        ("bulk_edit", Some(SweepName::EditedListings)),
        ("user", None),
    ] {
        let payload = sample("profile.updated", &[("/data/source", json!(source))]);
        assert_eq!(decoded(&payload).sweep_due(), sweep);
    }
}

#[test]
fn a_reply_is_inside_its_review_and_a_channel_under_its_brand() {
    let (reply, channel) = ("interaction.response", "social_connection.connected");
    let review = Some(key(Kind::Review, &format!("{UUID}201")));
    let brand = Some(key(Kind::Brand, &format!("{UUID}401")));
    let location = Some(key(Kind::Location, "7001"));
    for (name, parent, container, owner) in [
        (reply, &review, &review, &location),
        (channel, &brand, &None, &brand),
        ("profile.created", &None, &None, &None),
    ] {
        let payload = sample(name, &[]);
        let mut subject = Subject::of(&payload);
        subject.receive(0, &payload);
        assert_eq!(decoded(&payload).parent(), *parent);
        assert_eq!(subject.record().container(), *container);
        assert_eq!(subject.record().owner(), *owner);
    }
}
