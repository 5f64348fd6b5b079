//! The summaries say what the records and the log say, whatever happens while they are kept.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use mirror_model::{AlertKind, DAY, HOUR, Kind, MINUTE, Outcome, Record, Time};
use mirror_pipeline::LogEntry;
use mirror_query::{Grouping, Queries, QueryError, RatingsQuery, Scope, SummarySettings, timeline};
use serde_json::json;
use vendor_simulator::Config;

use crate::harness::actions::{edit_review, review};
use crate::harness::{Scenario, account, key, only};

fn stars(review: &Record) -> Option<u64> {
    let is_live_review = review.key.kind == Kind::Review && review.version > 0 && !review.deleted;
    (review.state.get("rating")?.as_u64()).filter(|_| is_live_review)
}

/// Compares every report with the same answer worked out from all the records and the whole log.
async fn assert_true(world: &Scenario, queries: &Queries) {
    let (viewer, records) = (queries.seen_by(Scope::Account), world.records());
    let is_answered = |review: &Record| {
        let is_its = |it: &&Record| !it.deleted && it.parent().as_ref() == Some(&review.key);
        let statuses = Vec::from_iter(records.iter().filter(is_its).map(|it| it.text("status")));
        let all_failed = !statuses.is_empty() && statuses.iter().all(|it| *it == Some("failed"));
        review.state.get("responded") == Some(&json!(true)) && !all_failed
    };
    for by in [Grouping::Location, Grouping::Day] {
        let mut expected = BTreeMap::<String, [u32; 6]>::new();
        for review in &records {
            let Some(stars) = stars(review) else { continue };
            let group = match by {
                Grouping::Location => review.location_id.unwrap().to_string(),
                _ => review.date().unwrap()[..10].to_owned(),
            };
            let counts = expected.entry(group).or_default();
            counts[stars as usize - 1] += 1;
            counts[5] += u32::from(is_answered(review));
        }
        let query = RatingsQuery {
            by,
            ..RatingsQuery::default()
        };
        let mut reported = BTreeMap::new();
        for row in viewer.ratings(&query).await.unwrap().data {
            let group = row.location_id.map(|id| id.to_string());
            let group = group.or(row.period.map(|day| day.to_string())).unwrap();
            let counts = Vec::from_iter(row.stars.into_values().chain([row.answered]));
            reported.insert(group, counts.try_into().unwrap());
        }
        assert!(!expected.is_empty());
        assert_eq!(reported, expected, "by {by:?}");
    }

    let is_open = |review: &&Record| {
        let location = world.record(Kind::Location, &review.location_id.unwrap().to_string());
        let written: Time = review.date().unwrap().parse().unwrap();
        !is_answered(review) && !location.is_dormant() && world.now() < written + DAY * 90
    };
    let poor = records
        .iter()
        .filter(|it| stars(it).is_some_and(|n| n <= 2));
    let expected = Vec::from_iter(poor.filter(is_open).map(|it| it.key.id.clone()));
    let mut items = viewer
        .attention(None, &[], None, 10_000)
        .await
        .unwrap()
        .items;
    items.retain(|item| item.alert == AlertKind::PoorReview);
    let mut reported = Vec::from_iter(items.into_iter().map(|item| item.id));
    reported.sort();
    assert_eq!(reported, expected);

    let stores = viewer.stores(&[]).await.unwrap();
    let counted = viewer
        .troubles(&stores)
        .await
        .unwrap()
        .remove(&AlertKind::PoorReview);
    assert_eq!(counted.unwrap_or(0) as usize, expected.len());
    let is_published_store = |it: &&Record| it.key.kind == Kind::Location && it.version > 0;
    for location in records.iter().filter(is_published_store) {
        let card = &stores.cards[&location.location_id.unwrap()];
        let shown = (card.name.as_deref(), card.archived);
        assert_eq!(shown, (location.text("name"), location.is_dormant()));
    }

    let status = queries.status().await.unwrap();
    assert_eq!(
        json!(status.deliveries),
        json!(world.status().await.deliveries)
    );
    let days = viewer.days(status.counted_since).await.unwrap();
    let recovered: u64 = days.values().map(|day| day.recovered).sum();
    assert_eq!(recovered, status.loss.recovered);
    for record in records.iter().filter(|it| it.version > 1).take(10) {
        let whole_log = timeline(queries.mirror(), &record.key).await;
        assert_eq!(queries.timeline(&record.key).await, whole_log);
    }
}

fn lively() -> Config {
    let mut config = Config {
        locations: 3,
        reviews_per_location: 60,
        quiet: false,
        ..account()
    };
    config.events_per_location_per_day = 30.0;
    config.faults.drop = 0.3;
    config
}

#[tokio::test(start_paused = true)]
async fn racing_keepers_on_a_failing_store_count_each_thing_once() {
    let world = Scenario::backfilled(lively(), only("reviews")).await;
    let settings = SummarySettings::default();
    for round in 0..6 {
        world.run_for(HOUR).await;
        world.numbered().await;
        let (queries, store) = world.metered().await;
        (store.mishaps.failing_every).store(3 + round % 2, Ordering::Relaxed);
        let keep = async || while queries.keep_summaries(&settings, Time::MAX).await != Ok(true) {};
        tokio::join!(keep(), keep());
        assert_true(&world, &queries).await;
    }
    assert!(world.status().await.loss.recovered > 0);
}

#[tokio::test(start_paused = true)]
async fn a_reader_is_current_before_the_keeper_has_run_and_writes_nothing() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world.summarized().await;
    let id = world.perform(review(1, "Cold."));
    world.run_for(MINUTE * 2).await;
    world.numbered().await;
    world.perform(edit_review(&id, 2, "Lukewarm."));
    world.run_for(MINUTE * 2).await;

    let (queries, store) = world.metered().await;
    assert_true(&world, &queries).await;
    assert_eq!(store.mishaps.writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_reader_beside_a_keeper_counts_nothing_twice() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    for head_start in 0..25 {
        world.summarized().await;
        world.perform(review(5, "Again."));
        world.run_for(MINUTE).await;
        let (queries, settings) = (world.numbered().await, SummarySettings::default());
        let keep = async {
            for _ in 0..head_start {
                tokio::task::yield_now().await;
            }
            queries.keep_summaries(&settings, Time::MAX).await.unwrap()
        };
        let read = async {
            for _ in 0..12 {
                tokio::task::yield_now().await;
            }
            assert_true(&world, &queries).await;
        };
        tokio::join!(keep, read);
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_keeper_writes_nothing() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world.summarized().await;
    let ((queries, store), settings) = (world.metered().await, SummarySettings::default());
    assert_eq!(queries.keep_summaries(&settings, Time::MAX).await, Ok(true));
    assert_eq!(store.mishaps.writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_build_goes_on_where_its_deadline_stopped_it() {
    let world = Scenario::backfilled(lively(), only("reviews")).await;
    let (queries, settings) = (world.summarized().await, SummarySettings::default());
    queries.discard_summaries().await.unwrap();
    for _ in 0..5 {
        assert_eq!(
            queries.keep_summaries(&settings, Time::MIN).await,
            Ok(false)
        );
        let early = queries.seen_by(Scope::Account);
        let early = early.attention(None, &[], None, 1).await;
        assert!(matches!(early, Err(QueryError::NotSummarized)));
    }
    assert_true(&world, &world.summarized().await).await;
}

#[tokio::test(start_paused = true)]
async fn changes_that_expired_unread_cause_a_fresh_build() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world.summarized().await;
    world.perform(review(1, "Missed."));
    world.run_for(MINUTE * 2).await;
    world.numbered().await;
    tokio::time::sleep(DAY * 31).await;
    world.store.inner.expire();
    assert_true(&world, &world.summarized().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_repeated_or_replayed_delivery_is_counted_once_by_its_latest_outcome() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (id, body) = world.intercept(review(4, "Fine."));
    let quarantined = world.mirror.quarantine(&body, world.now(), "a test".into());
    let quarantined = quarantined.await.unwrap();
    world.apply(br#"{"event":"something.new"}"#).await;
    let queries = world.summarized().await;
    assert_true(&world, &queries).await;
    assert_eq!(
        queries.problems(&Default::default()).await.unwrap()[0].id(),
        "quarantined"
    );
    let steps = queries.timeline(&key(Kind::Review, &id)).await.unwrap();
    assert!(steps[0].summary.ends_with("quarantined: a test"));

    for _ in 0..2 {
        let replayed = world.mirror.replay(&quarantined).await.unwrap();
        assert_eq!(replayed.outcome, Outcome::Applied);
        queries.feed().append_replayed(&replayed).await.unwrap();
        let again = [LogEntry::Delivery(replayed)];
        queries.feed().append(&again).await.unwrap();
        assert_true(&world, &world.summarized().await).await;
    }
    assert_eq!(queries.problems(&Default::default()).await, Ok(vec![]));
}

#[tokio::test(start_paused = true)]
async fn status_and_explain_read_no_more_of_a_longer_log() {
    let mut costs = Vec::new();
    for deliveries in [30, 300] {
        let world = Scenario::without_key();
        let mut id = String::new();
        for _ in 0..deliveries {
            let body;
            (id, body) = world.intercept(review(4, "Fine."));
            world.apply(&body).await;
            world
                .apply(format!(r#"{{"event":"new","id":"{id}x"}}"#).as_bytes())
                .await;
        }
        world.summarized().await;
        let (queries, store) = world.metered().await;
        let counts = queries.status().await.unwrap().deliveries;
        assert_eq!((counts.applied, counts.ignored), (deliveries, deliveries));
        let steps = queries.timeline(&key(Kind::Review, &id)).await.unwrap();
        let kinds = Vec::from_iter(steps.iter().map(|step| step.kind));
        assert_eq!(
            json!(kinds),
            json!(["delivery", "change", "read", "pending"])
        );
        costs.push(store.mishaps.take_reads());
    }
    assert_eq!(costs[0], costs[1]);
}
