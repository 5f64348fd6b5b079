//! Following the log neither skips nor repeats, and replaying it undoes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use mirror_model::{Change, DAY, Families, HOUR, Kind, MINUTE, SECOND, Time};
use mirror_pipeline::feed::{Cursor, Feed};
use mirror_pipeline::{LogEntry, Settings, SyncScope};
use mirror_query::{ChangeFilter, ChangeQuery, Position};
use mirror_testbed::VirtualClock;
use tokio::time::sleep;
use vendor_simulator::{Action, Config};

use crate::harness::actions::{edit_review, review};
use crate::harness::{Scenario, account, only};

/// Reads the feed as `changes --follow` does while nothing else numbers the log.
struct Follower {
    feed: Feed,
    cursor: Cursor,
}

impl Follower {
    async fn of(world: &Scenario) -> Self {
        let clock = Arc::new(VirtualClock::starting_at(world.now()));
        let feed = Feed::new(world.store.inner.clone(), world.store.inner.clone(), clock);
        feed.begin().await.unwrap();
        let cursor = feed.start().await.unwrap();
        Self { feed, cursor }
    }

    async fn catch_up(&mut self) -> Vec<Change> {
        self.feed.repair(Time::MAX).await.unwrap();
        let mut changes = Vec::new();
        loop {
            let batch = self.feed.read(self.cursor, 200).await.unwrap();
            for numbered in batch.entries {
                if let LogEntry::Change(change) = numbered.entry {
                    changes.push(change);
                }
            }
            self.cursor = batch.next;
            if !batch.more {
                return changes;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn follower_gets_a_change_that_commits_behind_a_later_one() {
    let world = Scenario::without_key();
    let mut follower = Follower::of(&world).await;
    let [(slow, slow_body), (quick, quick_body)] =
        ["Slow", "Quick"].map(|text| world.intercept(review(4, text)));
    world.store.mishaps.orders().stall = Some(SECOND * 20);

    let (_, mut followed) = tokio::join!(world.apply(&slow_body), async {
        sleep(SECOND * 5).await;
        world.apply(&quick_body).await;
        follower.catch_up().await
    });
    for _ in 0..5 {
        followed.extend(follower.catch_up().await);
        sleep(SECOND * 25).await;
    }

    assert_eq!(
        Vec::from_iter(followed.iter().map(|change| &change.key.id)),
        [&quick, &slow]
    );
    assert!(followed[1].changed_at < followed[0].changed_at);
}

#[tokio::test(start_paused = true)]
async fn follower_gets_each_change_of_a_burst_once() {
    let world = Scenario::new(
        Config {
            reviews_per_location: 400,
            ..account()
        },
        only("reviews"),
    );
    let (mut follower, mut followed) = (Follower::of(&world).await, Vec::new());
    for _ in 0..6 {
        world.run_for(SECOND * 40).await;
        followed.extend(follower.catch_up().await);
    }

    let sorted = |changes: Vec<Change>| {
        let mut ids: Vec<_> = changes.iter().map(Change::log_id).collect();
        ids.sort();
        ids
    };
    assert!(followed.len() > 800);
    assert_eq!(sorted(followed), sorted(world.changes()));
}

#[tokio::test(start_paused = true)]
async fn replay_does_not_undo_newer_state() {
    for world in [
        Scenario::without_key(),
        Scenario::backfilled(account(), only("reviews")).await,
    ] {
        let (id, body) = world.intercept(review(5, "A"));
        let first = world.apply(&body).await;
        world.run_for(MINUTE * 2).await;
        world.perform(edit_review(&id, 3, "B"));
        world.run_for(HOUR).await;
        let (records, log) = (world.records(), world.log());

        assert_eq!(world.mirror.replay(&first).await.unwrap(), first);

        assert_eq!(world.record(Kind::Review, &id).state["content"], "B");
        assert_eq!((world.records(), world.log()), (records, log));
    }
}

#[tokio::test(start_paused = true)]
async fn the_daily_repair_of_a_long_log_reads_its_pages_once() {
    let world = Scenario::without_key();
    let (queries, store) = world.metered().await;
    let feed = queries.feed();
    feed.begin().await.unwrap();
    for number in 0..1000 {
        let (_, body) = world.intercept(review(4, &format!("Number {number}")));
        world.apply(&body).await;
        sleep(SECOND).await;
    }
    let mut log = world.log();
    log.remove(1001);
    for entries in log.chunks(10) {
        feed.append(entries).await.unwrap();
    }
    store.mishaps.take_reads();

    assert_eq!(feed.repair(Time::MAX).await, Ok(1));
    let [calls, _] = store.mishaps.take_reads();
    assert!(calls < 100, "{calls}");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_a_cursor_has_no_room_for_still_gets_its_first_changes() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    let query = ChangeQuery {
        filter: ChangeFilter::default(),
        stores: vec![vec!["tag:New".parse().unwrap()]],
        skips_expired: false,
    };
    let mut position = Position::from(world.numbered().await.feed().end().await.unwrap());
    let mut reviews_given = async || {
        let (queries, mut reviews) = (world.numbered().await, BTreeSet::new());
        loop {
            // As it travels to a reader and back.
            let after = position.to_string().parse().unwrap();
            let page = queries.change_page(&query, after, 2).await.unwrap();
            let changes = page.changes.into_iter().map(|(change, _)| change);
            let of_reviews = changes.filter(|it| it.key.kind == Kind::Review && it.version == 1);
            reviews.extend(of_reviews.map(|it| it.key.id));
            position = page.next;
            if !page.more {
                return reviews;
            }
        }
    };
    let mut reviews = BTreeSet::new();
    for number in 0..7 {
        let name = format!("Store {number}");
        let id = world.perform_unannounced(Action::CreateLocation { name });
        let location = id.parse().unwrap();
        world.perform_unannounced(Action::RegroupLocation {
            location,
            tags: vec!["New".into()],
            folder: None,
        });
        let (id, body) = world.intercept(Action::AddReview {
            location,
            rating: 4,
            content: "Welcome.".into(),
        });
        let (now, no_key) = (world.now(), Families::default());
        world.mirror.apply(&body, now, &no_key).await.unwrap();
        reviews.insert(id);
    }
    sleep(DAY).await;
    assert_eq!(reviews_given().await, BTreeSet::new());

    world.sync(SyncScope::Everything).await;
    world.run_for(HOUR).await;
    assert_eq!(reviews_given().await, reviews);
}
