//! Each change says how the mirror came to know of it, and losses are counted.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, Time};
use mirror_pipeline::{Settings, SyncScope};
use vendor_simulator::{
    Action, Archiving, Cap, Interaction, InteractionLocationId, Network, Plan, Platform, RestFault,
    SyncStatus, Verification,
};

use crate::harness::actions::{post, reply, review, set_phone, submit};
use crate::harness::{Scenario, account, key, only};

/// One change that owes a webhook in each family. The review also brings two snapshots that night.
async fn change_every_family(drop: f64) -> (Scenario, Vec<(&'static str, u64)>) {
    let mut account = account();
    (account.faults.drop, account.reviews_per_location) = (drop, 0);
    let world = Scenario::new(account, Settings::default());
    world.perform(submit(SyncStatus::InProgress));
    world.backfill().await;
    world.perform(set_phone("2025550101"));
    world.perform(submit(SyncStatus::Synced));
    world.perform(Action::InvalidateCredentials {
        account: world.google_account(),
    });
    world.perform(review(4, "Fine."));
    world.perform(post(&[7001]));
    let brand = world.ids(Kind::Brand).remove(0);
    world.perform(Action::ConnectChannel {
        brand,
        network: Network::Twitter,
    });
    let reported = world.run_for(DAY + HOUR).await.recovered;

    let status = world.status().await;
    assert_eq!(status.loss.recovered, reported);
    let counts = status
        .families
        .iter()
        .map(|family| (family.family.name(), family.recovered));
    (world, counts.collect())
}

fn origins(world: &Scenario, kind: Kind, id: &str) -> Vec<Origin> {
    world
        .changes_of(kind, id)
        .iter()
        .map(|change| change.origin)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn first_import_is_all_backfill() {
    let world = Scenario::backfilled(account(), Settings::default()).await;

    let mut others = world.changes();
    assert_eq!(others.len(), world.records().len());
    others.retain(|change| change.origin != Origin::Backfill);
    assert_eq!(others, []);
    assert_eq!(world.status().await.loss.share, None);
}

#[tokio::test(start_paused = true)]
async fn lost_webhooks_are_counted_by_family() {
    let (world, counts) = change_every_family(1.0).await;

    let expected = [
        ("locations", 1),
        ("listings", 1),
        // The vendor sends one for each of the account's stores.
        ("connections", 2),
        ("reviews", 1),
        ("local_posts", 1),
        ("review_stats", 2),
        ("social", 1),
    ];
    assert_eq!(counts, expected);
    // None is lost while the vendor has yet to send any here.
    let loss = world.status().await.loss;
    assert_eq!((loss.recovered, loss.lost, loss.share), (9, 0, None));
}

#[tokio::test(start_paused = true)]
async fn nothing_counts_as_lost_when_every_webhook_comes() {
    let (world, counts) = change_every_family(0.0).await;

    assert!(counts.iter().all(|(_, count)| *count == 0), "{counts:?}");
    // This webhook has no fields, so it is the follow-up read that brought the data.
    assert_eq!(
        origins(&world, Kind::Location, "7001"),
        [Origin::Backfill, Origin::Webhook]
    );
    assert_eq!(world.status().await.loss.share, Some(0.0));
}

#[tokio::test(start_paused = true)]
async fn change_for_which_the_vendor_sends_nothing_is_polled() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    let (review, brand) = (
        world.ids(Kind::Review).remove(0),
        world.ids(Kind::Brand).remove(0),
    );
    world.perform(Action::DeleteReview {
        review: review.clone(),
    });
    world.perform(Action::RenameBrand {
        brand: brand.clone(),
        name: "Example Buns".into(),
    });
    let listing = world.perform(submit(SyncStatus::PendingApproval));
    let account = world.perform(Action::ConnectAccount {
        platform: Platform::Google,
    });
    world.run_for(DAY + HOUR).await;

    for (kind, id) in [
        (Kind::Review, review),
        (Kind::Brand, brand),
        (Kind::Listing, listing),
        (Kind::ConnectedAccount, account),
    ] {
        assert_eq!(
            origins(&world, kind, &id).pop(),
            Some(Origin::Polled),
            "{kind}"
        );
    }
    assert_eq!(world.simulator().webhooks().all.lost(), 0);
    assert_eq!(world.status().await.loss.recovered, 0);
}

#[tokio::test(start_paused = true)]
async fn review_that_a_reply_marks_as_answered_is_no_loss() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform(review(3, "Dry."));
    world.run_for(MINUTE * 2).await;
    world.perform(reply(&id, "Sorry."));
    world.run_for(MINUTE * 20).await;

    assert_eq!(origins(&world, Kind::Review, &id), [Origin::Webhook; 2]);
}

#[tokio::test(start_paused = true)]
async fn lost_review_is_recovered_although_its_reply_is_announced() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform_unannounced(review(3, "Dry."));
    world.perform(reply(&id, "Sorry."));
    world.run_for(MINUTE * 3).await;

    assert_eq!(origins(&world, Kind::Review, &id)[0], Origin::Recovered);
    assert_eq!(world.status().await.loss.recovered, 1);
}

#[tokio::test(start_paused = true)]
async fn review_written_during_the_backfill_is_recovered_and_not_imported() {
    let mut account = account();
    (account.page_size, account.plan) = (Cap::Truncate(1), Plan::LAUNCH);
    account.reviews_per_location = 60;
    let world = Scenario::new(account, only("reviews"));
    world.run_for(MINUTE * 2).await;
    let id = world.perform_unannounced(review(1, "Cold."));
    world.run_for(MINUTE * 17).await;

    assert!(world.sweep("all_reviews").await.backfill.is_some());
    assert_eq!(origins(&world, Kind::Review, &id), [Origin::Recovered]);
}

#[tokio::test(start_paused = true)]
async fn old_review_of_a_location_added_later_is_backfill() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world.run_for(HOUR * 2).await;
    let location = world.perform(Action::CreateLocation {
        name: "Example Kiosk".into(),
    });
    world.run_for(MINUTE * 3).await;
    let [old, new] = [DAY * 400, HOUR].map(|age| {
        world.perform_unannounced(Action::AddInteraction {
            location: location.parse().unwrap(),
            interaction: Interaction::Review,
            age_ms: age.as_millis() as i64,
        })
    });
    world.run_for(DAY).await;

    assert_eq!(origins(&world, Kind::Review, &old), [Origin::Backfill]);
    assert_eq!(origins(&world, Kind::Review, &new), [Origin::Recovered]);
}

#[tokio::test(start_paused = true)]
async fn old_review_of_a_restored_location_is_backfill_although_only_a_reply_leads_to_it() {
    let mut account = account();
    account.readings.archiving = Archiving::Immediate;
    account.readings.rollup_hides_archived_locations = true;
    account.readings.interaction_location_id = InteractionLocationId::Null;
    let world = Scenario::new(account, only("reviews"));
    let id = world.perform_unannounced(Action::AddInteraction {
        location: 7001,
        interaction: Interaction::Recommendation,
        age_ms: (DAY * 400).as_millis() as i64,
    });
    world.perform_unannounced(Action::ArchiveLocation { location: 7001 });
    world.backfill().await;
    assert!(!world.ids(Kind::Review).contains(&id));

    world.perform(Action::RestoreLocation { location: 7001 });
    world.perform(reply(&id, "Thank you."));
    world.run_for(MINUTE * 3).await;

    assert_eq!(origins(&world, Kind::Review, &id), [Origin::Backfill]);
    assert_eq!(world.status().await.loss.recovered, 0);
}

#[tokio::test(start_paused = true)]
async fn lost_access_that_is_announced_for_an_unknown_account_is_no_loss() {
    let world = Scenario::backfilled(account(), only("connections")).await;
    let (location, platform) = (7001, Platform::Google);
    world.perform(Action::Unlink { location, platform });
    let id = world.perform(Action::ConnectAccount { platform });
    let account = id.clone();
    world.perform(Action::Link { location, account });
    world.perform(Action::LoseListingAccess { location, platform });
    world.run_for(HOUR * 2).await;

    assert_eq!(
        origins(&world, Kind::ConnectedAccount, &id),
        [Origin::Webhook]
    );
    assert_eq!(world.status().await.loss.recovered, 0);
}

#[tokio::test(start_paused = true)]
async fn announced_verification_that_only_a_late_list_shows_is_no_loss() {
    let mut account = account();
    account.readings.by_ids_is_abridged = true;
    let world = Scenario::backfilled(account, only("locations")).await;
    let verify = |status| Action::SetVerification {
        location: 7001,
        status,
    };
    world.perform(verify(Verification::UnderReview));
    world.sync(SyncScope::Kind(Kind::Location)).await;

    for list in ["/locations?", "/locations/search"] {
        (world.simulator()).fail_always(list, RestFault::ServerError(500));
    }
    world.perform(verify(Verification::Verified));
    world.run_for(HOUR * 2).await;
    // This read by id finds nothing new, and must not be taken to bear the webhook out.
    let location = key(Kind::Location, "7001");
    world.sync(SyncScope::Record(location)).await;
    let status =
        || world.record(Kind::Location, "7001").state["google_verification_status"].clone();
    assert_eq!(status(), "under_review");
    world.simulator().heal();
    world.sync(SyncScope::Kind(Kind::Location)).await;
    world.run_for(MINUTE * 2).await;

    assert_eq!(status(), "verified");
    let last = origins(&world, Kind::Location, "7001").pop();
    assert_eq!(last, Some(Origin::Webhook));
}

#[tokio::test(start_paused = true)]
async fn late_webhook_whose_news_was_shown_already_hides_no_later_loss() {
    let world = Scenario::backfilled(account(), only("locations")).await;
    let verify = |status| Action::SetVerification {
        location: 7001,
        status,
    };
    let catch_up = async || {
        world.sync(SyncScope::Kind(Kind::Location)).await;
        world.run_for(MINUTE * 5).await;
    };
    let (sent_at, (_, late)) = (
        world.now(),
        world.intercept(verify(Verification::Suspended)),
    );
    catch_up().await;
    world.perform_unannounced(verify(Verification::UnderReview));
    world.apply_as_of(&late, sent_at).await;
    catch_up().await;

    world.perform_unannounced(verify(Verification::Suspended));
    catch_up().await;

    let last = origins(&world, Kind::Location, "7001").pop();
    assert_eq!(last, Some(Origin::Recovered));
}

/// An account where only the list shows that an archiving is scheduled.
async fn with_scheduled_archiving() -> Scenario {
    let mut account = account();
    account.readings.archiving = Archiving::ScheduledAndAnnounced;
    account.readings.by_ids_is_abridged = true;
    account.readings.location_list_is_abridged = true;
    Scenario::backfilled(account, only("locations")).await
}

#[tokio::test(start_paused = true)]
async fn reads_by_id_that_cannot_show_an_archiving_do_not_hold_up_the_list() {
    let world = with_scheduled_archiving().await;

    world.perform(Action::ArchiveLocation { location: 7001 });
    world.run_for(MINUTE * 5).await;

    let last = world.changes_of(Kind::Location, "7001").pop().unwrap();
    assert_eq!((last.deleted, last.origin), (true, Origin::Webhook));
}

#[tokio::test(start_paused = true)]
async fn scheduled_archiving_that_was_called_off_hides_no_lost_one() {
    let world = with_scheduled_archiving().await;
    let is_deleted_after_sync = async || {
        world.run_for(MINUTE * 5).await;
        world.sync(SyncScope::Kind(Kind::Location)).await;
        world.run_for(MINUTE * 5).await;
        world.record(Kind::Location, "7001").deleted
    };
    let location = 7001;
    world.perform(Action::ArchiveLocation { location });
    assert!(is_deleted_after_sync().await);
    world.perform(Action::RestoreLocation { location });
    assert!(!is_deleted_after_sync().await);

    world.perform_unannounced(Action::ArchiveLocation { location });
    assert!(is_deleted_after_sync().await);

    let last = world.changes_of(Kind::Location, "7001").pop().unwrap();
    assert_eq!(last.missed, ["profile.deleted"]);
}

#[tokio::test(start_paused = true)]
async fn snapshot_that_was_due_before_the_mirror_began_is_no_loss() {
    // At 03:00 yesterday's snapshot has gone out, and the import leaves that day to the next pass.
    let mut account = account();
    let today = Time::from_millis(account.start).date().to_string();
    account.start = (today.parse::<Time>().unwrap() + HOUR * 3).millis();
    let world = Scenario::new(account, only("review_stats"));
    world.perform_unannounced(Action::AddInteraction {
        location: 7001,
        interaction: Interaction::Review,
        age_ms: (HOUR * 12).as_millis() as i64,
    });
    let id = format!("7001:daily:{}", (world.now() - DAY).date());
    world.backfill().await;
    assert!(!world.ids(Kind::ReviewStats).contains(&id));

    world.run_for(DAY + HOUR).await;

    let period = world.record(Kind::ReviewStats, &id);
    assert_ne!(period.state["new_reviews_in_period"], 0);
    assert_eq!(origins(&world, Kind::ReviewStats, &id), [Origin::Polled]);
    assert_eq!(world.status().await.loss.recovered, 0);
}
