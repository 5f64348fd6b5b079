use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use vendor_simulator::{Faults, Readings, Webhook};

use crate::*;

fn digest(secret: &str, message: &[u8]) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

fn unreliable(seed: u64) -> Simulator {
    let faults = Faults {
        drop: 0.2,
        repeat: 0.2,
        delay: 0.3,
        max_delay_ms: HOUR,
        api_lag_ms: 30 * SECOND,
        server_error: 0.1,
        ..Faults::default()
    };
    Simulator::new(Config {
        faults,
        readings: Readings::random(seed),
        ..busy(seed)
    })
}

#[test]
fn one_seed_gives_one_story_however_it_is_stepped_and_read() {
    let in_one_step = unreliable(7).advance_to(START + DAY);

    let mut simulator = unreliable(7);
    let mut stepped = Vec::new();
    while simulator.next_event_at() <= START + DAY {
        let now = simulator.next_event_at();
        get(&mut simulator, now, "/rollup_interactions");
        stepped.extend(simulator.advance_to(now));
    }

    assert!(stepped.len() > 100);
    assert_eq!(stepped, in_one_step);
    assert_ne!(stepped, unreliable(8).advance_to(START + DAY));
}

#[test]
fn one_seed_gives_the_same_answers_and_faults() {
    let answers = || {
        let mut simulator = unreliable(3);
        let times = (0..100).map(|step| START + step * 10 * MINUTE);
        times
            .map(|now| get(&mut simulator, now, "/locations"))
            .collect::<Vec<_>>()
    };
    assert_eq!(answers(), answers());
    assert!(answers().iter().any(|answer| answer.status >= 500));
}

#[test]
fn random_activity_sends_all_26_events_and_an_undocumented_one() {
    let webhooks = Simulator::new(busy(1)).advance_to(START + 14 * DAY);
    let names: BTreeSet<_> = webhooks.iter().map(|webhook| webhook.event).collect();
    assert_eq!(names.len(), 27, "{names:?}");
    for Webhook {
        event,
        body,
        signature,
        ..
    } in webhooks
    {
        assert_eq!(parse(&body)["event"], event);
        assert_eq!(
            parse(&body).get("timestamp").is_none(),
            event == "listing.submission"
        );
        let expected = STANDARD.encode(digest("simulated-secret", &body));
        assert_eq!(signature, format!("sha256={expected}"));
    }
}

#[test]
fn every_event_is_counted_as_sent_repeated_or_dropped() {
    let mut simulator = unreliable(5);
    simulator.set_quiet(START + DAY, true);
    let webhooks = simulator.advance_to(START + DAY + 3 * HOUR);
    let counts = simulator.webhooks().all;
    assert!(counts.dropped > 0 && counts.repeated > 0);
    assert_eq!(webhooks.len() as u64, counts.sent + counts.repeated);
    assert!(webhooks.is_sorted_by_key(|webhook| webhook.arrives_at));
}

#[test]
fn edits_within_a_minute_of_an_announced_one_are_never_announced() {
    let mut simulator = Simulator::new(quiet());
    for second in [0, 30, 59, 60] {
        simulator
            .perform(START + second * SECOND, rename(&format!("At {second}")))
            .unwrap();
    }
    let arrivals: Vec<_> = simulator
        .advance_to(START + HOUR)
        .iter()
        .map(|it| it.arrives_at - START)
        .collect();
    assert_eq!(arrivals, [0, MINUTE]);
    assert_eq!(
        simulator.webhooks().by_event["profile.updated"].suppressed,
        2
    );
}

#[test]
fn webhooks_beyond_the_plans_minute_are_lost() {
    let faults = Faults {
        webhook_rate_limit: true,
        ..Faults::default()
    };
    let mut simulator = Simulator::new(Config {
        plan: Plan::LAUNCH,
        faults,
        ..quiet()
    });
    for now in [START; 12].into_iter().chain([START + MINUTE]) {
        simulator.perform(now, add_review(5)).unwrap();
    }
    assert_eq!(simulator.advance_to(START + HOUR).len(), 11);
    assert_eq!(simulator.webhooks().all.rate_limited, 2);
}

#[test]
fn snapshots_go_out_at_two_and_only_where_there_were_reviews() {
    let mut simulator = without_reviews(Readings::default());
    for rating in [5, 5, 4] {
        simulator
            .perform_unannounced(START, add_review(rating))
            .unwrap();
    }
    let webhooks = simulator.advance_to(START + 3 * DAY);
    let [daily, weekly] = &webhooks[..] else {
        panic!("{webhooks:?}")
    };
    assert_eq!(daily.arrives_at, START + 17 * HOUR);
    assert_eq!(
        parse(&daily.body)["data"],
        serde_json::json!({
            "period": "2026-03-01", "granularity": "daily", "total_reviews": 3,
            "new_reviews_in_period": 3, "average_rating": 4.6667, "previous_average_rating": 0.0,
        })
    );
    assert_eq!(parse(&weekly.body)["data"]["period"], "2026-02-23");
}

#[test]
fn after_a_rotation_events_are_lost_until_the_challenge_is_answered() {
    let mut simulator = Simulator::new(quiet());
    simulator.rotate_secret(START, "second");
    for (secret, passes) in [("simulated-secret", false), ("second", true)] {
        simulator.perform(START, add_review(5)).unwrap();
        let challenge = parse(&simulator.challenge(START).body);
        let answer = hex::encode(digest(
            secret,
            challenge["nonce"].as_str().unwrap().as_bytes(),
        ));
        assert_eq!(simulator.answer_challenge(answer.as_bytes()), passes);
    }
    simulator.perform(START, add_review(5)).unwrap();
    assert_eq!(simulator.advance_to(START).len(), 1);
    assert_eq!(simulator.webhooks().all.unverified, 2);
}

#[test]
fn webhooks_carry_rests_account_id_unless_they_have_their_own() {
    for (webhook_account_id, expected) in [(None, 5150), (Some(77), 77)] {
        let mut simulator = Simulator::new(Config {
            webhook_account_id,
            ..quiet()
        });
        simulator.perform(START, add_review(5)).unwrap();
        assert_eq!(
            parse(&simulator.advance_to(START)[0].body)["account_id"],
            expected
        );
    }
}
