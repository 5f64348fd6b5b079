//! What cannot work is refused when it is set up, in words that quote no secret.

use mirror_model::{AlertKind, DAY, Kind, Origin};
use mirror_relay::DestinationType::{Changes, Email, Slack, Vendor};
use mirror_relay::{DestinationName, DestinationType, RelayError, Setup};

use crate::world::{World, assert_has, name, setup};

async fn refusal(world: &World, setup: Setup) -> String {
    let added = world.relay.add(&name("new"), setup, None).await;
    assert_eq!(world.relay.list().await.unwrap(), []);
    added.unwrap_err().to_string()
}

#[tokio::test(start_paused = true)]
async fn a_url_must_be_encrypted_unless_it_is_local_or_allowed() {
    let world = World::new().await;
    let bad = [
        (Changes, "http://example.com/t0ken", "--allow-http"),
        (
            Changes,
            "http://localhost.example.com/t0ken",
            "--allow-http",
        ),
        (
            Changes,
            "http://127.0.0.1@example.com/t0ken",
            "--allow-http",
        ),
        (Changes, "example.com/t0ken", "write it in full"),
        (Changes, "ftp://example.com/t0ken", "https://"),
        (Slack, "https://example.com/t0ken\nmore", "line break"),
        (Changes, "smtps://u:t0ken@example.com", "--type email"),
        (Email, "smtp://u:t0ken@example.com:25?tls=none", ""),
        (Email, "https://example.com/t0ken", "smtp"),
        (Email, "smtps://u:t0ken@example.com", "--to"),
    ];
    for (destination_type, url, advice) in bad {
        let message = refusal(&world, Setup::new(destination_type, url)).await;
        assert_has(&message, advice);
        assert!(!message.contains("t0ken"), "{message}");
    }

    let mut allowed = Setup::new(Changes, "http://intranet/hook");
    allowed.allow_http = true;
    world.add("allowed", allowed).await;
    let good = [
        " HTTPS://Example.com/a\r\n",
        "http://localhost:3000",
        "http://127.0.0.9/",
        "http://[::1]:80/",
    ];
    for (index, url) in good.iter().enumerate() {
        world
            .add(&format!("good{index}"), Setup::new(Changes, url))
            .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_flag_that_would_be_ignored_or_match_nothing_is_refused() {
    let world = World::new().await;
    type Spoil = fn(&mut Setup);
    let cases: [(DestinationType, Spoil, &str); 10] = [
        (
            Changes,
            |it| it.to = Some("a@example.com".into()),
            "--to does not apply",
        ),
        (
            Vendor,
            |it| it.alerts = Some([AlertKind::PoorReview].into()),
            "--alerts does not apply",
        ),
        (
            Vendor,
            |it| it.filter.conditions = vec!["rating<3".into()],
            "--where does not apply",
        ),
        (
            Vendor,
            |it| it.filter.origins = vec![Origin::Backfill],
            "nothing of origin backfill",
        ),
        (
            Changes,
            |it| it.filter.events = vec!["interaction.reveiw".into()],
            "did you mean interaction.review?",
        ),
        (
            Changes,
            |it| it.filter.events = vec!["review.created".into()],
            "--kind review",
        ),
        (
            Changes,
            |it| it.filter.conditions = vec!["ratng<3".into()],
            "did you mean rating?",
        ),
        (
            Changes,
            |it| it.filter.conditions = vec!["rating<two".into()],
            "is a number",
        ),
        (
            Changes,
            |it| it.filter.conditions = vec!["rating".into()],
            "comparison",
        ),
        (
            Changes,
            |it| {
                (it.filter.kinds, it.filter.conditions) =
                    (vec![Kind::Listing], vec!["rating<3".into()])
            },
            "unknown field",
        ),
    ];
    for (destination_type, spoil, advice) in cases {
        let mut setup = setup(destination_type, "new");
        spoil(&mut setup);
        assert_has(&refusal(&world, setup).await, advice);
    }
}

#[test]
fn a_header_cannot_replace_ours_or_add_a_line() {
    let mut setup = setup(Changes, "app");
    for line in [
        "Webhook-Signature: t0ken",
        "Host: t0ken",
        "Bearer t0ken",
        "A: t0ken\r\nB: c",
        "a b: t0ken",
    ] {
        assert!(
            !setup
                .set_header(line)
                .unwrap_err()
                .to_string()
                .contains("t0ken")
        );
    }
    setup
        .set_header(" Authorization : Bearer t0ken\r\n")
        .unwrap();
    assert_eq!(setup.headers["authorization"].expose(), "Bearer t0ken");
    assert!(!format!("{setup:?}").contains("t0ken"));
}

#[tokio::test(start_paused = true)]
async fn names_are_unique_in_any_letter_case_and_since_is_within_the_log() {
    let world = World::with(Changes).await;
    let add =
        async |text: &str, since| world.relay.add(&name(text), setup(Slack, "x"), since).await;
    assert!(matches!(
        add(" APP ", None).await,
        Err(RelayError::Exists(_))
    ));
    assert!(matches!(
        add("alert-email", None).await,
        Err(RelayError::BuiltIn(_))
    ));
    for since in [world.now() - DAY * 40, world.now() + DAY] {
        assert!(matches!(
            add("new", Some(since)).await,
            Err(RelayError::Invalid(_))
        ));
    }
    assert!(matches!(
        world.relay.pause(&name("ap")).await,
        Err(RelayError::NotFound(_))
    ));
    for text in ["", "a b", "a#b", "-a", "é"] {
        assert!(text.parse::<DestinationName>().is_err());
    }
}
