//! Receivers that are slow, limited or hanging.

use std::sync::Mutex;
use std::time::Duration;

use mirror_model::{MINUTE, SECOND, Time};
use mirror_relay::{Answer, DestinationType, Setup, Verdict};
use serde_json::json;
use tokio::time::sleep;

use crate::world::{Request, World, assert_has, name, review, review_id, setup};

fn take_after(world: &World, delay: Duration) {
    world.behave(move |_| (Answer::of_http_status(200), delay));
}

/// The most requests that were under way at once, if each took `delay`.
fn widest(requests: &[Request], delay: Duration) -> usize {
    let under_way_at = |at: Time| {
        let is_under_way = |it: &&Request| it.at <= at && at < it.at + delay;
        requests.iter().filter(is_under_way).count()
    };
    requests.iter().map(|it| under_way_at(it.at)).max().unwrap()
}

fn with_concurrency(destination_type: DestinationType, concurrency: u16) -> Setup {
    let mut setup = setup(destination_type, "app");
    setup.concurrency = Some(concurrency);
    setup
}

#[tokio::test(start_paused = true)]
async fn a_backlog_reaches_a_slow_receiver_32_at_a_time() {
    let world = World::with(DestinationType::Changes).await;
    take_after(&world, SECOND);
    world.receive_reviews(0..600, 5).await;
    world.serve_for(SECOND * 30).await;

    world.assert_took_each_once("app", 0..600);
    assert_eq!(widest(&world.requests(), SECOND), 32);
}

#[tokio::test(start_paused = true)]
async fn concurrency_caps_the_width() {
    for cap in [1, 5, 256] {
        let world = World::new().await;
        let setup = with_concurrency(DestinationType::Changes, cap);
        world.add("app", setup).await;
        take_after(&world, SECOND / 10);
        world.receive_reviews(0..1000, 5).await;
        world.serve_for(MINUTE * 2).await;

        world.assert_took_each_once("app", 0..1000);
        assert_eq!(widest(&world.requests(), SECOND / 10), usize::from(cap));
    }
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_that_cannot_work_is_refused() {
    let world = World::new().await;
    for (destination_type, cap, cause) in [
        (DestinationType::Changes, 0, "from 1 to 256"),
        (DestinationType::Vendor, 257, "from 1 to 256"),
        (DestinationType::Slack, 2, "does not apply"),
    ] {
        let setup = with_concurrency(destination_type, cap);
        let refusal = world.relay.add(&name("app"), setup, None).await;
        assert_has(&refusal.err().unwrap().to_string(), cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_has_caught_up_gets_one_at_a_time_again() {
    let world = World::with(DestinationType::Changes).await;
    take_after(&world, SECOND / 10);
    world.receive_reviews(0..300, 5).await;
    world.serve_for(MINUTE).await;
    world.receive_reviews(300..310, 5).await;
    world.serve_for(MINUTE).await;

    assert_eq!(
        world.reviews_taken_by("app")[300..],
        Vec::from_iter(300..310)
    );
    assert_eq!(widest(&world.requests()[300..], SECOND / 10), 1);
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_queues_its_requests_is_not_flooded() {
    let world = World::with(DestinationType::Changes).await;
    let (free_at, longest) = (
        Mutex::new(Time::MIN),
        std::sync::Arc::new(Mutex::new(Duration::ZERO)),
    );
    let noted = longest.clone();
    world.behave(move |request| {
        let mut free_at = free_at.lock().unwrap();
        *free_at = request.at.max(*free_at) + SECOND / 2;
        let delay = free_at.since(request.at);
        let mut longest = noted.lock().unwrap();
        *longest = delay.max(*longest);
        (Answer::of_http_status(200), delay)
    });
    world.receive_reviews(0..300, 5).await;
    world.serve_for(MINUTE * 3).await;

    world.assert_took_each_once("app", 0..300);
    // 32 at once would wait 16 seconds, which is past the timeout.
    let longest = *longest.lock().unwrap();
    assert!(longest <= SECOND * 4, "{longest:?}");
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_answers_429_past_its_limit_is_mostly_kept_within_it() {
    let world = World::with(DestinationType::Changes).await;
    let under_way = Mutex::new(Vec::<Time>::new());
    world.behave(move |request| {
        let mut under_way = under_way.lock().unwrap();
        under_way.retain(|until| request.at < *until);
        if under_way.len() >= 10 {
            return (Answer::of_http_status(429), Duration::ZERO);
        }
        under_way.push(request.at + SECOND);
        (Answer::of_http_status(200), SECOND)
    });
    world.receive_reviews(0..600, 5).await;
    world.serve_for(MINUTE * 3).await;

    world.assert_took_each_once("app", 0..600);
    let refused = world.requests().len() - 600;
    assert!((1..30).contains(&refused), "{refused}");
}

#[tokio::test(start_paused = true)]
async fn a_review_and_its_replies_stay_in_order_in_a_backlog() {
    for destination_type in [DestinationType::Changes, DestinationType::Vendor] {
        let world = World::with(destination_type).await;
        take_after(&world, SECOND);
        for number in 0..100 {
            let reply = json!({
                "id": review_id(1000 + number),
                "parent_id": review_id(number),
                "content": "Thank you",
            });
            let data = json!({ "interaction": reply });
            let event =
                json!({ "event": "interaction.response", "location_id": "7001", "data": data });
            world.log(&review(number, 5, "Fine")).await;
            world.log(&event.to_string()).await;
            world.log(&review(number, 4, "Edited")).await;
        }
        world.publish().await;
        world.serve_for(SECOND * 40).await;

        let requests = world.requests();
        assert!(widest(&requests, SECOND) > 8);
        for number in 0..100 {
            let mut own = requests.clone();
            own.retain(|it| it.body.contains(&review_id(number)));
            assert_eq!((own.len(), widest(&own, SECOND)), (3, 1));
            assert_has(&own[1].body, "Thank you");
            assert_has(&own[2].body, "Edited");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn destinations_that_hang_delay_no_other() {
    let world = World::new().await;
    for number in 0..130 {
        let name = format!("hanging-{number}");
        world
            .add(&name, setup(DestinationType::Changes, &name))
            .await;
    }
    world
        .add("well", setup(DestinationType::Changes, "well"))
        .await;
    world.behave(|request| match &*request.to {
        "well" => (Answer::of_http_status(200), Duration::ZERO),
        _ => (Answer::not_taken(Verdict::Failed, "no answer"), SECOND * 15),
    });
    let send = async {
        for number in 0..8 {
            world.receive_reviews([number], 5).await;
            sleep(SECOND + SECOND / 100).await;
            assert_eq!(world.taken_by("well").len(), number as usize + 1);
            sleep(SECOND * 4).await;
        }
    };
    world.serve_during(send).await;
}
