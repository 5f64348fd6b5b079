//! The consumer's handler on DynamoDB: nothing in a body can hold up its message.

use aws_sdk_dynamodb::types::AttributeValue;
use mirror_model::{Kind, Outcome};
use serde_json::{Value, json};

use crate::embedded::{Embedded, queued, sqs_message};
use crate::fixtures::{at, key, review_webhook};

const LARGEST_BODY: usize = 256 * 1024;

/// A three-star review with more members, which need not be JSON that a library would write.
pub(crate) fn review_with(members: impl AsRef<[u8]>) -> Vec<u8> {
    let start = br#"{"event":"interaction.review","location_id":"7001","data":{"interaction":{"id":"a1","rating":3,"#;
    [start, members.as_ref(), b"}}}"].concat()
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

fn joined(count: usize, member: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(member)).join(",")
}

/// Reviews with a value that DynamoDB or the bus would refuse or alter, each with a label.
pub(crate) fn awkward_reviews() -> Vec<(&'static str, Vec<u8>)> {
    let extra = |value: &str| review_with(format!(r#""extra":{value}"#));
    let content = |text: &[u8]| review_with([br#""content":""#, text, b"\""].concat());
    let room = LARGEST_BODY - content(b"").len();
    let list = |count, member: &str| format!("[{}]", joined(count, |_| member.into()));
    let many_members = joined(4_000, |n| format!(r#""a{n}":0"#));
    vec![
        ("33 lists deep", extra(&nested("[", "]", 33))),
        ("33 maps deep", extra(&nested(r#"{"a":"#, "}", 33))),
        ("100,000 deep", extra(&nested("[", "]", 100_000))),
        ("39 digits", extra(&"123456789".repeat(5)[..39])),
        ("39 decimals", extra(&format!("0.{}", "7".repeat(39)))),
        (
            "over 64 bits",
            extra("[18446744073709551615,-9223372036854775809]"),
        ),
        ("1e999", extra("[1e999,-1e999]")),
        ("1e200 and 1e-200", extra("[1e200,1e-200,1e-999]")),
        ("5.0", extra("[5.0,5e0,-0.0,0.10,1E3,1.5e-7,1e15]")),
        ("an empty key", extra(r#"{"":{"":1}}"#)),
        (
            "a long key",
            extra(&format!(r#"{{"{}":1}}"#, "é".repeat(40_000))),
        ),
        ("a repeated key", extra(r#"{"a":1,"a":2}"#)),
        (
            "empty values",
            review_with(r#""content":"","date":"","extra":[[],{}]"#),
        ),
        (
            "a long date",
            review_with(format!(r#""date":"{}""#, "2".repeat(2000))),
        ),
        ("256 KiB of text", content(&b"x".repeat(room))),
        ("256 KiB of escapes", content(&br"\u0000".repeat(room / 6))),
        ("256 KiB of invalid UTF-8", content(&b"\xff".repeat(room))),
        ("256 KiB of numbers", extra(&list(room / 2 - 9, "1"))),
        ("256 KiB of empty lists", extra(&list(room / 3 - 9, "[]"))),
        ("4,000 members", review_with(many_members)),
        (
            "a cube of numbers",
            extra(&list(48, &list(48, &list(48, "1")))),
        ),
        ("invalid UTF-8", content(b"caf\xe9")),
        ("half a surrogate pair", content(br"cut \ud83d")),
        (
            "half a surrogate pair in a key",
            review_with(r#""\ud83d":1"#),
        ),
        ("U+FFFF and NUL", content("\u{ffff}\\u0000".as_bytes())),
    ]
}

#[tokio::test]
async fn the_embedded_dynamodb_refuses_and_alters_what_the_real_one_does() {
    use AttributeValue::{L, N, S};
    let world = Embedded::new().await;
    let put = async |value| {
        let request = world.database.client().put_item().table_name("control");
        let request = request.item("pk", S("p".into())).item("sk", S("s".into()));
        request.item("value", value).send().await
    };
    let deep = (0..33).fold(N("1".into()), |inner, _| L(vec![inner]));
    for value in [deep, N("7".repeat(39)), N("1e200".into())] {
        assert!(put(value.clone()).await.is_err(), "{value:?}");
    }
    put(N("5.0".into())).await.unwrap();
    let (_, item) = world.items().await.pop_first().unwrap();
    assert_eq!(item["value"], N("5".into()));
}

#[tokio::test]
async fn an_awkward_value_costs_nothing_else_and_a_second_handling_changes_nothing() {
    let mut lost = Vec::new();
    for (label, body) in awkward_reviews() {
        assert!(body.len() <= LARGEST_BODY, "{label}");
        let world = Embedded::new().await;
        let messages = [queued("m1", &body, at(0))];
        assert_eq!(world.consume(&messages).await, [""; 0], "{label}");
        let before = world.items().await;
        assert_eq!(world.consume(&messages).await, [""; 0], "{label}");
        assert!(world.items().await == before, "{label}");

        let logged = world.deliveries().await.remove(0);
        assert!(logged.bytes() == body, "{label}");
        let review = world.mirror.record(&key(Kind::Review, "a1")).await.unwrap();
        if review.is_none_or(|review| review.state.get("rating") != Some(&json!(3))) {
            lost.push((label, logged.cause));
        }
    }
    assert_eq!(lost, []);
}

#[tokio::test]
async fn a_whole_number_written_with_a_point_is_no_change() {
    let world = Embedded::new().await;
    for (second, rating) in [(0, "5.0"), (1, "5"), (2, "5.00")] {
        let body = review_with(format!(r#""rating":{rating}"#));
        world.consume(&[queued("m1", &body, at(second))]).await;
    }
    let changes = world.changes().await;
    assert_eq!(changes.len(), 1);
    assert_eq!(changes[0].after["rating"], json!(5));
}

#[tokio::test]
async fn a_record_holds_the_largest_note_of_each_of_its_events() {
    let world = Embedded::new().await;
    // DynamoDB counts more bytes for these than JSON does.
    let filler = Value::from(vec![json!([]); 16_000]);
    let names = mirror_model::event_names().filter(|name| name.starts_with("social_post."));
    for name in names {
        let data = json!({ "post_id": "a1", "filler": filler });
        let body = json!({ "event": name, "data": data });
        world.receive(body.to_string()).await;
    }
    let post = world.record(&key(Kind::SocialPost, "a1")).await;
    assert_eq!(post.notes.len(), 5);
}

#[tokio::test]
async fn a_body_that_is_no_event_is_logged_exactly_and_acknowledged() {
    let bodies: [(&[u8], _); 7] = [
        (b"", Outcome::Quarantined),
        (b"\0\xff", Outcome::Quarantined),
        (b"[]", Outcome::Quarantined),
        (br#"{"event":7}"#, Outcome::Quarantined),
        (br#"{"event":"profile.created"}"#, Outcome::Quarantined),
        (br#"{"event":""}"#, Outcome::Ignored),
        (br#"{"event":"menu.updated"}"#, Outcome::Ignored),
    ];
    for (body, outcome) in bodies {
        let world = Embedded::new().await;
        world.receive(body).await;
        let logged = world.deliveries().await.remove(0);
        assert_eq!((&*logged.bytes(), logged.outcome), (body, outcome));
        assert_eq!(world.items().await.len(), 1);
    }
}

#[tokio::test]
async fn a_message_queued_by_hand_is_applied_as_of_its_sending() {
    let world = Embedded::new().await;
    let message = sqs_message("m1", "g", &review_webhook("a1", 4), []);
    assert_eq!(world.consume(&[message]).await, [""; 0]);
    let logged = world.deliveries().await.remove(0);
    assert_eq!(logged.outcome, Outcome::Applied);
    assert_eq!(logged.received_at, at(-5));
}

#[tokio::test]
async fn a_message_too_large_to_log_is_acknowledged_without_its_body() {
    let world = Embedded::new().await;
    let message = sqs_message("m1", "g", &"x".repeat(1 << 20), []);
    assert_eq!(world.consume(&[message]).await, [""; 0]);
    let logged = world.deliveries().await.remove(0);
    assert_eq!(logged.body, "");
    assert!(logged.cause.unwrap().contains("the body is not kept"));
}

#[tokio::test]
async fn only_a_failed_message_and_the_rest_of_its_group_go_back() {
    let world = Embedded::new().await;
    let messages = [
        sqs_message("unreadable", "a", "%", [("body_encoding", "base64")]),
        sqs_message("newer", "b", &review_webhook("b1", 4), [("format", "2")]),
        sqs_message("behind-it", "b", &review_webhook("b2", 4), []),
        sqs_message("fine", "a", &review_webhook("a1", 4), []),
    ];
    assert_eq!(world.consume(&messages).await, ["newer", "behind-it"]);
    let logged = world.deliveries().await;
    let mut outcomes: Vec<_> = logged.iter().map(|delivery| delivery.outcome).collect();
    outcomes.sort();
    assert_eq!(outcomes, [Outcome::Applied, Outcome::Quarantined]);
}

#[tokio::test]
async fn a_message_goes_back_while_any_table_is_out_of_reach() {
    for table in crate::embedded::TABLES {
        let world = Embedded::new().await;
        let request = world.database.client().delete_table().table_name(table);
        request.send().await.unwrap();
        let message = queued("m1", review_webhook("a1", 4).as_bytes(), at(0));
        assert_eq!(world.consume(&[message]).await, ["m1"], "{table}");
    }
}
