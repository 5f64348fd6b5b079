//! A page, an id, a route or a header goes wrong for good, and costs nothing but itself.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Time};
use mirror_pipeline::{SyncProgress, SyncScope};
use vendor_simulator::{
    Action, Cap, Config, ListingType, Plan, RateHeader, RestFault, SyncStatus, Verification,
};

use crate::harness::actions::{edit_review, reply, review, set_phone, submit};
use crate::harness::{Scenario, account, only};

const REVIEWS: SyncScope = SyncScope::Kind(Kind::Review);
const LISTINGS: SyncScope = SyncScope::Kind(Kind::Listing);

fn names(progress: &SyncProgress) -> Vec<&str> {
    progress
        .failures
        .iter()
        .map(|it| it.what.as_str())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn stray_refusals_of_the_listing_type_flag_no_listing() {
    // Two in a row that spare the trial of another way are enough to have that way adopted.
    for strays in 1..=3 {
        let mut account = account();
        account.readings.listing_type = ListingType::Honoured;
        let world = Scenario::backfilled(account, only("listings")).await;
        for _ in 0..strays {
            (world.simulator()).fail_call("listingType", 0, RestFault::Status(400));
        }
        world.sync(LISTINGS).await;
        world.perform_unannounced(submit(SyncStatus::CannotSubmit));
        world.run_for(HOUR * 25).await;

        world.assert_nothing_was_deleted();
        world.assert_equals_the_vendor().await;
    }
}

#[tokio::test(start_paused = true)]
async fn listings_that_stray_refusals_hid_from_the_import_come_with_the_next_pass() {
    let mut account = account();
    account.readings.listing_type = ListingType::Honoured;
    let world = Scenario::new(account, only("listings"));
    for _ in 0..2 {
        world
            .simulator()
            .fail_call("listingType", 0, RestFault::Status(400));
    }
    world.backfill().await;
    assert!(!world.ids(Kind::Listing).contains(&"7001:3".to_owned()));

    world.sync(LISTINGS).await;
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn a_webhook_about_a_listing_that_stray_refusals_hid_has_it_read() {
    let mut account = account();
    account.readings.listing_type = ListingType::Honoured;
    let world = Scenario::backfilled(account, only("listings")).await;
    for _ in 0..2 {
        (world.simulator()).fail_call("listingType", 0, RestFault::Status(400));
    }
    for site in [1, 3] {
        world.perform(Action::SubmitListing {
            location: 7001,
            site,
            status: SyncStatus::CannotSubmit,
        });
        world.run_for(MINUTE * 5).await;
    }

    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn stray_denial_flags_nothing_and_stops_nothing() {
    for status in [401, 403, 404] {
        let world = Scenario::backfilled(account(), only("connections,social")).await;
        for route in ["/details", "/social/brands"] {
            (world.simulator()).fail_call(route, 0, RestFault::Status(status));
        }
        let account = world.google_account();
        world.perform(Action::InvalidateCredentials { account });
        world.run_for(MINUTE * 3).await;
        world.assert_equals_the_vendor().await;

        assert!(!world.run_for(HOUR).await.key_rejected);
        assert!(!world.sweep("brands").await.not_offered);
        world.assert_nothing_was_deleted();
    }
}

#[tokio::test(start_paused = true)]
async fn what_lies_behind_a_bad_page_of_reviews_is_reached_by_location() {
    let account = Config {
        reviews_per_location: 10,
        page_size: Cap::Truncate(6),
        ..account()
    };
    let world = Scenario::backfilled(account, only("reviews")).await;
    let second_page = world.calls("/rollup_interactions", Time::MIN);
    let second_page = second_page
        .iter()
        .find(|call| call.path_and_query.contains("after="));
    let fault = RestFault::ServerError(500);
    (world.simulator()).fail_always(&second_page.unwrap().path_and_query, fault);
    let last_complete_at = world.sweep("all_reviews").await.last_complete_at;

    for text in ["Edited.", "Edited again."] {
        for id in world.ids(Kind::Review) {
            world.perform_unannounced(edit_review(&id, 3, text));
        }
        let progress = world.sync(REVIEWS).await;
        assert_eq!(
            names(&progress),
            ["all_reviews: page 2 on /rollup_interactions"]
        );
        assert!(progress.failures[0].cause.contains("correlation_id call-"));
        world.run_for(MINUTE).await;
        world.assert_equals_the_vendor().await;
    }
    assert_eq!(
        world.sweep("all_reviews").await.last_complete_at,
        last_complete_at
    );
    world.reconcile().await;
    let problems = world.status().await.problems;
    assert!(
        problems[0].contains("keeps failing at page 2"),
        "{problems:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn records_that_no_list_reaches_are_read_by_id_and_never_flagged() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    for route in [
        "/rollup_interactions",
        "/reviews?",
        "/locations?",
        "/locations/search",
    ] {
        (world.simulator()).fail_always(route, RestFault::ServerError(500));
    }
    let ids = world.ids(Kind::Review);
    world.perform_unannounced(edit_review(&ids[0], 3, "Edited."));
    world.perform_unannounced(set_phone("2025550199"));
    world.perform(Action::DeleteReview {
        review: ids[1].clone(),
    });
    world.sync(REVIEWS).await;

    assert_eq!(
        world.record(Kind::Review, &ids[0]).state["content"],
        "Edited."
    );
    assert_eq!(
        world.record(Kind::Location, "7001").state["phone"],
        "2025550199"
    );
    world.assert_nothing_was_deleted();
}

#[tokio::test(start_paused = true)]
async fn new_location_is_found_by_search_while_the_list_is_forbidden() {
    let world = Scenario::backfilled(account(), only("locations")).await;
    (world.simulator()).fail_always("/locations?", RestFault::Status(403));
    world.perform_unannounced(Action::CreateLocation {
        name: "Kiosk".into(),
    });
    world.run_for(HOUR * 2).await;

    world.assert_equals_the_vendor().await;
    let problems = world.status().await.problems;
    assert!(
        problems[0].starts_with("calls to /locations are refused"),
        "{problems:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn sync_starts_a_fresh_pass_over_one_that_is_failing() {
    let account = Config {
        locations: 12,
        ..account()
    };
    let world = Scenario::backfilled(account, only("listings")).await;
    for location in 7002..=7012 {
        let route = format!("/{location}/listings");
        (world.simulator()).fail_always(&route, RestFault::ServerError(500));
    }
    world.sync(LISTINGS).await;
    assert!(world.sweep("listings").await.running);

    world.perform_unannounced(submit(SyncStatus::CannotSubmit));
    world.sync(LISTINGS).await;
    assert_eq!(
        world.record(Kind::Listing, "7001:3").state["sync_status"],
        "CANNOT_SUBMIT"
    );
}

#[tokio::test(start_paused = true)]
async fn one_id_that_fails_a_batch_is_the_only_one_left_out() {
    let faults = [
        RestFault::NotFound,
        RestFault::ServerError(500),
        RestFault::Status(400),
    ];
    for (fault, is_announced) in faults.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let account = Config {
            reviews_per_location: 0,
            plan: Plan::LAUNCH,
            ..account()
        };
        let world = Scenario::backfilled(account, only("reviews")).await;
        let perform = |action| match is_announced {
            true => world.perform(action),
            false => world.perform_unannounced(action),
        };
        let ids = [0; 6].map(|_| perform(review(4, "Fine.")));
        let replies = ids.clone().map(|id| perform(reply(&id, "Thank you.")));
        world.simulator().fail_always(&ids[3], fault);
        world.run_for(HOUR * 2).await;

        let is_read = |id: &String| {
            world.ids(Kind::Reply).contains(id) && world.record(Kind::Reply, id).confirmed()
        };
        assert_eq!(
            replies.each_ref().map(is_read),
            [true, true, true, false, true, true],
            "{fault:?}"
        );
        let named = world.sweep("all_reviews").await.problems;
        assert_eq!(
            Vec::from_iter(named.into_iter().map(|it| it.what)),
            [format!("review {} on /reviewDetails", ids[3])]
        );

        let start = world.now();
        world.run_for(DAY).await;
        assert!(world.calls(&ids[3], start).len() <= 12, "{fault:?}");
        world.reconcile().await;
        assert_eq!(
            world.status().await.problems,
            [""; 0],
            "{fault:?} {is_announced}"
        );

        world.simulator().heal();
        world.sync(REVIEWS).await;
        world.run_for(HOUR).await;
        world.assert_equals_the_vendor().await;
        assert_eq!(world.sweep("all_reviews").await.problems, []);
    }
}

#[tokio::test(start_paused = true)]
async fn locations_that_fail_at_the_head_of_a_sweep_do_not_hide_those_behind_them() {
    for fault in [RestFault::Status(403), RestFault::ServerError(500)] {
        let world = Scenario::new(
            Config {
                locations: 10,
                ..account()
            },
            only("listings"),
        );
        for location in 7001..=7006 {
            (world.simulator()).fail_always(&format!("/{location}/listings"), fault);
        }
        world.run_for(HOUR * 4).await;

        assert_eq!(world.ids(Kind::Listing).len(), 4 * 3, "{fault:?}");
        let named = world.sweep("listings").await.problems;
        let is_named = |id| {
            named
                .iter()
                .any(|it| it.what.starts_with(&format!("location {id}")))
        };
        assert!((7001..=7006).all(is_named), "{named:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn size_that_is_refused_inside_a_200_is_stepped_down_from() {
    let mut account = Config {
        reviews_per_location: 30,
        page_size: Cap::Refuse(20),
        ids_per_call: Cap::Refuse(5),
        ..account()
    };
    account.readings.refusals_are_200 = true;
    let world = Scenario::backfilled(account, Default::default()).await;

    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn route_that_is_refused_costs_a_few_calls_a_day_and_is_named() {
    for (status, locations) in [(403, 8), (403, 1), (404, 6)] {
        let world = Scenario::new(
            Config {
                locations,
                ..account()
            },
            only("review_stats"),
        );
        (world.simulator()).fail_always("overview", RestFault::Status(status));
        world.run_for(DAY * 2).await;
        let start = world.now();
        world.run_for(DAY).await;

        let (all, last_day) = (
            world.calls("overview", Time::MIN),
            world.calls("overview", start),
        );
        assert!(
            all.len() < 60 && last_day.len() <= 4,
            "{status}: {} {}",
            all.len(),
            last_day.len()
        );
        let problems = world.status().await.problems;
        let refused = "calls to /locations/ID/review-analytics-overview are refused";
        assert!(problems[0].starts_with(refused), "{problems:?}");

        world.simulator().heal();
        world.run_for(DAY + HOUR).await;
        world.assert_equals_the_vendor().await;
        world.reconcile().await;
        assert_eq!(world.status().await.problems, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn route_that_is_down_in_an_account_too_small_to_close_it_is_tried_every_quarter_hour() {
    let account = Config {
        locations: 1,
        ..account()
    };
    let world = Scenario::backfilled(account, only("locations")).await;
    let verify = |status| Action::SetVerification {
        location: 7001,
        status,
    };
    world.perform(verify(Verification::UnderReview));
    world.run_for(HOUR).await;
    (world.simulator()).fail_always("/locations-by-ids", RestFault::ServerError(500));
    world.run_for(HOUR).await;

    let start = world.now();
    world.run_for(HOUR * 5).await;
    let calls = world.calls("/locations-by-ids", start).len();
    assert!((15..=20).contains(&calls), "{calls}");

    world.simulator().heal();
    let start = world.now();
    world.run_for(MINUTE * 20).await;
    assert_eq!(world.calls("/locations-by-ids", start)[0].status, 200);
}

#[tokio::test(start_paused = true)]
async fn limit_that_a_header_teaches_ends_with_its_window() {
    for (name, is_long) in [
        (RateHeader::MinuteLimit, false),
        (RateHeader::HourLimit, true),
    ] {
        let world = Scenario::backfilled(account(), only("reviews")).await;
        (world.simulator()).fail_call("", 0, RestFault::Header { name, value: 1 });
        world.run_for(MINUTE * 20).await;
        world.reconcile().await;
        assert_eq!(world.status().await.healthy, !is_long, "{name:?}");

        world.perform_unannounced(review(2, "Dry."));
        world.run_for(HOUR).await;
        world.assert_equals_the_vendor().await;
    }
}

#[tokio::test(start_paused = true)]
async fn limit_too_low_for_any_call_is_asked_about_again_within_the_hour() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let one_a_minute = RestFault::Header {
        name: RateHeader::MinuteLimit,
        value: 1,
    };
    world.simulator().fail_always("", one_a_minute);
    world.run_for(HOUR * 2).await;
    assert!(!world.status().await.healthy);

    world.simulator().heal();
    world.perform_unannounced(review(2, "Dry."));
    world.run_for(HOUR * 3).await;
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn wait_of_a_year_is_a_problem_and_ends_after_a_day() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    (world.simulator()).fail_call("", 0, RestFault::Throttle(31_536_000));
    world.run_for(MINUTE * 16).await;
    let problems = world.status().await.problems;
    assert!(
        problems[0].contains("rate limit allows no call until"),
        "{problems:?}"
    );

    world.perform_unannounced(review(2, "Dry."));
    world.run_for(DAY + MINUTE * 5).await;
    world.assert_equals_the_vendor().await;
}
