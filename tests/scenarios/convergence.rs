//! Whatever the vendor sends or withholds, and whichever way its API turns out to behave.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Time};
use mirror_pipeline::{LogEntry, Settings, SyncScope};
use serde_json::{Value, json};
use vendor_simulator::{
    Action, ByIdsParameter, Cap, Config, ListingType, Network, Plan, Platform, Readings, Social,
    SocialStatus, SortOrder, SyncStatus, Verification,
};

use crate::harness::actions::{edit_review, post, reply, review, set_phone, submit};
use crate::harness::{Scenario, account, only};

/// Creates, changes and removes something of every kind, with time for reads in between.
async fn live_through_everything(world: &Scenario) {
    let is_social = world.simulator().config().readings.social == Social::Enabled;
    let reviews = ["Kept.", "Removed."].map(|text| world.perform(review(5, text)));
    let replies = [0, 0, 1].map(|index| world.perform(reply(&reviews[index], "Thank you.")));
    let posts = [&[7001][..], &[7001, 7002], &[7001, 7002]]
        .map(|locations| world.perform(post(locations)).parse().unwrap());
    let login = world.perform(Action::ConnectAccount {
        platform: Platform::Google,
    });
    world.perform(Action::Unlink {
        location: 7001,
        platform: Platform::Google,
    });
    world.perform(Action::Link {
        location: 7001,
        account: login.clone(),
    });
    world.perform(set_phone("2025550101"));
    world.perform(submit(SyncStatus::Failed));
    world.perform(Action::SetVerification {
        location: 7001,
        status: Verification::Suspended,
    });
    let social = is_social.then(|| {
        let brand = world.perform(Action::CreateBrand {
            name: "Example Buns".into(),
        });
        let channels = [Network::Twitter, Network::Pinterest].map(|network| {
            world.perform(Action::ConnectChannel {
                brand: brand.clone(),
                network,
            })
        });
        let create = Action::CreateSocialPost {
            brand,
            content:
                "Buns are two for one, every day this week, from when we open until they run out."
                    .into(),
            status: SocialStatus::Scheduled,
        };
        (channels, [(); 2].map(|()| world.perform(create.clone())))
    });
    world.run_for(HOUR).await;

    world.perform(edit_review(&reviews[0], 2, "Changed my mind."));
    world.perform(Action::ArchiveReply {
        reply: replies[0].clone(),
    });
    world.perform(Action::EditReply {
        reply: replies[1].clone(),
        content: "Sorry.".into(),
    });
    world.perform(Action::DeleteReview {
        review: reviews[1].clone(),
    });
    world.perform(Action::DeletePost { post: posts[0] });
    world.perform(Action::PublishPost {
        post: posts[1],
        location: 7001,
    });
    world.perform(Action::RejectPost {
        post: posts[1],
        location: 7002,
    });
    world.perform(Action::DeletePost { post: posts[2] });
    world.perform(Action::DisconnectAccount { account: login });
    world.perform(submit(SyncStatus::Synced));
    if let Some(([channel, _], [published, archived])) = social {
        world.perform(Action::PublishSocialPost {
            post: published,
            failures: 1,
        });
        world.perform(Action::ArchiveSocialPost { post: archived });
        world.perform(Action::LoseChannel { channel });
    }
    world.run_for(MINUTE * 10).await;

    world.perform(Action::ArchiveLocation { location: 7002 });
    // Refused where archiving is immediate.
    let completion = Action::CompleteArchival { location: 7002 };
    let _ = world.simulator().perform(world.now().millis(), completion);
    world.run_for(MINUTE * 3).await;
}

#[tokio::test(start_paused = true)]
async fn every_kind_reaches_the_truth_with_webhooks_off() {
    let mut account = Config {
        locations: 4,
        ..account()
    };
    account.faults.drop = 1.0;
    let world = Scenario::new(account, Settings::default());
    world.backfill().await;
    let imported = world.changes().len();
    live_through_everything(&world).await;
    world.simulator().set_quiet(world.now().millis(), false);
    world.run_for(DAY).await;
    world.simulator().set_quiet(world.now().millis(), true);
    assert!(!world.differences().await.is_empty());

    world.run_for(DAY + HOUR).await;

    world.assert_equals_the_vendor().await;
    assert!(
        world
            .log()
            .iter()
            .all(|entry| matches!(entry, LogEntry::Change(_)))
    );
    let changes = world.changes().split_off(imported);
    for kind in Kind::ALL {
        assert!(
            changes.iter().any(|change| change.key.kind == *kind),
            "no {kind} changed"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn sweep_that_finds_nothing_new_writes_no_record_and_publishes_nothing() {
    for seed in 0..4 {
        let account = Config {
            readings: Readings::random(seed),
            ..account()
        };
        let world = Scenario::backfilled(account, Settings::default()).await;
        live_through_everything(&world).await;
        world.sync(SyncScope::Everything).await;
        world.run_for(MINUTE * 5).await;
        let (start, records, log) = (world.now(), world.records(), world.log());

        world.sync(SyncScope::Everything).await;
        world.run_for(HOUR * 2).await;

        assert!(world.calls("", start).len() > 10);
        assert_eq!(world.log()[log.len()..], [], "seed {seed}");
        for (now, before) in world.records().iter().zip(&records) {
            assert_eq!(now, before, "seed {seed}");
        }
    }
}

/// Each way in which one reading can differ from the default. A new flag joins by itself.
fn single_switches() -> Vec<Value> {
    let Value::Object(defaults) = json!(Readings::default()) else {
        unreachable!()
    };
    let mut switches = Vec::new();
    for (name, default) in defaults {
        let others = match name.as_str() {
            "listing_type" => json!(["required", "ignored", "refused"]),
            "by_ids_parameter" => json!(["location_ids", "either"]),
            "archiving" => json!(["announced_on_effect", "immediate"]),
            "interaction_location_id" => json!(["number", "null"]),
            "rollup_sort_order" => json!(["bare_word", "bare_word_ignoring_array", "either"]),
            "last_responded_order" => json!(["ignored", "refused"]),
            "review_counts" => json!(["unfiltered", "missing"]),
            "review_timeline" => json!(["weekly", "not_found"]),
            "social" => json!(["forbidden", "not_found", "error_in_200"]),
            _ => json!([!default.as_bool().expect("a new choice is listed here")]),
        };
        switches.extend(
            others
                .as_array()
                .unwrap()
                .iter()
                .map(|other| json!({ &name: other })),
        );
    }
    switches
}

async fn each_reading_converges(drop: f64) {
    let mut wrong = Vec::new();
    for switch in single_switches() {
        let mut account = Config {
            plan: Plan::per_minute(1000),
            ..account()
        };
        (account.readings, account.faults.drop) =
            (serde_json::from_value(switch.clone()).unwrap(), drop);
        let world = Scenario::backfilled(account, Settings::default()).await;
        live_through_everything(&world).await;
        let failures = world.sync(SyncScope::Everything).await.failures;
        world.run_for(MINUTE * 2).await;

        let mut problems = world.differences().await;
        problems.extend(world.status().await.problems);
        problems.extend(failures.iter().map(|failure| format!("{failure:?}")));
        wrong.extend(
            problems
                .iter()
                .map(|problem| format!("{switch}: {problem}")),
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test(start_paused = true)]
async fn each_reading_converges_with_webhooks() {
    each_reading_converges(0.0).await;
}

#[tokio::test(start_paused = true)]
async fn each_reading_converges_without_webhooks() {
    each_reading_converges(1.0).await;
}

#[tokio::test(start_paused = true)]
async fn refused_way_of_asking_is_tried_again_only_if_the_other_hides_records() {
    let mut account = Config {
        page_size: Cap::Refuse(20),
        ..account()
    };
    account.readings.listing_type = ListingType::Refused;
    account.readings.by_ids_parameter = ByIdsParameter::LocationIds;
    account.readings.rollup_sort_order = SortOrder::BareWord;
    let world = Scenario::backfilled(account, Settings::default()).await;
    let refusals = || world.simulator().calls().by_status[&400];
    world.perform(set_phone("2025550101"));
    world.run_for(MINUTE * 3).await;
    let (while_learning, learned_at) = (refusals(), world.now());

    world.perform(set_phone("2025550102"));
    world.run_for(DAY + HOUR).await;

    // Asking without `listingType` hides some listings, so the next pass tries it twice more.
    assert_eq!(world.calls("listingType", learned_at).len(), 2);
    assert_eq!(refusals(), while_learning + 2);
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn second_list_that_only_repeats_the_first_is_not_read_again() {
    let mut account = account();
    account.readings.listing_type = ListingType::Ignored;
    account.readings.post_lists_overlap = true;
    let world = Scenario::new(account, only("listings,local_posts"));
    world.perform_unannounced(post(&[7001, 7002]));
    world.backfill().await;
    let start = world.now();

    world.sync(SyncScope::Everything).await;

    assert_eq!(world.calls("/listings/", start).len(), 2);
    assert_eq!(world.calls("/bulk-posts?", start), []);
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn period_costs_one_call_once_the_end_date_is_understood() {
    for end_date_is_exclusive in [false, true] {
        let mut account = Config {
            reviews_per_location: 60,
            ..account()
        };
        account.readings.end_date_is_exclusive = end_date_is_exclusive;
        account.readings.review_timeline = vendor_simulator::ReviewTimeline::NotFound;
        let world = Scenario::backfilled(account, only("review_stats")).await;

        let periods = world.ids(Kind::ReviewStats).len() / 2;
        let calls = world.calls("/7002/review-analytics-overview", Time::MIN);
        assert_eq!(calls.len(), periods);
        world.assert_equals_the_vendor().await;
    }
}

#[tokio::test(start_paused = true)]
async fn account_without_social_is_healthy_and_is_asked_once_a_day() {
    for social in [Social::Forbidden, Social::NotFound, Social::ErrorIn200] {
        let mut account = account();
        account.readings.social = social;
        let world = Scenario::new(account, only("social"));
        let report = world.run_for(DAY * 3 - HOUR).await;

        // A denial that has not been seen lately is asked about twice.
        let calls = world.calls("/social", mirror_model::Time::MIN).len();
        let expected = if social == Social::NotFound { 6 } else { 4 };
        assert_eq!(
            (calls, report.failed_reads, report.sweeps_behind),
            (expected, 0, 0),
            "{social:?}"
        );
        assert!(world.sweep("brands").await.not_offered);
        world.reconcile().await;
        assert_eq!(world.status().await.problems, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn reply_to_an_old_review_converges_within_one_sweep() {
    let account = Config {
        reviews_per_location: 20,
        ..account()
    };
    let world = Scenario::backfilled(account, only("reviews")).await;
    for reply in world.ids(Kind::Reply) {
        let content = "We have a new oven now.".into();
        world.perform_unannounced(Action::EditReply { reply, content });
    }
    assert!(world.differences().await.len() > 10);

    world.run_for(DAY).await;

    world.assert_equals_the_vendor().await;
}
