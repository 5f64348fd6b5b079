use std::collections::BTreeSet;

use serde_json::json;
use vendor_simulator::{Archiving, Fate, Kind, Platform, Readings};

use crate::*;

fn perfect_mirror(simulator: &mut Simulator, now: Millis) -> Vec<Value> {
    let records = simulator
        .truth(now)
        .into_iter()
        .map(|((kind, id), record)| {
            json!({
                "kind": kind, "id": id, "location_id": record.location_id,
                "deleted": record.deleted, "state": record.state,
            })
        });
    records.collect()
}

fn complaints(simulator: &mut Simulator, now: Millis, mirror: &[Value]) -> Vec<String> {
    simulator
        .differences(now, mirror)
        .iter()
        .map(ToString::to_string)
        .collect()
}

fn find<'a>(mirror: &'a mut [Value], id: &str) -> &'a mut Value {
    mirror.iter_mut().find(|record| record["id"] == id).unwrap()
}

#[test]
fn a_copy_of_the_truth_has_all_eleven_kinds_and_no_differences() {
    let mut kinds = BTreeSet::new();
    for seed in 0..12 {
        let readings = Readings::random(seed);
        let mut simulator = Simulator::new(Config {
            readings,
            ..busy(seed)
        });
        let mirror = perfect_mirror(&mut simulator, START + 3 * DAY);
        assert_eq!(
            complaints(&mut simulator, START + 3 * DAY, &mirror),
            [""; 0],
            "seed {seed}"
        );
        kinds.extend(mirror.iter().map(|record| record["kind"].to_string()));
    }
    assert_eq!(kinds.len(), 11);
}

#[test]
fn wrong_extra_and_missing_records_are_each_named() {
    let mut simulator = Simulator::new(quiet());
    let mut mirror = perfect_mirror(&mut simulator, START);
    find(&mut mirror, "7001")["state"]["city"] = json!("Elsewhere");
    find(&mut mirror, "7002")["state"]["street1"] = Value::Null;
    find(&mut mirror, "7003")["deleted"] = json!(true);
    find(&mut mirror, "7004")["id"] = json!("9999");
    assert_eq!(
        complaints(&mut simulator, START, &mirror),
        [
            r#"location 7001: state.city is "Elsewhere", should be "Alderwick""#,
            "location 7002: state.street1 is null, should be absent",
            "location 7003: deleted is true, should be false",
            "location 9999: should not be in the mirror",
            "location 7004: missing from the mirror",
        ]
    );
}

#[test]
fn a_deleted_review_may_be_flagged_or_absent_but_not_live() {
    let mut simulator = Simulator::new(quiet());
    let review = simulator.perform(START, add_review(1)).unwrap();
    simulator
        .perform(
            START,
            Action::DeleteReview {
                review: review.clone(),
            },
        )
        .unwrap();
    let mut mirror = perfect_mirror(&mut simulator, START);

    find(&mut mirror, &review)["state"] = json!({});
    assert_eq!(complaints(&mut simulator, START, &mirror), [""; 0]);
    find(&mut mirror, &review)["deleted"] = json!(false);
    assert_eq!(complaints(&mut simulator, START, &mirror).len(), 1);
    mirror.retain(|record| record["id"] != *review);
    assert_eq!(complaints(&mut simulator, START, &mirror), [""; 0]);
}

#[test]
fn an_archived_locations_listing_is_required_only_once_rest_has_shown_it() {
    let mut simulator = reading(Readings {
        archiving: Archiving::Immediate,
        ..Readings::default()
    });
    simulator
        .perform(START, Action::ArchiveLocation { location: LOCATION })
        .unwrap();
    assert!(simulator.perform(START, add_review(5)).is_err());
    let mut mirror = perfect_mirror(&mut simulator, START);
    mirror.retain(|record| record["id"] != "7001:4");

    assert_eq!(complaints(&mut simulator, START, &mirror), [""; 0]);
    get(&mut simulator, START, "/locations/7001/listings/premium");
    assert_eq!(complaints(&mut simulator, START, &mirror).len(), 1);
}

#[test]
fn stats_must_be_a_snapshot_that_was_made_or_an_overview_that_was_or_would_be_given() {
    let mut simulator = without_reviews(Readings::default());
    simulator.perform(START, add_review(4)).unwrap();
    let now = START + DAY;
    let path = "/locations/7001/review-analytics-overview?startDate=2026-03-01&endDate=2026-03-01";
    for _ in 0..2 {
        simulator.perform(now, add_review(1)).unwrap();
    }
    get(&mut simulator, now, path);
    simulator.perform(now, add_review(1)).unwrap();

    let mut mirror = perfect_mirror(&mut simulator, now);
    let mut is_right = |status: &str, total: u8| {
        let mut state = json!({
            "period": "2026-03-01", "granularity": "daily", "status": status,
            "total_reviews": total, "new_reviews_in_period": 1, "average_rating": 4,
        });
        if status == "snapshot" {
            state["previous_average_rating"] = json!(0);
        }
        find(&mut mirror, "7001:daily:2026-03-01")["state"] = state;
        complaints(&mut simulator, now, &mirror).is_empty()
    };
    assert_eq!(
        [1, 2, 3, 4].map(|total| is_right("snapshot", total)),
        [true, false, false, false]
    );
    assert_eq!(
        [1, 2, 3, 4].map(|total| is_right("overview", total)),
        [false, false, true, true]
    );
}

#[test]
fn stats_reach_back_thirty_days_and_the_latest_are_optional() {
    let truth = Simulator::new(quiet()).truth(START);
    let optional = |id: &str| {
        truth
            .get(&Kind::ReviewStats.key(id))
            .map(|record| record.optional)
    };
    let days = ["01-30", "01-31", "02-27", "02-28", "03-01"];
    assert_eq!(
        days.map(|day| optional(&format!("7001:daily:2026-{day}"))),
        [None, Some(false), Some(false), Some(true), None]
    );
    assert_eq!(optional("7001:weekly:2026-02-16"), Some(false));
    assert_eq!(optional("7001:weekly:2026-02-23"), None);
}

#[test]
fn history_says_which_changes_were_owed_a_webhook() {
    let mut simulator = Simulator::new(Config {
        keep_history: true,
        ..quiet()
    });
    simulator.drop_next_webhook();
    simulator.perform(START + SECOND, rename("Lost")).unwrap();
    simulator
        .perform(START + 2 * SECOND, rename("Suppressed"))
        .unwrap();
    let steps: Vec<_> = (simulator.history()[&Kind::Location.key(LOCATION)].iter())
        .map(|step| {
            (
                step.at - START,
                step.webhook_owed,
                step.webhooks.first().map(|it| it.1),
            )
        })
        .collect();
    assert_eq!(
        steps,
        [
            (0, false, None),
            (SECOND, true, Some(Fate::Dropped)),
            (2 * SECOND, false, Some(Fate::Suppressed)),
        ]
    );
}

#[test]
fn history_misses_no_change() {
    for seed in 0..12 {
        let readings = Readings::random(seed);
        let mut simulator = Simulator::new(Config {
            readings,
            keep_history: true,
            ..busy(seed)
        });
        for (key, record) in simulator.truth(START + 3 * DAY) {
            if key.0 != Kind::ReviewStats {
                let last = &simulator.history()[&key].last().unwrap().record;
                assert_eq!(
                    (&last.state, last.deleted),
                    (&record.state, record.deleted),
                    "{key:?}"
                );
            }
        }
    }
}

#[test]
fn a_quiet_account_stands_still() {
    let mut simulator = Simulator::new(Config {
        keep_history: true,
        ..busy(2)
    });
    simulator.set_quiet(START + DAY, true);
    simulator.advance_to(START + 5 * DAY);
    let changes = simulator
        .history()
        .iter()
        .filter(|(key, _)| key.0 != Kind::ReviewStats);
    let last = changes
        .flat_map(|(_, steps)| steps)
        .map(|step| step.at)
        .max()
        .unwrap();
    assert!((START + 20 * HOUR..=START + DAY).contains(&last));
}

#[test]
fn a_connection_shows_its_accounts_trouble_and_lost_access_may_go_unnoticed() {
    let mut simulator = Simulator::new(quiet());
    let state = |simulator: &Simulator, id: &str| {
        simulator.record(&Kind::Connection.key(id)).unwrap().state
    };
    let statuses = |simulator: &Simulator| {
        ["7001:google", "7002:google"].map(|id| state(simulator, id)["status"].clone())
    };
    let account = state(&simulator, "7001:google")["connected_account_id"]
        .as_str()
        .unwrap()
        .to_owned();

    let lose_access = Action::LoseListingAccess {
        location: LOCATION,
        platform: Platform::Google,
    };
    simulator.perform(START, lose_access).unwrap();
    assert_eq!(statuses(&simulator), ["listing_inaccessible", "connected"]);
    let mut mirror = perfect_mirror(&mut simulator, START);
    find(&mut mirror, "7001:google")["state"]["status"] = json!("connected");
    assert_eq!(complaints(&mut simulator, START, &mirror), [""; 0]);
    find(&mut mirror, "7002:google")["state"]["status"] = json!("listing_inaccessible");
    assert_eq!(complaints(&mut simulator, START, &mirror).len(), 1);

    simulator
        .perform(
            START,
            Action::ExpireCredentials {
                account: account.clone(),
            },
        )
        .unwrap();
    assert_eq!(statuses(&simulator), ["reauth_required"; 2]);
    simulator
        .perform(START, Action::Reauthorize { account })
        .unwrap();
    assert_eq!(statuses(&simulator), ["connected"; 2]);
}

#[test]
fn an_overviews_average_is_the_periods_or_is_left_out() {
    let mut simulator = without_reviews(Readings {
        overview_rating_is_all_time: true,
        ..Readings::default()
    });
    simulator.perform(START, add_review(4)).unwrap();
    let now = START + DAY;
    simulator.perform(now, add_review(2)).unwrap();
    let mut mirror = perfect_mirror(&mut simulator, now);
    let verdicts = [Some(4), None, Some(3)].map(|average| {
        let mut state = json!({
            "period": "2026-03-01", "granularity": "daily", "status": "overview",
            "total_reviews": 2, "new_reviews_in_period": 1,
        });
        if let Some(average) = average {
            state["average_rating"] = json!(average);
        }
        find(&mut mirror, "7001:daily:2026-03-01")["state"] = state;
        complaints(&mut simulator, now, &mirror).is_empty()
    });
    assert_eq!(verdicts, [true, true, false]);
}
