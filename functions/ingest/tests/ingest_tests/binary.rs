//! The deployed binary and the real SDK, over sockets.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::fakes::{SECRET, sign};
use crate::fixtures::fixture;
use crate::loopback::{Aws, Function};

fn healthy() -> Aws {
    Aws {
        secret: Some("local-secret\n"),
        ..Aws::default()
    }
}

fn review() -> Value {
    fixture("ingest-review")
}

fn request(secret: &str, body: &str) -> Value {
    let mut event = review();
    event["headers"][mirror_signature::HEADER] = sign(secret, body.as_bytes()).into();
    event["body"] = body.into();
    event
}

fn decoded(send: &Value) -> Vec<u8> {
    let attribute = |name: &str| send["MessageAttributes"][name]["StringValue"].as_str();
    let received = mirror_queue::decode(send["MessageBody"].as_str().unwrap(), attribute).unwrap();
    assert!(received.received_at_ms.is_some());
    received.bytes
}

fn assert_refused(response: &Value, status: u16, cause: &str) {
    assert_eq!(response["statusCode"], status, "{response}");
    let text = response["body"].as_str().unwrap();
    assert!(text.contains(cause), "{text}");
}

#[tokio::test]
async fn plain_and_base64_arrivals_of_one_body_share_a_deduplication_id() {
    let mut function = Function::start(healthy()).await;
    let body = review()["body"].as_str().unwrap().to_owned();
    let mut encoded = review();
    encoded["body"] = BASE64_STANDARD.encode(&body).into();
    encoded["isBase64Encoded"] = true.into();
    for event in [review(), encoded] {
        assert_eq!(function.invoke(event).await["statusCode"], 200);
    }

    let (sends, hash) = (&function.aws().sends, mirror_queue::hash(body.as_bytes()));
    assert!(sends.len() >= 2);
    for send in sends {
        assert_eq!(send["MessageBody"], body);
        assert_eq!(send["MessageDeduplicationId"], hash);
        assert_eq!(send["MessageGroupId"], hash);
    }
}

#[tokio::test]
async fn process_survives_bad_base64_and_uris_that_cannot_be_built() {
    let mut function = Function::start(healthy()).await;
    for (pointer, value, status) in [
        ("/isBase64Encoded", json!(true), 400),
        ("/rawQueryString", json!("q=a b"), 200),
        ("/headers/host", json!("not a host"), 200),
        ("/requestContext/stage", json!("prod"), 200),
        ("/rawPath", json!(":x [é]^|\\\"\u{7f}"), 404),
        ("/rawPath", json!("/é".repeat(40_000)), 404),
        ("/body", Value::Null, 401),
        ("/rawPath", json!("/default/"), 200),
    ] {
        let mut event = review();
        *event.pointer_mut(pointer).unwrap() = value;
        let response = function.invoke(event).await;
        assert_eq!(response["statusCode"], status, "{pointer}: {response}");
    }
}

#[tokio::test]
async fn bodies_that_sqs_refuses_reach_it_encoded() {
    let mut function = Function::start(healthy()).await;
    for body in ["{\"content\":\"a\u{FFFF}b\"}", ""] {
        let response = function.invoke(request(SECRET, body)).await;
        assert_eq!(response["statusCode"], 200);
        let send = function.aws().sends.pop().unwrap();
        let sent = send["MessageBody"].as_str().unwrap();
        assert!(sent.is_ascii() && !sent.is_empty());
        assert_eq!(decoded(&send), body.as_bytes());
    }
}

#[tokio::test]
async fn hanging_sqs_attempt_is_followed_by_an_identical_one() {
    let mut function = Function::start(Aws {
        hanging_sends: 1,
        ..healthy()
    })
    .await;
    assert_eq!(function.invoke(review()).await["statusCode"], 200);
    let sends = &function.aws().sends;
    assert_eq!(sends[0], sends[1]);
}

#[tokio::test]
async fn hanging_sqs_ends_at_the_deadline_and_is_then_used_again() {
    let mut function = Function::start(Aws {
        hanging_sends: usize::MAX,
        ..healthy()
    })
    .await;
    assert_refused(&function.invoke(review()).await, 503, "not be queued");
    function.aws().hanging_sends = 0;
    assert_eq!(function.invoke(review()).await["statusCode"], 200);
    assert!(function.logs().await.contains("before the deadline"));
}

#[tokio::test]
async fn hanging_secrets_manager_ends_at_the_deadline_and_is_then_used_again() {
    let mut function = Function::start(Aws {
        secret_hangs: true,
        ..healthy()
    })
    .await;
    assert_refused(&function.invoke(review()).await, 503, "not be read");
    function.aws().secret_hangs = false;
    assert_eq!(function.invoke(review()).await["statusCode"], 200);
    assert!(function.logs().await.contains("before the deadline"));
}

#[tokio::test]
async fn secret_without_a_value_is_not_an_outage() {
    let mut function = Function::start(Aws::default()).await;
    assert_refused(&function.invoke(review()).await, 503, "no signing secret");
}

#[tokio::test]
async fn rotation_in_secrets_manager_is_picked_up_while_warm() {
    let mut function = Function::start(healthy()).await;
    assert_eq!(function.invoke(review()).await["statusCode"], 200);
    function.aws().secret = Some("rotated");
    let response = function.invoke(request("rotated", "{}")).await;
    assert_eq!(response["statusCode"], 200);
    assert!(!function.logs().await.contains("BadSignatures"));
}

#[tokio::test]
async fn trace_logs_are_json_without_secrets_or_text_and_count_wrong_signatures() {
    let mut function = Function::start(healthy()).await;
    let mut unsigned = review();
    unsigned["headers"] = json!({});
    for event in [review(), unsigned, request("a guess", "Sam Sample")] {
        function.invoke(event).await;
    }

    let logs = function.logs().await;
    assert!(!logs.contains(SECRET) && !logs.contains("Sam Sample"));
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let (metrics, lines): (Vec<_>, Vec<_>) = logs
        .lines()
        .map(parse)
        .partition(|line| line.get("_aws").is_some());
    let queued = lines.iter().find(|line| line["message"] == "queued");
    assert_eq!(queued.unwrap()["span"]["requestId"], "1");

    let [metric] = &metrics[..] else {
        panic!("expected one metric line: {metrics:?}");
    };
    assert_eq!(metric["BadSignatures"], 1);
    assert_eq!(metric["Stack"], "test-stack");
    // Without both of these, Lambda drops the line at a log level above INFO.
    assert_eq!(metric["level"], "FATAL");
    let timestamp = metric["timestamp"].as_str().unwrap();
    assert!(timestamp.find('T') == Some(10) && timestamp.ends_with('Z'));
    assert_eq!(
        metric["_aws"]["CloudWatchMetrics"],
        json!([{
            "Namespace": "ListingsMirror",
            "Dimensions": [["Stack"]],
            "Metrics": [{ "Name": "BadSignatures", "Unit": "Count" }],
        }])
    );
}

#[tokio::test]
async fn a_webhook_that_is_refused_for_its_path_or_size_is_counted_if_it_is_the_vendors() {
    let mut function = Function::start(healthy()).await;
    let large = "a".repeat(ingest::MAX_BODY_BYTES + 1);
    for secret in [SECRET, "a guess"] {
        let mut astray = request(secret, "{}");
        astray["rawPath"] = "/nobody".into();
        astray["requestContext"]["http"]["path"] = "/nobody".into();
        assert_eq!(function.invoke(astray).await["statusCode"], 404);
        assert_eq!(
            function.invoke(request(secret, &large)).await["statusCode"],
            413
        );
    }
    assert_eq!(
        function
            .logs()
            .await
            .matches(r#""BadSignatures":1"#)
            .count(),
        2
    );
}
