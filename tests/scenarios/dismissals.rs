//! How an item leaves the list of what needs attention without being put right, and how it returns.

use std::collections::BTreeMap;

use mirror_model::{AlertKind, DAY, HOUR, Kind, MINUTE};
use mirror_pipeline::{Settings, SyncScope};
use mirror_query::{Attention, Dismissed, InboxQuery, Queries, Scope};
use serde_json::json;
use vendor_simulator::{Action, Config, SyncStatus, Verification};

use crate::harness::actions::{set_phone, submit};
use crate::harness::{Scenario, account, only};

/// The items for one reason. It also checks every count against the list.
async fn listed(queries: &Queries, scope: Scope, alert: AlertKind) -> Vec<Attention> {
    let viewer = queries.seen_by(scope);
    let mut items = viewer.attention(None, &[], None, 1000).await.unwrap().items;
    let mut counts = BTreeMap::new();
    for item in &items {
        *counts.entry(item.alert).or_default() += 1;
    }
    let stores = viewer.stores(&[]).await.unwrap();
    assert_eq!(viewer.troubles(&stores).await.unwrap(), counts);
    items.retain(|item| item.alert == alert);
    items
}

async fn failed_listing(queries: &Queries) -> Option<Attention> {
    let items = listed(queries, Scope::Account, AlertKind::ListingFailed).await;
    items.into_iter().find(|item| item.id == "7001:3")
}

async fn dismiss(queries: &Queries, item: &Attention) -> Dismissed {
    let dismissed = queries
        .dismiss(&item.key(), (item.alert, item.since), "ada")
        .await;
    dismissed.unwrap()
}

async fn happen(world: &Scenario, action: Action) {
    world.perform(action);
    world.run_for(MINUTE * 10).await;
    world.sync(SyncScope::Everything).await;
}

#[tokio::test(start_paused = true)]
async fn a_dismissal_outlasts_a_rebuild_and_ends_when_the_trouble_does() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    happen(&world, submit(SyncStatus::Failed)).await;
    let queries = world.summarized().await;
    let first = failed_listing(&queries).await.unwrap();
    assert_eq!(dismiss(&queries, &first).await, Dismissed::Now);
    assert_eq!(dismiss(&queries, &first).await, Dismissed::Already);
    assert_eq!(failed_listing(&queries).await, None);

    queries.discard_summaries().await.unwrap();
    let queries = world.summarized().await;
    assert_eq!(failed_listing(&queries).await, None);
    let (item, dismissal) = queries.dismissed(None, 10).await.unwrap().items.remove(0);
    assert_eq!((item, dismissal.unwrap().by), (first.clone(), "ada".into()));

    // The keeper sees neither change by itself, and the record ends as it was.
    happen(&world, submit(SyncStatus::Synced)).await;
    happen(&world, submit(SyncStatus::Failed)).await;
    assert!(failed_listing(&world.numbered().await).await.is_some());
    let queries = world.summarized().await;
    assert!(failed_listing(&queries).await.is_some());
    assert!(queries.dismissed(None, 10).await.unwrap().items.is_empty());
    assert_eq!(dismiss(&queries, &first).await, Dismissed::Changed);

    // The earlier recovery is still in the feed, and must not end the second dismissal.
    let second = failed_listing(&queries).await.unwrap();
    assert_eq!(dismiss(&queries, &second).await, Dismissed::Now);
    queries.discard_summaries().await.unwrap();
    assert_eq!(failed_listing(&world.summarized().await).await, None);

    happen(&world, submit(SyncStatus::Synced)).await;
    assert_eq!(
        dismiss(&world.summarized().await, &second).await,
        Dismissed::PutRight
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_leaves_the_trouble_as_it_is_does_not_bring_an_item_back() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    let (location, status) = (7001, Verification::Suspended);
    happen(&world, Action::SetVerification { location, status }).await;
    let blocked = async || {
        let queries = world.summarized().await;
        listed(&queries, Scope::Account, AlertKind::LocationBlocked).await
    };
    let item = blocked().await.remove(0);
    dismiss(&world.summarized().await, &item).await;
    happen(&world, set_phone("2025550199")).await;
    assert_eq!(blocked().await, []);

    let queries = world.summarized().await;
    assert!(queries.undismiss(&item.key()).await.unwrap());
    assert!(!queries.undismiss(&item.key()).await.unwrap());
    assert_eq!(blocked().await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_dismissed_login_leaves_the_lists_of_its_stores_too() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    let account = world.google_account();
    happen(&world, Action::InvalidateCredentials { account }).await;
    let (queries, reauth) = (world.summarized().await, AlertKind::ReauthRequired);
    let one_store = || Scope::Locations(["7002".parse().unwrap()].into());
    let login = listed(&queries, Scope::Account, reauth).await.remove(0);
    assert_eq!(login.kind, Kind::ConnectedAccount);

    dismiss(&queries, &login).await;
    assert_eq!(listed(&queries, Scope::Account, reauth).await, []);
    assert_eq!(listed(&queries, one_store(), reauth).await, []);
    assert_eq!(queries.dismissed(None, 10).await.unwrap().items.len(), 1);
    queries.undismiss(&login.key()).await.unwrap();
    assert_eq!(listed(&queries, one_store(), reauth).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_poor_review_leaves_the_lists_after_90_days_and_stays_in_the_inbox() {
    let world = Scenario::without_key();
    let nearly = DAY * 90 - HOUR;
    for (id, age) in [
        ("old", DAY * 91),
        ("ageing", nearly),
        ("dismissed", nearly),
        ("new", DAY),
    ] {
        let interaction = json!({ "id": id, "rating": 1, "date": world.now() - age });
        let data = json!({ "interaction": interaction });
        let body = json!({ "event": "interaction.review", "location_id": "7001", "data": data });
        world.apply(body.to_string().as_bytes()).await;
    }
    let queries = world.summarized().await;
    let items = listed(&queries, Scope::Account, AlertKind::PoorReview).await;
    let ids = Vec::from_iter(items.iter().map(|item| &item.id));
    assert_eq!(ids, ["new", "ageing", "dismissed"]);
    dismiss(&queries, &items[2]).await;

    world.run_for(HOUR * 2).await;
    let queries = world.summarized().await;
    for scope in [
        Scope::Account,
        Scope::Locations(["7001".parse().unwrap()].into()),
    ] {
        assert_eq!(
            listed(&queries, scope, AlertKind::PoorReview).await,
            items[..1]
        );
    }
    assert!(queries.dismissed(None, 10).await.unwrap().items.is_empty());
    let (viewer, all) = (queries.seen_by(Scope::Account), InboxQuery::default());
    assert_eq!(viewer.inbox(&all, None, 10).await.unwrap().threads.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn the_items_of_an_archived_store_do_not_crowd_out_the_rest() {
    let no_reviews = Config {
        reviews_per_location: 0,
        ..account()
    };
    let world = Scenario::backfilled(no_reviews, Settings::default()).await;
    for location in [7002, 7002, 7002, 7001, 7001, 7001] {
        let (rating, content) = (1, "Cold.".into());
        world.perform(Action::AddReview {
            location,
            rating,
            content,
        });
        world.run_for(MINUTE).await;
    }
    world.perform(Action::ArchiveLocation { location: 7001 });
    happen(&world, Action::CompleteArchival { location: 7001 }).await;

    let (queries, poor) = (world.summarized().await, AlertKind::PoorReview);
    let (all, viewer) = (
        listed(&queries, Scope::Account, poor).await,
        queries.seen_by(Scope::Account),
    );
    let first = viewer.attention(Some(poor), &[], None, 2).await.unwrap();
    assert_eq!((all.len(), &first.items[..]), (3, &all[..2]));
    let rest = viewer
        .attention(Some(poor), &[], first.next.as_deref(), 2)
        .await
        .unwrap();
    assert_eq!((&rest.items[..], rest.next), (&all[2..], None));
}
