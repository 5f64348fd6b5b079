//! Pacing, folding, digests, the mirror's own problems, and the built-in alert email.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mirror_alerts::DigestSchedule;
use mirror_model::{Account, AlertKind, ApiError, DAY, HOUR, MINUTE, Origin, SECOND, Time};
use mirror_pipeline::{IntakeReport, Reply, Store, Vendor};
use mirror_query::{Queries, SummarySettings};
use mirror_relay::DestinationType::{Changes, Email, Slack, Teams};
use mirror_relay::{AlertSettings, Answer, Relay, Setup, Verdict};
use mirror_testbed::VirtualClock;
use tokio::time::sleep;

use crate::world::{World, assert_has, name, review, review_at, setup};

async fn start(world: &World, has_alert_email: bool) {
    let alerts = AlertSettings {
        max_rating: 2,
        alert_email_since: has_alert_email.then(|| world.now()),
    };
    world.relay.start_with(alerts).await.unwrap();
}

fn bodies(world: &World, name: &str) -> Vec<String> {
    world
        .taken_by(name)
        .into_iter()
        .map(|request| request.body)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn each_type_gets_its_own_form_of_the_alerts_that_it_chose() {
    let world = World::new().await;
    let mut mail = Setup::new(Email, "smtps://mail.example");
    mail.to = Some("owner@example.com".into());
    let (mut one_store, mut listings) = (setup(Teams, "store"), setup(Slack, "listings"));
    one_store.filter.locations = vec!["7002".parse().unwrap()];
    listings.alerts = Some([AlertKind::ListingFailed].into());
    for (name, setup) in [
        ("chat", setup(Slack, "chat")),
        ("mail", mail),
        ("store", one_store),
        ("listings", listings),
    ] {
        world.add(name, setup).await;
    }
    for body in [
        review(1, 1, "Cold"),
        review(2, 5, "Great"),
        review_at(7002, 3, 2, "Slow"),
    ] {
        world.receive(&body).await;
    }
    world.serve_for(SECOND * 5).await;

    let counts =
        ["chat", "owner@example.com", "store", "listings"].map(|to| world.taken_by(to).len());
    assert_eq!(counts, [2, 2, 1, 0]);
    assert!(world.taken_by("chat")[0].json()["blocks"].is_array());
    assert_has(&bodies(&world, "owner@example.com")[0], "Cold");
    assert_has(&bodies(&world, "store")[0], "AdaptiveCard");
}

#[tokio::test(start_paused = true)]
async fn forty_alerts_in_a_second_are_ten_paced_messages_and_a_summary() {
    let world = World::new().await;
    start(&world, true).await;
    world.receive_reviews(0..40, 1).await;
    world.invoke().await;

    let requests = world.requests();
    assert_eq!(requests.len(), 11);
    assert_has(&requests[10].body, "30 more alerts");
    assert!(
        requests
            .windows(2)
            .all(|pair| pair[1].at >= pair[0].at + SECOND)
    );

    // The minute is used up, so the next one waits for it to pass.
    world.receive_reviews([40], 1).await;
    world.schedule_for(MINUTE * 2).await;
    assert_eq!(world.requests().len(), 12);
    assert!(world.requests()[11].at >= requests[0].at + MINUTE);
}

#[tokio::test(start_paused = true)]
async fn a_refused_alert_is_a_problem_at_once_and_the_next_is_sent() {
    let world = World::new().await;
    start(&world, true).await;
    world.behave(|request| match request.body.contains("Spam") {
        true => (
            Answer::not_taken(Verdict::Refused, "550 content"),
            Duration::ZERO,
        ),
        false => (Answer::taken(), Duration::ZERO),
    });
    world.receive(&review(1, 1, "Spam")).await;
    world.serve_for(SECOND / 2).await;
    assert_has(
        &world.problems().await,
        "alert-email refused an alert (550 content)",
    );

    world.receive(&review(2, 1, "Cold")).await;
    world.serve_for(SECOND * 4).await;
    assert_has(&bodies(&world, "alert-email")[0], "Cold");
    assert_has(&world.problems().await, "alert-email has refused 1 alert");

    assert_eq!(world.relay.skip(&name("alert-email")).await.unwrap(), 1);
    assert_eq!(world.problems().await, "");
}

#[tokio::test(start_paused = true)]
async fn a_digest_is_one_message_on_each_day_that_has_alerts() {
    let world = World::new().await;
    let mut daily = setup(Slack, "daily");
    daily.digest = Some(DigestSchedule::parse("08:00", "Europe/Paris").unwrap());
    world.add("daily", daily).await;
    world.receive_reviews(0..3, 1).await;
    sleep(HOUR * 21).await;
    // The chat is down when the digest falls due.
    world.answer(|_| 500);
    world.schedule_for(HOUR + MINUTE * 20).await;
    assert!(
        world.requests()[0]
            .at
            .to_string()
            .starts_with("2026-03-03T07:00")
    );
    assert_has(&world.problems().await, "daily");
    world.receive_reviews([3], 1).await;
    world.answer(|_| 200);
    for _ in 0..3 {
        world.schedule_for(MINUTE * 6).await;
        sleep(DAY).await;
    }

    let digests = bodies(&world, "daily");
    assert_eq!(digests.len(), 2);
    assert_has(&digests[0], "Daily digest: 3 alerts");
    assert_has(&digests[1], "Daily digest: 1 alert");
}

struct RevokedKey;

#[async_trait]
impl Vendor for RevokedKey {
    fn key_fingerprint(&self) -> String {
        "revoked".into()
    }

    async fn get(&self, _: &mirror_model::Request) -> Reply {
        Reply {
            limits: [None; 3],
            result: Err(ApiError::KeyRejected),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_problem_of_the_mirror_is_alerted_once_each_time_it_arises() {
    let world = World::with(Slack).await;
    start(&world, true).await;
    for round in 1..=2 {
        for _ in 0..3 {
            world.mirror.reconcile(Some(&RevokedKey)).await.unwrap();
            world.schedule_for(MINUTE * 2).await;
        }
        assert_eq!(world.requests().len(), round);
        world.mirror.note_key(None).await.unwrap();
        world.schedule_for(MINUTE * 2).await;
    }
    assert_has(&bodies(&world, "app")[1], "the vendor rejects the API key");
}

#[tokio::test(start_paused = true)]
async fn a_failing_destination_is_reported_to_the_others() {
    let world = World::with(Changes).await;
    world.add("chat", setup(Slack, "chat")).await;
    world.answer(|request| if request.to == "app" { 500 } else { 200 });
    world.receive_reviews([1], 5).await;
    world.schedule_for(HOUR).await;

    let alerts = bodies(&world, "chat");
    assert_eq!(alerts.len(), 1);
    assert_has(&alerts[0], "destination app has been failing");
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_alerts_on_what_is_still_in_the_stream_and_nothing_older() {
    let world = World::before_the_feed();
    world
        .log(&review(1, 1, "From before there were alerts"))
        .await;
    world.stream();
    world.log(&review(3, 1, "Still in the stream")).await;
    sleep(DAY * 2).await;

    // The repair pass gets to them all before the new publisher does.
    world.invoke().await;
    world.publish().await;
    start(&world, true).await;
    world.serve_for(MINUTE).await;

    let alerts = bodies(&world, "alert-email");
    assert_eq!(alerts.len(), 1);
    assert_has(&alerts[0], "Still in the stream");
}

#[tokio::test(start_paused = true)]
async fn the_alert_email_sends_only_what_came_while_it_was_set() {
    let world = World::new().await;
    for (number, is_set) in [(1, false), (2, true), (3, true), (4, false), (5, true)] {
        start(&world, is_set).await;
        world
            .receive(&review(number, 1, &format!("Text {number}")))
            .await;
        world.serve_for(SECOND * 2).await;
    }
    let alerts = bodies(&world, "alert-email");
    assert_eq!(alerts.len(), 3);
    for (alert, number) in alerts.iter().zip([2, 3, 5]) {
        assert_has(alert, &format!("Text {number}"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_alert_email_still_reports_a_broken_connection_that_the_import_finds() {
    let world = World::with(Slack).await;
    start(&world, true).await;
    let webhook = include_str!("../../../../events/webhooks/connection.reauth_required.json");
    world.receive(webhook).await;
    for mut change in world.changes() {
        change.origin = Origin::Backfill;
        world.store.rewrite_change(&change).await.unwrap();
    }
    world.serve_for(SECOND * 2).await;

    assert_eq!(world.requests().len(), 1);
    assert_has(&bodies(&world, "alert-email")[0], "re-authorizing");
}

#[tokio::test(start_paused = true)]
async fn dead_letters_and_a_quarantined_delivery_each_raise_one_alert() {
    let mut world = World::with(Slack).await;
    let clock = Arc::new(VirtualClock::starting_at(world.now()));
    let queries = Queries::attach(Account::default(), world.store.clone(), clock);
    let queries = queries.await.unwrap();
    let settings = SummarySettings::default();
    assert_eq!(queries.keep_summaries(&settings, Time::MAX).await, Ok(true));
    let intake = Arc::new(IntakeReport {
        dead_letters: 3,
        ..IntakeReport::default()
    });
    world.relay = Relay::new(queries, intake, world.store.clone(), world.receiver.clone());
    world.receive("not a webhook").await;
    world.schedule_for(MINUTE * 5).await;

    let alerts = bodies(&world, "app");
    assert_eq!(alerts.len(), 2);
    assert_has(&alerts.concat(), "3 deliveries could not be applied");
    assert_has(&alerts.concat(), "was quarantined");
}
