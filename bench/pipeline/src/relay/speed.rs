//! How fast `serve` drains a backlog of changes to a receiver on loopback, on the real clock.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use mirror_model::Time;
use mirror_pipeline::{Clock, SystemClock};
use serde::Deserialize;

use crate::local::{LocalMirror, wait_for};
use crate::loopback;

pub(crate) async fn report_backlog(cli: &Path, count: usize) -> Result<()> {
    let (mirror, receiver) = (LocalMirror::new(cli)?, Receiver::default());
    let server = mirror.serve().await?;
    receiver.add_to(&mirror).await?;
    mirror.run(&["destination", "pause", "app"])?;
    eprintln!("building a backlog of {count}");
    for number in 0..count {
        server.post_review(number).await?;
    }
    mirror.settle().await?;

    // A new process, so that its memory and time are those of the drain.
    eprintln!("draining it");
    drop(server);
    let server = mirror.serve().await?;
    let busy_before = server.process.processor_time()?;
    mirror.run(&["destination", "resume", "app"])?;
    let arrivals = receiver.wait_for(count).await?;
    let busy = server.process.processor_time()? - busy_before;

    let (first, last) = (
        arrivals.iter().min().copied(),
        arrivals.iter().max().copied(),
    );
    let elapsed = last.unwrap_or_default().since(first.unwrap_or_default());
    let rate = |time: Duration| format!("{:.0}", count as f64 / time.as_secs_f64());
    let rows = vec![
        ("Messages a second", rate(elapsed)),
        ("Messages a second of processor time", rate(busy)),
        (
            "Peak memory (MiB)",
            format!("{:.1}", server.process.peak_mib()?),
        ),
        ("Sent twice", receiver.log().repeats.to_string()),
    ];
    crate::print_table("A backlog", &[(format!("{count} changes"), rows)]);
    Ok(())
}

#[derive(Default)]
struct Log {
    by_review: BTreeMap<String, Time>,
    repeats: u64,
}

/// Answers 200 at once.
#[derive(Clone, Default)]
struct Receiver(Arc<Mutex<Log>>);

impl Receiver {
    /// Starts to listen, and becomes the `changes` destination `app`.
    async fn add_to(&self, mirror: &LocalMirror) -> Result<()> {
        let routes = Router::new().fallback(post(receive));
        let address = loopback::serve(routes.with_state(self.clone())).await?;
        let url = format!("http://{address}");
        mirror.run(&["destination", "add", "app", "--url", &url])
    }

    /// Waits for the changes of this many different reviews.
    async fn wait_for(&self, count: usize) -> Result<Vec<Time>> {
        wait_for("the receiver's requests", || {
            let arrivals = &self.log().by_review;
            Ok((arrivals.len() >= count).then(|| arrivals.values().copied().collect()))
        })
        .await
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().expect("a panic ends the benchmark")
    }
}

#[derive(Deserialize)]
struct Message {
    data: Changed,
}

#[derive(Deserialize)]
struct Changed {
    id: String,
}

async fn receive(State(receiver): State<Receiver>, Json(message): Json<Message>) {
    let mut log = receiver.log();
    let earlier = log.by_review.insert(message.data.id, SystemClock.now());
    log.repeats += u64::from(earlier.is_some());
}
