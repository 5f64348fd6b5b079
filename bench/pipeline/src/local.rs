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

const WEBHOOKS_AT: &str = "Receiving webhooks at ";
const WEB_AT: &str = "HTTP API at ";

/// Only ends a run that is stuck.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

pub(crate) struct LocalMirror {
    cli: PathBuf,
    directory: TempDir,
    variables: Vec<(&'static str, String)>,
}

pub(crate) struct Server {
    pub(crate) process: Process,
    url: String,
    pub(crate) web_url: String,
    client: reqwest::Client,
}

impl LocalMirror {
    pub(crate) fn new(cli: &Path) -> Result<Self> {
        Ok(Self {
            cli: cli.to_owned(),
            directory: TempDir::new()?,
            variables: Vec::new(),
        })
    }

    pub(crate) fn with_vendor(mut self, url: &str, api_key: &str) -> Self {
        self.variables = vec![
            ("LISTINGSAPI_BASE_URL", url.into()),
            ("LISTINGSAPI_KEY", api_key.into()),
        ];
        self
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.cli);
        command
            .args(arguments)
            .arg("--data-dir")
            .arg(self.directory.path())
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("LISTINGSAPI_WEBHOOK_SECRET", SECRET)
            .envs(self.variables.clone());
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Result<()> {
        let output = self.command(arguments).output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{arguments:?}: {complaint}");
        Ok(())
    }

    pub(crate) async fn serve(&self) -> Result<Server> {
        let arguments = ["serve", "--listen", "0", "--web-listen", "0"];
        let (process, notes) = self.start(&arguments, WEB_AT).await?;
        Ok(Server {
            process,
            url: announced(&notes, WEBHOOKS_AT)?,
            web_url: announced(&notes, WEB_AT)?,
            client: reqwest::Client::builder().no_proxy().build()?,
        })
    }

    /// Without the web listener, which the first release lacks.
    pub(crate) async fn serve_webhooks(&self) -> Result<Server> {
        let (process, notes) = self.start(&["serve", "--listen", "0"], WEBHOOKS_AT).await?;
        Ok(Server {
            process,
            url: announced(&notes, WEBHOOKS_AT)?,
            web_url: String::new(),
            client: reqwest::Client::builder().no_proxy().build()?,
        })
    }

    /// Runs `web`, and returns its URL.
    pub(crate) async fn web(&self) -> Result<(Process, String)> {
        let (process, notes) = self.start(&["web", "--listen", "0"], WEB_AT).await?;
        Ok((process, announced(&notes, WEB_AT)?))
    }

    /// Also returns what the program said until it announced `ready`.
    async fn start(&self, arguments: &[&str], ready: &str) -> Result<(Process, String)> {
        let notes = self.path().join("stderr");
        let child = self
            .command(arguments)
            .stdout(File::create(self.path().join("stdout"))?)
            .stderr(File::create(&notes)?)
            .spawn()
            .with_context(|| format!("cannot start {}", self.cli.display()))?;
        let mut process = Process(child);
        let notes = wait_for("the server's URL", || {
            let notes = fs::read_to_string(&notes)?;
            ensure!(process.0.try_wait()?.is_none(), "it ended: {notes}");
            Ok(announced(&notes, ready).is_ok().then_some(notes))
        })
        .await?;
        Ok((process, notes))
    }

    /// Waits until every webhook that was posted has been applied, and its entries numbered.
    pub(crate) async fn settle(&self) -> Result<()> {
        let dir = mirror_server::DataDir::open(self.directory.path(), Default::default())?;
        let queue = dir.queue()?;
        wait_for("the queue and the stream to empty", || {
            let is_done = queue.depth()?.waiting == 0 && is_published(&dir.dynamodb)?;
            Ok(is_done.then_some(()))
        })
        .await
    }
}

fn announced(notes: &str, words: &str) -> Result<String> {
    let line = notes
        .split_once(words)
        .and_then(|(_, rest)| rest.split_once('\n'));
    Ok(line.context("no URL was announced")?.0.to_owned())
}

fn is_published(dynamodb: &DynamoDb) -> Result<bool> {
    let unread = dynamodb.read_stream(&Tables::embedded().log, 1)?;
    Ok(unread.records.is_empty())
}

impl Server {
    /// Posts the webhook of a new review, which makes one change.
    pub(crate) async fn post_review(&self, number: usize) -> Result<()> {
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
        self.post(body.to_string().into_bytes()).await
    }

    pub(crate) async fn post(&self, body: Vec<u8>) -> Result<()> {
        let signature = Secret::new(SECRET)?.sign(&body);
        let request = self.client.post(&self.url).body(body);
        let request = request.header(mirror_signature::HEADER, signature);
        request.send().await?.error_for_status()?;
        Ok(())
    }
}

pub(crate) async fn wait_for<T>(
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
