//! The handler on a paused clock: the durations here are simulated.

use std::time::Duration;

use http::{Method, Request};
use ingest::MAX_BODY_BYTES;
use mirror_queue::Received;
use proptest::prelude::*;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::fakes::{Door, EVENT, Fault, NOW_MS, SECRET, signed};

#[tokio::test(start_paused = true)]
async fn exact_bytes_are_queued_and_reformatted_json_is_refused() {
    let door = Door::warm().await;
    let body = "{\"content\": \"Très bon 😊 \\u003c\"}\n".as_bytes();
    assert_eq!(door.deliver(SECRET, body).await, 200);

    let mut reformatted = signed(SECRET, body);
    let parsed: Value = serde_json::from_slice(body).unwrap();
    *reformatted.body_mut() = parsed.to_string().into_bytes();
    assert_eq!(door.answer(reformatted).await.status(), 401);

    let queued = Received {
        bytes: body.to_vec(),
        received_at_ms: Some(NOW_MS),
    };
    assert_eq!(door.queue.received(), [queued]);
}

#[tokio::test(start_paused = true)]
async fn unsigned_handshake_does_not_sign_a_forged_event() {
    let door = Door::warm().await;
    let nonce = str::from_utf8(EVENT).unwrap();
    let body = json!({"event": "endpoint.verification", "nonce": nonce}).to_string();
    let genuine = door.answer(signed(SECRET, body.as_bytes())).await;
    assert_eq!(genuine.body().len(), 64);

    let unsigned = Request::post("/").body(body.clone().into_bytes()).unwrap();
    for forged in [unsigned, signed("a guess", body.as_bytes())] {
        let response = door.answer(forged).await;
        assert_eq!(response.status(), 401);
        assert!(!response.body().contains(genuine.body()));
    }
    assert_eq!(door.queue.calls(), 0);
}

#[tokio::test(start_paused = true)]
async fn size_limit_is_exact_and_comes_before_the_signature() {
    let door = Door::warm().await;
    let body = vec![b'x'; MAX_BODY_BYTES + 1];
    assert_eq!(door.deliver("a guess", &body).await, 413);
    assert_eq!(door.deliver(SECRET, &body[1..]).await, 200);
}

#[tokio::test(start_paused = true)]
async fn only_the_root_and_the_account_label_are_served() {
    let door = Door::warm().await;
    for (path, status) in [
        ("/", 200),
        ("/?from=vendor", 200),
        ("/bakery", 200),
        ("/Bakery/", 200),
        ("/default", 404),
        ("/bakery/more", 404),
    ] {
        let mut request = signed(SECRET, EVENT);
        *request.uri_mut() = path.parse().unwrap();
        assert_eq!(door.answer(request).await.status(), status, "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn other_methods_are_told_to_post() {
    let mut request = signed(SECRET, EVENT);
    *request.method_mut() = Method::GET;
    let response = Door::warm().await.answer(request).await;
    assert_eq!(response.status(), 405);
    assert_eq!(response.headers()["allow"], "POST");
}

#[tokio::test(start_paused = true)]
async fn queue_that_hangs_or_fails_at_first_is_retried() {
    for fault in [Fault::Hang, Fault::Fail] {
        let door = Door::warm().await;
        door.queue.suffer(fault, 3);
        assert_eq!(door.deliver(SECRET, EVENT).await, 200);
        assert_eq!((door.queue.calls(), door.queue.received().len()), (4, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn queue_that_is_always_slow_is_not_cut_off() {
    let door = Door::warm().await;
    door.queue.suffer(Fault::Slow(Duration::from_secs(2)), 99);
    assert_eq!(door.deliver(SECRET, EVENT).await, 200);
}

#[tokio::test(start_paused = true)]
async fn dead_queue_gets_503_within_four_seconds_of_a_slow_start() {
    for fault in [Fault::Hang, Fault::Fail] {
        let (door, start) = (Door::cold(), Instant::now());
        door.secrets.suffer(Fault::Hang, 4);
        door.queue.suffer(fault, 99);
        door.ingest.warm_up().await;
        let response = door.answer(signed(SECRET, EVENT)).await;
        assert_eq!(response.status(), 503);
        assert!(response.body().contains("could not be queued"));
        assert!(!response.body().contains("private cause"));
        assert!(start.elapsed() < Duration::from_secs(4));
    }
}

#[tokio::test]
async fn handler_can_run_on_any_thread() {
    let delivery = tokio::spawn(async { Door::warm().await.deliver(SECRET, EVENT).await });
    assert_eq!(delivery.await.unwrap(), 200);
}

proptest! {
    #[test]
    fn any_signed_body_is_acknowledged_and_stored(
        body in prop_oneof![
            any::<Vec<u8>>(),
            r#"[\[\]{}":,\\u0-9a-f]{0,40}"#.prop_map(String::into_bytes),
            (0..5000_usize).prop_map(|depth| format!("{{\"a\":{}", "[".repeat(depth)).into_bytes()),
        ],
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        let door = Door::cold();
        prop_assert_eq!(runtime.block_on(door.deliver(SECRET, &body)), 200);
        prop_assert_eq!(&door.queue.received()[0].bytes, &body);
    }
}
