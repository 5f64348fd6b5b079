//! Mail servers and chats, as they answer in the wild.

use std::time::Duration;

use mirror_model::{HOUR, MINUTE, SECOND};
use mirror_relay::DestinationType::{Email, Slack, Teams};
use mirror_relay::{Answer, DestinationState, Setup, Verdict};

use crate::world::{World, assert_has, name};

async fn mailing() -> World {
    let (world, mut setup) = (
        World::new().await,
        Setup::new(Email, "smtps://mail.example.com"),
    );
    setup.to = Some("a@example.com,full@example.com".into());
    world.add("app", setup).await;
    world
}

fn saying(status: u16, text: &str) -> (Answer, Duration) {
    let mut answer = Answer::of_http_status(status);
    answer.text = text.into();
    (answer, Duration::ZERO)
}

#[tokio::test(start_paused = true)]
async fn a_deferred_recipient_alone_is_tried_again_even_with_a_summary() {
    let world = mailing().await;
    let has_room_at = world.now() + MINUTE * 20;
    world.behave(move |request| {
        let mut answer = match request.to.starts_with("full@") && request.at < has_room_at {
            true => Answer::not_taken(Verdict::Failed, "452"),
            false => Answer::taken(),
        };
        if request.at < has_room_at {
            answer.deferred = vec!["full@example.com".into()];
        }
        (answer, Duration::ZERO)
    });
    world.receive_reviews(0..13, 1).await;
    world.serve_for(HOUR).await;

    let bodies = |to| {
        let mut bodies = Vec::from_iter(world.taken_by(to).into_iter().map(|it| it.body));
        bodies.sort();
        bodies
    };
    let for_all = bodies("a@example.com,full@example.com");
    assert_eq!(for_all.len(), 11);
    assert_eq!(bodies("full@example.com"), for_all);
    assert_eq!(
        (world.row("app").await.waiting, world.problems().await),
        (0, String::new())
    );
}

#[tokio::test(start_paused = true)]
async fn a_mail_that_is_refused_for_good_is_tried_once_and_shows_in_status() {
    let world = mailing().await;
    world.behave(|_| {
        let mut answer = Answer::not_taken(Verdict::Rejected, "550");
        answer.rejection = Some("refused with 550".into());
        (answer, Duration::ZERO)
    });
    world.receive_reviews(0..2, 1).await;
    world.serve_for(HOUR).await;

    assert_eq!(
        (world.requests().len(), world.row("app").await.waiting),
        (2, 0)
    );
    assert_has(
        &world.problems().await,
        "will not try it again (refused with 550)",
    );
    world.relay.skip(&name("app")).await.unwrap();
    assert_eq!(world.problems().await, "");
}

#[tokio::test(start_paused = true)]
async fn a_slack_webhook_that_was_removed_is_disabled_and_another_404_is_not() {
    for (text, state) in [
        ("no_service", DestinationState::Disabled),
        ("Not found", DestinationState::Failing),
    ] {
        let world = World::with(Slack).await;
        world.behave(move |_| saying(404, text));
        world.receive_reviews([1], 1).await;
        world.serve_for(MINUTE * 20).await;
        assert_eq!(world.row("app").await.state, state);
        assert_has(&world.problems().await, "HTTP 404");
    }
}

#[tokio::test(start_paused = true)]
async fn a_200_in_which_teams_reports_a_failure_is_one() {
    let world = World::with(Teams).await;
    world.behave(|_| {
        saying(
            200,
            "Webhook message delivery failed with error: endpoint returned HTTP error 429",
        )
    });
    world.receive_reviews([1], 1).await;
    world.serve_for(SECOND * 10).await;
    assert_eq!(world.row("app").await.waiting, 1);

    world.behave(|_| saying(200, "1"));
    world.serve_for(MINUTE).await;
    assert_eq!(world.row("app").await.waiting, 0);
}
