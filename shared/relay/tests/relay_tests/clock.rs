//! The relay and the feed, after the clock has been a day ahead.

use mirror_alerts::DigestSchedule;
use mirror_model::{DAY, HOUR, MINUTE, SECOND, Time};
use mirror_relay::DestinationType::{Changes, Slack};
use tokio::time::{sleep, timeout};

use crate::world::{World, assert_has, review, setup};

const A_DAY: i64 = DAY.as_millis() as i64;

#[tokio::test(start_paused = true)]
async fn a_failed_message_is_sent_after_its_own_wait() {
    let world = World::with(Changes).await;
    world.clock.set_error_ms(A_DAY);
    world.answer(|_| 503);
    world.receive_reviews(0..1, 5).await;
    world.serve_for(SECOND * 3).await;

    world.clock.set_error_ms(0);
    world.answer(|_| 200);
    world.serve_for(SECOND * 10).await;
    world.assert_took_each_once("app", 0..1);
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_began_meanwhile_becomes_a_problem() {
    let world = World::with(Changes).await;
    world.clock.set_error_ms(A_DAY);
    world.answer(|_| 503);
    world.receive_reviews(0..1, 5).await;
    world.serve_for(SECOND * 3).await;

    world.clock.set_error_ms(0);
    world.schedule_for(MINUTE * 16).await;
    assert_has(&world.problems().await, "has been failing since");
}

#[tokio::test(start_paused = true)]
async fn the_lease_of_a_run_that_died_keeps_no_other_away() {
    let world = World::with(Changes).await;
    world.clock.set_error_ms(A_DAY);
    world.answer(|_| 503);
    world.receive_reviews(0..1, 5).await;
    assert!(timeout(SECOND, world.invoke()).await.is_err());

    world.clock.set_error_ms(0);
    world.answer(|_| 200);
    assert!(!world.invoke().await.yielded);
    world.assert_took_each_once("app", 0..1);
}

#[tokio::test(start_paused = true)]
async fn the_next_digest_is_not_skipped() {
    let world = World::new().await;
    let mut daily = setup(Slack, "daily");
    daily.digest = Some(DigestSchedule::parse("10:00", "UTC").unwrap());
    world.add("daily", daily).await;
    world.clock.set_error_ms(3 * A_DAY);
    world.invoke().await;

    world.clock.set_error_ms(0);
    world.receive_reviews(0..1, 1).await;
    world.schedule_for(HOUR + MINUTE * 2).await;
    assert_eq!(world.taken_by("daily").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_repair_pass_finds_what_the_stream_missed_and_repeats_nothing() {
    let world = World::with(Changes).await;
    let feed = world.relay.feed();
    world.clock.set_error_ms(A_DAY);
    world.receive_reviews(0..1, 5).await;
    feed.repair(Time::MAX).await.unwrap();

    world.clock.set_error_ms(0);
    // More pages than the search for one of the stream's entries reads.
    world.receive_reviews(1..1400, 5).await;
    world
        .receive(&review(0, 4, "Dated after its first change"))
        .await;
    world.receive_reviews(1400..1420, 5).await;
    world.log(&review(1420, 5, "Missed by the stream")).await;

    sleep(MINUTE).await;
    assert_eq!(feed.repair(Time::MAX).await, Ok(2));
    for _ in 0..2 {
        sleep(DAY).await;
        assert_eq!(feed.repair(Time::MAX).await, Ok(0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_report_still_sees_the_entries_that_wait_for_their_number() {
    let world = World::new().await;
    world.clock.set_error_ms(A_DAY);
    world.receive_reviews(0..1, 5).await;

    world.clock.set_error_ms(0);
    world.log(&review(1, 5, "Not numbered yet")).await;
    let unnumbered = world.relay.feed().unnumbered(10).await.unwrap();
    let waiting = world.stream();
    assert_eq!(waiting.len(), 2);
    assert!(waiting.iter().all(|entry| unnumbered.contains(entry)));
}
