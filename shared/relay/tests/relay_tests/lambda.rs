//! Invocations: what they cost when idle, and how they keep out of each other's way.

use mirror_model::{HOUR, MINUTE, SECOND};
use mirror_pipeline::Store;
use mirror_relay::Answer;
use mirror_relay::DestinationType::Changes;
use tokio::time::sleep;

use crate::world::{World, review};

#[tokio::test(start_paused = true)]
async fn idle_invocations_write_nothing_and_do_not_wait() {
    for world in [World::new().await, World::with(Changes).await] {
        world.receive_reviews([1], 4).await;
        world.invoke().await;
        let documents = world.store.documents("").await;
        world.schedule_for(HOUR).await;
        let before = world.now();
        world.invoke().await;
        assert_eq!(
            (world.store.documents("").await, world.now()),
            (documents, before)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_invocation_yields_to_the_running_one_which_takes_its_work() {
    let world = World::with_one_at_a_time().await;
    world.behave(|_| (Answer::taken(), SECOND * 10));
    world.receive_reviews(0..9, 4).await;
    let later = async {
        sleep(SECOND * 75).await;
        world.receive_reviews([9], 4).await;
        world.invoke().await
    };
    let (first, second) = tokio::join!(world.invoke(), later);

    assert_eq!((first.taken, second.taken, second.yielded), (10, 0, true));
    assert_eq!(world.reviews_taken_by("app"), Vec::from_iter(0..10));
}

#[tokio::test(start_paused = true)]
async fn a_long_backlog_is_spread_over_runs_that_end_in_time() {
    let world = World::with(Changes).await;
    world.behave(|_| (Answer::taken(), SECOND * 14));
    world.receive_reviews(0..30, 4).await;
    for _ in 0..2 {
        let started_at = world.now();
        world.invoke().await;
        assert!(world.now() < started_at + MINUTE * 4 + SECOND * 30);
    }
    assert_eq!(world.reviews_taken_by("app"), Vec::from_iter(0..30));
}

#[tokio::test(start_paused = true)]
async fn the_schedule_sends_what_the_stream_gave_up_on() {
    let world = World::with(Changes).await;
    world.invoke().await;
    world.log(&review(1, 4, "Dropped")).await;
    world.stream();
    world.schedule_for(MINUTE * 7).await;
    assert_eq!(world.reviews_taken_by("app"), [1]);
}

#[tokio::test(start_paused = true)]
async fn only_a_scheduled_invocation_repairs_the_feed() {
    let world = World::with(Changes).await;
    world.log(&review(1, 4, "The stream lost this.")).await;
    sleep(MINUTE * 10).await;
    let end = world.relay.feed().end().await;

    world.relay.send_due().await.unwrap();
    assert_eq!(world.relay.feed().end().await, end);
    world.schedule_for(MINUTE * 2).await;
    world.assert_took_each_once("app", 1..2);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_needs_no_waking_takes_what_comes_meanwhile() {
    let world = World::with(Changes).await;
    world.behave(|_| (Answer::taken(), SECOND * 10));
    let is_running = async || mirror_relay::is_running(&*world.store, world.now()).await;
    world.receive_reviews([0], 4).await;
    tokio::join!(world.invoke(), async {
        sleep(SECOND * 9).await;
        world.receive_reviews([1], 4).await;
        assert_eq!(is_running().await, Ok(true));
    });

    world.assert_took_each_once("app", 0..2);
    assert_eq!(is_running().await, Ok(false));
}
