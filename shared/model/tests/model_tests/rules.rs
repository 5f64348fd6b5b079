//! The seven rules of `mirror_model::rules`, at their boundaries. Times are in seconds.

use mirror_model::{Absence, HOUR, Kind, Observation, Origin, Time, Work, rules};
use serde_json::{Value, json};

use crate::support::{Subject, at, key, object, sample};

fn review(rating: u8) -> Value {
    let interaction = json!({ "id": "a1", "rating": rating });
    json!({ "event": "interaction.review", "location_id": 7001, "data": { "interaction": interaction } })
}

fn stars(rating: u8) -> Value {
    json!({ "rating": rating })
}

/// A review that a webhook has just announced with four stars.
fn announced() -> Subject {
    let mut subject = Subject::of(&review(4));
    subject.receive(0, &review(4));
    subject
}

/// A record that REST showed long ago, with no change so far.
fn known(kind: Kind, id: &str, state: Value) -> Subject {
    let mut subject = Subject::new(key(kind, id));
    let seen = Observation::new(key(kind, id), "7001".parse().ok(), object(state));
    subject.observe(at(-1000), &seen);
    subject.changes.clear();
    subject
}

fn known_review() -> Subject {
    known(Kind::Review, "a1", stars(5))
}

#[test]
fn a_new_record_is_published_by_its_first_read() {
    let mut subject = announced();
    assert_eq!(subject.record().work(), Some((Work::Held, at(30).next())));
    assert!(subject.changes.is_empty() && !subject.record().confirmed());
    subject.read(31, stars(4));
    assert_eq!(subject.history(), ["created by webhook"]);
    assert_eq!(subject.changes[0].events, ["interaction.review"]);
    assert!(subject.record().confirmed());
    assert_eq!(subject.record().work(), None);
}

#[test]
fn an_event_leaves_only_a_note_once_rest_has_spoken() {
    let mut subject = known_review();
    subject.receive(0, &review(1));
    assert_eq!((subject.state(), subject.changes.len()), (stars(5), 0));
    assert_eq!(subject.record().notes["interaction.review"], review(1));
    assert_eq!(subject.record().work().unwrap().0, Work::Pending);
    assert!(!subject.record().confirmed());
}

#[test]
fn of_two_notes_the_later_receipt_wins_and_a_repeat_writes_nothing() {
    let mut subject = Subject::of(&review(1)).without_api_key();
    subject.receive(10, &review(1));
    assert!(!subject.receive(5, &review(2)));
    assert!(!subject.receive(10, &review(1)));
    assert_eq!(subject.state(), stars(1));
}

#[test]
fn two_notes_of_one_instant_end_the_same_in_either_order() {
    let [one, other] = [[1, 2], [2, 1]].map(|ratings| {
        let mut subject = Subject::of(&review(1)).without_api_key();
        for rating in ratings {
            subject.receive(10, &review(rating));
        }
        subject.state()
    });
    assert_eq!(one, other);
}

#[test]
fn a_message_that_is_redelivered_after_its_read_asks_for_no_other() {
    let mut subject = announced();
    subject.read(31, stars(4));
    assert!(!subject.receive(0, &review(4)));
    assert!(subject.record().confirmed());
}

#[test]
fn an_older_event_fills_in_what_a_newer_one_lacks() {
    let mut older = review(2);
    older["data"]["interaction"]["author_name"] = "Sam".into();
    let mut subject = Subject::of(&older).without_api_key();
    subject.receive(10, &review(1));
    subject.receive(5, &older);
    assert_eq!(
        subject.state(),
        json!({ "rating": 1, "author_name": "Sam" })
    );
}

#[test]
fn an_event_from_before_the_last_read_fills_in_nothing() {
    let mut older = review(2);
    older["data"]["interaction"]["title"] = "Dry".into();
    let mut subject = known_review().without_api_key();
    subject.receive(-2000, &review(1));
    subject.receive(-3000, &older);
    assert_eq!(subject.state(), stars(5));
}

#[test]
fn created_never_replaces_a_later_stage() {
    let [created, published] =
        ["local_post.created", "local_post.published"].map(|n| sample(n, &[]));
    let mut by_event = Subject::of(&created).without_api_key();
    by_event.receive(0, &published);
    let by_read = known(
        Kind::LocalPost,
        "3002:7001",
        json!({ "status": "published" }),
    );
    for mut post in [by_event, by_read.without_api_key()] {
        post.receive(10, &created);
        assert_eq!(post.state()["status"], "published");
        assert_eq!(post.state()["post_type"], "STANDARD");
    }
}

#[test]
fn failures_of_a_social_post_are_merged_by_channel() {
    let item = |platform, reason| json!({ "platform": platform, "reason": reason });
    let failure = |item| sample("social_post.failed", &[("/data/items", json!([item]))]);
    let mut post = Subject::of(&failure(json!({}))).without_api_key();
    post.receive(10, &failure(item("twitter", "first")));
    post.receive(20, &failure(item("twitter", "second")));
    post.receive(5, &failure(item("facebook", "late")));
    let items = json!([item("facebook", "late"), item("twitter", "second")]);
    assert_eq!(post.state()["items"], items);
}

/// A post's items once the channels on `published` have succeeded, and then those on `failed` have
/// failed. The channels are numbered from 1, and `None` is one without an id.
fn channels_after(published: &[&str], failed: &[&str]) -> Vec<(Option<u32>, String)> {
    let event = |name, items: Vec<Value>| {
        let post = json!("00000000-0000-4000-8000-000000000601");
        sample(
            name,
            &[("/data/post_id", post), ("/data/items", json!(items))],
        )
    };
    let successes = published.iter().zip(1..).map(|(platform, number)| {
        let id = format!("00000000-0000-4000-8000-{number:012}");
        json!({ "platform": platform, "status": "success", "connected_account_id": id })
    });
    let failures = (failed.iter()).map(|it| json!({ "platform": it, "status": "failed" }));
    let published = event("social_post.published", successes.collect());
    let mut post = Subject::of(&published).without_api_key();
    post.receive(10, &published);
    post.receive(20, &event("social_post.failed", failures.collect()));
    let channel = |item: &Value| {
        let id = item["connected_account_id"].as_str();
        let number = id.map(|id| id[24..].parse().unwrap());
        (number, item["status"].as_str().unwrap().to_owned())
    };
    let state = post.state();
    Vec::from_iter(state["items"].as_array().unwrap().iter().map(channel))
}

#[test]
fn a_failed_channel_keeps_its_id_if_it_is_the_only_one_on_its_platform() {
    assert_eq!(
        channels_after(&["facebook", "twitter"], &["twitter"]),
        [(Some(1), "success".into()), (Some(2), "error".into())]
    );
    assert_eq!(
        channels_after(&["facebook", "facebook"], &["facebook"]),
        [(Some(2), "success".into()), (None, "error".into())]
    );
}

#[test]
fn two_failures_on_one_platform_are_both_kept() {
    assert_eq!(
        channels_after(&["facebook", "facebook"], &["facebook", "facebook"]),
        [(None, "error".into()), (None, "error".into())]
    );
}

#[test]
fn a_read_clears_with_null_and_leaves_alone_what_it_omits() {
    let state = json!({ "rating": 5, "title": "Fine", "content": "Rye" });
    let mut subject = known(Kind::Review, "a1", state.clone());
    assert!(!subject.read(0, json!({ "rating": 5, "source": null })));
    subject.read(0, json!({ "title": null }));
    assert_eq!(subject.state(), json!({ "rating": 5, "content": "Rye" }));
    let change = &subject.changes[0];
    assert_eq!(change.changed, ["title"]);
    assert_eq!((change.version, &change.before), (2, &Some(object(state))));
}

#[test]
fn a_read_within_the_lag_of_the_last_only_asks_for_another() {
    let mut subject = known_review();
    subject.read(0, stars(3));
    subject.read(30, stars(5));
    assert_eq!(subject.state(), stars(3));
    let due = subject.pending().due;
    assert_eq!(due, at(30).next());
    subject.observe(
        due,
        &Observation::new(subject.key.clone(), None, object(stars(1))),
    );
    assert_eq!(subject.state(), stars(1));
    assert!(subject.record().confirmed());
}

#[test]
fn a_read_within_the_lag_of_a_claim_does_not_replace_it() {
    let mut subject = announced();
    subject.read(30, stars(5));
    assert_eq!((subject.state(), subject.changes.len()), (stars(4), 0));
}

#[test]
fn a_read_that_agrees_is_final_only_after_the_lag() {
    let mut subject = known_review();
    subject.receive(0, &review(5));
    assert!(!subject.read(30, stars(5)));
    subject.read(31, stars(5));
    assert!(subject.record().confirmed() && subject.changes.is_empty());
}

#[test]
fn a_read_that_disagrees_is_final_only_after_the_settle_time() {
    let mut subject = known_review();
    subject.receive(0, &review(1));
    for second in [31, 95] {
        subject.read(second, stars(5));
        assert_eq!(subject.pending().due, at(95).next());
    }
    subject.read(96, stars(5));
    assert!(subject.record().confirmed());
    // REST was slower than it should be, but the webhook did come.
    subject.read(1000, stars(2));
    subject.read(2000, stars(1));
    subject.read(3000, stars(3));
    subject.read(4000, stars(1));
    let origins = Vec::from_iter(subject.changes.iter().map(|c| c.origin.to_string()));
    assert_eq!(origins, ["recovered", "webhook", "recovered", "recovered"]);
}

#[test]
fn a_field_that_rest_has_cleared_is_not_brought_back_by_the_claim() {
    let mut subject = announced();
    subject.read(96, json!({ "rating": null }));
    assert_eq!(subject.state(), json!({}));
}

#[test]
fn an_event_that_may_hide_others_is_read_again_at_its_settle_time() {
    let payload = sample("profile.updated", &[]);
    let mut subject = Subject::of(&payload);
    subject.receive(0, &payload);
    for second in [31, 95] {
        subject.read(second, json!({}));
        assert_eq!(subject.pending().due, at(95).next());
    }
    subject.read(96, json!({}));
    assert!(subject.record().confirmed());
}

#[test]
fn a_claim_that_the_by_id_route_cannot_check_waits_an_hour_for_the_list() {
    let mut location = known(Kind::Location, "7001", json!({ "name": "Bakery" }));
    location.receive(0, &sample("connection.google_verification_verified", &[]));
    let partial = Observation {
        completed_by: Some("locations"),
        ..Observation::new(location.key.clone(), None, object(json!({})))
    };
    for (second, due) in [
        (31, at(95).next()),
        (96, at(96) + HOUR),
        (200, at(96) + HOUR),
    ] {
        location.observe(at(second), &partial);
        assert_eq!(location.pending().due, due);
    }
    assert!(location.changes.is_empty());
    location.observe(at(96) + HOUR, &partial);
    assert_eq!(location.state()["google_verification_status"], "verified");
    assert!(location.record().confirmed());
}

#[test]
fn a_rejected_verification_that_a_late_list_shows_in_a_finer_word_is_no_lost_webhook() {
    let status = |word| json!({ "google_verification_status": word });
    for (word, origin) in [
        ("duplicate", Origin::Webhook),
        ("suspended", Origin::Webhook),
        ("verified", Origin::Recovered),
    ] {
        let mut location = known(Kind::Location, "7001", status("under_review"));
        let here = [("/location_id", json!("7001"))];
        location.receive(0, &sample("connection.google_verification_failed", &here));
        let partial = Observation {
            completed_by: Some("locations"),
            ..Observation::new(location.key.clone(), None, object(json!({})))
        };
        location.observe(at(96), &partial);
        location.observe(at(96) + HOUR, &partial);
        assert!(location.record().confirmed());

        location.read(9000, status(word));
        assert_eq!(location.changes.last().unwrap().origin, origin, "{word}");
    }
}

#[test]
fn an_event_that_was_overtaken_does_not_make_another_look_lost() {
    let active =
        |name, word| json!({ "name": name, "archived": false, "google_verification_status": word });
    let mut location = known(Kind::Location, "7001", active("Bakery", "under_review"));
    let here = [("/location_id", json!("7001"))];
    location.receive(0, &sample("connection.google_verification_verified", &here));
    // It is restored, with no webhook, before any read.
    location.receive(1, &sample("profile.deleted", &here));
    let partial = Observation {
        completed_by: Some("locations"),
        ..Observation::new(
            location.key.clone(),
            None,
            object(json!({ "archived": false })),
        )
    };
    location.observe(at(97), &partial);
    location.observe(at(97) + HOUR, &partial);
    assert!(location.record().confirmed());

    location.read(8000, active("Cafe", "under_review"));
    location.read(9000, active("Cafe", "verified"));
    location.read(10_000, active("Bistro", "verified"));
    let origins = Vec::from_iter(location.changes.iter().map(|change| change.origin));
    assert_eq!(
        origins,
        [Origin::Recovered, Origin::Webhook, Origin::Recovered]
    );
}

#[test]
fn a_snapshot_replaces_the_overview_and_never_the_reverse() {
    let snapshot = sample("review_analytics.daily_snapshot", &[]);
    let overview = json!({ "status": "overview", "total_reviews": 9 });
    let mut stats = Subject::of(&snapshot);
    stats.read(0, overview.clone());
    stats.receive(1, &snapshot);
    assert!(!stats.read(1000, overview));
    assert_eq!(stats.state()["total_reviews"], 1);
    assert_eq!(stats.changes[1].events, ["review_analytics.daily_snapshot"]);
    assert!(stats.record().confirmed());
}

#[test]
fn absence_deletes_nothing_that_rest_has_yet_to_show() {
    let mut subject = announced();
    subject.miss(95, Absence::NotFound);
    assert_eq!(subject.pending().due, at(95).next());
    subject.miss(96, Absence::NotFound);
    assert_eq!(subject.history(), ["created by webhook"]);
    assert!(!subject.record().deleted && !subject.record().confirmed());
}

#[test]
fn absence_is_believed_at_the_second_look_or_once_rest_has_shown_the_record() {
    let mut unseen = announced();
    unseen.miss(96, Absence::NotFound);
    unseen.miss(200, Absence::NotFound);
    assert!(unseen.record().deleted);

    let mut seen = known_review();
    seen.receive(0, &review(1));
    seen.miss(96, Absence::NotFound);
    assert!(seen.record().deleted);
}

#[test]
fn absence_bears_out_a_deletion_whose_webhook_overtook_an_earlier_one() {
    let deleted = sample("local_post.deleted", &[]);
    let post_id = deleted["data"]["post_id"].clone();
    let published = sample("local_post.published", &[("/data/post_id", post_id)]);
    let mut post = Subject::of(&deleted);
    post.receive(0, &deleted);
    assert!(post.receive(1, &published) && !post.record().deleted);
    post.miss(97, Absence::NotFound);
    assert_eq!(post.history(), ["deleted by webhook"]);
}

#[test]
fn a_channel_that_is_announced_late_goes_with_its_archived_brand() {
    let connected = sample("social_connection.connected", &[]);
    for is_archived in [false, true] {
        let mut channel = Subject::of(&connected);
        channel.receive(0, &connected);
        channel.cause.parent_is_dormant = is_archived;
        channel.miss(96, Absence::NotFound);
        assert_eq!(channel.record().deleted, is_archived);
    }
}

#[test]
fn deleted_is_a_flag_that_a_later_read_lifts() {
    let mut subject = known_review();
    subject.read(0, stars(3));
    subject.miss(30, Absence::NotFound);
    assert!(!subject.record().deleted);
    subject.miss(31, Absence::NotFound);
    assert!(subject.record().deleted && subject.record().is_dormant());
    assert!(!subject.miss(32, Absence::NotFound));
    subject.read(100, stars(3));
    assert!(!subject.record().deleted);
    assert_eq!(
        subject.history()[1..],
        ["deleted by polled", "updated by polled"]
    );
    assert_eq!(subject.changes[2].changed, ["deleted"]);
}

#[test]
fn what_the_vendor_has_archived_is_flagged_deleted() {
    for (kind, state, is_deleted) in [
        (Kind::Location, json!({ "archived": true }), true),
        (Kind::Location, json!({ "archived": false }), false),
        (Kind::Brand, json!({ "archived": true }), true),
        (Kind::Brand, json!({ "archived": false }), false),
        (Kind::SocialChannel, json!({ "status": "archived" }), true),
        (Kind::SocialChannel, json!({ "status": "connected" }), false),
    ] {
        let subject = known(kind, "1", state.clone());
        assert_eq!(subject.record().deleted, is_deleted, "{kind} {state}");
    }
}

#[test]
fn a_claim_stands_where_rest_cannot_answer() {
    let mut subject = known_review();
    subject.receive(0, &review(1));
    subject.miss(96, Absence::Unanswerable);
    assert_eq!(subject.state(), stars(1));
    assert_eq!(subject.history(), ["updated by webhook"]);
}

#[test]
fn a_claim_that_a_read_has_refuted_does_not_stand_when_rest_stops_answering() {
    let mut subject = known_review();
    let held = subject.state();
    subject.receive(0, &review(1));
    subject.read(31, held.clone());
    subject.miss(96, Absence::Unanswerable);
    assert_eq!(subject.state(), held);
    assert_eq!(subject.history(), [""; 0]);
}

#[test]
fn an_edit_whose_read_was_refused_is_no_lost_webhook_when_a_sweep_finds_it() {
    let mut subject = known(Kind::Location, "7001", json!({ "name": "Old" }));
    subject.receive(
        0,
        &json!({ "event": "profile.updated", "location_id": "7001", "data": {} }),
    );
    subject.miss(96, Absence::Unanswerable);
    subject.read(3600, json!({ "name": "New" }));
    subject.read(7200, json!({ "name": "Newer" }));
    assert_eq!(
        subject.history(),
        ["updated by webhook", "updated by recovered"]
    );
}

#[test]
fn an_edit_that_the_first_route_cannot_show_is_no_lost_webhook_when_another_does() {
    let mut subject = known(
        Kind::Location,
        "7001",
        json!({ "name": "Same", "tagline": "Old" }),
    );
    subject.receive(
        0,
        &json!({ "event": "profile.updated", "location_id": "7001", "data": {} }),
    );
    subject.read(96, json!({ "name": "Same" }));
    subject.read(200, json!({ "name": "Same", "tagline": "New" }));
    assert_eq!(subject.history(), ["updated by webhook"]);
}

#[test]
fn a_read_that_bears_out_a_standing_claim_takes_its_place() {
    let mut subject = known_review();
    subject.receive(0, &review(1));
    subject.miss(96, Absence::Unanswerable);
    assert!(subject.record().tracking.claimed_at.is_some());
    subject.read(200, stars(1));
    assert_eq!(subject.record().tracking.claimed_at, None);
}

#[test]
fn a_reply_that_goes_with_its_review_is_no_lost_webhook() {
    for (absence, history) in [
        (Absence::NotFound, "deleted by polled"),
        (Absence::Removed, "deleted by recovered"),
    ] {
        let mut reply = known(Kind::Reply, "b1", json!({ "parent_id": "a1" }));
        reply.miss(0, absence);
        assert_eq!(reply.history(), [history]);
    }
}

#[test]
fn a_failed_read_is_put_off_longer_each_time_and_holds_back_no_new_record() {
    let mut subject = announced();
    let mut fail = |second| {
        subject.apply(at(second), |r, context| {
            rules::record_failure(r?, "down", context)
        });
        (subject.pending().due, subject.changes.len())
    };
    assert_eq!(fail(31), (at(33), 0));
    assert_eq!(fail(33), (at(41), 0));
    assert_eq!(fail(95), (at(95).next(), 0));
    assert_eq!(fail(96), (at(224), 1));
    let waits = [0; 3].map(|_| fail(1000).0);
    assert_eq!(waits, [at(1512), at(3048), at(4600)]);
    subject.apply(at(1001), |r, context| rules::request_read(r?, context));
    let pending = subject.pending();
    assert_eq!((pending.due, pending.failures), (at(1001).next(), 0));
    assert_eq!((pending.ready, pending.settle), (at(1001), at(1001)));
    assert_eq!(pending.events.len(), 1);
}

#[test]
fn a_new_record_is_announced_once_no_read_has_come_or_can() {
    let announce = |subject: &mut Subject, second| {
        subject.apply(at(second), |r, context| {
            rules::announce_overdue(r?, context)
        })
    };
    let mut subject = announced();
    assert_eq!(
        [95, 96, 97].map(|s| announce(&mut subject, s)),
        [false, true, false]
    );
    assert!(announce(&mut announced().without_api_key(), 1));

    let mut parked = announced();
    parked.apply(at(1), |r, context| rules::park(r?, context));
    assert_eq!((parked.pending().due, parked.changes.len()), (Time::MAX, 1));
}

#[test]
fn a_records_changes_stay_in_order_when_a_clock_is_behind() {
    let mut subject = Subject::of(&review(1)).without_api_key();
    subject.receive(10, &review(1));
    subject.apply(at(0), |r, context| {
        let event = crate::support::decoded(&review(2));
        rules::apply_event(r, &event.keys()[0], (&event, at(11)), false, context)
    });
    let ids = Vec::from_iter(subject.changes.iter().map(|change| change.log_id()));
    assert_eq!(
        ids,
        [
            "2026-03-02T12:00:10.000Z_review_a1_1",
            "2026-03-02T12:00:10.001Z_review_a1_2"
        ]
    );
}

#[test]
fn what_is_erased_stays_out_of_state_notes_and_changes() {
    let payload = sample("interaction.review", &[]);
    let mut subject = Subject::of(&payload).without_api_key();
    subject.receive(0, &payload);
    subject.changes.clear();
    subject.apply(at(1), |r, context| rules::erase(r?, context));
    subject.receive(2, &payload);
    subject.read(100, json!({ "author_name": "Sam", "rating": 2 }));
    assert_eq!(
        subject.history(),
        ["updated by erasure", "updated by webhook"]
    );
    assert_eq!(subject.state()["rating"], 2);
    let all = json!([subject.record(), subject.changes]).to_string();
    assert!(!all.contains("Sam") && !all.contains("rye"), "{all}");
    let note = &subject.record().notes["interaction.review"];
    assert_eq!(note["data"]["interaction"]["rating"], 4);
}

#[test]
fn erasing_a_review_that_is_held_for_its_first_read_does_not_publish_it() {
    let payload = sample("interaction.review", &[]);
    let mut subject = Subject::of(&payload);
    subject.receive(0, &payload);
    subject.apply(at(1), |r, context| rules::erase(r?, context));
    assert!(subject.record().tracking.erased);
    assert_eq!(subject.changes, []);
}

#[test]
fn a_review_edited_to_have_no_text_loses_its_text_even_without_a_key() {
    let with = |rating: u8, content: Value| {
        let edits = [
            ("/data/interaction/rating", rating.into()),
            ("/data/interaction/content", content),
        ];
        sample("interaction.review", &edits)
    };
    let mut absent = with(5, Value::Null);
    absent["data"]["interaction"]
        .as_object_mut()
        .unwrap()
        .remove("content");
    for edit in [with(5, Value::Null), absent] {
        for order in [[0, 1], [1, 0]] {
            let events = [with(3, "Cold.".into()), edit.clone()];
            let mut review = Subject::of(&edit).without_api_key();
            for index in order {
                review.receive(index as i64, &events[index]);
            }
            assert_eq!(
                (&review.state()["rating"], review.record().text("content")),
                (&json!(5), None)
            );
        }
    }
}

#[test]
fn a_lagging_replica_does_not_move_a_review_back_to_its_former_location() {
    let mut review = Subject::new(key(Kind::Review, "a1"));
    for (second, location, expected) in [
        (0, "1", "1"),
        (100, "2", "2"),
        (110, "1", "2"),
        (140, "1", "1"),
    ] {
        let seen = Observation::new(review.key.clone(), location.parse().ok(), object(json!({})));
        review.observe(at(second), &seen);
        assert_eq!(
            review.record().location_id,
            expected.parse().ok(),
            "at {second}"
        );
    }
}

#[test]
fn the_first_value_of_a_field_added_since_format_1_is_backfill_and_a_later_one_is_not() {
    let mut location = Subject::new(key(Kind::Location, "1"));
    location.read(0, json!({ "name": "A", "plan_name": "Launch" }));
    location.read(100, json!({ "tagline": "Fresh", "videos": null }));
    location.read(200, json!({ "more_hours": [1], "plan_name": "Growth" }));
    location.read(300, json!({ "videos": ["v"] }));
    location.read(400, json!({ "tagline": "Warm" }));
    assert_eq!(
        location.history()[1..],
        [
            "updated by backfill",
            "updated by polled",
            "updated by recovered",
            "updated by recovered"
        ]
    );
    assert_eq!(location.changes[2].changed, ["more_hours", "plan_name"]);
}

#[test]
fn erasure_covers_what_the_business_noted_about_a_review_and_its_reply() {
    for (kind, fields) in [
        (
            Kind::Review,
            json!({ "notes": "Ann", "flagged_reason": "Ann" }),
        ),
        (
            Kind::Reply,
            json!({ "remarks": "Ann", "responded_by": 7, "responded_with": "Ann" }),
        ),
    ] {
        let mut record = Subject::new(key(kind, "a1"));
        record.read(0, fields.clone());
        record.apply(at(1), |stored, context| rules::erase(stored?, context));
        record.read(100, fields);
        assert_eq!(record.state(), json!({}));
    }
}
