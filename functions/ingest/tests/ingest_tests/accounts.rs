//! Further accounts, each at its own path, on a paused clock.

use std::time::Duration;

use tokio::time::advance;

use crate::fakes::{Door, EVENT, FakeSecrets, Fault, SECRET, signed};

const A_FEW_SECONDS: Duration = Duration::from_secs(3);

async fn agency() -> (Door, FakeSecrets) {
    let (mut door, further) = (Door::cold(), FakeSecrets::default());
    further.set(r#"{"cafe":"of-cafe","deli":"of-deli"}"#);
    door.ingest = door.ingest.with_further_accounts(further.clone());
    door.ingest.warm_up().await;
    (door, further)
}

async fn post(door: &Door, path: &str, secret: &str) -> u16 {
    let mut request = signed(secret, EVENT);
    *request.uri_mut() = path.parse().unwrap();
    door.answer(request).await.status().as_u16()
}

#[tokio::test(start_paused = true)]
async fn the_path_picks_the_secret_and_no_other_is_tried() {
    let (door, further) = agency().await;
    assert_eq!((post(&door, "/", SECRET).await, further.calls()), (200, 0));
    for (path, secret, status) in [
        ("/cafe", "of-cafe", 200),
        ("/Deli/", "of-deli", 200),
        ("/cafe", "of-deli", 401),
        ("/cafe", SECRET, 401),
        ("/", "of-cafe", 401),
        ("/bakery", "of-cafe", 401),
        ("/diner", "of-cafe", 404),
        ("/cafe/deli", "of-cafe", 404),
    ] {
        assert_eq!(post(&door, path, secret).await, status, "{path} {secret}");
    }
    let hash = mirror_queue::hash(EVENT);
    let messages = door.queue.messages();
    let groups = Vec::from_iter(messages.iter().map(|message| message.group()));
    assert_eq!(
        groups,
        ["", "cafe:", "deli:"].map(|it| format!("{it}{hash}"))
    );
    assert!(messages.iter().all(|message| message.hash() == hash));
}

#[tokio::test(start_paused = true)]
async fn unknown_labels_cause_a_read_every_few_seconds_and_hide_no_new_account() {
    let (door, further) = agency().await;
    assert_eq!(
        (
            post(&door, "/wp-login.php", "a guess").await,
            further.calls()
        ),
        (404, 0)
    );
    for number in 0..500 {
        assert_eq!(
            post(&door, &format!("/guess-{number}"), "a guess").await,
            404
        );
    }
    assert_eq!(
        (post(&door, "/cafe", "of-cafe").await, further.calls()),
        (200, 1)
    );

    further.set(r#"{"cafe":"rotated","diner":"of-diner"}"#);
    advance(A_FEW_SECONDS).await;
    assert_eq!(post(&door, "/guess", "a guess").await, 404);
    assert_eq!(post(&door, "/diner", "of-diner").await, 200);
    assert_eq!(
        (post(&door, "/cafe", "rotated").await, further.calls()),
        (200, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_removed_account_is_refused_within_five_minutes() {
    let (door, further) = agency().await;
    assert_eq!(post(&door, "/cafe", "of-cafe").await, 200);
    further.set("{}");
    advance(Duration::from_secs(301)).await;
    assert_eq!(post(&door, "/cafe", "of-cafe").await, 404);
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_the_secrets_costs_only_accounts_that_are_not_held() {
    let (door, further) = agency().await;
    assert_eq!(post(&door, "/cafe", "of-cafe").await, 200);
    further.suffer(Fault::Hang, 1000);
    advance(Duration::from_secs(301)).await;
    assert_eq!(post(&door, "/cafe", "of-cafe").await, 200);
    assert_eq!(post(&door, "/", SECRET).await, 200);
    assert_eq!(post(&door, "/diner", "of-diner").await, 503);

    further.set(r#"{"cafe":"rotated"}"#);
    further.suffer(Fault::Hang, 0);
    advance(Duration::from_secs(10)).await;
    assert_eq!(post(&door, "/cafe", "of-cafe").await, 401);
}
