//! Receivers that are down, slow or choosy.

use std::time::Duration;

use mirror_model::{DAY, HOUR, MINUTE, SECOND, Time};
use mirror_relay::DestinationType::Changes;
use mirror_relay::{Answer, DestinationState, Hidden, Verdict};
use tokio::time::sleep;

use crate::world::{Request, World, assert_has, name, review, setup};

fn waits(requests: &[Request]) -> Vec<Duration> {
    requests
        .windows(2)
        .map(|pair| pair[1].at.since(pair[0].at))
        .collect()
}

fn no_answer() -> (Answer, Duration) {
    (Answer::not_taken(Verdict::Failed, "no answer"), SECOND * 15)
}

#[tokio::test(start_paused = true)]
async fn waits_grow_with_jitter_and_outlast_a_restart() {
    let world = World::with(Changes).await;
    world.answer(|_| 500);
    world.receive_reviews([1], 4).await;
    for _ in 0..30 {
        world.serve_for(MINUTE).await;
    }

    let waits = waits(&world.requests());
    assert!(
        waits[0] <= SECOND * 5 && waits[..8].is_sorted(),
        "{waits:?}"
    );
    let longest = &waits[7..];
    assert!(
        longest
            .iter()
            .all(|wait| (MINUTE * 3..MINUTE * 5).contains(wait)),
        "{waits:?}"
    );
    assert!(longest.len() > 2 && longest.iter().any(|wait| *wait != longest[0]));
}

#[tokio::test(start_paused = true)]
async fn a_day_down_costs_under_400_attempts_and_loses_nothing() {
    for verdict in [Verdict::Failed, Verdict::Refused, Verdict::Unavailable] {
        let world = World::with(Changes).await;
        world.behave(move |_| (Answer::not_taken(verdict, "down"), Duration::ZERO));
        for hour in 0..24 {
            world.receive_reviews(hour * 3..hour * 3 + 3, 4).await;
            world.schedule_for(HOUR).await;
        }
        let failures = world.requests();
        assert!(failures.len() < 400, "{verdict:?}: {}", failures.len());
        assert!(waits(&failures).iter().all(|wait| *wait <= MINUTE * 5));
        assert_eq!(world.row("app").await.waiting, 72);

        world.answer(|_| 204);
        world.schedule_for(MINUTE * 6).await;
        world.assert_took_each_once("app", 0..72);
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_keeps_the_order() {
    let world = World::with(Changes).await;
    let back_at = world.now() + SECOND * 10;
    world.answer(move |request| if request.at < back_at { 503 } else { 200 });
    world.receive_reviews(0..5, 4).await;
    world.serve_for(MINUTE).await;
    assert_eq!(world.reviews_taken_by("app"), [0, 1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_receiver_ends_on_the_latest_edit_whichever_attempt_finds_it_back() {
    for minutes in 1..14 {
        let world = World::with(Changes).await;
        let back_at = world.now() + MINUTE * minutes;
        world.answer(move |request| if request.at < back_at { 503 } else { 200 });
        for edit in 1..=6 {
            world.receive(&review(1, 4, &format!("Edit {edit}"))).await;
        }
        world.schedule_for(MINUTE * 20).await;
        let version = |request: &Request| request.json()["data"]["version"].as_u64().unwrap();
        let versions = Vec::from_iter(world.taken_by("app").iter().map(version));
        assert!(
            versions.ends_with(&[1, 2, 3, 4, 5, 6]) && versions.len() <= 7,
            "{versions:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn one_bad_message_delays_the_rest_by_under_a_minute_and_is_kept() {
    let refusals: [fn() -> (Answer, Duration); 3] = [
        || (Answer::of_http_status(422), Duration::ZERO),
        || (Answer::of_http_status(500), Duration::ZERO),
        no_answer,
    ];
    // The next message comes at once, or when the bad one's waits have grown long.
    for (refusal, alone_for) in refusals.into_iter().flat_map(|one| [(one, 0), (one, 20)]) {
        let world = World::with(Changes).await;
        world.behave(move |request| match request.review() {
            0 => refusal(),
            _ => (Answer::taken(), Duration::ZERO),
        });
        world.receive_reviews([0], 4).await;
        world.schedule_for(MINUTE * alone_for).await;
        world.receive_reviews(1..6, 4).await;
        let sent_at = world.now();
        world.serve_for(MINUTE * 17).await;

        assert_eq!(world.reviews_taken_by("app"), [1, 2, 3, 4, 5]);
        assert!(world.taken_by("app")[4].at < sent_at + MINUTE);
        let row = world.row("app").await;
        assert_eq!(
            (row.state, row.waiting, row.set_aside),
            (DestinationState::Active, 1, 1)
        );
        assert_has(&world.problems().await, "has refused 1 message");

        world.answer(|_| 200);
        world.serve_for(MINUTE * 5).await;
        assert_eq!(world.reviews_taken_by("app"), [1, 2, 3, 4, 5, 0]);
        assert_eq!(
            (
                world.problems().await.as_str(),
                world.row("app").await.last_error
            ),
            ("", None)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_of_bad_messages_does_not_block_the_rest() {
    let world = World::with(Changes).await;
    world.answer(|request| if request.review() < 120 { 500 } else { 200 });
    world.receive_reviews(0..130, 4).await;
    world.schedule_for(HOUR).await;
    world.assert_took_each_once("app", 120..130);

    // However many are failing, they share one wait while the receiver takes nothing.
    let before = world.requests().len();
    world.schedule_for(HOUR).await;
    assert!(world.requests().len() - before <= 16);

    world.answer(|_| 200);
    let hurried = world.relay.resend_failed(&name("app"), Time::MIN).await;
    assert!(hurried.unwrap() > 25);
    world.invoke().await;
    world.assert_took_each_once("app", 0..130);
}

#[tokio::test(start_paused = true)]
async fn a_flaky_receiver_ends_up_with_each_message_once() {
    let world = World::with(Changes).await;
    let attempts = std::cell::Cell::new(0_u32);
    world.answer(move |_| {
        attempts.set(attempts.get() + 1);
        [200, 500, 200, 200, 400, 429, 200, 503, 500][attempts.get().pow(2) as usize / 7 % 9]
    });
    world.receive_reviews(0..300, 4).await;
    world.schedule_for(HOUR * 2).await;
    world.assert_took_each_once("app", 0..300);
}

#[tokio::test(start_paused = true)]
async fn a_hanging_destination_delays_no_other() {
    let world = World::with(Changes).await;
    world.add("hangs", setup(Changes, "hangs")).await;
    world.behave(|request| match request.to.as_str() {
        "hangs" => no_answer(),
        _ => (Answer::taken(), Duration::ZERO),
    });
    let send = async {
        for number in 0..10 {
            world.receive_reviews([number], 4).await;
            sleep(SECOND * 2).await;
            assert_eq!(world.reviews_taken_by("app").last(), Some(&number));
        }
    };
    tokio::join!(send, async {
        sleep(SECOND / 2).await;
        world.invoke().await
    });
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured_up_to_five_minutes() {
    for (asked, least, most) in [(40, 40, 41), (86_400, 300, 301)] {
        let world = World::with(Changes).await;
        world.behave(move |_| {
            let mut answer = Answer::of_http_status(503);
            answer.retry_after = Some(SECOND * asked);
            (answer, Duration::ZERO)
        });
        world.receive_reviews(0..3, 4).await;
        world.serve_for(MINUTE * 11).await;
        let waits = waits(&world.requests());
        assert!(
            waits[..waits.len().min(5)]
                .iter()
                .all(|wait| (SECOND * least..=SECOND * most).contains(wait)),
            "{waits:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_410_disables_and_keeps_the_position() {
    let world = World::with(Changes).await;
    world.answer(|_| 410);
    world.receive_reviews(0..3, 4).await;
    world.schedule_for(HOUR).await;
    assert_eq!(world.requests().len(), 1);
    assert_eq!(world.row("app").await.state, DestinationState::Disabled);
    assert_has(&world.problems().await, "destination resume app");

    world.answer(|_| 200);
    world.relay.resume(&name("app")).await.unwrap();
    world.invoke().await;
    assert_eq!(world.reviews_taken_by("app"), [0, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn failing_is_a_problem_after_15_minutes_and_an_edit_retries_at_once() {
    let world = World::with(Changes).await;
    world.answer(|request| if request.to == "app" { 404 } else { 200 });
    world.receive_reviews([1], 4).await;
    world.schedule_for(MINUTE * 13).await;
    assert_eq!(
        (
            world.problems().await.as_str(),
            world.invoke().await.destinations_failing
        ),
        ("", 0)
    );
    let row = world.row("app").await;
    assert_eq!(
        (row.state, row.last_error.as_deref()),
        (DestinationState::Failing, Some("HTTP 404"))
    );

    world.schedule_for(MINUTE * 3).await;
    assert_has(
        &world.problems().await,
        "app has been failing since 2026-03-02T09:00",
    );
    assert_eq!(world.invoke().await.destinations_failing, 1);

    let new_url = |setup: &mut mirror_relay::Setup| {
        setup.url = Hidden::new("https://receiver.example/moved");
        Ok(())
    };
    world.relay.edit(&name("app"), new_url).await.unwrap();
    world.serve_for(SECOND).await;
    assert_eq!(world.reviews_taken_by("moved"), [1]);
}

#[tokio::test(start_paused = true)]
async fn skip_gives_up_on_the_failing_message_only() {
    let world = World::with(Changes).await;
    world.answer(|request| {
        if request.body.contains("Poison") {
            400
        } else {
            200
        }
    });
    world.receive(&review(1, 4, "Poison")).await;
    world.serve_for(MINUTE).await;
    world.receive_reviews([2], 4).await;
    assert_eq!(world.relay.skip(&name("app")).await.unwrap(), 1);
    world.answer(|_| 200);
    world.schedule_for(HOUR).await;
    assert_eq!(world.reviews_taken_by("app"), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_relay_that_is_not_running_is_a_problem_only_once_something_waits() {
    let world = World::with(Changes).await;
    sleep(DAY).await;
    world.receive_reviews([1], 4).await;
    assert_eq!(world.problems().await, "");
    sleep(MINUTE * 16).await;
    assert_has(&world.problems().await, "start `listings-mirror serve`");
}

#[tokio::test(start_paused = true)]
async fn a_crash_repeats_little_and_with_the_same_ids() {
    let world = World::with_one_at_a_time().await;
    world.behave(|_| (Answer::taken(), SECOND / 4));
    world.receive_reviews(0..40, 4).await;
    assert!(
        tokio::time::timeout(SECOND * 5, world.invoke())
            .await
            .is_err()
    );
    world.schedule_for(MINUTE * 2).await;

    let mut ids = Vec::from_iter(
        world
            .requests()
            .iter()
            .map(|one| (one.review(), one.headers["webhook-id"].clone())),
    );
    assert!((41..=48).contains(&ids.len()), "{}", ids.len());
    ids.sort();
    ids.dedup();
    assert_eq!(
        Vec::from_iter(ids.iter().map(|(review, _)| *review)),
        Vec::from_iter(0..40)
    );
}
