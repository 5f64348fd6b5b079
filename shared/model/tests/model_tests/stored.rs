//! What the store and the CLI take from a record or a delivery.

use mirror_model::{Account, BodyEncoding, Delivery, Event, Kind, Outcome, Time, Work};
use serde_json::{Value, json};

use crate::support::{Subject, at, key, sample};

fn delivery(bytes: &[u8]) -> Delivery {
    let (body, body_encoding) = Delivery::encode_body(bytes);
    Delivery {
        account: Account::default(),
        id: String::new(),
        received_at: at(0),
        event: None,
        location_id: None,
        outcome: Outcome::Quarantined,
        cause: None,
        records: Vec::new(),
        body,
        body_encoding,
        redacted: false,
        repeats: None,
    }
}

#[test]
fn only_a_review_has_a_date_to_be_listed_by() {
    for (kind, date) in [(Kind::Review, Some("2026-03-01")), (Kind::Reply, None)] {
        let mut subject = Subject::new(key(kind, "a1"));
        subject.read(0, json!({ "date": "2026-03-01" }));
        assert_eq!(subject.record().date(), date);
    }
}

#[test]
fn a_record_is_printed_without_its_bookkeeping_and_stored_without_unset_flags() {
    let mut review = Subject::new(key(Kind::Review, "a1"));
    review.read(0, json!({ "rating": 4 }));
    let printed = json!({
        "account": "default", "kind": "review", "id": "a1", "location_id": null, "version": 1,
        "confirmed": true, "deleted": false, "updated_at": at(0), "state": { "rating": 4 },
        "notes": {},
    });
    assert_eq!(review.record().to_json(), printed);

    let mut tracking = review.record().tracking.clone();
    assert_eq!(json!(tracking).get("gone"), None);
    tracking.gone = true;
    assert_eq!(json!(tracking)["gone"], true);
}

#[test]
fn a_stored_account_label_is_read_back_and_checked() {
    let read = |label| serde_json::from_value::<Account>(json!(label));
    assert_eq!(read("east").unwrap().to_string(), "east");
    assert!(read("a#b").is_err());
}

#[test]
fn a_stored_time_is_read_back_and_checked() {
    let read = serde_json::from_value::<Time>;
    assert_eq!(read(json!(at(7))).unwrap(), at(7));
    assert!(read(json!("soon")).is_err());
}

#[test]
fn every_kind_names_its_fields() {
    assert!(Kind::ALL.iter().all(|kind| !kind.fields().is_empty()));
}

#[test]
fn a_record_is_queued_while_it_is_held_pending_or_in_flight() {
    let payload = sample("interaction.review", &[]);
    let mut review = Subject::of(&payload);
    review.receive(0, &payload);
    let due = |subject: &Subject| subject.pending().due;
    assert_eq!(review.record().work(), Some((Work::Held, due(&review))));
    review.read(1000, json!({}));
    assert_eq!(review.record().work(), None);
    review.receive(1500, &payload);
    assert_eq!(review.record().work(), None, "a read has answered it");
    let mut edit = payload.clone();
    edit["data"]["interaction"]["content"] = "Edited.".into();
    review.receive(2000, &edit);
    assert_eq!(review.record().work(), Some((Work::Pending, due(&review))));

    let mut post = Subject::new(key(Kind::LocalPost, "88:1"));
    post.read(0, json!({ "status": "created" }));
    let in_flight = (Work::InFlight(Kind::LocalPost), Time::MIN);
    assert_eq!(post.record().work(), Some(in_flight));
    post.stored.as_mut().unwrap().deleted = true;
    assert_eq!(post.record().work(), None);
}

#[test]
fn a_delivery_gives_back_its_bytes_whether_or_not_they_are_text() {
    for bytes in ["caf\u{e9}".as_bytes(), b"caf\xe9"] {
        assert_eq!(delivery(bytes).bytes(), bytes);
    }
}

#[test]
fn a_redacted_delivery_is_the_same_event_without_the_reviewer() {
    let payload = sample("interaction.review", &[]);
    let mut delivery = delivery(payload.to_string().as_bytes());
    let keys = |delivery: &Delivery| Event::decode(&delivery.bytes()).unwrap().keys();
    let before = keys(&delivery);
    delivery.redact();
    assert_eq!(keys(&delivery), before);
    assert!(delivery.redacted && delivery.body_encoding == BodyEncoding::Utf8);
    let left: Value = serde_json::from_str(&delivery.body).unwrap();
    for field in ["author_name", "content"] {
        assert!(payload["data"]["interaction"][field].is_string());
        assert_eq!(left["data"]["interaction"].get(field), None);
    }
}
