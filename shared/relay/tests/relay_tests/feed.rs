//! A reader of the feed misses nothing, and a cursor that cannot be honoured is refused.

use futures::future::join_all;
use mirror_model::{DAY, Families, HOUR, MINUTE, Time};
use mirror_pipeline::feed::{Cursor, EntryKey, FeedError, FeedStore, Numbering};
use mirror_pipeline::{LogEntry, Store};
use tokio::time::sleep;

use crate::world::{World, review};

async fn read_from(world: &World, mut cursor: Cursor, limit: usize) -> (Vec<EntryKey>, Cursor) {
    let mut keys = Vec::new();
    loop {
        let batch = world.relay.feed().read(cursor, limit).await.unwrap();
        assert!(batch.entries.len() <= limit);
        keys.extend(batch.entries.iter().map(|one| EntryKey::of(&one.entry)));
        // A cursor is as good after a trip through text.
        cursor = batch.next.to_string().parse().unwrap();
        if !batch.more {
            return (keys, cursor);
        }
    }
}

async fn everything(world: &World) -> Vec<EntryKey> {
    read_from(world, world.relay.feed().start().await.unwrap(), 100)
        .await
        .0
}

fn logged(world: &World) -> Vec<EntryKey> {
    world
        .store
        .stream(0, usize::MAX)
        .iter()
        .map(EntryKey::of)
        .collect()
}

fn as_set(mut keys: Vec<EntryKey>) -> Vec<EntryKey> {
    keys.sort();
    keys
}

#[tokio::test(start_paused = true)]
async fn any_page_size_reads_every_entry_once_and_in_order() {
    let world = World::new().await;
    for batch in [0..1, 1..3, 3..70, 70..71, 71..72, 72..73, 73..74, 74..80] {
        world.receive_reviews(batch, 4).await;
    }
    let feed = world.relay.feed();
    for limit in [1, 2, 3, 7, 100, 1000] {
        let (keys, cursor) = read_from(&world, feed.start().await.unwrap(), limit).await;
        assert_eq!(keys, logged(&world), "{limit}");
        assert_eq!(cursor, feed.end().await.unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn an_entry_that_lands_behind_the_reader_is_still_read() {
    let world = World::new().await;
    let received_at = world.now();
    sleep(HOUR).await;
    world.receive_reviews([1], 4).await;
    let (_, cursor) = read_from(&world, world.relay.feed().start().await.unwrap(), 10).await;

    let (body, no_key) = (review(2, 4, "Late"), Families::default());
    let late = world
        .mirror
        .apply(body.as_bytes(), received_at, &no_key)
        .await
        .unwrap();
    world.publish().await;

    let (keys, _) = read_from(&world, cursor, 10).await;
    assert!(keys.contains(&EntryKey::of(&LogEntry::Delivery(late))));
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_the_stream_brings_again_is_numbered_once() {
    let world = World::new().await;
    world.log(&review(0, 4, "First")).await;
    let first = world.stream();
    let feed = world.relay.feed();
    join_all([feed.append(&first), feed.append(&first)])
        .await
        .into_iter()
        .for_each(Result::unwrap);
    for number in 1..40 {
        world.receive_reviews([number], 4).await;
    }
    feed.append(&first).await.unwrap();

    assert_eq!(everything(&world).await, logged(&world));
}

#[tokio::test(start_paused = true)]
async fn repair_numbers_what_the_stream_gave_up_on_and_nothing_else() {
    let world = World::new().await;
    for round in 0..6 {
        world
            .receive_reviews(round * 100..round * 100 + 60, 4)
            .await;
        world.log(&review(round * 100 + 99, 4, "Dropped")).await;
        world.stream();
        sleep(MINUTE * 4).await;
        assert_eq!(world.relay.feed().repair(Time::MAX).await, Ok(2));
    }
    assert_eq!(as_set(everything(&world).await), as_set(logged(&world)));
}

#[tokio::test(start_paused = true)]
async fn a_replay_does_not_hide_from_repair_what_the_stream_gave_up_on() {
    let world = World::new().await;
    let (body, no_key) = (review(1, 4, "Dropped"), Families::default());
    let applied = world.mirror.apply(body.as_bytes(), world.now(), &no_key);
    let (delivery, feed) = (applied.await.unwrap(), world.relay.feed());
    feed.append_replayed(&delivery).await.unwrap();

    // The delivery and its change.
    assert_eq!(feed.repair(Time::MAX).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn repair_finds_a_redriven_delivery_within_a_day() {
    let world = World::new().await;
    let received_at = world.now();
    sleep(DAY * 13).await;
    world.relay.feed().repair(Time::MAX).await.unwrap();
    let (body, no_key) = (review(2, 4, "Late"), Families::default());
    world
        .mirror
        .apply(body.as_bytes(), received_at, &no_key)
        .await
        .unwrap();

    sleep(DAY).await;
    world.relay.feed().repair(Time::MAX).await.unwrap();

    assert_eq!(as_set(everything(&world).await), as_set(logged(&world)));
}

#[tokio::test(start_paused = true)]
async fn an_older_log_becomes_history_over_passes_that_are_cut_short() {
    let world = World::before_the_feed();
    for number in 0..250 {
        world.log(&review(number, 4, "Old")).await;
    }
    sleep(HOUR).await;
    let feed = world.relay.feed();
    assert_eq!(feed.repair(Time::MIN).await, Ok(200));
    while feed.repair(Time::MIN).await.unwrap() > 0 {}

    assert_eq!(as_set(everything(&world).await), as_set(logged(&world)));
    let pages = world.store.pages(0, 100).await.unwrap();
    assert!(
        pages
            .iter()
            .all(|page| page.numbering == Numbering::History)
    );
}

#[tokio::test(start_paused = true)]
async fn a_cursor_is_found_by_time() {
    let world = World::new().await;
    let mut times = Vec::new();
    for number in 0..9 {
        sleep(HOUR).await;
        times.push(world.now());
        world.receive_reviews([number], 4).await;
    }
    times.push(world.now() + HOUR);
    for (index, time) in times.into_iter().enumerate() {
        let cursor = world.relay.feed().cursor_before(time).await.unwrap();
        assert_eq!(
            read_from(&world, cursor, 5).await.0,
            logged(&world)[index * 2..]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn expiry_refuses_a_cursor_that_is_behind_and_keeps_one_that_is_not() {
    let world = World::new().await;
    let feed = world.relay.feed();
    world.receive_reviews([1], 4).await;
    let behind = feed.end().await.unwrap();
    world.receive_reviews([2], 4).await;
    let caught_up = feed.end().await.unwrap();
    feed.repair(Time::MAX).await.unwrap();

    // First the entries expire, and then their pages.
    for days in [31, 9] {
        sleep(DAY * days).await;
        world.store.expire();
        assert_eq!(feed.read(behind, 10).await, Err(FeedError::Expired));
        assert_eq!(
            read_from(&world, caught_up, 10).await,
            (Vec::new(), caught_up)
        );
    }
    assert_eq!(world.store.last_pages(1).await, Ok(Vec::new()));

    world.receive_reviews([3], 4).await;
    assert_eq!(feed.read(behind, 10).await, Err(FeedError::Expired));
    assert_eq!(
        read_from(&world, caught_up, 10).await.0,
        logged(&world)[4..]
    );
}

#[tokio::test(start_paused = true)]
async fn a_cursor_from_another_history_is_refused() {
    let (world, other) = (World::new().await, World::new().await);
    other.receive_reviews([1], 4).await;
    let same_number = other.relay.feed().end().await.unwrap();
    other.receive_reviews([2], 4).await;
    let beyond_the_end = other.relay.feed().end().await.unwrap();
    world.receive_reviews([1], 4).await;
    let feed = world.relay.feed();
    let before_restore = feed.end().await.unwrap();

    for cursor in [same_number, beyond_the_end] {
        assert_eq!(feed.read(cursor, 10).await, Err(FeedError::Foreign));
    }
    feed.renew_epoch().await.unwrap();
    assert_eq!(feed.read(before_restore, 10).await, Err(FeedError::Foreign));
}

#[tokio::test(start_paused = true)]
async fn a_cursor_that_was_cut_short_does_not_parse() {
    let world = World::new().await;
    world.receive_reviews([1], 4).await;
    let text = world.relay.feed().end().await.unwrap().to_string();
    assert!(
        format!(" {}\r\n", text.to_uppercase())
            .parse::<Cursor>()
            .is_ok()
    );
    for length in 0..text.len() {
        assert!(text[..length].parse::<Cursor>().is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_repair_writes_once_a_day() {
    let world = World::new().await;
    world.receive_reviews([1], 4).await;
    for _ in 0..48 {
        world.relay.feed().repair(Time::MAX).await.unwrap();
        sleep(HOUR).await;
    }
    // Once when the feed began, and once for each day.
    assert_eq!(
        world
            .store
            .document("feed")
            .await
            .unwrap()
            .unwrap()
            .revision,
        3
    );
}
