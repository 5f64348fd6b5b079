//! The cheap questions that stand in for reading everything, and what happens without each.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, Record, WEEK};
use mirror_pipeline::SyncScope;
use vendor_simulator::{
    Action, Cap, Config, Interaction, LastRespondedOrder, Readings, ReviewCounts, ReviewTimeline,
    SortOrder,
};

use crate::harness::actions::{edit_review, queue_reply, reply, review, submit};
use crate::harness::{Scenario, account, only};

/// 600 reviews in pages of four, so that a full pass takes over 150 calls.
async fn many_reviews(readings: Readings) -> Scenario {
    let account = Config {
        reviews_per_location: 300,
        page_size: Cap::Truncate(4),
        plan: vendor_simulator::Plan::per_minute(1_000),
        readings,
        ..account()
    };
    Scenario::backfilled(account, only("reviews")).await
}

/// Rated reviews that are over a year old and can be answered, in no order of date.
fn old_reviews(world: &Scenario, responded: bool) -> Vec<Record> {
    let a_year_ago = (world.now() - DAY * 365).to_string();
    let mut records = world.records();
    records.retain(|it| {
        it.date().is_some_and(|date| *date < *a_year_ago)
            && it.state.contains_key("rating")
            && it.state["can_respond"] == true
            && it.state["responded"] == responded
    });
    records
}

fn late_review(age: std::time::Duration) -> Action {
    Action::AddInteraction {
        location: 7001,
        interaction: Interaction::Review,
        age_ms: age.as_millis() as i64,
    }
}

/// One of each change that a count shows.
fn change_old_reviews(world: &Scenario) {
    let (answered, unanswered) = (old_reviews(world, true), old_reviews(world, false));
    let review = answered[0].key.id.clone();
    world.perform_unannounced(Action::DeleteReview { review });
    let rating = if answered[1].state["rating"] == 1 {
        2
    } else {
        1
    };
    world.perform_unannounced(edit_review(&answered[1].key.id, rating, "Worse now."));
    world.perform_unannounced(reply(&unanswered[0].key.id, "Thank you."));
}

async fn last_full_pass(world: &Scenario) -> Option<mirror_model::Time> {
    world.sweep("all_reviews").await.last_complete_at
}

#[tokio::test(start_paused = true)]
async fn counts_find_changes_to_old_reviews_without_a_full_pass() {
    for end_date_is_exclusive in [false, true] {
        let world = many_reviews(Readings {
            end_date_is_exclusive,
            ..Readings::default()
        })
        .await;
        let imported_at = last_full_pass(&world).await;
        change_old_reviews(&world);

        let calls = world.run_for(HOUR * 25).await.calls;

        world.assert_equals_the_vendor().await;
        assert_eq!(last_full_pass(&world).await, imported_at);
        // The frequent sweeps take 125 of these.
        assert!(calls < 200, "{calls}");
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_shortcut_the_full_sweep_is_daily_again() {
    type TurnOff = fn(&mut Readings);
    let without: [(&str, TurnOff); 5] = [
        ("review_counts", |it| {
            it.review_counts = ReviewCounts::Missing
        }),
        ("review_counts", |it| {
            it.review_counts = ReviewCounts::Unfiltered
        }),
        ("review_counts", |it| it.review_dates_are_local = true),
        ("recent_replies", |it| {
            it.last_responded_order = LastRespondedOrder::Refused
        }),
        ("recent_replies", |it| {
            it.last_responded_order = LastRespondedOrder::Ignored
        }),
    ];
    for (shortcut, turn_off) in without {
        let mut readings = Readings::default();
        turn_off(&mut readings);
        let world = many_reviews(readings.clone()).await;
        change_old_reviews(&world);

        world.run_for(HOUR * 25).await;

        world.assert_equals_the_vendor().await;
        assert!(world.status().await.healthy, "{readings:?}");
        // In a sparse account, days that are a few hours off can still lead to the right page.
        if !readings.review_dates_are_local {
            assert!(
                world.sweep(shortcut).await.fell_back.is_some(),
                "{readings:?}"
            );
            assert_eq!(
                world.sweep("all_reviews").await.every_seconds,
                DAY.as_secs()
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn new_review_is_found_whatever_its_date() {
    let small = Config {
        page_size: Cap::Truncate(2),
        ..account()
    };
    for world in [
        many_reviews(Readings::default()).await,
        Scenario::backfilled(small, only("reviews")).await,
    ] {
        world.run_for(MINUTE * 20).await;
        let id = world.perform_unannounced(late_review(DAY * 2000));

        world.run_for(MINUTE * 17).await;

        assert_eq!(
            world.changes_of(Kind::Review, &id)[0].origin,
            Origin::Recovered
        );
    }
}

/// 1,000 reviews, so that a full pass takes over 200 calls.
async fn large_account() -> Scenario {
    let account = Config {
        reviews_per_location: 500,
        page_size: Cap::Truncate(4),
        plan: vendor_simulator::Plan::per_minute(1_000),
        ..account()
    };
    Scenario::backfilled(account, only("reviews")).await
}

#[tokio::test(start_paused = true)]
async fn large_account_lists_the_last_days_before_it_counts() {
    for (age, needs_counts) in [(DAY * 2, false), (DAY * 2000, true)] {
        let world = large_account().await;
        for hours in 3..11 {
            world.perform(late_review(HOUR * hours));
        }
        world.run_for(HOUR).await;
        let (start, id) = (world.now(), world.perform_unannounced(late_review(age)));

        world.run_for(MINUTE * 17).await;

        assert_eq!(world.changes_of(Kind::Review, &id).len(), 1);
        let has_counted = !world.calls("ratingFilters", start).is_empty();
        assert_eq!(has_counted, needs_counts);
    }
}

#[tokio::test(start_paused = true)]
async fn recent_deletion_needs_no_search_by_date() {
    let world = many_reviews(Readings::default()).await;
    let review = world.perform(late_review(DAY * 10));
    world.run_for(HOUR).await;
    let start = world.now();
    world.perform_unannounced(Action::DeleteReview { review });

    world.run_for(HOUR * 25).await;

    world.assert_equals_the_vendor().await;
    assert_eq!(world.calls("startDate", start), []);
}

#[tokio::test(start_paused = true)]
async fn counts_take_in_changes_of_the_same_instant() {
    let world = many_reviews(Readings::default()).await;
    for review in old_reviews(&world, true).into_iter().take(3) {
        let review = review.key.id;
        world.perform_unannounced(Action::DeleteReview { review });
    }
    let start = world.now();

    world.run_for(HOUR * 25).await;

    world.assert_equals_the_vendor().await;
    // A deletion that the mirror's count had missed would be looked for again among the answered.
    assert_eq!(world.calls("responseStatus", start).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn additional_listing_is_read_in_one_call() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    let start = world.now();
    world.perform(submit(vendor_simulator::SyncStatus::Synced));

    world.run_for(MINUTE * 10).await;

    world.assert_equals_the_vendor().await;
    assert_eq!(world.calls("listingType=additional", start).len(), 1);
    assert_eq!(world.calls("listingType=premium", start), []);
}

#[tokio::test(start_paused = true)]
async fn watch_on_queued_replies_finds_a_new_status_within_its_hour() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let answered = world.perform(review(5, "Lovely."));
    let queued = world.perform(queue_reply(&answered, "Thank you."));
    world.run_for(MINUTE * 80).await;
    let (reply, status) = (queued.clone(), vendor_simulator::ReplyStatus::Confirmed);
    world.perform_unannounced(Action::SetReplyStatus { reply, status });
    let start = world.now();

    world.run_for(HOUR).await;

    assert_eq!(world.calls("reviewDetails", start).len(), 1);
    assert_eq!(
        world.record(Kind::Reply, &queued).state["status"],
        "confirmed"
    );
}

#[tokio::test(start_paused = true)]
async fn text_is_recovered_in_a_day_if_it_is_recent_and_in_a_week_if_not() {
    let world = many_reviews(Readings::default()).await;
    let recent = world.perform(late_review(DAY * 25));
    let recent_reply = world.perform(reply(&old_reviews(&world, false)[0].key.id, "Thanks."));
    let status = vendor_simulator::ReplyStatus::Confirmed;
    let reply = recent_reply.clone();
    world.perform(Action::SetReplyStatus { reply, status });
    world.run_for(HOUR * 25).await;
    let old = old_reviews(&world, true).remove(0).key.id;
    for id in [&recent, &old] {
        let rating = world.record(Kind::Review, id).state["rating"].as_u64();
        world.perform_unannounced(edit_review(id, rating.unwrap() as u8, "Reworded."));
    }
    world.perform_unannounced(Action::EditReply {
        reply: recent_reply.clone(),
        content: "Reworded.".into(),
    });
    let is_reworded = |kind, id| world.record(kind, id).text("content") == Some("Reworded.");

    world.run_for(DAY).await;
    assert!(is_reworded(Kind::Review, &recent) && is_reworded(Kind::Reply, &recent_reply));
    assert!(!is_reworded(Kind::Review, &old));

    world.run_for(WEEK - DAY * 2).await;
    world.assert_equals_the_vendor().await;
    assert!(world.status().await.healthy);
}

#[tokio::test(start_paused = true)]
async fn counts_do_not_get_round_the_guard_against_mass_disappearance() {
    let world = many_reviews(Readings::default()).await;
    for review in world.ids(Kind::Review).into_iter().take(200) {
        world.perform_unannounced(Action::DeleteReview { review });
    }

    let report = world.run_for(HOUR * 25).await;

    assert!(report.mass_disappearance);
    world.assert_nothing_was_deleted();
}

#[tokio::test(start_paused = true)]
async fn bulk_edit_reads_the_listings_of_edited_locations_only() {
    let world = Scenario::backfilled(account(), only("listings")).await;
    world.sync(mirror_pipeline::SyncScope::Everything).await;
    let start = world.now();
    let (_, webhook) = world.intercept(crate::harness::actions::set_phone("2025550101"));
    let webhook = String::from_utf8(webhook)
        .unwrap()
        .replace("user", "bulk_edit");

    world.apply(webhook.as_bytes()).await;
    world.run_for(MINUTE * 15).await;

    assert_eq!(world.calls("7001/listings/", start).len(), 2);
    assert_eq!(world.calls("7002/listings/", start), []);
}

#[tokio::test(start_paused = true)]
async fn timeline_spares_the_overviews_of_empty_periods_and_is_not_needed() {
    use ReviewTimeline::*;
    for (review_timeline, overviews) in [(Daily, 2..20), (Weekly, 60..200), (NotFound, 60..200)] {
        let mut account = account();
        account.readings.review_timeline = review_timeline;
        let world = Scenario::new(account, only("review_stats"));
        let start = world.now();

        world.backfill().await;

        world.assert_equals_the_vendor().await;
        let calls = world.calls("-overview", start).len();
        assert!(overviews.contains(&calls), "{review_timeline:?}: {calls}");
        assert_eq!(world.calls("-timeline", start).len(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn refused_shortcuts_do_not_close_the_plain_list() {
    let mut account = Config {
        reviews_per_location: 8,
        page_size: Cap::Truncate(4),
        plan: vendor_simulator::Plan::per_minute(10),
        ..account()
    };
    account.readings.rollup_sort_order = SortOrder::BareWord;
    account.readings.review_counts = ReviewCounts::Missing;
    let world = Scenario::backfilled_fast(account, only("reviews")).await;
    world.run_for(MINUTE * 20).await;
    // How to spell `sortOrder` is forgotten, and the shortcuts are refused until it is learned again.
    tokio::time::sleep(WEEK + DAY).await;
    let back_at = world.now();

    let progress = world.sync(SyncScope::Everything).await;

    let refused = world.calls("%5B%22LAST_RESPONDED", back_at);
    assert!(refused.len() >= 4, "{refused:?}");
    assert_eq!(progress.failures, []);
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn counts_find_a_deleted_review_that_only_a_webhook_told_of() {
    let world = many_reviews(Readings::default()).await;
    let imported_at = last_full_pass(&world).await;
    let (id, late_webhook) = world.intercept(late_review(DAY * 400));
    world.perform(Action::DeleteReview { review: id.clone() });
    world.apply(&late_webhook).await;
    world.run_for(HOUR * 25).await;

    assert!(world.record(Kind::Review, &id).deleted);
    assert_eq!(last_full_pass(&world).await, imported_at);
}
