//! Promise 12: a strict receiver behind the mirror ends as one that missed nothing would.

use std::time::Duration;

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, SECOND};
use mirror_pipeline::{Settings, SyncScope};
use serde_json::Value;
use vendor_simulator::{
    Action, Archiving, Cause, Config, Interaction, LocationEdit, Platform, ReplyStatus, RestFault,
    SyncStatus, Verification,
};

use crate::harness::actions::{edit_review, post, queue_reply, reply, review, set_phone, submit};
use crate::harness::behind::{Behind, Request, name};
use crate::harness::{Scenario, account};

#[tokio::test(start_paused = true)]
async fn a_lost_suspension_behind_an_edit_that_came_is_rebuilt() {
    let mut it = Behind::mirror().await;
    let (location, status) = (7001, Verification::Suspended);
    it.world
        .perform_unannounced(Action::SetVerification { location, status });
    it.world.perform(set_phone("2025550199"));
    it.run_for(MINUTE * 6).await;

    let rebuilt = "connection.google_verification_failed recovered";
    assert_eq!(it.events(), ["profile.updated", rebuilt]);
    it.assert_ends_right(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_stage_or_edit_just_after_one_that_came_is_rebuilt() {
    // At this pace neither gets an early read, so the read at `lag` finds both.
    let mut it = Behind::of(Scenario::backfilled(account(), Settings::default()).await).await;
    let post = it.world.perform(post(&[7001])).parse().unwrap();
    let id = it.world.perform(review(4, "Fine."));
    it.world.run_for(SECOND * 6).await;
    it.world.perform_unannounced(Action::PublishPost {
        post,
        location: 7001,
    });
    it.world.perform_unannounced(edit_review(&id, 2, "Fine."));
    it.run_for(MINUTE * 6).await;

    let mut rebuilt = it.events().split_off(2);
    rebuilt.sort();
    assert_eq!(
        rebuilt,
        [
            "interaction.review recovered",
            "local_post.published recovered"
        ]
    );
    it.assert_ends_right(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_first_stage_is_not_sent_after_a_later_one() {
    let mut it = Behind::mirror().await;
    let post = it.world.perform_unannounced(post(&[7001])).parse().unwrap();
    it.world.perform(Action::PublishPost {
        post,
        location: 7001,
    });
    it.run_for(MINUTE * 6).await;

    assert_eq!(it.events(), ["local_post.published"]);
    it.assert_ends_right(0).await;
}

#[tokio::test(start_paused = true)]
async fn only_the_stores_whose_webhook_was_lost_are_told_again() {
    let mut it = Behind::mirror().await;
    let account = it.world.google_account();
    let (_, first) = it
        .world
        .intercept(Action::InvalidateCredentials { account });
    it.world.apply(&first).await;
    it.run_for(MINUTE * 6).await;

    let name = "connection.reauth_required";
    assert_eq!(it.events(), [name.to_owned(), format!("{name} recovered")]);
    assert_eq!(it.last().event["location_id"], "7002");
    it.assert_ends_right(1).await;
}

#[tokio::test(start_paused = true)]
async fn webhooks_out_of_order_end_in_a_correction_that_is_no_loss() {
    for gap in [SECOND, MINUTE * 20] {
        let mut it = Behind::mirror().await;
        let (id, older) = it.world.intercept(review(5, "Lovely."));
        it.world.perform(edit_review(&id, 1, "Stale."));
        it.world.run_for(gap).await;
        it.world.apply(&older).await;
        it.run_for(MINUTE * 6).await;

        assert_eq!(it.events()[2..], ["interaction.review correction"]);
        it.assert_ends_right(0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_submission_with_the_bytes_of_an_earlier_one_gets_through() {
    let with_key = Scenario::backfilled_fast(account(), Settings::default()).await;
    let mut with_key = Some(with_key);
    for _ in 0..2 {
        let mut it = Behind::of(with_key.take().unwrap_or_else(Scenario::without_key)).await;
        for status in [SyncStatus::Synced, SyncStatus::Failed, SyncStatus::Synced] {
            it.world.perform(submit(status));
            it.world.run_for(SECOND * 2).await;
        }
        it.run_for(MINUTE * 6).await;

        let record = it.world.record(mirror_model::Kind::Listing, "7001:3");
        assert_eq!(record.state["status"], "success");
        assert_eq!(it.events()[2..], ["listing.submission correction"]);
        it.assert_ends_right(0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_still_forwards_to_the_mirror_causes_no_loop() {
    let mut it = Behind::mirror().await;
    for status in [SyncStatus::Failed, SyncStatus::Synced] {
        it.world.perform(submit(status));
        it.world.run_for(SECOND).await;
    }
    let mut forwarded = 0;
    for _ in 0..120 {
        it.run_for(SECOND * 10).await;
        let requests = it.receiver.requests.lock().unwrap()[forwarded..].to_vec();
        forwarded += requests.len();
        for request in requests {
            it.world.apply(request.event.to_string().as_bytes()).await;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
    assert!(forwarded <= 3, "{:?}", it.events());
    it.assert_ends_right(0).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_taken_after_a_later_one_is_followed_by_the_latest_state() {
    let mut it = Behind::mirror().await;
    *it.receiver.fails_on.lock().unwrap() = Some("incomplete");
    for status in [SyncStatus::Failed, SyncStatus::Synced] {
        it.world.perform(submit(status));
        it.run_for(MINUTE).await;
    }
    *it.receiver.fails_on.lock().unwrap() = None;
    it.run_for(MINUTE * 8).await;

    assert_eq!(it.events().last().unwrap(), "listing.submission correction");
    it.assert_ends_right(0).await;
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_ends_at_a_probe_leaves_the_receiver_on_the_latest_state() {
    let mut probes = 0;
    for seconds in [25, 50, 100, 200] {
        let mut it = Behind::mirror().await;
        let receiver = it.receiver.clone();
        *receiver.fails_on.lock().unwrap() = Some("");
        let id = it.world.perform(review(4, "First."));
        it.world.run_for(MINUTE).await;
        it.world.perform(edit_review(&id, 2, "Second."));
        tokio::join!(it.run_for(MINUTE * 12), async {
            tokio::time::sleep(SECOND * seconds).await;
            *receiver.fails_on.lock().unwrap() = None;
        });

        let first = receiver.requests.lock().unwrap()[0].event.to_string();
        probes += usize::from(first.contains("Second."));
        it.assert_ends_right(0).await;
    }
    assert!(probes > 0);
}

#[tokio::test(start_paused = true)]
async fn a_resend_and_a_replay_end_on_the_latest_state() {
    let mut it = Behind::mirror().await;
    let (id, first) = it.world.intercept(review(5, "Lovely."));
    let delivery = it.world.apply(&first).await;
    it.run_for(MINUTE * 6).await;
    it.world.perform(edit_review(&id, 1, "Stale."));
    it.run_for(MINUTE).await;

    // The receiver takes the first again, and drops the second as a repeat.
    it.relay.resend(&name(), it.imported_at).await.unwrap();
    it.run_for(MINUTE * 6).await;
    it.assert_ends_right(0).await;

    let replayed = it.world.mirror.replay(&delivery).await.unwrap();
    it.relay.feed().append_replayed(&replayed).await.unwrap();
    it.run_for(MINUTE * 6).await;
    assert_eq!(it.events().last().unwrap(), "interaction.review correction");
    it.assert_ends_right(0).await;
}

#[tokio::test(start_paused = true)]
async fn stand_ins_are_named_and_the_agency_is_kept() {
    let managed = Config {
        agency_account_id: Some(900),
        ..account()
    };
    let mut it = Behind::of(Scenario::backfilled_fast(managed, Settings::default()).await).await;
    it.world.perform(review(5, "Lovely."));
    it.world.perform_unannounced(set_phone("2025550199"));
    it.run_for(MINUTE * 30).await;

    let Request { headers, event } = it.last();
    assert_eq!(headers["x-mirror-assumed"], "data.source");
    assert_eq!(event["agency_account_id"], 900);
    assert_eq!(
        event["data"].to_string(),
        r#"{"changed_fields":["phone"],"source":"api"}"#
    );
    it.assert_ends_right(1).await;
}

#[tokio::test(start_paused = true)]
async fn an_event_that_lacks_an_id_is_counted_and_not_tried_again() {
    let mut it = Behind::mirror().await;
    it.world.perform_unannounced(post(&[7001]));
    it.world.sync(SyncScope::Everything).await;
    it.run_for(MINUTE * 30).await;

    assert_eq!(it.events(), ["local_post.created recovered"]);
    assert_eq!(it.last().headers["x-mirror-missing"], "data.post_item_id");
    assert_eq!(it.causes(), [Some(Cause::NoPostItemId)]);
    let row = it.relay.list().await.unwrap().remove(0);
    assert_eq!((row.refused_incomplete, row.waiting), (1, 0));
    assert_eq!(it.relay.problems().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_question_and_a_reply_that_is_not_posted_are_not_rebuilt() {
    let mut it = Behind::mirror().await;
    let id = it.world.perform(review(5, "Lovely."));
    let (location, interaction, age_ms) = (7001, Interaction::Question, 0);
    it.world.perform(Action::AddInteraction {
        location,
        interaction,
        age_ms,
    });
    let [failed, posted] =
        ["Thanks.", "Thank you."].map(|it_says| it.world.perform(queue_reply(&id, it_says)));
    it.run_for(MINUTE * 10).await;
    for (reply, status) in [
        (failed, ReplyStatus::Failed),
        (posted, ReplyStatus::Confirmed),
    ] {
        it.world
            .perform_unannounced(Action::SetReplyStatus { reply, status });
    }
    it.run_for(HOUR).await;

    assert_eq!(
        it.events(),
        ["interaction.review", "interaction.response recovered"]
    );
    assert_eq!(
        it.last().event["data"]["interaction"]["content"],
        "Thank you."
    );
    it.assert_ends_right(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_snapshot_has_its_averages_from_the_timeline() {
    let mut lossy = account();
    lossy.readings.overview_rating_is_all_time = true;
    lossy.faults.drop = 1.0;
    let mut it = Behind::of(Scenario::backfilled(lossy, Settings::default()).await).await;
    it.world.perform(review(2, "Dry."));
    it.world.run_for(DAY * 2).await;
    it.run_for(MINUTE).await;

    assert_eq!(it.last().event["data"]["average_rating"], 2.0);
    assert_eq!(it.causes(), []);
}

#[tokio::test(start_paused = true)]
async fn neither_a_quarantined_webhook_nor_one_from_before_the_first_is_lost() {
    let world = Scenario::backfilled_fast(account(), Settings::default()).await;
    world.perform_unannounced(review(4, "Before the switch."));
    world.run_for(MINUTE * 5).await;
    let (id, body) = world.intercept(review(3, "Garbled."));
    let garbled = String::from_utf8(body).unwrap().replace(&id, "not an id");
    world.apply(garbled.as_bytes()).await;
    world.run_for(MINUTE * 5).await;
    world.perform_unannounced(review(2, "Lost."));
    world.run_for(MINUTE * 5).await;

    let recovered = world
        .changes()
        .into_iter()
        .filter(|it| it.origin == Origin::Recovered);
    assert_eq!((recovered.count(), world.status().await.loss.lost), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_heals_in_silence_is_told_as_connected() {
    let mut it = Behind::mirror().await;
    let account = it.world.record(Kind::Connection, "7001:google").state["connected_account_id"]
        .as_str()
        .unwrap()
        .to_owned();
    it.world.perform(Action::ExpireCredentials {
        account: account.clone(),
    });
    it.run_for(HOUR * 2).await;
    assert_eq!(it.last().event["event"], "connection.reauth_required");

    it.world.perform(Action::Reauthorize { account });
    it.run_for(HOUR * 2).await;
    assert_eq!(it.last().event["event"], "connection.location_connected");
}

#[tokio::test(start_paused = true)]
async fn a_read_that_comes_long_after_its_webhooks_puts_the_receiver_right() {
    let mut it = Behind::mirror().await;
    let id = it.world.perform(review(4, "Fine."));
    it.run_for(MINUTE * 3).await;
    it.world.has_key = false;
    it.run_for(MINUTE).await;
    let (_, older) = it.world.intercept(edit_review(&id, 5, "Lovely."));
    it.world.perform(edit_review(&id, 1, "Stale."));
    it.run_for(MINUTE).await;
    it.world.apply(&older).await;
    it.run_for(MINUTE * 6).await;
    assert_eq!(it.causes(), [None]);

    it.world.has_key = true;
    it.run_for(MINUTE * 10).await;
    assert_eq!(it.events().last().unwrap(), "interaction.review correction");
    it.assert_ends_right(0).await;
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_is_lost_before_a_new_locations_late_first_read_is_told() {
    let mut it = Behind::mirror().await;
    (it.world.simulator()).fail_always("/locations", RestFault::ServerError(503));
    let name = "Example Bakery Harbour".into();
    let location = it.world.perform(Action::CreateLocation { name });
    it.run_for(MINUTE * 10).await;
    it.world.perform_unannounced(Action::EditLocation {
        location: location.parse().unwrap(),
        edit: LocationEdit::Phone("2025550199".into()),
    });
    it.world.simulator().heal();
    it.run_for(HOUR * 2).await;

    assert_eq!(
        it.events(),
        ["profile.created", "profile.updated correction"]
    );
    assert_eq!(it.causes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_lost_unlinking_names_the_account_that_only_a_webhook_has_shown() {
    let (location, platform) = (7001, Platform::Google);
    let (mut it, account) = Behind::with_a_new_account_for(location, platform).await;
    it.world.perform(Action::Link {
        location,
        account: account.clone(),
    });
    it.world
        .perform_unannounced(Action::Unlink { location, platform });
    it.run_for(MINUTE * 6).await;

    assert_eq!(it.last().event["data"]["connected_account_id"], account);
    assert_eq!(it.causes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_new_account_that_is_first_seen_broken_owes_its_stores_the_event() {
    let (location, platform) = (7001, Platform::Google);
    let (mut it, account) = Behind::with_a_new_account_for(location, platform).await;
    it.world.perform_unannounced(Action::Link {
        location,
        account: account.clone(),
    });
    it.world
        .perform_unannounced(Action::InvalidateCredentials { account });
    it.run_for(HOUR * 5).await;

    assert_eq!(it.last().event["event"], "connection.reauth_required");
    assert_eq!(it.causes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_overtakes_events_on_two_topics_is_followed_by_a_correction() {
    // The waits have jitter, so it takes some tries until the outage ends at the last event.
    for seconds in [25, 50, 100, 200].repeat(20) {
        let mut it = Behind::mirror().await;
        let receiver = it.receiver.clone();
        *receiver.fails_on.lock().unwrap() = Some("");
        it.world.perform(set_phone("2025550199"));
        for status in [Verification::Verified, Verification::Suspended] {
            it.world.run_for(MINUTE * 3).await;
            let location = 7001;
            it.world.perform_unannounced(Action::SetVerification {
                location,
                status: Verification::PendingVerification,
            });
            it.world
                .perform(Action::SetVerification { location, status });
        }
        tokio::join!(it.run_for(MINUTE * 12), async {
            tokio::time::sleep(SECOND * seconds).await;
            *receiver.fails_on.lock().unwrap() = None;
        });

        it.assert_ends_right(0).await;
        if it.events()[0].ends_with("failed") {
            return;
        }
    }
    panic!("no probe overtook both");
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_only_a_list_has_read_does_not_hide_the_next_one() {
    let mut account = account();
    account.readings.location_list_is_abridged = true;
    let mut it = Behind::of(Scenario::backfilled_fast(account, Settings::default()).await).await;
    (it.world.simulator()).fail_always("/locations-by-ids", RestFault::Status(403));
    it.world.perform(set_phone("2025550198"));
    it.run_for(HOUR * 2).await;
    it.world.perform_unannounced(set_phone("2025550199"));
    it.run_for(HOUR * 2).await;

    assert_eq!(it.events().last().unwrap(), "profile.updated recovered");
    assert_eq!(it.world.status().await.loss.lost, 1);
}

#[tokio::test(start_paused = true)]
async fn reordered_edits_that_rest_confirms_only_later_are_no_loss() {
    let mut it = Behind::mirror().await;
    (it.world.simulator()).fail_always("/reviewDetails", RestFault::Status(403));
    (it.world.simulator()).fail_always("/rollup_interactions", RestFault::ServerError(503));
    (it.world.simulator()).fail_always("/reviews", RestFault::ServerError(503));
    let (id, older) = it.world.intercept(review(5, "Lovely."));
    it.world.perform(edit_review(&id, 1, "Stale."));
    it.world.run_for(SECOND * 5).await;
    it.world.apply(&older).await;
    it.run_for(MINUTE * 20).await;
    it.world.simulator().heal();
    it.run_for(HOUR * 2).await;

    it.assert_ends_right(0).await;
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_is_applied_after_a_later_one_and_its_read_is_no_loss() {
    let mut it = Behind::mirror().await;
    let (_, older) = it.world.intercept(submit(SyncStatus::Synced));
    it.run_for(MINUTE * 6).await;
    let (held_at, (_, newer)) = (
        it.world.now(),
        it.world.intercept(submit(SyncStatus::Failed)),
    );
    it.run_for(SECOND * 10).await;
    it.world.apply(&older).await;
    let waiting = |it: &Behind| {
        it.world
            .record(Kind::Listing, "7001:3")
            .tracking
            .unannounced
    };
    while waiting(&it).is_none() {
        assert!(it.world.now() < held_at + HOUR);
        it.run_for(SECOND * 10).await;
    }
    it.world.apply_as_of(&newer, held_at).await;
    it.run_for(MINUTE * 6).await;

    it.assert_ends_right(0).await;
}

#[tokio::test(start_paused = true)]
async fn an_older_failure_that_a_wrong_clock_dates_later_is_followed_by_the_present_one() {
    let mut it = Behind::mirror().await;
    let (_, older) = it.world.intercept(submit(SyncStatus::Failed));
    it.world.run_for(MINUTE * 10).await;
    it.world.perform(submit(SyncStatus::CannotSubmit));
    it.run_for(MINUTE * 10).await;
    let present = it.last().event["error_message"].clone();
    it.world.apply_as_of(&older, it.world.now() + DAY).await;
    it.run_for(MINUTE * 10).await;

    assert_eq!(it.events().last().unwrap(), "listing.submission correction");
    let told = it.last().event["error_message"].clone();
    assert!(
        present
            .as_str()
            .unwrap()
            .starts_with(told.as_str().unwrap()),
        "{told}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_late_repeat_of_a_link_does_not_hide_that_its_account_has_broken_since() {
    let (location, platform) = (7001, Platform::Google);
    let (mut it, account) = Behind::with_a_new_account_for(location, platform).await;
    it.run_for(MINUTE * 10).await;
    let (_, link) = it.world.intercept(Action::Link {
        location,
        account: account.clone(),
    });
    it.world.apply(&link).await;
    it.run_for(MINUTE * 10).await;
    it.world.perform(Action::InvalidateCredentials {
        account: account.clone(),
    });
    it.run_for(MINUTE * 10).await;
    let before = it.world.changes_of(Kind::ConnectedAccount, &account);
    (it.world.simulator()).fail_always("/connected-accounts", RestFault::Status(403));
    it.world.apply(&link).await;
    it.run_for(MINUTE * 10).await;

    assert_eq!(
        it.world.changes_of(Kind::ConnectedAccount, &account),
        before
    );
    assert_eq!(it.last().event["event"], "connection.reauth_required");
}

#[tokio::test(start_paused = true)]
async fn a_gone_review_ends_on_its_edit_though_a_slow_clock_dated_that_first() {
    let mut it = Behind::mirror().await;
    let (id, first) = it.world.intercept(review(5, "Lovely."));
    let first_at = it.world.now();
    it.world.run_for(MINUTE).await;
    let (_, edit) = it.world.intercept(edit_review(&id, 1, "Stale."));
    it.world.perform(Action::DeleteReview { review: id });
    it.world.apply_as_of(&edit, first_at - DAY).await;
    it.world.apply_as_of(&first, first_at).await;
    it.run_for(MINUTE * 10).await;

    assert_eq!(it.last().event["data"]["interaction"]["content"], "Stale.");
}

#[tokio::test(start_paused = true)]
async fn a_lost_access_waits_for_the_account_whose_issue_may_have_changed() {
    let mut it = Behind::mirror().await;
    let (platform, account) = (Platform::Google, it.world.google_account());
    let lose_access = |location| Action::LoseListingAccess { location, platform };
    it.world.perform(lose_access(7002));
    it.run_for(MINUTE * 10).await;
    (it.world.simulator()).fail_always("/connected-accounts", RestFault::ServerError(503));
    (it.world).perform_unannounced(Action::InvalidateCredentials { account });
    it.world.perform(lose_access(7001));
    it.run_for(MINUTE * 10).await;
    it.world.simulator().heal();
    it.run_for(HOUR * 2).await;

    let changes = it.world.changes_of(Kind::Connection, "7001:google");
    let statuses = Vec::from_iter(changes.iter().map(|it| &it.after["status"]));
    assert_eq!(statuses, ["connected", "reauth_required"]);
}

#[tokio::test(start_paused = true)]
async fn the_list_replaces_a_claim_that_a_wrong_clock_has_dated_ahead() {
    let mut it = Behind::mirror().await;
    (it.world.simulator()).fail_always("/locations-by-ids", RestFault::Status(403));
    let location = 7001;
    let (_, archiving) = it.world.intercept(Action::ArchiveLocation { location });
    it.world.perform(Action::RestoreLocation { location });
    (it.world.apply_as_of(&archiving, it.world.now() + DAY * 7)).await;
    it.run_for(HOUR * 2).await;

    let record = it.world.record(Kind::Location, "7001");
    assert_eq!((record.deleted, record.tracking.pending), (false, None));
}

#[tokio::test(start_paused = true)]
async fn a_late_webhook_about_a_reply_does_not_hide_its_lost_archiving() {
    let mut it = Behind::mirror().await;
    let id = it.world.perform(review(5, "Lovely."));
    let (reply, posted) = it.world.intercept(reply(&id, "Thanks."));
    it.world.perform(Action::EditReply {
        reply: reply.clone(),
        content: "Thank you.".into(),
    });
    it.run_for(MINUTE * 10).await;
    it.world.apply(&posted).await;
    it.run_for(MINUTE * 10).await;
    let archiving = Action::ArchiveReply {
        reply: reply.clone(),
    };
    it.world.perform_unannounced(archiving);
    it.world.sync(SyncScope::Everything).await;
    it.run_for(MINUTE * 10).await;

    let last = it.world.changes_of(Kind::Reply, &reply).pop().unwrap();
    assert_eq!((last.deleted, last.origin), (true, Origin::Recovered));
}

#[tokio::test(start_paused = true)]
async fn a_break_that_is_lost_just_before_its_location_is_archived_is_told() {
    let mut config = account();
    config.readings.archiving = Archiving::Immediate;
    let mut it = Behind::of(Scenario::backfilled_fast(config, Settings::default()).await).await;
    let account = it.world.google_account();
    (it.world).perform_unannounced(Action::InvalidateCredentials { account });
    (it.world.simulator()).fail_always("/connected-accounts", RestFault::ServerError(503));
    it.world.perform(Action::ArchiveLocation { location: 7001 });
    it.run_for(MINUTE * 10).await;
    it.world.simulator().heal();
    it.run_for(HOUR * 2).await;

    let change = it.world.changes_of(Kind::Connection, "7001:google").pop();
    assert_eq!(change.unwrap().origin, Origin::Polled);
    let requests = it.receiver.requests.lock().unwrap();
    let is_it = |event: &Value| {
        event["event"] == "connection.reauth_required" && event["location_id"] == "7001"
    };
    assert!(requests.iter().any(|request| is_it(&request.event)));
}

#[tokio::test(start_paused = true)]
async fn an_older_failure_whose_wrong_date_has_since_passed_is_not_sent_again() {
    let mut it = Behind::mirror().await;
    let (_, older) = it.world.intercept(submit(SyncStatus::Failed));
    it.world.apply_as_of(&older, it.world.now() + HOUR).await;
    it.run_for(MINUTE * 10).await;
    let (_, newer) = it.world.intercept(submit(SyncStatus::CannotSubmit));
    let received_at = it.world.now();
    it.world.sync(SyncScope::Everything).await;
    it.run_for(HOUR * 2).await;
    it.world.apply_as_of(&newer, received_at).await;
    it.run_for(MINUTE * 10).await;

    assert_eq!(it.events().last().unwrap(), "listing.submission");
}

#[tokio::test(start_paused = true)]
async fn a_correction_whose_turn_comes_while_its_record_awaits_a_read_is_sent_after_that() {
    let mut account = account();
    account.readings.archiving = Archiving::Immediate;
    let mut it = Behind::of(Scenario::backfilled_fast(account, Settings::default()).await).await;
    let (location, status) = (7001, Verification::Suspended);
    it.world.perform(Action::ArchiveLocation { location });
    it.run_for(MINUTE * 6).await;
    *it.receiver.fails_on.lock().unwrap() = Some("verification");
    it.world.perform(Action::RestoreLocation { location });
    it.world
        .perform_unannounced(Action::SetVerification { location, status });
    it.run_for(HOUR * 2).await;

    (it.world.simulator()).fail_always("/locations", RestFault::ServerError(500));
    it.world.perform(set_phone("2025550199"));
    *it.receiver.fails_on.lock().unwrap() = None;
    it.run_for(HOUR * 3).await;
    it.world.simulator().heal();
    it.run_for(HOUR * 3).await;

    let correction = "connection.google_verification_failed correction".to_owned();
    assert!(it.events().contains(&correction), "{:?}", it.events());
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_that_a_slow_clock_dated_first_follows_the_retry_of_an_older_failure() {
    let mut it = Behind::mirror().await;
    *it.receiver.fails_on.lock().unwrap() = Some("incomplete");
    let (_, failed) = it.world.intercept(submit(SyncStatus::Failed));
    let failed_at = it.world.now() + MINUTE * 20;
    it.world.apply_as_of(&failed, failed_at).await;
    it.run_for(MINUTE * 3).await;
    let (location, site) = (7001, 3);
    it.world
        .perform(Action::CancelSubmission { location, site });
    it.run_for(MINUTE * 30).await;
    *it.receiver.fails_on.lock().unwrap() = None;
    it.run_for(HOUR * 2).await;

    assert_eq!(it.last().event["status"], "canceled");
}
