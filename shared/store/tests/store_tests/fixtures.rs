//! Plain values to store and to deliver.

use mirror_model::{
    Account, Action, BodyEncoding, Change, Delivery, Kind, Origin, Outcome, Record, RecordKey,
    State, Time, Tracking,
};
use serde_json::{Value, json};

/// Seconds from noon on 2 March 2026.
pub(crate) fn at(seconds: i64) -> Time {
    Time::from_millis((1_772_452_800 + seconds) * 1000)
}

pub(crate) fn key(kind: Kind, id: &str) -> RecordKey {
    let id = id.to_owned();
    RecordKey { kind, id }
}

pub(crate) fn object(value: Value) -> State {
    serde_json::from_value(value).unwrap()
}

/// A published record at its first revision.
pub(crate) fn record(kind: Kind, id: &str, location: Option<&str>, state: Value) -> Record {
    Record {
        account: Account::default(),
        key: key(kind, id),
        location_id: location.map(|id| id.parse().unwrap()),
        version: 1,
        deleted: false,
        updated_at: at(0),
        state: object(state),
        notes: State::new(),
        revision: 1,
        tracking: Tracking::default(),
    }
}

pub(crate) fn change(record: &Record, origin: Origin, changed_at: Time) -> Change {
    Change {
        account: record.account.clone(),
        key: record.key.clone(),
        location_id: record.location_id,
        location_name: Some("Example Bakery".into()),
        version: record.version,
        changed_at,
        action: Action::Created,
        origin,
        events: Vec::new(),
        missed: Vec::new(),
        deleted: false,
        changed: record.state.keys().cloned().collect(),
        before: None,
        after: record.state.clone(),
    }
}

pub(crate) fn delivery(received_at: Time, hash: &str) -> Delivery {
    Delivery {
        account: Account::default(),
        id: format!("{received_at}_{hash}"),
        received_at,
        event: Some("profile.created".into()),
        location_id: "7001".parse().ok(),
        outcome: Outcome::Applied,
        cause: None,
        records: vec![key(Kind::Location, "7001")],
        body: r#"{"event":"profile.created","location_id":"7001"}"#.into(),
        body_encoding: BodyEncoding::Utf8,
        redacted: false,
        repeats: None,
    }
}

pub(crate) fn review_webhook(id: &str, rating: u8) -> String {
    let interaction =
        json!({ "id": id, "rating": rating, "author_name": "Sam Sample", "content": "Dry rye." });
    let data = json!({ "interaction": interaction });
    json!({ "event": "interaction.review", "location_id": "7001", "data": data }).to_string()
}
