//! The mirror holds one account, whatever key or secret it is given.

use mirror_model::{Action as Published, HOUR, Kind, MINUTE, Origin, Outcome};
use mirror_pipeline::{KeyRefusal, LogEntry, Settings, SyncScope};
use serde_json::{Value, json};
use vendor_simulator::{Action, Config, Simulator};

use crate::harness::actions::{review, set_phone};
use crate::harness::{Scenario, account, only};

fn another_account() -> Config {
    Config {
        locations: 1,
        ..account().of_another_account()
    }
}

/// A review's webhook from the other account.
fn strangers_webhook(world: &Scenario) -> Vec<u8> {
    let (mut stranger, now) = (Simulator::new(another_account()), world.now().millis());
    let review = Action::AddReview {
        location: 57001,
        rating: 1,
        content: "Cold.".into(),
    };
    stranger.perform(now, review).unwrap();
    stranger.advance_to(now).pop().unwrap().body
}

#[tokio::test(start_paused = true)]
async fn key_of_another_account_writes_nothing_even_if_location_ids_overlap() {
    for first_location in [57001, 7001] {
        let world = Scenario::backfilled(
            Config {
                locations: 9,
                ..account()
            },
            Settings::default(),
        )
        .await;
        let records = world.records();
        world.wire.switch_to(Config {
            first_location,
            ..another_account()
        });
        let refusal = world.mirror.check_key(&world.wire).await;
        assert!(matches!(refusal, Err(KeyRefusal::NotThisAccount(_))));

        let failures = world.sync(SyncScope::Everything).await.failures;
        let report = world.run_for(HOUR * 3).await;
        assert!(report.key_rejected && report.calls < 12, "{report:?}");
        assert_eq!(world.records(), records);
        let status = world.status().await;
        assert_eq!(
            (status.api_key, &status.problems[0]),
            ("wrong_account", &failures[0].cause)
        );
        for part in ["account 6150", "account 5150", "LISTINGSAPI_KEY"] {
            assert!(status.problems[0].contains(part), "{:?}", status.problems);
        }

        world.wire.switch_back();
        assert_eq!(world.mirror.check_key(&world.wire).await, Ok(()));
        world.run_for(HOUR).await;
        world.reconcile().await;
        assert_eq!(world.status().await.problems, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn mirror_that_has_had_no_key_takes_only_one_that_shares_a_location_with_it() {
    let mut world = Scenario::without_key();
    world.perform(review(4, "Fine."));
    world.run_for(MINUTE).await;
    world.has_key = true;
    world.wire.switch_to(another_account());
    world.run_for(MINUTE * 5).await;
    assert_eq!(world.records().len(), 1);
    let problem = world.status().await.problems.remove(0);
    assert!(
        problem.contains("account 6150") && problem.contains("account 5150"),
        "{problem}"
    );
    assert_eq!(world.mirror.webhook_form().await.unwrap().account_id, None);

    world.wire.switch_back();
    world.backfill().await;
    assert_eq!(
        world.mirror.webhook_form().await.unwrap().account_id,
        Some(5150)
    );
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn webhook_of_another_account_is_quarantined_and_can_be_replayed_once_the_key_is_right() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let records = world.records();
    let delivery = world.apply(&strangers_webhook(&world)).await;
    assert_eq!(delivery.outcome, Outcome::Quarantined);
    assert!(delivery.cause.as_ref().unwrap().contains("account 6150"));
    // This event names no account.
    let unnamed = json!({ "event": "listing.submission", "data": { "business_id": 57001, "site": { "id": 1 } } });
    assert_eq!(
        world.apply(unnamed.to_string().as_bytes()).await.outcome,
        Outcome::Quarantined
    );
    assert_eq!(world.records(), records);
    let problem = world.status().await.problems.remove(0);
    assert!(
        problem.starts_with("webhooks come from account 6150, but the API key is account 5150's")
    );

    let locations = ["7001", "7002"].map(|id| id.parse().unwrap());
    world.mirror.purge_locations(&locations).await.unwrap();
    world.wire.switch_to(another_account());
    world.run_for(HOUR).await;
    assert_eq!(
        world.mirror.replay(&delivery).await.unwrap().outcome,
        Outcome::Applied
    );
    assert_eq!(world.mirror.webhook_problem().await, Ok(None));
    assert!(!world.record(Kind::Location, "57001").deleted);
}

#[tokio::test(start_paused = true)]
async fn webhook_of_our_own_ends_the_problem_that_a_strangers_began() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world.apply(&strangers_webhook(&world)).await;
    assert!(world.mirror.webhook_problem().await.unwrap().is_some());
    world.perform(review(4, "Fine."));
    world.run_for(MINUTE).await;
    assert_eq!(world.mirror.webhook_problem().await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn other_id_in_webhooks_is_learned_from_a_known_location() {
    let config = Config {
        webhook_account_id: Some(77),
        ..account()
    };
    let world = Scenario::backfilled(config, only("reviews")).await;
    world.perform(set_phone("2025550101"));
    world.perform(Action::CreateLocation {
        name: "Kiosk".into(),
    });
    world.run_for(MINUTE * 3).await;

    let status = world.status().await;
    assert_eq!((status.deliveries.applied, status.healthy), (2, true));
    assert_eq!(
        world.mirror.webhook_form().await.unwrap().account_id,
        Some(77)
    );

    // A rebuilt event carries the id that the latest webhook did.
    (world.simulator()).set_webhook_account_id(world.now().millis(), 5150);
    world.perform(review(4, "Fine."));
    world.run_for(MINUTE).await;
    assert_eq!(
        world.mirror.webhook_form().await.unwrap().account_id,
        Some(5150)
    );
}

#[tokio::test(start_paused = true)]
async fn purge_empties_a_location_tells_subscribers_and_leaves_the_others() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    world.perform(review(1, "Quite unlike any other text."));
    world.run_for(MINUTE * 3).await;
    let (before, location) = (world.records(), "7001".parse().unwrap());
    let is_there = |record: &&mirror_model::Record| record.location_id == Some(location);

    let purge = world.mirror.purge_locations(&[location]).await.unwrap();

    assert_eq!(
        (purge.records, purge.deliveries),
        (before.iter().filter(is_there).count() as u64, 1)
    );
    for (old, new) in before.iter().zip(world.records()) {
        if !is_there(&old) {
            assert_eq!(*old, new);
            continue;
        }
        let change = world.changes_of(old.key.kind, &old.key.id).pop().unwrap();
        assert!(new.is_purged() && new.deleted && change.after.is_empty());
        assert_eq!(
            (change.action, change.origin, change.version),
            (Published::Deleted, Origin::Erasure, old.version + 1)
        );
    }
    let store = world.mirror.store();
    let deliveries = store
        .deliveries(mirror_pipeline::Span::ALL, None, 1000)
        .await
        .unwrap()
        .items;
    let changes = store
        .changes(mirror_pipeline::Span::ALL, None, 1000)
        .await
        .unwrap()
        .items;
    assert!(!Value::to_string(&json!([deliveries, changes])).contains("Quite unlike"));
    let logged = world.log().len();
    world.mirror.replay(&deliveries[0]).await.unwrap();
    assert_eq!(
        world
            .mirror
            .purge_locations(&[location])
            .await
            .unwrap()
            .records,
        0
    );
    assert!(
        !world.log()[logged..]
            .iter()
            .any(|entry| matches!(entry, LogEntry::Change(_)))
    );

    // The key's account still has it, so it comes back.
    world.run_for(MINUTE).await;
    world.sync(SyncScope::Everything).await;
    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn quarantined_webhook_that_the_queue_brings_again_waits_for_its_replay() {
    let config = Config {
        webhook_account_id: Some(77),
        ..account()
    };
    let world = Scenario::backfilled(config, only("reviews")).await;
    let name = "Kiosk".into();
    let actions = [
        Action::CreateLocation { name },
        Action::SendUndocumentedEvent,
    ];
    let (bodies, received_at) = (actions.map(|it| world.intercept(it).1), world.now());
    for body in &bodies {
        assert!(world.apply(body).await.is_from_stranger());
    }
    // This is about a known location, so it shows that the other id is the account's own.
    world.perform(set_phone("2025550101"));
    world.run_for(MINUTE * 3).await;

    for (body, outcome) in bodies.iter().zip([Outcome::Applied, Outcome::Ignored]) {
        let again = world.apply_as_of(body, received_at).await;
        assert!(again.is_from_stranger());
        assert_eq!(world.mirror.replay(&again).await.unwrap().outcome, outcome);
    }
}
