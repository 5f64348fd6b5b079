//! What sweeps and the feed ask of the store, which is what DynamoDB bills.

use mirror_model::{Kind, MINUTE, SECOND};
use mirror_pipeline::{SyncScope, Vendor};
use vendor_simulator::{Config, Plan};

use crate::harness::actions::{edit_review, reply, review};
use crate::harness::{Scenario, account, key, only};

fn many_reviews() -> Config {
    Config {
        reviews_per_location: 1000,
        plan: Plan::per_minute(1000),
        ..account()
    }
}

#[tokio::test(start_paused = true)]
async fn a_sweep_seldom_saves_its_place() {
    let world = Scenario::backfilled(many_reviews(), only("reviews")).await;
    let id = world.ids(Kind::Review).remove(0);
    world.perform_unannounced(edit_review(&id, 2, "Worse than I first wrote."));
    world.run_for(MINUTE).await;
    let started_at = world.now();
    *world.store.mishaps.orders() = Default::default();

    world.sync(SyncScope::Everything).await;
    world.run_for(MINUTE).await;

    world.assert_equals_the_vendor().await;
    let (calls, counts) = (world.calls("", started_at), world.store.mishaps.orders());
    assert!(calls.len() > 30);
    assert!(
        counts.sweeps_saved * 2 < calls.len(),
        "{}",
        counts.sweeps_saved
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_found_just_after_an_erasure_is_erased_though_the_indexes_lag() {
    let world = Scenario::lagging(account(), only("reviews"), SECOND * 20);
    world.backfill().await;
    let id = world.perform(review(2, "Stale."));
    world.run_for(MINUTE * 3).await;
    let reply_id = world.perform_unannounced(reply(&id, "Sorry, Pat Placeholder."));
    tokio::time::sleep(MINUTE).await;

    let erased = world
        .mirror
        .erase_reviews(vec![key(Kind::Review, &id)])
        .await;
    assert!(erased.unwrap().deliveries > 0);
    world.sync(SyncScope::Everything).await;

    assert_eq!(world.record(Kind::Reply, &reply_id).text("content"), None);
}

#[tokio::test(start_paused = true)]
async fn a_store_error_that_lasts_does_not_repeat_the_steps_before_it() {
    let world = Scenario::backfilled(many_reviews(), only("reviews")).await;
    let mut reviews = world.records();
    reviews.retain(|record| record.key.kind == Kind::Review);
    reviews.sort_by(|a, b| b.date().cmp(&a.date()));
    let on_third_page = reviews[250].key.clone();
    world.perform_unannounced(edit_review(&on_third_page.id, 2, "Edited."));
    world.store.mishaps.orders().unwritable = Some(on_third_page);
    let asked = world.mirror.request_sync(SyncScope::Everything, false);
    asked.await.unwrap();

    let mut calls_of_each_run = Vec::new();
    for _ in 0..3 {
        tokio::time::sleep(MINUTE).await;
        let started_at = world.now();
        let run = world.mirror.reconcile(Some(&world.wire as &dyn Vendor));
        assert!(run.await.is_err());
        calls_of_each_run.push(world.calls("", started_at).len());
    }
    assert_eq!(calls_of_each_run[1..], [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_late_entry_takes_no_more_reads_to_number_in_a_long_feed() {
    let mut reads = Vec::new();
    for length in [50, 500] {
        let world = Scenario::without_key();
        let (queries, store) = world.metered().await;
        for _ in 0..length {
            let (_, body) = world.intercept(review(4, "Fine."));
            world.apply(&body).await;
            tokio::time::sleep(SECOND).await;
        }
        let mut log = world.log();
        let late = log.remove(log.len() - 15);
        for entry in log {
            queries.feed().append(&[entry]).await.unwrap();
        }
        store.mishaps.take_reads();

        queries.feed().append(&[late]).await.unwrap();
        reads.push(store.mishaps.take_reads()[0]);
    }
    assert_eq!(reads[0], reads[1]);
}
