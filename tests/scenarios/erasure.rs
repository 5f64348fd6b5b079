//! What has been erased stays erased.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin};
use mirror_pipeline::removals::Cleared;
use mirror_pipeline::{Span, Store};

use crate::harness::actions::{edit_review, reply, review};
use crate::harness::{Scenario, account, key, only};

const PERSONAL: &str = "Pat Placeholder";

/// The text of every record and log entry.
async fn everything_stored(world: &Scenario) -> String {
    let deliveries = world.store.deliveries(Span::ALL, None, 1000).await.unwrap();
    let changes = world.store.changes(Span::ALL, None, 1000).await.unwrap();
    format!("{:?} {deliveries:?} {changes:?}", world.records())
}

/// A mirror with an answered review, and that review's id and webhook.
async fn reviewed() -> (Scenario, String, Vec<u8>) {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (id, body) = world.intercept(review(2, &format!("Stale. {PERSONAL}")));
    world.apply(&body).await;
    world.perform(reply(&id, &format!("Sorry, {PERSONAL}.")));
    world.perform(review(5, "Someone else's words."));
    world.run_for(MINUTE * 3).await;
    assert!(everything_stored(&world).await.contains(PERSONAL));
    (world, id, body)
}

#[tokio::test(start_paused = true)]
async fn erasure_clears_the_review_its_replies_and_the_log() {
    let (world, id, _) = reviewed().await;

    let erasure = world
        .mirror
        .erase_reviews(vec![key(Kind::Review, &id)])
        .await
        .unwrap();

    assert!(
        matches!(
            erasure,
            Cleared {
                records: 1,
                deliveries: 2,
                ..
            }
        ),
        "{erasure:?}"
    );
    let stored = everything_stored(&world).await;
    assert!(!stored.contains(PERSONAL) && stored.contains("Someone else's words."));
    let record = world.record(Kind::Review, &id);
    assert_eq!(
        (record.text("author_name"), &record.state["rating"]),
        (None, &2.into())
    );
    assert_eq!(
        world.changes_of(Kind::Review, &id).pop().unwrap().origin,
        Origin::Erasure
    );
}

#[tokio::test(start_paused = true)]
async fn sweeps_webhooks_and_replays_do_not_bring_it_back() {
    let (world, id, body) = reviewed().await;
    let exported = world
        .store
        .deliveries(Span::ALL, None, 10)
        .await
        .unwrap()
        .items;
    world
        .mirror
        .erase_reviews(vec![key(Kind::Review, &id)])
        .await
        .unwrap();
    let published = world.changes_of(Kind::Review, &id);

    world.run_for(DAY + HOUR).await;
    world.apply(&body).await;
    let redacted = world
        .store
        .deliveries(Span::ALL, None, 10)
        .await
        .unwrap()
        .items;
    for delivery in exported.iter().chain(&redacted) {
        world.mirror.replay(delivery).await.unwrap();
    }
    world.run_for(MINUTE * 3).await;
    assert_eq!(world.changes_of(Kind::Review, &id), published);

    world.perform(edit_review(&id, 4, &format!("Better. {PERSONAL}")));
    world.perform(reply(&id, &format!("Thank you, {PERSONAL}.")));
    world.perform_unannounced(reply(&id, &format!("Come again, {PERSONAL}.")));
    world.run_for(HOUR).await;

    assert!(!everything_stored(&world).await.contains(PERSONAL));
    assert_eq!(world.record(Kind::Review, &id).state["rating"], 4);
}

#[tokio::test(start_paused = true)]
async fn interrupted_erasure_is_finished_by_running_it_again() {
    for die_after in 0..8 {
        let (world, id, _) = reviewed().await;
        world.store.mishaps.orders().die_after = Some(die_after);
        world
            .mirror
            .erase_reviews(vec![key(Kind::Review, &id)])
            .await
            .unwrap_err();

        world
            .mirror
            .erase_reviews(vec![key(Kind::Review, &id)])
            .await
            .unwrap();

        assert!(
            !everything_stored(&world).await.contains(PERSONAL),
            "{die_after}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn erasure_reaches_a_quarantined_delivery_of_the_review() {
    let (world, id, body) = reviewed().await;
    world.apply(&body[..body.len() - 1]).await;

    world
        .mirror
        .erase_reviews(vec![key(Kind::Review, &id)])
        .await
        .unwrap();

    assert!(!everything_stored(&world).await.contains(PERSONAL));
}
