//! A vendor that is slow or differs from its sources, and a table that throttles.

use mirror_model::{DAY, Family, HOUR, Kind, MINUTE, SECOND};
use mirror_pipeline::Survey;
use serde_json::json;
use vendor_simulator::{Cap, Config, Faults, LastRespondedOrder, Plan, Readings, Social};

use crate::harness::actions::{reply, review};
use crate::harness::{Scenario, account, only};

#[tokio::test(start_paused = true)]
async fn a_vendor_that_is_too_slow_for_large_pages_is_asked_for_small_ones() {
    let account = Config {
        reviews_per_location: 150,
        faults: Faults {
            latency_ms_per_record: 450,
            ..Faults::default()
        },
        ..account()
    };
    let world = Scenario::backfilled(account, only("reviews")).await;
    world.assert_equals_the_vendor().await;

    let since = world.now();
    world.run_for(HOUR).await;
    assert!(!world.calls("first=20", since).is_empty());
    assert_eq!(
        world
            .calls("first=100", since)
            .iter()
            .filter(|it| it.path_and_query.contains("rollup"))
            .count(),
        0
    );
}

#[tokio::test(start_paused = true)]
async fn a_page_with_no_reply_does_not_show_that_the_order_by_reply_is_honoured() {
    let account = Config {
        page_size: Cap::Truncate(4),
        readings: Readings {
            last_responded_order: LastRespondedOrder::Ignored,
            ..Readings::default()
        },
        reviews_per_location: 0,
        ..account()
    };
    let world = Scenario::backfilled_fast(account, only("reviews")).await;
    let oldest = world.perform(review(4, "Answered."));
    world.perform(reply(&oldest, "Thank you."));
    for _ in 0..8 {
        world.run_for(MINUTE).await;
        world.perform(review(4, "Not answered."));
    }
    world.run_for(DAY * 2).await;
    let sweep = world.sweep("new_replies").await;
    assert!(sweep.fell_back.is_some(), "{sweep:?}");
}

#[tokio::test(start_paused = true)]
async fn a_restore_waits_out_a_throttle_and_goes_on_where_an_interrupted_one_stopped() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (records, logged) = (world.records(), world.changes().len());
    let last = world
        .records()
        .into_iter()
        .rfind(|it| it.key.kind == Kind::Reply)
        .unwrap();
    world.store.mishaps.orders().unwritable = Some(last.key);
    assert!(world.mirror.republish_restored("backup").await.is_err());
    assert!(world.changes().len() > logged);

    let (restored, ()) = tokio::join!(world.mirror.republish_restored("backup"), async {
        tokio::time::sleep(SECOND * 20).await;
        world.store.mishaps.orders().unwritable = None;
    });
    assert!(restored.unwrap() > 0);
    assert_eq!(world.changes().len() - logged, records.len());
}

async fn survey(world: &Scenario) -> Survey {
    world.mirror.survey(&world.wire).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_survey_finds_the_side_of_each_reading_within_the_budget() {
    let mut settled = std::collections::BTreeSet::new();
    for seed in 1..=60 {
        let mut readings = json!(Readings::random(seed));
        let account = Config {
            seed,
            reviews_per_location: 30,
            plan: Plan::LAUNCH,
            readings: Readings::random(seed),
            ..account()
        };
        // The vendor's codes in a 200 say the same as a 403.
        if account.readings.social == Social::ErrorIn200 {
            readings["social"] = "forbidden".into();
        }
        let world = Scenario::new(account, Default::default());
        let survey = survey(&world).await;

        assert!(
            survey.calls <= 60 && !survey.is_cut_short,
            "{seed}: {survey:#?}"
        );
        assert_eq!(survey.rate_limits, [10, 600, 7200].map(Some));
        assert!(
            world
                .simulator()
                .calls()
                .by_minute
                .values()
                .all(|calls| *calls <= 5)
        );
        for (question, side) in survey
            .findings
            .questions
            .into_iter()
            .filter(|it| !it.1.is_null())
        {
            assert_eq!(side, readings[question], "{question} of seed {seed}");
            settled.insert(question);
        }
        assert_eq!(world.records(), []);
    }
    assert_eq!(settled.len(), 18, "{settled:?}");
}

#[tokio::test(start_paused = true)]
async fn a_survey_names_a_renamed_member_and_a_new_word_and_nobody() {
    let world = Scenario::new(account(), Default::default());
    let plain = survey(&world).await;
    assert!(
        plain.routes.values().all(|route| route.answered > 0),
        "{plain:#?}"
    );
    assert!(
        plain.findings.members[&Family::Reviews]
            .absent
            .iter()
            .all(|it| it != "rating")
    );

    world.wire.rewrite("", r#""rating":"#, r#""stars":"#);
    world.wire.rewrite("premium", r#""SYNCED""#, r#""LIVE""#);
    let changed = survey(&world).await;
    let members = &changed.findings.members;
    assert!(members[&Family::Reviews].absent.contains("rating"));
    assert!(members[&Family::Reviews].unknown.contains("stars"));
    assert!(members[&Family::Listings].unknown_words.contains("LIVE"));
    let text = json!(changed).to_string();
    assert!(
        !["7001", "Bakery", "example", "simulated"]
            .iter()
            .any(|it| text.contains(it)),
        "{text}"
    );
}
