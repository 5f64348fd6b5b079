//! What the attention and ratings reports say.

use mirror_model::{AlertKind, HOUR, Kind, MINUTE, Time};
use mirror_pipeline::{Put, QueryStore, Settings, SyncScope};
use mirror_query::{
    Grouping, InboxQuery, RatingsQuery, Scope, SummarySettings, Viewer, time_zone_named,
};
use serde_json::{Value, json};
use vendor_simulator::{Action, Config, ReplyStatus, SyncStatus};

use crate::harness::actions::{queue_reply, reply, review, submit};
use crate::harness::{Scenario, account, key, only};

async fn add_review(world: &Scenario, location: &str, rating: Value, date: Option<&str>) {
    let id = format!("review-{}", world.records().len());
    let interaction = json!({ "id": id, "rating": rating, "date": date });
    let data = json!({ "interaction": interaction });
    let body = json!({ "event": "interaction.review", "location_id": location, "data": data });
    world.apply(body.to_string().as_bytes()).await;
}

async fn ratings(
    viewer: &Viewer,
    by: Grouping,
    days: [Option<&str>; 2],
    columns: &[&str],
) -> Value {
    let [since, until] = days.map(|day| day.map(|day| day.parse().unwrap()));
    let query = RatingsQuery {
        since,
        until,
        by,
        ..RatingsQuery::default()
    };
    let rows = viewer.ratings(&query).await.unwrap().data;
    let cells = |row| Value::from_iter(columns.iter().map(|name| json!(row)[name].clone()));
    rows.iter().map(cells).collect()
}

async fn attention(viewer: &Viewer) -> Vec<(AlertKind, Kind, usize)> {
    let items = viewer.attention(None, &[], None, 100).await.unwrap().items;
    let brief = items.iter().map(|it| (it.alert, it.kind, it.stores.len()));
    brief.collect()
}

#[tokio::test(start_paused = true)]
async fn ratings_compare_a_period_with_as_many_days_before_it() {
    let world = Scenario::without_key();
    for (location, rating, date) in [
        ("7001", json!(1), Some("2026-01-21T12:00:00Z")),
        ("7001", json!(5), Some("2026-01-22T00:00:00Z")),
        ("7001", json!(2), Some("2026-02-01T00:00:00Z")),
        ("7001", json!(3), Some("2026-02-10T23:59:59Z")),
        ("7001", json!(null), Some("2026-02-05T12:00:00Z")),
        ("7001", json!(4), Some("2026-02-11T00:00:00Z")),
        ("7002", json!(4), Some("2026-01-31T12:00:00Z")),
        ("7002", json!(1), None),
    ] {
        add_review(&world, location, rating, date).await;
    }
    let viewer = world.viewer(&[]).await;
    let ten_days = [Some("2026-02-01"), Some("2026-02-10")];
    let columns = ["location_id", "count", "average", "previous_count", "trend"];
    assert_eq!(
        ratings(&viewer, Grouping::Location, ten_days, &columns).await,
        json!([["7001", 2, 2.5, 1, -2.5], ["7002", 0, null, 1, null]])
    );
    assert_eq!(
        ratings(&viewer, Grouping::Location, [None; 2], &columns).await,
        json!([["7001", 5, 3.0, 0, null], ["7002", 2, 2.5, 0, null]])
    );

    let columns = ["period", "count", "previous_count"];
    assert_eq!(
        ratings(&viewer, Grouping::Month, [None; 2], &columns).await,
        json!([[null, 1, 0], ["2026-01-01", 3, 0], ["2026-02-01", 3, 3]])
    );
    assert_eq!(
        ratings(&viewer, Grouping::Week, ten_days, &columns).await,
        json!([["2026-01-26", 1, 2], ["2026-02-09", 1, 0]])
    );
    let one_store = world.viewer(&["7002"]).await;
    assert_eq!(
        ratings(&one_store, Grouping::Month, [None; 2], &columns).await,
        json!([[null, 1, 0], ["2026-01-01", 1, 0]])
    );
}

#[tokio::test(start_paused = true)]
async fn a_review_counts_on_its_day_in_the_account_s_time_zone() {
    let world = Scenario::without_key();
    add_review(&world, "7001", json!(5), Some("2026-01-01T03:00:00Z")).await;
    let queries = world.summarized().await;
    for (zone, day) in [("america/new york", "2025-12-31"), ("UTC", "2026-01-01")] {
        let settings = SummarySettings::new(time_zone_named(zone).ok(), None);
        assert_eq!(queries.keep_summaries(&settings, Time::MAX).await, Ok(true));
        let (viewer, columns) = (queries.seen_by(Scope::Account), ["period", "count"]);
        for days in [[None; 2], [Some(day); 2]] {
            let rows = ratings(&viewer, Grouping::Day, days, &columns).await;
            assert_eq!(rows, json!([[day, 1]]));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_poor_review_needs_attention_until_it_is_answered_with_or_without_a_key() {
    let no_reviews = Config {
        reviews_per_location: 0,
        ..account()
    };
    let keyed = Scenario::backfilled(no_reviews, only("reviews")).await;
    for world in [Scenario::without_key(), keyed] {
        let id = world.perform(review(2, "Cold soup."));
        world.perform(review(3, "Fair."));
        world.run_for(MINUTE * 2).await;
        let poor = (AlertKind::PoorReview, Kind::Review, 1);
        assert_eq!(attention(&world.viewer(&[]).await).await, [poor]);

        world.perform(reply(&id, "Sorry."));
        world.run_for(MINUTE * 30).await;
        let viewer = world.viewer(&[]).await;
        assert_eq!(attention(&viewer).await, []);
        let answered = ratings(&viewer, Grouping::Location, [None; 2], &["share_answered"]);
        assert_eq!(answered.await, json!([[0.5]]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_account_is_one_row_with_its_stores_and_a_store_sees_only_its_own_link() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    let before = attention(&world.viewer(&[]).await).await;
    world.perform(submit(SyncStatus::Failed));
    world.perform(Action::InvalidateCredentials {
        account: world.google_account(),
    });
    world.run_for(MINUTE * 5).await;
    world.sync(SyncScope::Everything).await;

    let rows = attention(&world.viewer(&[]).await).await;
    let reauth = AlertKind::ReauthRequired;
    assert_eq!(rows[0], (reauth, Kind::ConnectedAccount, 2));
    assert_eq!(rows[1], (AlertKind::ListingFailed, Kind::Listing, 1));
    assert_eq!(rows.len(), before.len() + 2);
    let rows = attention(&world.viewer(&["7002"]).await).await;
    assert_eq!(rows[0], (reauth, Kind::Connection, 1));
    assert!(rows.iter().all(|row| row.1 != Kind::ConnectedAccount));
}

#[tokio::test(start_paused = true)]
async fn an_erasure_and_a_purge_reach_the_reports() {
    let world = Scenario::without_key();
    let id = world.perform(review(1, "I am Sam."));
    world.run_for(MINUTE).await;
    let viewer = world.viewer(&[]).await;
    let report =
        async || json!(viewer.attention(None, &[], None, 10).await.unwrap().items).to_string();
    assert!(report().await.contains("I am Sam."));
    let review = key(Kind::Review, &id);
    world
        .mirror
        .erase_reviews(vec![review.clone()])
        .await
        .unwrap();
    assert!(report().await.contains(&id) && !report().await.contains("Sam"));

    let purged = ["7001".parse().unwrap()];
    world.mirror.purge_locations(&purged).await.unwrap();
    let viewer = world.viewer(&[]).await;
    assert_eq!(attention(&viewer).await, []);
    let rows = ratings(&viewer, Grouping::Month, [None; 2], &["count"]).await;
    assert_eq!(rows, json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_report_s_reads_grow_with_its_rows_and_not_with_the_account() {
    let mut costs = Vec::new();
    for stores in [10, 100] {
        let world = Scenario::without_key();
        for store in 0..stores {
            let location = (7001 + store).to_string();
            add_review(&world, &location, json!(1), Some("2026-02-01T12:00:00Z")).await;
        }
        world.summarized().await;
        let (queries, store) = world.metered().await;
        let viewer = queries.seen_by(Scope::Account);
        let page = viewer.attention(None, &[], None, 5).await.unwrap();
        assert_eq!(page.items.len(), 5);
        let by_month = ratings(&viewer, Grouping::Month, [None; 2], &["count"]).await;
        assert_eq!(by_month, json!([[stores]]));
        costs.push(store.mishaps.take_reads());
    }
    assert_eq!(costs[0], costs[1]);
}

/// A poor review whose only reply has failed, and a good one that is answered.
async fn with_failed_reply() -> (Scenario, String) {
    let no_reviews = Config {
        reviews_per_location: 0,
        ..account()
    };
    let world = Scenario::backfilled(no_reviews, only("reviews")).await;
    let [poor, good] = [1, 5].map(|stars| world.perform(review(stars, "Soup.")));
    world.perform(reply(&good, "Thank you."));
    let (reply, status) = (
        world.perform(queue_reply(&poor, "Sorry.")),
        ReplyStatus::Failed,
    );
    world.run_for(MINUTE * 5).await;
    assert_eq!(attention(&world.viewer(&[]).await).await, []);
    world.perform(Action::SetReplyStatus { reply, status });
    world.run_for(HOUR).await;
    (world, poor)
}

async fn inbox(viewer: &Viewer, answered: bool) -> Vec<String> {
    let query = InboxQuery {
        answered: Some(answered),
        ..InboxQuery::default()
    };
    let threads = viewer.inbox(&query, None, 10).await.unwrap().threads;
    let ids = threads.into_iter().map(|it| it.review.record.key.id);
    ids.collect()
}

#[tokio::test(start_paused = true)]
async fn a_review_whose_only_reply_failed_is_unanswered_until_another_is_made() {
    let (world, poor) = with_failed_reply().await;
    let answered =
        async |viewer: &Viewer| ratings(viewer, Grouping::Location, [None; 2], &["answered"]).await;
    let viewer = world.viewer(&[]).await;
    let items = viewer.attention(None, &[], None, 10).await.unwrap().items;
    assert_eq!(Vec::from_iter(items.iter().map(|it| &it.id)), [&poor]);
    assert!(items[0].title.ends_with("whose reply failed"), "{items:?}");
    assert_eq!(items[0].details[0].1, "The site did not take the reply");
    assert_eq!(answered(&viewer).await, json!([[1]]));
    assert_eq!(inbox(&viewer, false).await, std::slice::from_ref(&poor));
    assert!(!inbox(&viewer, true).await.contains(&poor));

    world.perform(reply(&poor, "Sorry, again."));
    world.run_for(HOUR).await;
    let viewer = world.viewer(&[]).await;
    assert_eq!(attention(&viewer).await, []);
    assert_eq!(answered(&viewer).await, json!([[2]]));
    assert_eq!(inbox(&viewer, false).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_fails_anew_with_no_webhook_is_given_its_new_cause() {
    // The second failure comes before the first has been read, or long afterwards.
    for pause in [MINUTE, HOUR * 2] {
        let world = Scenario::backfilled(account(), only("listings")).await;
        let reason = async || {
            let (viewer, failed) = (world.viewer(&[]).await, Some(AlertKind::ListingFailed));
            let items = viewer
                .attention(failed, &[], None, 100)
                .await
                .unwrap()
                .items;
            let item = items.into_iter().find(|it| it.id == "7001:3").unwrap();
            item.details.last().unwrap().1.clone()
        };
        world.perform(submit(SyncStatus::Failed));
        world.run_for(pause).await;
        // The simulator ends a webhook's reason with a full stop, and REST's without.
        if pause > MINUTE {
            assert_eq!(reason().await, "The directory turned the address down.");
        }

        world.perform_unannounced(submit(SyncStatus::RequiringAction));
        world.run_for(MINUTE * 10).await;
        world.sync(SyncScope::Everything).await;
        assert_eq!(reason().await, "The owner must confirm by phone");

        world.perform(submit(SyncStatus::CannotSubmit));
        world.run_for(HOUR * 2).await;
        assert_eq!(reason().await, "The directory lacks this category.");
    }
}

#[tokio::test(start_paused = true)]
async fn summaries_that_an_earlier_release_built_are_built_again() {
    let (world, _) = with_failed_reply().await;
    world.summarized().await;
    // That release left the review off the list, and its head named no rules.
    let store = &world.store.inner;
    let mut head = store.summaries(&["head".into()]).await.unwrap().remove(0);
    head.body.as_object_mut().unwrap().remove("rules").unwrap();
    head.revision += 1;
    let listed = store.summary_range("attention#", "attention#~", 10).await;
    let listed = Vec::from_iter(listed.unwrap().items.into_iter().map(|(name, _)| name));
    assert!(!listed.is_empty());
    assert_eq!(
        store.commit_summaries(&head, &[], &listed).await,
        Ok(Put::Stored)
    );

    let poor = (AlertKind::PoorReview, Kind::Review, 1);
    assert_eq!(attention(&world.viewer(&[]).await).await, [poor]);
}
