//! What only a `vendor` destination does.

use mirror_model::{DAY, HOUR, MINUTE};
use mirror_relay::DestinationType::Vendor;
use mirror_relay::Hidden;
use mirror_signature::{HEADER_AS_SPELT, Secret};
use tokio::time::sleep;

use crate::world::{Request, SIGNING_SECRET, World, assert_has, name, review, setup};

fn edit_of(location: u32) -> String {
    format!(r#"{{"event":"profile.updated","location_id":"{location}","data":{{"source":"api"}}}}"#)
}

/// 1,200 edits that the receiver refuses, with a review after each hundred.
async fn choked_by_edits() -> World {
    let world = World::with(Vendor).await;
    world.answer(|it| {
        if it.body.contains("profile.") {
            400
        } else {
            200
        }
    });
    for number in 1..=1200 {
        world.log(&edit_of(number)).await;
        if number % 100 == 0 {
            world.log(&review(number, 4, "Fine")).await;
        }
    }
    world.publish().await;
    world.serve_for(MINUTE * 2).await;
    assert_eq!(world.taken_by("app").len(), 12);
    world
}

#[tokio::test(start_paused = true)]
async fn good_messages_go_on_however_many_are_refused() {
    let world = choked_by_edits().await;
    world.receive(&review(1, 4, "Later")).await;
    world.serve_for(MINUTE).await;
    assert_eq!(world.taken_by("app").len(), 13);
    sleep(MINUTE * 15).await;
    let problems = world.problems().await;
    assert_has(&problems, "has refused 1200 messages of profile.updated");
    assert_has(&problems, "destination skip app");

    assert_eq!(world.relay.skip(&name("app")).await.unwrap(), 1200);
    world.serve_for(MINUTE * 5).await;
    assert_eq!(world.row("app").await.waiting, 0);
    assert_eq!(world.problems().await, "");
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_is_mended_gets_all_that_it_refused() {
    let world = choked_by_edits().await;
    world.answer(|_| 200);
    world.serve_for(MINUTE * 10).await;
    let taken = world.taken_by("app");
    let was_taken = |number| taken.iter().any(|it| it.body == edit_of(number));
    assert!((1..=1200).all(was_taken));
    assert_eq!(world.row("app").await.waiting, 0);
}

#[tokio::test(start_paused = true)]
async fn a_destination_signs_with_its_own_secret_or_else_the_accounts() {
    let world = World::with(Vendor).await;
    let mut own = setup(Vendor, "own");
    own.secret = Some(Hidden::new("its-own"));
    world.add("own", own).await;
    world.receive(&review(1, 4, "Fine")).await;
    world.invoke().await;

    for (name, secret) in [("app", SIGNING_SECRET), ("own", "its-own")] {
        let Request { headers, body, .. } = &world.taken_by(name)[0];
        let signature = Secret::new(secret).unwrap().sign(body.as_bytes());
        let sent = headers
            .iter()
            .find(|(it, _)| it.eq_ignore_ascii_case(HEADER_AS_SPELT));
        assert_eq!(sent.unwrap().1, &signature);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_first_destination_of_the_first_day_gets_earlier_webhooks() {
    for (age, earlier) in [(HOUR * 23, 1), (DAY + HOUR, 0)] {
        let world = World::new().await;
        world.receive(&review(1, 4, "Before")).await;
        sleep(age).await;
        for name in ["first", "second"] {
            world.add(name, setup(Vendor, name)).await;
        }
        world.serve_for(MINUTE * 5).await;
        assert_eq!(world.taken_by("first").len(), earlier);
        assert_eq!(world.taken_by("second").len(), 0);
    }
}
