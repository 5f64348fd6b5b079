//! Orders of events and reads that break simpler merge rules.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, SECOND};
use mirror_pipeline::{LogEntry, SyncScope};
use tokio::time::sleep;
use vendor_simulator::{Action, LocationEdit, Platform, SyncStatus, Verification};

use crate::harness::actions::{edit_review, reply, review, set_phone, submit};
use crate::harness::{Scenario, account, key, only};

#[tokio::test(start_paused = true)]
async fn late_webhook_does_not_undo_a_read() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform(review(5, "First"));
    world.run_for(MINUTE * 2).await;
    let (_, late) = world.intercept(edit_review(&id, 4, "A"));
    world.perform(edit_review(&id, 3, "B"));
    world.run_for(MINUTE * 2).await;
    let published = world.changes();

    world.apply(&late).await;
    assert_eq!(world.record(Kind::Review, &id).state["content"], "B");
    world.run_for(MINUTE * 5).await;

    assert_eq!(world.changes(), published);
    assert!(world.record(Kind::Review, &id).confirmed());
}

#[tokio::test(start_paused = true)]
async fn lagging_replica_does_not_undo_a_read() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform(review(5, "Older text"));
    world.run_for(MINUTE * 2).await;
    world.perform_unannounced(edit_review(&id, 5, "Newer text"));
    let read_at = world.now();
    let record = SyncScope::Record(key(Kind::Review, &id));
    world.mirror.request_sync(record, false).await.unwrap();

    world.run_for(SECOND * 12).await;
    world
        .wire
        .rewrite("/rollup_interactions", "Newer text", "Older text");
    world.sync(SyncScope::Kind(Kind::Review)).await;

    let sweep = &world.calls("/rollup_interactions", read_at)[0];
    assert!(sweep.at < (read_at + SECOND * 30).millis());
    assert_eq!(
        world.record(Kind::Review, &id).state["content"],
        "Newer text"
    );
    let changes = world.changes_of(Kind::Review, &id);
    let texts = Vec::from_iter(changes.iter().map(|change| &change.after["content"]));
    assert_eq!(texts, ["Older text", "Newer text"]);
}

#[tokio::test(start_paused = true)]
async fn suppressed_second_edit_is_mirrored_without_a_sweep() {
    let mut account = account();
    account.faults.api_lag_ms = 18_000;
    let world = Scenario::backfilled(account, only("locations")).await;
    let start = world.now();
    world.perform(set_phone("2025550101"));
    world.run_for(SECOND * 58).await;
    world.perform(set_phone("2025550102"));
    // The slowest replica, whatever the simulator draws.
    world
        .wire
        .rewrite("/locations-by-ids", "2025550102", "2025550101");
    world.run_for(SECOND * 18).await;
    world.wire.stop_rewriting();
    world.run_for(SECOND * 25).await;

    assert_eq!(world.simulator().webhooks().all.suppressed, 1);
    let location = world.record(Kind::Location, "7001");
    assert_eq!(location.state["phone"], "2025550102");
    assert!(location.confirmed());
    assert_eq!(world.calls("/locations?", start), []);
}

#[tokio::test(start_paused = true)]
async fn submission_with_the_bytes_of_an_earlier_one_is_mirrored_without_a_sweep() {
    let world = Scenario::backfilled_fast(account(), only("listings")).await;
    let start = world.now();
    let (id, success) = world.intercept(submit(SyncStatus::Synced));
    world.apply(&success).await;
    world.run_for(SECOND).await;
    world.perform(submit(SyncStatus::Failed));
    world.run_for(SECOND * 294).await;
    assert_eq!(
        world.record(Kind::Listing, &id).state["status"],
        "incomplete"
    );

    let (_, again) = world.intercept(submit(SyncStatus::Synced));
    world.apply(&again).await;
    world.run_for(MINUTE).await;

    assert_eq!(again, success);
    assert_eq!(world.record(Kind::Listing, &id).state["status"], "success");
    assert_eq!(world.calls("/7002/listings", start), []);
}

#[tokio::test(start_paused = true)]
async fn null_in_a_read_clears_the_field() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    let linked_to = || {
        world
            .record(Kind::Listing, "7001:1")
            .state
            .remove("connected_account_id")
    };
    assert_eq!(linked_to(), Some(world.google_account().into()));

    world.perform_unannounced(Action::Unlink {
        location: 7001,
        platform: Platform::Google,
    });
    world.sync(SyncScope::Kind(Kind::Listing)).await;

    assert_eq!(linked_to(), None);
}

#[tokio::test(start_paused = true)]
async fn route_that_omits_a_field_leaves_it_alone() {
    let mut account = account();
    account.readings.by_ids_is_abridged = true;
    let world = Scenario::backfilled(account, only("locations")).await;

    world.perform(set_phone("2025550101"));
    world.run_for(MINUTE * 3).await;

    let change = world.changes().pop().unwrap();
    assert_eq!(change.changed, ["phone"]);
    assert_eq!(change.after["google_verification_status"], "verified");
}

#[tokio::test(start_paused = true)]
async fn message_that_comes_again_after_a_crash_counts_once() {
    let two_records: fn(&Scenario) -> Action = |world| Action::InvalidateCredentials {
        account: world.google_account(),
    };
    let wakes_a_sweep: fn(&Scenario) -> Action = |_| Action::BulkEdit {
        edit: LocationEdit::OpenLate(true),
    };
    for action in [two_records, wakes_a_sweep] {
        let mut outcomes = Vec::new();
        for die_after in [None, Some(0), Some(1), Some(2)] {
            let world = Scenario::backfilled(account(), only("listings,connections")).await;
            let (_, body) = world.intercept(action(&world));
            let (received_at, readable) = (world.now(), world.mirror.readable().await.unwrap());
            world.store.mishaps.orders().die_after = die_after;
            let first = world.mirror.apply(&body, received_at, &readable).await;
            assert_eq!(first.is_err(), die_after.is_some());
            if first.is_err() {
                world.apply_as_of(&body, received_at).await;
            }

            let is_delivery = |entry: &&LogEntry| matches!(entry, LogEntry::Delivery(_));
            assert_eq!(world.log().iter().filter(is_delivery).count(), 1);
            let records = world.records();
            let pending = records.iter().filter(|r| r.tracking.pending.is_some());
            assert_eq!(pending.map(|record| record.notes.len()).max(), Some(1));
            let report = world.run_for(MINUTE * 10).await;
            outcomes.push((records, world.log(), report.calls));
        }
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
    }
}

#[tokio::test(start_paused = true)]
async fn event_during_a_read_keeps_its_own_read_pending() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (id, body) = world.intercept(review(5, "A"));
    world.apply(&body).await;
    sleep(MINUTE * 2).await;

    world.wire.set_latency(SECOND * 5);
    let (report, _) = tokio::join!(world.reconcile(), async {
        sleep(SECOND * 2).await;
        world
            .apply(&world.intercept(edit_review(&id, 5, "B")).1)
            .await
    });
    assert_eq!(report.calls, 1);
    assert!(world.record(Kind::Review, &id).tracking.pending.is_some());

    world.run_for(MINUTE * 3).await;
    let record = world.record(Kind::Review, &id);
    assert_eq!(
        (record.text("content"), record.confirmed()),
        (Some("B"), true)
    );
}

#[tokio::test(start_paused = true)]
async fn redriven_dead_letter_leaves_its_note_and_not_its_state() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    let (received_at, (id, dead_letter)) =
        (world.now(), world.intercept(submit(SyncStatus::Failed)));
    world.run_for(HOUR).await;
    world.perform_unannounced(submit(SyncStatus::PendingApproval));
    world.run_for(DAY).await;
    let published = world.changes();

    world.apply_as_of(&dead_letter, received_at).await;
    world.run_for(MINUTE).await;

    let listing = world.record(Kind::Listing, &id);
    assert!(listing.notes["listing.submission"]["error_message"].is_string());
    assert_eq!(listing.state["status"], "pending_approval");
    assert!(listing.confirmed());
    assert_eq!(world.changes(), published);
}

#[tokio::test(start_paused = true)]
async fn rating_out_of_ten_is_never_published() {
    let mut account = account();
    account.readings.ten_point_webhook_ratings = true;
    let world = Scenario::backfilled(account, only("reviews")).await;
    // Two stars come as 4, which looks like a rating.
    for stars in [5, 2] {
        let (id, body) = world.intercept(review(stars, "Crusty."));
        world.apply(&body).await;
        let record = world.record(Kind::Review, &id);
        assert_eq!(
            record.notes["interaction.review"]["data"]["interaction"]["rating"],
            stars * 2
        );
        assert_ne!(record.state.get("rating"), Some(&10.into()));

        world.run_for(MINUTE * 3).await;
        let changes = world.changes_of(Kind::Review, &id);
        assert_eq!(changes.len(), 1);
        assert_eq!(changes[0].after["rating"], stars);
    }
}

#[tokio::test(start_paused = true)]
async fn reply_with_no_webhook_is_found_from_the_count() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform(review(3, "Dry."));
    // With one reply already, the count is all that the next one changes in the list.
    world.perform(reply(&id, "Sorry."));
    world.run_for(MINUTE * 3).await;

    let lost = world.perform_unannounced(reply(&id, "Come again, on us."));
    world.run_for(MINUTE * 15).await;

    assert_eq!(
        world.record(Kind::Reply, &lost).state["content"],
        "Come again, on us."
    );
    assert_eq!(
        world.changes_of(Kind::Reply, &lost)[0].origin,
        Origin::Recovered
    );
}

#[tokio::test(start_paused = true)]
async fn unknown_status_words_are_kept_as_they_came() {
    let world = Scenario::new(account(), only("all"));
    world.perform_unannounced(submit(SyncStatus::RequiringAction));
    world
        .wire
        .rewrite("", "\"REQUIRING_ACTION\"", "\"On_Hold\"");
    world.wire.rewrite("", "\"VERIFIED\"", "\"On_Hold\"");
    world.wire.rewrite("", "\"CONNECTED\"", "\"On_Hold\"");
    world.wire.rewrite("", "\"CONFIRMED\"", "\"On_Hold\"");
    world.wire.rewrite("", "\"PUBLISHED\"", "\"On_Hold\"");
    world.backfill().await;

    let records = world.records();
    for (kind, field) in [
        (Kind::Listing, "status"),
        (Kind::Location, "google_verification_status"),
        (Kind::ConnectedAccount, "status"),
        (Kind::Reply, "status"),
        (Kind::LocalPost, "status"),
        (Kind::SocialPost, "status"),
    ] {
        let of_kind = records.iter().filter(|record| record.key.kind == kind);
        let words: Vec<_> = of_kind.filter_map(|record| record.text(field)).collect();
        assert!(words.contains(&"On_Hold"), "{kind}: {words:?}");
    }
    assert!(world.status().await.healthy);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_came_too_soon_is_read_again_for_what_only_it_shows() {
    let mut account = account();
    account.readings.by_ids_is_abridged = true;
    let world = Scenario::backfilled(account, only("locations")).await;
    world.perform_unannounced(set_phone("2025550142"));
    world.perform(Action::SetVerification {
        location: 7001,
        status: Verification::UnderReview,
    });

    world
        .sync(SyncScope::Record(key(Kind::Location, "7001")))
        .await;
    world.sync(SyncScope::Kind(Kind::Location)).await;
    world.run_for(MINUTE * 3).await;
    world.assert_equals_the_vendor().await;
}
