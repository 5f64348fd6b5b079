//! Each failure gives one notice, whether its webhook came or was lost.

use mirror_model::{AlertKind, AlertRules, DAY, HOUR, Kind, MINUTE, Notice};
use mirror_pipeline::{Settings, SyncScope, load_related};
use vendor_simulator::{Action, Config, Platform, SocialStatus, SyncStatus, Verification};

use crate::harness::actions::{post, review, submit};
use crate::harness::{Scenario, account, key, only};

fn rules() -> AlertRules {
    AlertRules::new(AlertKind::ALL.iter().copied(), 2)
}

async fn notices(world: &Scenario) -> Vec<Notice> {
    let mut notices = Vec::new();
    for change in world.changes() {
        let wanted = Notice::related(&change, &rules());
        let related = load_related(&*world.store, &wanted).await.unwrap();
        notices.extend(Notice::for_change(&change, &rules(), &related));
    }
    notices
}

/// The kinds of trouble that the records are in now.
async fn standing(world: &Scenario) -> Vec<AlertKind> {
    let mut kinds = Vec::new();
    for record in world.records() {
        let wanted = Notice::related_to_record(&record, &rules());
        let related = load_related(&*world.store, &wanted).await.unwrap();
        kinds.extend(Notice::for_record(&record, None, &rules(), &related).map(|n| n.kind));
    }
    kinds
}

/// Prepares a failure, and returns the action that causes it.
type Failure = fn(&Scenario) -> Action;

fn verification(status: Verification) -> Action {
    let location = 7001;
    Action::SetVerification { location, status }
}

fn failing_social_post(world: &Scenario) -> Action {
    let post = world.perform(Action::CreateSocialPost {
        brand: world.ids(Kind::Brand).remove(0),
        content: "Rye is back.".into(),
        status: SocialStatus::Scheduled,
    });
    Action::PublishSocialPost { post, failures: 1 }
}

const BOTH_STORES: &[&str] = &["7001", "7002"];

/// With the kind of its notice, the stores that it names, and something that it says.
const FAILURES: &[(Failure, AlertKind, &[&str], &str)] = &[
    (
        |_| review(1, "Burnt."),
        AlertKind::PoorReview,
        &["7001"],
        "Burnt.",
    ),
    (
        |_| submit(SyncStatus::Failed),
        AlertKind::ListingFailed,
        &["7001"],
        "turned the address down",
    ),
    (
        |_| verification(Verification::Suspended),
        AlertKind::LocationBlocked,
        &["7001"],
        "suspended",
    ),
    (
        |_| verification(Verification::Duplicate),
        AlertKind::LocationBlocked,
        &["7001"],
        "duplicate",
    ),
    (
        |_| Action::Unlink {
            location: 7002,
            platform: Platform::Google,
        },
        AlertKind::ConnectionUnlinked,
        &["7002"],
        "unlinked from Google",
    ),
    (
        |world| Action::DisconnectAccount {
            account: world.google_account(),
        },
        AlertKind::ConnectionUnlinked,
        BOTH_STORES,
        "account was disconnected",
    ),
    (
        |world| Action::InvalidateCredentials {
            account: world.google_account(),
        },
        AlertKind::ReauthRequired,
        BOTH_STORES,
        "Re-authorize",
    ),
    (
        |world| Action::RejectPost {
            post: world.perform(post(&[7001])).parse().unwrap(),
            location: 7001,
        },
        AlertKind::LocalPostRejected,
        &["7001"],
        "Rye is back on Fridays.",
    ),
    (
        failing_social_post,
        AlertKind::SocialPostFailed,
        &[],
        "Failed on",
    ),
    (
        |world| Action::LoseChannel {
            channel: world.ids(Kind::SocialChannel).remove(0),
        },
        AlertKind::ChannelLost,
        &[],
        "Brand: ",
    ),
];

#[tokio::test(start_paused = true)]
async fn each_failure_gives_one_notice_that_names_its_stores() {
    for (failure, kind, stores, says) in FAILURES {
        for is_lost in [false, true] {
            let mut account = account();
            account.readings.partial_social_failure_reads_published = is_lost;
            let world = Scenario::backfilled(account, Settings::default()).await;
            world.perform(submit(SyncStatus::InProgress));
            let action = failure(&world);
            world.sync(SyncScope::Everything).await;
            world.run_for(MINUTE * 10).await;
            if is_lost {
                world.perform_unannounced(action.clone());
            } else {
                world.perform(action.clone());
            }
            world.run_for(HOUR * 2).await;
            world.sync(SyncScope::Everything).await;

            let notices = notices(&world).await;
            let [notice] = &notices[..] else {
                panic!("{action:?}, lost: {is_lost}: {notices:#?}");
            };
            let named: Vec<_> = notice
                .stores
                .iter()
                .map(|store| store.id.to_string())
                .collect();
            assert_eq!(notice.kind, *kind);
            assert_eq!(named, *stores, "{action:?}, lost: {is_lost}");
            let text = format!("{}\n{}", notice.title, notice.body());
            assert!(text.contains(says) && notice.link.is_some(), "{text}");
            for id in *stores {
                let store = world.record(Kind::Location, id);
                assert!(text.contains(store.text("name").unwrap()), "{text}");
            }
            if !is_lost {
                assert!(standing(&world).await.contains(kind), "{action:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn lost_access_names_the_store_that_its_webhook_names() {
    let world = Scenario::backfilled(account(), only("connections")).await;
    let (location, platform) = (7002, Platform::Google);
    world.perform(Action::LoseListingAccess { location, platform });
    world.run_for(DAY + HOUR).await;

    let [notice] = &notices(&world).await[..] else {
        panic!("{:#?}", notices(&world).await)
    };
    assert_eq!(notice.record, Some(key(Kind::Connection, "7002:google")));
    assert!(notice.body().contains("handed to another manager"));
    assert_eq!(standing(&world).await, [AlertKind::ConnectionInaccessible]);
}

#[tokio::test(start_paused = true)]
async fn lost_access_with_no_webhook_names_the_stores_that_it_may_be() {
    let world = Scenario::backfilled(account(), only("connections")).await;
    let (location, platform) = (7001, Platform::Google);
    world.perform_unannounced(Action::LoseListingAccess { location, platform });
    world.run_for(HOUR * 2).await;

    let [notice] = &notices(&world).await[..] else {
        panic!("not one notice")
    };
    assert_eq!(
        (notice.kind, notice.stores.len()),
        (AlertKind::ConnectionInaccessible, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn trouble_that_is_imported_gives_no_notice_but_stands() {
    let account = Config {
        reviews_per_location: 30,
        ..account()
    };
    let world = Scenario::new(account, Settings::default());
    world.perform_unannounced(submit(SyncStatus::Failed));
    world.perform_unannounced(verification(Verification::Suspended));
    let account = world.google_account();
    world.perform_unannounced(Action::InvalidateCredentials { account });
    world.backfill().await;
    world.run_for(DAY).await;

    assert_eq!(notices(&world).await, []);
    let standing = standing(&world).await;
    for kind in [
        AlertKind::PoorReview,
        AlertKind::ListingFailed,
        AlertKind::LocationBlocked,
        AlertKind::ReauthRequired,
    ] {
        assert!(standing.contains(&kind), "{kind}");
    }
    assert!(!standing.contains(&AlertKind::ConnectionUnlinked));
}
