//! The built command line, serving a temporary directory as a user would run it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mirror_local::dynamodb::DynamoDb;
use mirror_signature::Secret;
use mirror_store::Tables;
use serde_json::json;
use tempfile::TempDir;

use crate::cost::REVIEW;
use crate::process::Process;

const SECRET: &str = "benchmark-secret";

/// Only ends a run that is stuck.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

pub(super) struct LocalMirror {
    cli: PathBuf,
    directory: TempDir,
}

pub(super) struct Server {
    pub(super) process: Process,
    url: String,
    client: reqwest::Client,
}

impl LocalMirror {
    pub(super) fn new(cli: &Path) -> Result<Self> {
        Ok(Self {
            cli: cli.to_owned(),
            directory: TempDir::new()?,
        })
    }

    /// It has no API key, so it reads nothing from a vendor.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.cli);
        command
            .args(arguments)
            .arg("--data-dir")
            .arg(self.directory.path())
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("LISTINGSAPI_WEBHOOK_SECRET", SECRET);
        command
    }

    pub(super) fn run(&self, arguments: &[&str]) -> Result<()> {
        let output = self.command(arguments).output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{arguments:?}: {complaint}");
        Ok(())
    }

    pub(super) async fn serve(&self) -> Result<Server> {
        let notes = self.directory.path().join("stderr");
        let child = self
            .command(&["serve", "--listen", "127.0.0.1:0"])
            .stdout(File::create(self.directory.path().join("stdout"))?)
            .stderr(File::create(&notes)?)
            .spawn()
            .with_context(|| format!("cannot start {}", self.cli.display()))?;
        let mut process = Process(child);
        let url = wait_for("the server's URL", || {
            let notes = fs::read_to_string(&notes)?;
            ensure!(process.0.try_wait()?.is_none(), "serve ended: {notes}");
            let rest = notes.strip_prefix("Receiving webhooks at ");
            let line = rest.and_then(|rest| rest.split_once('\n'));
            Ok(line.map(|(url, _)| url.to_owned()))
        })
        .await?;
        Ok(Server {
            process,
            url,
            client: reqwest::Client::builder().no_proxy().build()?,
        })
    }

    /// Waits until every webhook that was posted has been applied, and its entries numbered.
    pub(super) async fn settle(&self) -> Result<()> {
        let dir = mirror_server::DataDir::open(self.directory.path())?;
        let queue = dir.queue()?;
        wait_for("the queue and the stream to empty", || {
            let is_done = queue.depth()?.waiting == 0 && is_published(&dir.dynamodb)?;
            Ok(is_done.then_some(()))
        })
        .await
    }
}

fn is_published(dynamodb: &DynamoDb) -> Result<bool> {
    let unread = dynamodb.read_stream(&Tables::embedded().log, 1)?;
    Ok(unread.records.is_empty())
}

impl Server {
    /// Posts the webhook of a new review, which makes one change.
    pub(super) async fn post_review(&self, number: usize) -> Result<()> {
        let interaction = json!({
            "id": format!("00000000-0000-4000-8000-{number:012}"),
            "type": "Review",
            "rating": 4,
            "content": REVIEW,
            "author_name": "Sam Sample",
            "date": "2026-03-02T10:00:00Z",
        });
        let data = json!({ "interaction": interaction });
        let body = json!({ "event": "interaction.review", "location_id": "7001", "data": data });
        let body = body.to_string();
        let signature = Secret::new(SECRET)?.sign(body.as_bytes());
        let request = self.client.post(&self.url).body(body);
        let request = request.header(mirror_signature::HEADER, signature);
        request.send().await?.error_for_status()?;
        Ok(())
    }
}

pub(super) async fn wait_for<T>(
    what: &str,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt()? {
            return Ok(found);
        }
        ensure!(started.elapsed() < LONGEST_WAIT, "gave up on {what}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
