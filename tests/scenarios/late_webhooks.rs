//! A sweep finds a change a moment before its webhook arrives.

use mirror_model::{Kind, MINUTE, Origin, SECOND};
use mirror_pipeline::{Span, SyncScope};
use vendor_simulator::{Action, Network, SyncStatus};

use crate::harness::actions::{edit_review, review, set_phone, submit};
use crate::harness::{Scenario, account, only};

/// Has a sweep find what `action` did. Returns the id and the webhook, which has yet to arrive.
async fn found_first(world: &Scenario, kind: Kind, action: Action) -> (String, Vec<u8>) {
    let intercepted = world.intercept(action);
    let asked = world.mirror.request_sync(SyncScope::Kind(kind), false);
    asked.await.unwrap();
    world.run_for(SECOND * 5).await;
    intercepted
}

#[tokio::test(start_paused = true)]
async fn webhook_within_the_lag_is_not_lost_and_a_later_one_is() {
    for (delay, origin, lost) in [(20, Origin::Webhook, 0), (40, Origin::Recovered, 1)] {
        for (kind, action) in [
            (Kind::Review, review(1, "Stale.")),
            (Kind::Location, set_phone("2025550101")),
            (Kind::Listing, submit(SyncStatus::CannotSubmit)),
        ] {
            let world = Scenario::backfilled(account(), only("reviews,listings")).await;
            let before = world.changes().len();
            let (id, webhook) = found_first(&world, kind, action).await;
            assert!(world.record(kind, &id).tracking.unannounced.is_some());
            assert_eq!(world.changes().len(), before);

            world.run_for(SECOND * delay).await;
            world.apply(&webhook).await;
            world.run_for(MINUTE * 10).await;

            let origins = Vec::from_iter(world.changes()[before..].iter().map(|it| it.origin));
            assert_eq!(origins, [origin], "{kind}");
            assert_eq!(world.status().await.loss.recovered, lost, "{kind}");
            world.assert_equals_the_vendor().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn change_that_has_waited_says_what_it_replaced() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform(review(5, "Lovely."));
    world.run_for(MINUTE * 5).await;

    world.perform_unannounced(edit_review(&id, 2, "Less so."));
    world.sync(SyncScope::Kind(Kind::Review)).await;

    let [first, second] = &world.changes_of(Kind::Review, &id)[..] else {
        panic!("`sync` ended before the change was published");
    };
    assert_eq!((second.version, second.origin), (2, Origin::Recovered));
    assert_eq!(second.before.as_ref(), Some(&first.after));
    assert_eq!(second.changed, ["content", "rating"]);
}

#[tokio::test(start_paused = true)]
async fn erasure_during_the_wait_leaves_no_earlier_text_behind() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform(review(5, "Private words."));
    world.run_for(MINUTE * 5).await;
    found_first(&world, Kind::Review, edit_review(&id, 2, "More words.")).await;

    let key = world.record(Kind::Review, &id).key;
    world.mirror.erase_reviews(vec![key.clone()]).await.unwrap();
    world.run_for(MINUTE * 5).await;

    let log = world.mirror.store().changes(Span::ALL, None, 1000).await;
    let stored = serde_json::json!([world.record(Kind::Review, &id), log.unwrap().items]);
    assert!(!stored.to_string().contains("words."));
    assert_eq!(world.record(Kind::Review, &id).state["rating"], 2);
}

#[tokio::test(start_paused = true)]
async fn new_location_keeps_what_only_the_list_showed_while_it_waits_for_its_webhook() {
    let mut account = account();
    account.readings.by_ids_is_abridged = true;
    let world = Scenario::backfilled(account, only("locations")).await;
    let name = "Kiosk".into();
    let (id, webhook) = found_first(&world, Kind::Location, Action::CreateLocation { name }).await;
    world.apply(&webhook).await;
    // The next run is late, so the read by id comes before the end of the wait.
    tokio::time::sleep(MINUTE).await;
    world.run_for(MINUTE * 5).await;

    let first = world.changes_of(Kind::Location, &id).remove(0);
    assert!(first.after.contains_key("google_verification_status"));
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn webhook_that_comes_long_after_its_records_deletion_does_not_bring_it_back() {
    let mut account = account();
    account.readings.lists_hide_archived_channels = true;
    let world = Scenario::backfilled(account, only("social")).await;
    let (brand, network) = (world.ids(Kind::Brand).remove(0), Network::Twitter);
    let (id, late_webhook) = world.intercept(Action::ConnectChannel { brand, network });
    world.perform(Action::LoseChannel {
        channel: id.clone(),
    });
    world.run_for(MINUTE * 5).await;

    world.apply(&late_webhook).await;
    world.run_for(MINUTE * 5).await;

    assert!(world.record(Kind::SocialChannel, &id).deleted);
}
