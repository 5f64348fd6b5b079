//! How fast `serve` applies webhooks, and what each costs it.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use mirror_local::queue::Queue;

use crate::local::{LocalMirror, wait_for};
use crate::print_table;

const SENDERS: usize = 16;
const ROUNDS: usize = 3;

struct Round {
    until_applied: Duration,
    processor_time: Duration,
    disk_bytes: u64,
}

/// Prints the median round.
pub(crate) async fn report(cli: &Path, webhooks: usize) -> Result<()> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(measure(cli, webhooks).await?);
    }
    rounds.sort_by_key(|round| round.until_applied);
    let (round, count) = (&rounds[ROUNDS / 2], webhooks as f64);
    let figures = [
        (
            "Applied a second",
            count / round.until_applied.as_secs_f64(),
        ),
        (
            "Processor time each (ms)",
            round.processor_time.as_secs_f64() * 1000.0 / count,
        ),
        ("Disk each (KB)", round.disk_bytes as f64 / 1000.0 / count),
    ];
    let figures = figures.map(|(row, figure)| (row, format!("{figure:.1}")));
    print_table("", &[("`serve`".into(), figures.into())]);
    Ok(())
}

async fn measure(cli: &Path, webhooks: usize) -> Result<Round> {
    let mirror = LocalMirror::new(cli)?;
    let server = mirror.serve_webhooks().await?;
    let (started, at_rest) = (Instant::now(), server.process.processor_time()?);
    let posts = stream::iter(0..webhooks).map(|number| server.post_review(number));
    posts.buffer_unordered(SENDERS).try_collect::<()>().await?;
    let queue = Queue::open(&mirror.path().join("queue.default.sqlite"))?;
    let is_empty = || Ok((queue.depth()?.waiting == 0).then_some(()));
    wait_for("the queue to empty", is_empty).await?;
    let until_applied = started.elapsed();

    // What follows from the webhooks, such as publishing, counts toward their cost.
    mirror.settle().await?;
    let mut processor_time = Duration::ZERO;
    while server.process.processor_time()? > processor_time + Duration::from_millis(100) {
        processor_time = server.process.processor_time()?;
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    Ok(Round {
        until_applied,
        processor_time: processor_time - at_rest,
        disk_bytes: disk_bytes(mirror.path())?,
    })
}

/// The journals are left out, since they do not grow with the mirror. So is the server's own log.
fn disk_bytes(directory: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|it| it == "sqlite" || it == "jsonl")
        {
            bytes += path.metadata()?.len();
        }
    }
    Ok(bytes)
}
