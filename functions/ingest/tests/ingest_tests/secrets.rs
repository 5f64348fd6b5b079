//! Loading and rotation of the signing secret, on a paused clock.

use std::time::Duration;

use futures::future::join_all;
use http::Request;
use ingest::Ingest;
use mirror_aws::SecretSource;
use tokio::time::{Instant, advance};

use crate::fakes::{Door, EVENT, FakeQueue, Fault, NOW_MS, SECRET, signed};

const A_FEW_SECONDS: Duration = Duration::from_secs(3);
const FIVE_MINUTES: Duration = Duration::from_secs(300);

#[tokio::test(start_paused = true)]
async fn pasted_secret_is_trimmed_and_a_blank_one_refused() {
    for (pasted, status) in [("local-secret\r\n", 200), (" \n", 503)] {
        let source = SecretSource::fixed(Some(pasted.to_owned()));
        let ingest = Ingest::new("default", FakeQueue::default(), source);
        let response = ingest.handle(signed(SECRET, EVENT), NOW_MS).await;
        assert_eq!(response.status(), status);
    }
}

#[tokio::test(start_paused = true)]
async fn first_delivery_after_rotation_is_accepted_and_voids_the_old_secret() {
    for door in [Door::warm().await, Door::cold()] {
        assert_eq!(door.deliver(SECRET, EVENT).await, 200);
        door.secrets.set("rotated");
        assert_eq!(door.deliver("rotated", EVENT).await, 200);
        assert_eq!(door.deliver(SECRET, EVENT).await, 401);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replaced_secret_is_refused_within_five_minutes_though_nobody_uses_the_new_one() {
    let door = Door::warm().await;
    door.secrets.set("rotated");
    advance(FIVE_MINUTES).await;
    assert_eq!(door.deliver(SECRET, EVENT).await, 401);
    assert!(door.queue.messages().is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_one_delivery_in_five_minutes_reads_the_secret() {
    let door = Door::warm().await;
    for _ in 0..=600 {
        assert_eq!(door.deliver(SECRET, EVENT).await, 200);
        advance(Duration::from_secs(1)).await;
    }
    assert_eq!(door.secrets.calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_fails_loses_no_webhook_and_is_soon_tried_again() {
    for (next_secret, wait, status) in [("rotated", 0, 200), (SECRET, 10, 401)] {
        let door = Door::warm().await;
        door.secrets.set("rotated");
        door.secrets.suffer(Fault::Hang, 99);
        advance(FIVE_MINUTES).await;
        assert_eq!(door.deliver(SECRET, EVENT).await, 200);

        door.secrets.suffer(Fault::Hang, 0);
        advance(Duration::from_secs(wait)).await;
        assert_eq!(door.deliver(next_secret, EVENT).await, status);
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_deliveries_share_one_reload() {
    let door = Door::warm().await;
    door.secrets.set("rotated");
    door.secrets
        .suffer(Fault::Slow(Duration::from_millis(50)), 9);
    let statuses = join_all((0..5).map(|_| door.deliver("rotated", EVENT))).await;
    assert_eq!((statuses, door.secrets.calls()), (vec![200; 5], 2));
}

#[tokio::test(start_paused = true)]
async fn wrong_signatures_reload_at_most_every_few_seconds() {
    let door = Door::warm().await;
    for loads in [2, 3] {
        for _ in 0..20 {
            assert_eq!(door.deliver("a guess", EVENT).await, 401);
        }
        assert_eq!(door.secrets.calls(), loads);
        advance(A_FEW_SECONDS).await;
    }
}

#[tokio::test(start_paused = true)]
async fn missing_or_malformed_signature_reloads_nothing() {
    let door = Door::warm().await;
    let malformed = Request::post("/").header(mirror_signature::HEADER, "sha256=abc");
    for request in [Request::post("/"), malformed] {
        let response = door.answer(request.body(EVENT.to_vec()).unwrap()).await;
        assert_eq!(response.status(), 401);
    }
    assert_eq!(door.secrets.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn answers_503_with_the_fix_until_a_secret_is_set() {
    let door = Door::cold();
    door.secrets.set("");
    door.ingest.warm_up().await;
    for _ in 0..5 {
        let response = door.answer(signed(SECRET, EVENT)).await;
        assert_eq!(response.status(), 503);
        assert!(response.body().contains("listings-mirror secret set"));
    }
    assert_eq!(door.secrets.calls(), 2);

    door.secrets.set(SECRET);
    advance(A_FEW_SECONDS).await;
    assert_eq!(door.deliver(SECRET, EVENT).await, 200);
}

#[tokio::test(start_paused = true)]
async fn held_secret_keeps_working_while_its_store_hangs() {
    let door = Door::warm().await;
    door.secrets.suffer(Fault::Hang, 99);
    let start = Instant::now();
    let genuine = async { (door.deliver(SECRET, EVENT).await, start.elapsed()) };
    let (unknown, genuine) = tokio::join!(biased; door.deliver("a guess", EVENT), genuine);
    assert_eq!((unknown, genuine), (503, (200, Duration::ZERO)));
    assert_eq!(door.deliver(SECRET, EVENT).await, 200);
}

#[tokio::test(start_paused = true)]
async fn failed_first_load_is_tried_again_by_the_next_delivery() {
    let (door, start) = (Door::cold(), Instant::now());
    door.secrets.suffer(Fault::Hang, 99);
    door.ingest.warm_up().await;
    assert_eq!(door.deliver(SECRET, EVENT).await, 503);
    assert!(start.elapsed() < Duration::from_secs(4));

    door.secrets.suffer(Fault::Hang, 0);
    assert_eq!(door.deliver(SECRET, EVENT).await, 200);
}
