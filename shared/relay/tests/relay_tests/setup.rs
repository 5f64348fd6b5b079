//! What cannot work is refused when it is set up, in words that quote no secret.

use mirror_model::{AlertKind, DAY, Kind, MINUTE, Origin};
use mirror_relay::DestinationType::{Changes, Email, Slack, Vendor};
use mirror_relay::{
    DestinationName, DestinationType, Hidden, Network, Outgoing, RelayError, Setup, Transport,
};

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
    let mut allowed = Setup::new(Email, "smtp://intranet:25");
    (allowed.allow_http, allowed.to) = (true, Some("a@example.com".into()));
    world.add("allowed-mail", allowed).await;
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
            Err(RelayError::Setup(_))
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

fn from_console(host: &str) -> Setup {
    let mut setup = Setup::new(Changes, &format!("https://{host}/app"));
    setup.public_only = true;
    setup
}

/// These are numbers and not names, so nothing is looked up, and nothing is connected to.
#[tokio::test]
async fn only_addresses_of_the_internet_are_public() {
    for host in [
        "1.2.3.4",
        "172.32.0.1",
        "100.128.0.1",
        "[2a00::1]",
        "[::ffff:1.2.3.4]",
    ] {
        assert_eq!(
            from_console(host).check_from_console().await,
            Ok(()),
            "{host}"
        );
    }
    let private = "0.0.0.0 127.0.0.2 2130706433 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.1 100.64.0.1
        255.255.255.255 [::] [::1] [::ffff:10.0.0.1] [fd00::1] [fe80::1] [64:ff9b::a00:1] [2002:a00:1::]";
    for host in private.split_whitespace() {
        let refusal = from_console(host).check_from_console().await.unwrap_err();
        assert_has(&refusal.to_string(), "private address");
    }
}

/// `add` looks nothing up, so this stands for a name that has been pointed elsewhere since.
#[tokio::test]
async fn a_destination_from_the_console_is_checked_again_at_each_attempt() {
    let world = World::new().await;
    world.add("app", from_console("localhost")).await;
    let attempt = world
        .relay
        .test(&name("app"), mirror_relay::Sample::Plain)
        .await
        .unwrap();
    assert_has(&attempt.error.unwrap(), "private address");
    assert!(world.requests().is_empty());

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    let (url, headers, body) = (Hidden::new(&url), Vec::new(), Vec::new());
    let network = Network::new(None);
    let answer = network
        .send_to_public(Outgoing::Post { url, headers, body })
        .await;
    assert_has(&answer.detail.unwrap(), "private address");

    let mail = Outgoing::Mail {
        server: Hidden::new(&format!(
            "smtps://localhost:{}",
            listener.local_addr().unwrap().port()
        )),
        from: None,
        to: "owner@example.com".into(),
        alert: mirror_model::Alert::test(),
    };
    assert_has(
        &network.send_to_public(mail).await.error.unwrap(),
        "private address",
    );
}

#[tokio::test(start_paused = true)]
async fn a_requested_test_is_sent_once_by_the_relay_even_while_paused() {
    let world = World::with(Changes).await;
    world.relay.pause(&name("app")).await.unwrap();
    world.receive_reviews([1], 5).await;
    world
        .relay
        .request_test(&name("app"), mirror_relay::Sample::Plain)
        .await
        .unwrap();
    assert!(world.requests().is_empty());
    world.schedule_for(MINUTE * 3).await;

    let sent = Vec::from_iter(world.requests().iter().map(|it| it.json()["type"].clone()));
    assert_eq!(sent, ["test"]);
    let details = world.relay.details(&name("app")).await.unwrap();
    assert_eq!((details.awaits_test, details.summary.waiting), (false, 1));
}

#[tokio::test]
async fn a_database_from_the_console_may_not_log_in_as_the_mirror_s_process() {
    let check = async |url| {
        let setup = Setup::new(mirror_relay::DestinationType::Postgres, url);
        setup.check_from_console().await
    };
    for url in [
        "postgres://127.0.0.1:9/shop",
        "postgres://app@/shop?host=/absent",
    ] {
        assert_has(&check(url).await.unwrap_err().to_string(), "own process");
    }
    assert_eq!(check("postgres://app:pw@127.0.0.1:9/shop").await, Ok(()));
}
