//! What is read ahead of the daily sweeps, and what is not read at all.

use mirror_model::{HOUR, Kind, MINUTE, Origin, SECOND};
use vendor_simulator::{
    Action, Cap, LocationEdit, Platform, ReplyStatus, SyncStatus, Verification,
};

use crate::harness::actions::{post, queue_reply, review, set_phone, submit};
use crate::harness::{Scenario, account, only};

#[tokio::test(start_paused = true)]
async fn bulk_edit_wakes_one_listings_sweep_and_a_single_edit_none() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    let start = world.now();
    let id = world.perform_unannounced(submit(SyncStatus::PendingApproval));
    world.perform(set_phone("2025550101"));
    world.run_for(MINUTE * 15).await;
    assert_eq!(world.calls("/listings/", start), []);

    world.perform(Action::BulkEdit {
        edit: LocationEdit::OpenLate(true),
    });
    world.run_for(MINUTE * 15).await;

    assert_eq!(
        world.record(Kind::Listing, &id).state["status"],
        "pending_approval"
    );
    assert_eq!(world.calls("listingType=premium", start).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn location_being_verified_is_read_every_five_minutes() {
    for by_ids_is_abridged in [false, true] {
        let mut account = account();
        account.readings.by_ids_is_abridged = by_ids_is_abridged;
        let world = Scenario::new(account, only("locations"));
        let set = |status| {
            world.perform_unannounced(Action::SetVerification {
                location: 7001,
                status,
            })
        };
        set(Verification::PendingVerification);
        world.run_for(MINUTE * 11).await;

        set(Verification::Verified);
        world.run_for(MINUTE * 5).await;

        let location = world.record(Kind::Location, "7001");
        assert_eq!(location.state["google_verification_status"], "verified");
        assert_eq!(world.run_for(MINUTE * 30).await.calls, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn post_in_flight_is_read_within_the_hour() {
    let world = Scenario::backfilled(account(), only("local_posts")).await;
    let id = world.perform(post(&[7001]));
    world.run_for(MINUTE * 5).await;

    world.perform_unannounced(Action::RejectPost {
        post: id.parse().unwrap(),
        location: 7001,
    });
    world.run_for(HOUR).await;

    assert_eq!(
        world.record(Kind::LocalPost, &format!("{id}:7001")).state["status"],
        "rejected"
    );
}

#[tokio::test(start_paused = true)]
async fn lost_disconnection_is_noticed_from_the_accounts_count() {
    let world = Scenario::backfilled(account(), only("connections")).await;

    world.perform_unannounced(Action::Unlink {
        location: 7002,
        platform: Platform::Google,
    });
    world.run_for(HOUR).await;

    assert_eq!(
        world.record(Kind::Connection, "7002:google").state["status"],
        "disconnected"
    );
}

#[tokio::test(start_paused = true)]
async fn family_that_is_switched_off_is_never_read_but_follows_its_webhooks() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    let id = world.perform(review(4, "Fine."));
    world.run_for(HOUR * 25).await;

    let routes = Vec::from_iter(world.simulator().calls().by_route.keys().copied());
    assert_eq!(
        routes,
        [
            "/locations",
            "/locations-by-ids",
            "/locations/{id}/listings/premium"
        ]
    );
    assert_eq!(world.ids(Kind::Review), [id.as_str()]);
    assert_eq!(world.ids(Kind::Connection), [""; 0]);
    let change = &world.changes_of(Kind::Review, &id)[0];
    assert_eq!(change.origin, Origin::Webhook);
    assert_eq!(
        Some(change.changed_at),
        world.record(Kind::Review, &id).tracking.claimed_at
    );

    world.reconcile().await;
    let status = world.status().await;
    let enabled = status.families.iter().filter(|family| family.enabled);
    assert_eq!(
        Vec::from_iter(enabled.map(|family| family.family.name())),
        ["locations", "listings"]
    );
    assert_eq!((status.healthy, status.pending_reads.count), (true, 0));
}

#[tokio::test(start_paused = true)]
async fn queued_reply_is_read_within_the_hour() {
    let mut account = account();
    // So that the sweep for new reviews does not reach back to it.
    account.page_size = Cap::Truncate(1);
    let world = Scenario::new(account, only("reviews"));
    let old_review = world.perform_unannounced(review(3, "Dry."));
    world.run_for(HOUR * 3).await;
    world.perform(review(4, "Fine."));
    world.run_for(HOUR * 3).await;
    let id = world.perform(queue_reply(&old_review, "Sorry."));
    world.sync(mirror_pipeline::SyncScope::Everything).await;
    world.run_for(MINUTE * 5).await;

    world.perform_unannounced(Action::SetReplyStatus {
        reply: id.clone(),
        status: ReplyStatus::Confirmed,
    });
    world.run_for(HOUR).await;

    assert_eq!(world.record(Kind::Reply, &id).state["status"], "confirmed");
}

#[tokio::test(start_paused = true)]
async fn follow_up_makes_a_due_read_without_taking_the_lease() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (id, webhook) = world.intercept(review(4, "Fine."));
    world.apply(&webhook).await;
    tokio::time::sleep(SECOND * 35).await;
    let health = || world.mirror.store().document("health");
    let before = health().await.unwrap().unwrap();

    let report = world.mirror.follow_up(Some(&world.wire)).await.unwrap();

    assert_eq!((report.calls, report.next_read_due), (1, None));
    assert!(world.record(Kind::Review, &id).confirmed());
    assert_eq!(health().await.unwrap().unwrap().revision, before.revision);
}

#[tokio::test(start_paused = true)]
async fn follow_up_gives_a_due_sweep_its_turn() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform_unannounced(review(4, "Fine."));
    tokio::time::sleep(MINUTE * 16).await;

    world.mirror.follow_up(Some(&world.wire)).await.unwrap();

    assert!(world.record(Kind::Review, &id).confirmed());
}
