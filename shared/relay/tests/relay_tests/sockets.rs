//! The real HTTP transport against servers on loopback.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ConnectInfo;
use http::HeaderMap;
use mirror_model::{Account, Families};
use mirror_pipeline::{Mirror, Settings, SystemClock};
use mirror_relay::DestinationType::Changes;
use mirror_relay::{Attempt, Hidden, Network, Outgoing, Relay, Setup, Transport, Verdict};
use mirror_testbed::{MemoryStore, relay_over};
use standardwebhooks::Webhook;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::world::{assert_has, name, review};

fn mirror(network: Network) -> (Mirror, Relay) {
    let clock = Arc::new(SystemClock);
    let store = Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO));
    let mirror = Mirror::new(store.clone(), clock.clone(), Settings::default());
    (
        mirror,
        relay_over(
            Account::default(),
            store.clone(),
            store,
            clock,
            Arc::new(network),
        ),
    )
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "http://{}/hooks/t0ken-in-path",
        listener.local_addr().unwrap()
    );
    (listener, url)
}

type Received = Arc<Mutex<Vec<(SocketAddr, HeaderMap, Bytes)>>>;

async fn receiver() -> (String, Received) {
    let ((listener, url), received) = (listen().await, Received::default());
    let kept = received.clone();
    let keep =
        async move |ConnectInfo(peer): ConnectInfo<SocketAddr>, headers: HeaderMap, body: Bytes| {
            kept.lock().unwrap().push((peer, headers, body));
            "thanks"
        };
    let app = axum::Router::new().fallback(keep);
    tokio::spawn(
        axum::serve(
            listener,
            app.into_make_service_with_connect_info::<SocketAddr>(),
        )
        .into_future(),
    );
    (url, received)
}

/// Answers one request with `start`, and then repeats `forever` for as long as it is read.
async fn raw_server(start: String, forever: &'static [u8]) -> String {
    let (listener, url) = listen().await;
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        let _ = socket.read(&mut [0; 8192]).await;
        socket.write_all(start.as_bytes()).await.unwrap();
        while !forever.is_empty() && socket.write_all(forever).await.is_ok() {}
        std::future::pending::<()>().await;
    });
    url
}

async fn test_message_to(url: &str, network: Network) -> Attempt {
    let (_, relay) = mirror(network);
    let mut setup = Setup::new(Changes, url);
    setup
        .set_header("Authorization: Bearer t0ken-in-header")
        .unwrap();
    relay.add(&name("app"), setup, None).await.unwrap();
    relay
        .test(&name("app"), mirror_relay::Sample::Plain)
        .await
        .unwrap()
}

#[tokio::test]
async fn the_reference_verifier_accepts_changes_under_both_secrets_of_a_rotation() {
    let ((url, received), (mirror, relay)) = (receiver().await, mirror(Network::new(None)));
    let mut setup = Setup::new(Changes, &url);
    setup.set_header("X-Team: north").unwrap();
    let old = relay.add(&name("app"), setup, None).await.unwrap().unwrap();
    relay.feed().begin().await.unwrap();
    let send = async |number| {
        let body = review(number, 4, "Crème 😊 \u{2028}\"");
        mirror
            .apply(body.as_bytes(), mirror.now(), &Families::default())
            .await
            .unwrap();
        relay.feed().repair(mirror_model::Time::MAX).await.unwrap();
        assert_eq!(relay.run_once(&mut mirror.now()).await.unwrap().taken, 1);
    };
    send(1).await;
    let new = relay.rotate(&name("app")).await.unwrap();
    send(2).await;

    let received = received.lock().unwrap();
    let verifies = |secret: &Hidden, index: usize| {
        let (_, headers, body) = &received[index];
        Webhook::new(secret.expose())
            .unwrap()
            .verify(body, headers)
            .is_ok()
    };
    assert_eq!([verifies(&old, 0), verifies(&new, 0)], [true, false]);
    assert_eq!([verifies(&old, 1), verifies(&new, 1)], [true, true]);
    assert_eq!(received[0].1["x-team"], "north");
    assert_eq!(received[0].1["content-type"], "application/json");
    let connections = BTreeSet::from_iter(received.iter().map(|(peer, ..)| *peer));
    assert_eq!(connections.len(), 1);
}

#[tokio::test]
async fn a_redirect_is_a_failure_and_is_not_followed() {
    let (elsewhere, received) = receiver().await;
    let redirect =
        format!("HTTP/1.1 307 Moved\r\nlocation: {elsewhere}\r\ncontent-length: 0\r\n\r\n");
    let attempt = test_message_to(&raw_server(redirect, b"").await, Network::new(None)).await;
    assert_has(&attempt.error.unwrap(), "HTTP 307, a redirect");
    assert!(received.lock().unwrap().is_empty());
}

#[tokio::test]
async fn an_answer_that_never_ends_or_stalls_counts_by_its_status() {
    for forever in [&[b'x'; 4096][..], b""] {
        let url = raw_server("HTTP/1.1 200 OK\r\n\r\nok\x1b[2J".into(), forever).await;
        let attempt = test_message_to(&url, Network::new(None)).await;
        assert_eq!((attempt.status, attempt.error), (Some(200), None));
        assert!(attempt.answer.starts_with("ok [2J") && attempt.answer.len() <= 200);
    }
}

#[tokio::test]
async fn errors_and_answers_quote_no_part_of_the_url_or_the_headers() {
    let page = "Cannot POST /hooks/t0ken-in-path with Bearer t0ken-in-header";
    let not_found = format!(
        "HTTP/1.1 404 No\r\ncontent-length: {}\r\n\r\n{page}",
        page.len()
    );
    let closed = listen().await.1;
    let impatient = Network::new(None).with_timeout(Duration::from_millis(200));
    let cases = [
        (
            raw_server(not_found, b"").await,
            Network::new(None),
            "Cannot POST [hidden] with",
        ),
        (
            raw_server(String::new(), b"").await,
            impatient,
            "no answer within",
        ),
        (
            raw_server("nonsense\r\n\r\n".into(), b"").await,
            Network::new(None),
            "the request failed",
        ),
        (closed, Network::new(None), "could not connect"),
    ];
    for (url, network, expected) in cases {
        let attempt = format!("{:?}", test_message_to(&url, network).await);
        assert_has(&attempt, expected);
        assert!(
            !attempt.contains("t0ken") && !attempt.contains("127.0.0.1"),
            "{attempt}"
        );
    }
}

#[tokio::test]
async fn retry_after_is_read_as_seconds_or_as_a_date() {
    for (value, least) in [("120", 120), ("Fri, 01 Jan 2100 00:00:00 GMT", 86_400)] {
        let answer =
            format!("HTTP/1.1 429 Slow\r\nretry-after: {value}\r\ncontent-length: 0\r\n\r\n");
        let url = Hidden::new(&raw_server(answer, b"").await);
        let (headers, body) = (Vec::new(), Vec::new());
        let answer = Network::new(None)
            .send(Outgoing::Post { url, headers, body })
            .await;
        assert_eq!(answer.verdict, Verdict::Unavailable);
        assert!(answer.retry_after.unwrap().as_secs() >= least);
    }
}
