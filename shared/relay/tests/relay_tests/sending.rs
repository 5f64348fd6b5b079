//! What each type of destination is sent, and how users move its position.

use mirror_model::{DAY, HOUR, Kind, MINUTE, Origin, RecordKey, SECOND};
use mirror_relay::DestinationType::{Changes, Vendor};
use mirror_relay::{DestinationState, Setup};
use mirror_signature::{HEADER, Secret};
use serde_json::json;
use tokio::time::sleep;

use crate::world::{
    SIGNING_SECRET, World, assert_has, name, review, review_at, review_id, setup, sorted,
};

#[tokio::test(start_paused = true)]
async fn a_destination_gets_the_changes_since_it_was_added_in_order() {
    let world = World::new().await;
    world.receive_reviews([1], 4).await;
    world.add("app", setup(Changes, "app")).await;
    world.receive_reviews(2..30, 4).await;
    assert_eq!(world.row("app").await.waiting, 28);
    world.serve_for(SECOND).await;

    assert_eq!(world.reviews_taken_by("app"), Vec::from_iter(2..30));
    let change = &world.changes()[1];
    assert_eq!(
        world.requests()[0].json(),
        json!({ "type": "review.created", "timestamp": change.changed_at, "data": change })
    );
    let row = world.row("app").await;
    assert_eq!((row.state, row.waiting), (DestinationState::Active, 0));
}

#[tokio::test(start_paused = true)]
async fn a_backlog_goes_several_at_a_time_but_never_two_about_one_record() {
    let world = World::with(Changes).await;
    for edit in 0..300 {
        world
            .log(&review(
                edit / 3 % 50 + edit % 3 * 50 * (edit % 2),
                4,
                &format!("Edit {edit}"),
            ))
            .await;
    }
    world.publish().await;
    world.behave(|_| (mirror_relay::Answer::taken(), SECOND / 10));
    world.serve_for(MINUTE).await;

    let requests = world.requests();
    assert_eq!(requests.len(), 300);
    let waves = Vec::from_iter(requests.chunk_by(|a, b| a.at == b.at));
    assert!(waves.iter().any(|wave| wave.len() > 1) && waves.iter().all(|wave| wave.len() <= 32));
    for wave in waves {
        let mut reviews = sorted(wave.iter().map(|request| request.review()).collect());
        reviews.dedup();
        assert_eq!(reviews.len(), wave.len());
    }
}

#[tokio::test(start_paused = true)]
async fn a_vendor_destination_gets_exact_bytes_and_rebuilt_events() {
    let world = World::with(Vendor).await;
    let bodies = [
        review(1, 4, "Crème"),
        r#"{"event":"something.new"}"#.to_owned(),
    ];
    for body in &bodies {
        world.log(body).await;
    }
    let forged =
        world
            .mirror
            .quarantine(bodies[0].as_bytes(), world.now(), "not from ingest".into());
    forged.await.unwrap();
    world.log_like_the_last(2, Origin::Recovered).await;
    world.log_like_the_last(3, Origin::Backfill).await;
    world.publish().await;
    world.serve_for(SECOND).await;

    let requests = world.requests();
    assert_eq!(requests.len(), 3);
    assert_eq!(
        [&requests[0].body, &requests[1].body],
        [&bodies[0], &bodies[1]]
    );
    assert_eq!(
        requests[2].json()["data"]["interaction"]["id"],
        review_id(2)
    );
    let origins = requests
        .iter()
        .map(|request| request.headers.get("x-mirror-origin").cloned());
    assert_eq!(
        Vec::from_iter(origins),
        [None, None, Some("recovered".into())]
    );
    for request in requests {
        let signature = Secret::new(SIGNING_SECRET)
            .unwrap()
            .sign(request.body.as_bytes());
        assert_eq!(request.headers[HEADER], signature);
    }
}

#[tokio::test(start_paused = true)]
async fn filters_choose_and_backfill_must_be_asked_for() {
    let world = World::new().await;
    type Choose = fn(&mut Setup);
    let cases: [(&str, Choose, &[u32]); 7] = [
        ("all", |_| {}, &[1, 2, 3]),
        (
            "kind",
            |setup| setup.filter.kinds = vec![Kind::Listing],
            &[],
        ),
        (
            "event",
            |setup| setup.filter.events = vec!["Interaction.*".into()],
            &[1, 2],
        ),
        (
            "store",
            |setup| setup.filter.locations = vec!["7001".parse().unwrap()],
            &[1],
        ),
        (
            "poor",
            |setup| setup.filter.conditions = vec!["rating <= 2".into()],
            &[2, 3],
        ),
        (
            "lost",
            |setup| setup.filter.origins = vec![Origin::Recovered],
            &[3],
        ),
        (
            "import",
            |setup| setup.filter.origins = vec![Origin::Backfill],
            &[4],
        ),
    ];
    for (name, choose, _) in cases {
        let mut setup = setup(Changes, name);
        choose(&mut setup);
        world.add(name, setup).await;
    }
    world.log(&review_at(7001, 1, 5, "Good")).await;
    world.log(&review_at(7002, 2, 1, "Bad")).await;
    world.log_like_the_last(3, Origin::Recovered).await;
    world.log_like_the_last(4, Origin::Backfill).await;
    world.publish().await;
    world.serve_for(SECOND).await;

    for (name, _, expected) in cases {
        assert_eq!(world.reviews_taken_by(name), expected, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_keeps_the_position_and_an_erasure_reaches_what_waits() {
    let world = World::with(Changes).await;
    world.relay.pause(&name("app")).await.unwrap();
    world.receive(&review(1, 4, "Private words")).await;
    world.serve_for(HOUR / 2).await;
    assert_eq!(
        (world.requests().len(), world.problems().await),
        (0, String::new())
    );

    let key = RecordKey::parse(Kind::Review, &review_id(1)).unwrap();
    world.mirror.erase_reviews(vec![key.clone()]).await.unwrap();
    world.relay.resume(&name("app")).await.unwrap();
    assert_eq!(world.problems().await, "");
    world.serve_for(SECOND * 2).await;

    assert_eq!(world.reviews_taken_by("app"), [1, 1]);
    assert!(
        world
            .requests()
            .iter()
            .all(|request| !request.body.contains("Private"))
    );
}

#[tokio::test(start_paused = true)]
async fn resend_repeats_from_a_time_with_the_same_ids_and_skips_nothing() {
    let world = World::with(Changes).await;
    world.log(&review(1, 4, "Fine")).await;
    sleep(HOUR).await;
    let since = world.now();
    world.receive_reviews([2], 4).await;
    world.serve_for(SECOND).await;

    world.relay.resend(&name("app"), since).await.unwrap();
    world.serve_for(SECOND).await;
    // A destination that is behind is not moved forward.
    world.receive_reviews([3], 4).await;
    sleep(HOUR).await;
    world.relay.resend(&name("app"), world.now()).await.unwrap();
    world.serve_for(SECOND).await;

    assert_eq!(world.reviews_taken_by("app"), [1, 2, 2, 3]);
    let ids = Vec::from_iter(
        world
            .requests()
            .into_iter()
            .map(|one| one.headers["webhook-id"].clone()),
    );
    assert!(ids[1] == ids[2] && ids[0] != ids[1]);
}

#[tokio::test(start_paused = true)]
async fn the_log_from_before_an_upgrade_is_sent_only_if_asked_for() {
    let world = World::before_the_feed();
    for number in [1, 2] {
        world.log(&review(number, 4, "Old")).await;
        sleep(DAY).await;
    }
    world.stream();
    world.add("news", setup(Changes, "news")).await;
    let since = Some(world.now() - DAY - HOUR);
    world
        .relay
        .add(&name("past"), setup(Changes, "past"), since)
        .await
        .unwrap();
    world.receive_reviews([3], 4).await;
    world.serve_for(SECOND * 5).await;

    assert_eq!(world.reviews_taken_by("news"), [3]);
    world.assert_took_each_once("past", 2..4);
}

#[tokio::test(start_paused = true)]
async fn a_replayed_delivery_is_sent_again() {
    let world = World::with(Vendor).await;
    let delivery = world.log(&review(1, 4, "Fine")).await;
    world.publish().await;
    world.relay.feed().append_replayed(&delivery).await.unwrap();
    world.serve_for(SECOND).await;
    assert_eq!(world.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn after_a_restore_a_destination_goes_on_by_time() {
    let world = World::with(Changes).await;
    for number in [1, 2] {
        world.receive_reviews([number], 4).await;
        world.schedule_for(HOUR).await;
    }
    world.receive_reviews([3], 4).await;
    world.relay.feed().renew_epoch().await.unwrap();
    world.serve_for(SECOND * 2).await;
    assert_eq!(world.reviews_taken_by("app"), [1, 2, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_pause_beyond_the_log_is_a_problem_and_sending_goes_on() {
    let world = World::with(Changes).await;
    world.receive_reviews([1], 4).await;
    sleep(DAY * 31).await;
    world.store.expire();
    world.receive_reviews([2], 4).await;
    world.serve_for(SECOND).await;

    assert_eq!(world.reviews_taken_by("app"), [2]);
    assert_has(&world.problems().await, "missed messages");
}

#[tokio::test(start_paused = true)]
async fn a_paused_destination_is_a_problem_from_a_week_before_it_loses_a_message() {
    let world = World::with(Changes).await;
    world.relay.pause(&name("app")).await.unwrap();
    sleep(DAY * 25).await;
    assert_eq!(world.problems().await, "");

    world.receive_reviews([1], 4).await;
    sleep(DAY * 22).await;
    assert_eq!(world.problems().await, "");
    sleep(DAY * 2).await;
    assert_has(
        &world.problems().await,
        "it loses the messages that wait for it",
    );
    assert_eq!(world.invoke().await.destinations_failing, 1);
    for _ in 0..2 {
        sleep(DAY * 8).await;
        world.store.expire();
        assert_has(&world.problems().await, "has expired");
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_was_removed_starts_afresh() {
    let world = World::with(Changes).await;
    world.receive_reviews([1], 4).await;
    world.relay.remove(&name("app")).await.unwrap();
    assert_eq!(world.relay.list().await.unwrap(), []);
    world.add("app", setup(Changes, "app")).await;
    world.receive_reviews([2], 4).await;
    world.serve_for(SECOND).await;
    assert_eq!(world.reviews_taken_by("app"), [2]);
}

#[tokio::test(start_paused = true)]
async fn an_old_secret_stops_signing_after_a_day() {
    let world = World::with(Changes).await;
    world.relay.rotate(&name("app")).await.unwrap();
    for wait in [DAY - MINUTE, MINUTE * 2] {
        sleep(wait).await;
        world
            .relay
            .test(&name("app"), mirror_relay::Sample::Plain)
            .await
            .unwrap();
    }
    let count =
        |request: &crate::world::Request| request.headers["webhook-signature"].split(' ').count();
    assert_eq!(Vec::from_iter(world.requests().iter().map(count)), [2, 1]);
}
