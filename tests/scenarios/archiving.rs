//! A location or a brand is archived, and takes along what it holds.

use mirror_model::{HOUR, Kind, MINUTE, Origin, SECOND};
use mirror_pipeline::SyncScope;
use vendor_simulator::{Action, Archiving, Config, SyncStatus};

use crate::harness::actions::{post, submit};
use crate::harness::{Scenario, account, only};

const ARCHIVE: Action = Action::ArchiveLocation { location: 7001 };

fn archiving_at_once() -> Config {
    let mut account = account();
    account.readings.archiving = Archiving::Immediate;
    account
}

#[tokio::test(start_paused = true)]
async fn post_gets_its_last_pass_while_its_locations_archiving_waits_for_a_webhook() {
    let world = Scenario::backfilled(archiving_at_once(), only("local_posts")).await;
    let id = world.perform(post(&[7001]));
    let (post, location) = (id.parse().unwrap(), 7001);
    world.perform(Action::PublishPost { post, location });
    world.run_for(MINUTE * 5).await;
    world.sync(SyncScope::Kind(Kind::LocalPost)).await;

    world.perform(Action::ExpirePost { post });
    world.perform_unannounced(ARCHIVE);
    let locations = SyncScope::Kind(Kind::Location);
    world.mirror.request_sync(locations, false).await.unwrap();
    world.run_for(SECOND * 5).await;
    assert!(
        world
            .record(Kind::Location, "7001")
            .tracking
            .unannounced
            .is_some()
    );
    world.sync(SyncScope::Kind(Kind::LocalPost)).await;

    let record = world.record(Kind::LocalPost, &format!("{id}:7001"));
    assert_eq!(record.state["status"], "expired");
}

#[tokio::test(start_paused = true)]
async fn location_that_is_restored_unseen_and_archived_again_gets_another_last_pass() {
    let world = Scenario::backfilled(archiving_at_once(), only("local_posts")).await;
    let id = world.perform(post(&[7001]));
    let (post, location) = (id.parse().unwrap(), 7001);
    world.perform(Action::PublishPost { post, location });
    world.perform(ARCHIVE);
    world.run_for(MINUTE * 5).await;
    world.sync(SyncScope::Kind(Kind::LocalPost)).await;

    world.perform(Action::RestoreLocation { location });
    world.perform(Action::ExpirePost { post });
    world.perform(ARCHIVE);
    world.run_for(MINUTE * 5).await;
    world.sync(SyncScope::Kind(Kind::LocalPost)).await;

    let record = world.record(Kind::LocalPost, &format!("{id}:7001"));
    assert_eq!(record.state["status"], "expired");
}

#[tokio::test(start_paused = true)]
async fn listing_of_a_location_that_was_only_ever_seen_archived_is_backfill() {
    let mut account = archiving_at_once();
    account.readings.lists_hide_archived_locations = true;
    let world = Scenario::new(account, only("listings"));
    world.perform_unannounced(submit(SyncStatus::Synced));
    let (_, late_webhook) = world.intercept(ARCHIVE);
    world.backfill().await;

    world.apply(&late_webhook).await;
    world.run_for(MINUTE * 5).await;
    world.sync(SyncScope::Kind(Kind::Listing)).await;

    let changes = world.changes_of(Kind::Listing, "7001:3");
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| it.origin)),
        [Origin::Backfill]
    );
}

#[tokio::test(start_paused = true)]
async fn old_posts_of_a_location_that_was_archived_during_the_import_are_backfill() {
    let world = Scenario::new(archiving_at_once(), only("local_posts"));
    world.perform_unannounced(ARCHIVE);
    world.backfill().await;

    world.perform(Action::RestoreLocation { location: 7001 });
    world.run_for(HOUR * 2).await;
    world.sync(SyncScope::Kind(Kind::LocalPost)).await;
    world.run_for(MINUTE * 5).await;

    let mut posts = world.changes();
    posts.retain(|it| it.key.kind == Kind::LocalPost && it.key.id.ends_with(":7001"));
    assert!(!posts.is_empty());
    assert!(
        posts.iter().all(|it| it.origin == Origin::Backfill),
        "{posts:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn channel_that_is_seen_to_go_before_its_brand_is_no_lost_webhook() {
    for lists_hide_it in [false, true] {
        let mut account = account();
        account.readings.lists_hide_archived_channels = lists_hide_it;
        let world = Scenario::backfilled(account, only("social")).await;
        let channel = world.record(Kind::SocialChannel, &world.ids(Kind::SocialChannel)[0]);
        let brand = channel.parent().unwrap().id;

        world.perform(Action::ArchiveBrand { brand });
        world.sync(SyncScope::Record(channel.key.clone())).await;
        world.run_for(HOUR * 2).await;

        let last = world
            .changes_of(Kind::SocialChannel, &channel.key.id)
            .pop()
            .unwrap();
        assert_eq!((last.deleted, last.origin), (true, Origin::Polled));
        assert_eq!(world.status().await.loss.recovered, 0);
    }
}
