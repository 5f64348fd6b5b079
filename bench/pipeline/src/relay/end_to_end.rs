//! From a webhook's first byte to the receiver, through `serve`, on the real clock.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use futures::{StreamExt, TryStreamExt, stream};
use mirror_model::SECOND;
use mirror_pipeline::{Clock, SystemClock};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{sleep, timeout};
use vendor_simulator::{Action, Config, Plan, Simulator};

use crate::local::{LocalMirror, Server};
use crate::{loopback, percentile, percentiles, print_table};

const SENDERS: usize = 16;
const ROUNDS: usize = 3;
const SINGLE_WEBHOOKS: usize = 200;
const POOR_REVIEWS: usize = 20;

/// Past ten a minute, alerts are folded into a summary.
const BETWEEN_ALERTS: Duration = Duration::from_millis(6_137);

/// Tells when each request was answered.
struct Receiver(UnboundedReceiver<Instant>);

impl Receiver {
    /// Becomes a destination, with these flags.
    async fn add_to(mirror: &LocalMirror, flags: &[&str], delay: Duration) -> Result<Self> {
        let (answered, answers) = unbounded_channel();
        let answer = move |_: Bytes| async move {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            let _ = answered.send(Instant::now());
        };
        let address = loopback::serve(Router::new().fallback(post(answer))).await?;
        let url = format!("http://{address}");
        mirror.run(&[&["destination", "add", "app", "--url", &url], flags].concat())?;
        // `serve` looks for new destinations once a second.
        sleep(SECOND * 2).await;
        Ok(Self(answers))
    }

    async fn next(&mut self) -> Result<Instant> {
        let next = timeout(SECOND * 120, self.0.recv()).await;
        next.ok().flatten().context("the receiver got no request")
    }
}

async fn forwarding(
    cli: &Path,
    flags: &[&str],
    delay: Duration,
) -> Result<(LocalMirror, Server, Receiver)> {
    let mirror = LocalMirror::new(cli)?;
    let server = mirror.serve_webhooks().await?;
    let flags = [&["--type", "vendor"], flags].concat();
    let receiver = Receiver::add_to(&mirror, &flags, delay).await?;
    Ok((mirror, server, receiver))
}

/// Prints the round with the median time to deliver.
pub(crate) async fn report_rate(
    cli: &Path,
    webhooks: usize,
    flags: &[&str],
    delay: Duration,
) -> Result<()> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (_mirror, server, mut receiver) = forwarding(cli, flags, delay).await?;
        let started = Instant::now();
        let posts = stream::iter(0..webhooks).map(|number| server.post_review(number));
        posts.buffer_unordered(SENDERS).try_collect::<()>().await?;
        let (acknowledged, mut delivered) = (started.elapsed(), Duration::ZERO);
        for _ in 0..webhooks {
            delivered = receiver.next().await? - started;
        }
        rounds.push((delivered, acknowledged));
    }
    rounds.sort();
    let (delivered, acknowledged) = rounds[ROUNDS / 2];
    let rate = |time: Duration| format!("{:.0}", webhooks as f64 / time.as_secs_f64());
    let rows = vec![
        ("Acknowledged a second", rate(acknowledged)),
        ("Delivered a second", rate(delivered)),
    ];
    let title = format!("The receiver takes {delay:?}");
    print_table(&format!("{webhooks} webhooks"), &[(title, rows)]);
    Ok(())
}

pub(crate) async fn report_single(cli: &Path) -> Result<()> {
    let (_mirror, server, mut receiver) = forwarding(cli, &[], Duration::ZERO).await?;
    let mut delays = Vec::new();
    for number in 0..SINGLE_WEBHOOKS {
        let sent = Instant::now();
        server.post_review(number).await?;
        delays.push(receiver.next().await? - sent);
        sleep(Duration::from_millis(37)).await;
    }
    let row = |(name, percent)| {
        let delay = percentile(&mut delays, percent);
        (name, format!("{:.1}", delay.as_secs_f64() * 1000.0))
    };
    let rows = [("Median (ms)", 50), ("p95 (ms)", 95)].map(row).into();
    print_table("One webhook at a time", &[("To the receiver".into(), rows)]);
    Ok(())
}

/// Half of the poor reviews are new, and half are edits. REST does not trail.
pub(crate) async fn report_alerts(cli: &Path) -> Result<()> {
    let now = || SystemClock.now().millis();
    let config = Config {
        start: now(),
        quiet: true,
        plan: Plan::per_minute(1_000),
        ..Config::default()
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let mirror = LocalMirror::new(cli)?.with_vendor(&url, &config.api_key);
    let vendor = Arc::new(Mutex::new(Simulator::new(config)));
    let answering = vendor_simulator::serve(listener, vendor.clone(), Arc::new(now));
    tokio::spawn(answering);
    let vendor = || vendor.lock().expect("a panic ends the benchmark");

    let add = |rating| Action::AddReview {
        location: 7001,
        rating,
        content: "The rye was dry.".into(),
    };
    let mut good = Vec::new();
    for _ in 0..POOR_REVIEWS / 2 {
        good.push(vendor().perform_unannounced(now(), add(5))?);
    }
    let server = mirror.serve_webhooks().await?;
    let mut receiver = Receiver::add_to(&mirror, &["--type", "slack"], Duration::ZERO).await?;
    // Until the import is older than the lag, no early read can count.
    sleep(SECOND * 40).await;

    let edit = |review| Action::EditReview {
        review,
        rating: 1,
        content: None,
    };
    let mut delays = Vec::new();
    for action in good.into_iter().flat_map(|review| [add(1), edit(review)]) {
        vendor().perform(now(), action)?;
        let webhook = vendor().advance_to(now()).pop().context("no webhook")?;
        let sent = Instant::now();
        server.post(webhook.body).await?;
        delays.push(receiver.next().await? - sent);
        sleep(BETWEEN_ALERTS).await;
    }
    let title = format!("{POOR_REVIEWS} poor reviews");
    print_table(
        "From a webhook to its alert",
        &[(title, percentiles(delays))],
    );
    Ok(())
}
