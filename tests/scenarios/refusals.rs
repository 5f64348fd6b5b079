//! REST refuses the read that a webhook asked for, so the webhook's claim stands for a while.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin};
use mirror_pipeline::SyncScope;
use vendor_simulator::{Action, Archiving, Interaction, LocationEdit, RestFault};

use crate::harness::actions::{edit_review, reply, review, set_phone};
use crate::harness::{Scenario, account, key, only};

/// Its claims can be told from its reads.
async fn with_ratings_out_of_ten() -> Scenario {
    let mut account = account();
    account.readings.ten_point_webhook_ratings = true;
    let world = Scenario::backfilled(account, only("reviews")).await;
    // Its rating of 10 shows the scale.
    world.perform(review(5, "Lovely."));
    world.run_for(MINUTE * 2).await;
    world
}

#[tokio::test(start_paused = true)]
async fn read_that_corrects_a_standing_claim_is_no_lost_webhook() {
    let world = with_ratings_out_of_ten().await;
    (world.simulator()).fail_always("reviewDetails", RestFault::Status(403));
    let id = world.perform(review(2, "Dry."));
    world.run_for(MINUTE * 5).await;
    assert!(!world.record(Kind::Review, &id).confirmed());

    world.simulator().heal();
    world.sync(SyncScope::Kind(Kind::Review)).await;

    let last = world.changes_of(Kind::Review, &id).pop().unwrap();
    assert_eq!(last.after["rating"], 2);
    assert_eq!(last.origin, Origin::Webhook);
    assert_eq!(world.status().await.loss.recovered, 0);
}

#[tokio::test(start_paused = true)]
async fn one_refusal_at_the_end_of_an_outage_lets_no_claim_stand() {
    let world = with_ratings_out_of_ten().await;
    let id = world.perform(Action::AddInteraction {
        location: 7001,
        interaction: Interaction::Review,
        age_ms: (DAY * 400).as_millis() as i64,
    });
    world.run_for(MINUTE * 5).await;
    (world.simulator()).fail_always("reviewDetails", RestFault::ServerError(500));
    world.perform(edit_review(&id, 1, "Worse."));
    world.run_for(MINUTE * 30).await;

    world.simulator().heal();
    (world.simulator()).fail_call("reviewDetails", 0, RestFault::Status(400));
    world.run_for(HOUR * 8).await;

    let changes = world.changes_of(Kind::Review, &id);
    let ratings = Vec::from_iter(changes[1..].iter().map(|it| &it.after["rating"]));
    assert_eq!(ratings, [1]);
}

#[tokio::test(start_paused = true)]
async fn one_refusal_at_the_end_of_an_outage_does_not_close_the_route() {
    let world = with_ratings_out_of_ten().await;
    // No frequent sweep lists reviews that are this old, so only a read by id can show their edits.
    let old_review = || Action::AddInteraction {
        location: 7001,
        interaction: Interaction::Review,
        age_ms: (DAY * 400).as_millis() as i64,
    };
    let ids = Vec::from_iter((0..8).map(|_| world.perform(old_review())));
    world.run_for(MINUTE * 5).await;
    (world.simulator()).fail_always("reviewDetails", RestFault::ServerError(500));
    for id in &ids {
        world.perform(edit_review(id, 3, "Edited."));
    }
    world.run_for(MINUTE * 30).await;

    world.simulator().heal();
    (world.simulator()).fail_call("reviewDetails", 0, RestFault::Status(400));

    world.run_for(MINUTE * 60).await;

    // A claim may stand for the one that was refused, and for no other.
    let changes = ids.iter().flat_map(|id| world.changes_of(Kind::Review, id));
    let ratings = Vec::from_iter(
        changes
            .filter(|it| it.version == 2)
            .map(|it| it.after["rating"].clone()),
    );
    assert!(
        ratings.iter().filter(|it| **it == 3).count() >= ids.len() - 1,
        "{ratings:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn announced_archiving_of_a_reply_is_no_lost_webhook_when_a_later_read_shows_it() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let review = world.perform(review(2, "Dry."));
    let id = world.perform(reply(&review, "Sorry."));
    world.run_for(MINUTE * 5).await;

    (world.simulator()).fail_always("reviewDetails", RestFault::Status(403));
    world.perform(Action::ArchiveReply { reply: id.clone() });
    world.run_for(MINUTE * 5).await;
    assert!(!world.record(Kind::Reply, &id).deleted);
    world.simulator().heal();
    world.sync(SyncScope::Kind(Kind::Review)).await;
    world.run_for(MINUTE * 5).await;

    let last = world.changes_of(Kind::Reply, &id).pop().unwrap();
    assert_eq!((last.deleted, last.origin), (true, Origin::Webhook));
}

#[tokio::test(start_paused = true)]
async fn announced_edit_that_two_routes_each_show_part_of_is_no_lost_webhook() {
    let mut account = account();
    account.readings.location_list_is_abridged = true;
    let world = Scenario::backfilled(account, only("locations")).await;
    (world.simulator()).fail_always("locations-by-ids", RestFault::Status(403));
    let (location, edit) = (7001, LocationEdit::MoreHours(true));
    world.perform(Action::EditLocation { location, edit });
    world.run_for(MINUTE * 5).await;
    world.perform(set_phone("2025550101"));
    world.run_for(HOUR * 2).await;
    assert_eq!(world.changes().pop().unwrap().changed, ["phone"]);

    world.simulator().heal();
    world
        .sync(SyncScope::Record(key(Kind::Location, "7001")))
        .await;
    world.run_for(MINUTE * 5).await;

    let last = world.changes().pop().unwrap();
    assert_eq!(last.changed, ["more_hours"]);
    assert_eq!(last.origin, Origin::Webhook);
}

#[tokio::test(start_paused = true)]
async fn refused_edit_is_no_lost_webhook_beside_an_archiving_that_was_undone() {
    let mut account = account();
    account.readings.archiving = Archiving::Immediate;
    let world = Scenario::backfilled(account, only("locations")).await;
    world.perform(Action::ArchiveLocation { location: 7001 });
    world.perform(Action::RestoreLocation { location: 7001 });
    world.run_for(MINUTE * 5).await;

    (world.simulator()).fail_always("locations-by-ids", RestFault::Status(403));
    world.perform(set_phone("2025550101"));
    world.run_for(HOUR * 2).await;

    let last = world.changes().pop().unwrap();
    assert_eq!(last.changed, ["phone"]);
    assert_eq!(last.origin, Origin::Webhook);
}
