//! Runs a built function under a local Lambda Runtime API.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use mirror_store::Tables;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};

use crate::aws::Aws;
use crate::loopback::serve;
use crate::process::Process;

/// The longest timeout that the stack gives a function.
const TIMEOUT: Duration = Duration::from_secs(180);

struct Runtime {
    events: Mutex<mpsc::UnboundedReceiver<String>>,
    answers: mpsc::UnboundedSender<Bytes>,
}

pub(crate) struct Function {
    pub(crate) process: Process,
    events: mpsc::UnboundedSender<String>,
    answers: mpsc::UnboundedReceiver<Bytes>,
    /// The time of all its invocations so far.
    pub(crate) busy: Duration,
}

impl Function {
    pub(crate) async fn start(
        code_dir: &Path,
        name: &str,
        aws: &Aws,
        settings: &[(&str, &str)],
    ) -> Result<Self> {
        let ((events, inbox), (outbox, answers)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let runtime = Runtime {
            events: Mutex::new(inbox),
            answers: outbox,
        };
        let routes = Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .fallback(post(answered))
            .with_state(Arc::new(runtime));
        let (binary, tables) = (code_dir.join(name).join("bootstrap"), Tables::embedded());
        let process = Command::new(&binary)
            .env_clear()
            .env("AWS_LAMBDA_RUNTIME_API", serve(routes).await?.to_string())
            .env(
                "MIRROR_QUEUE_URL",
                format!("{}/000000000000/q.fifo", aws.url),
            )
            .envs([
                ("AWS_ENDPOINT_URL", aws.url.as_str()),
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("AWS_REGION", "us-east-1"),
                ("AWS_ACCESS_KEY_ID", "local"),
                ("AWS_SECRET_ACCESS_KEY", "local"),
                ("AWS_CONFIG_FILE", "/dev/null"),
                ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
                ("AWS_LAMBDA_FUNCTION_NAME", name),
                ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
                ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
                ("MIRROR_RECORDS_TABLE", &tables.records),
                ("MIRROR_LOG_TABLE", &tables.log),
                ("MIRROR_CONTROL_TABLE", &tables.control),
                ("MIRROR_EVENT_BUS", "bus"),
            ])
            .envs(settings.iter().copied())
            .stdout(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start {}: run `make build`", binary.display()))?;
        Ok(Self {
            process: Process(process),
            events,
            answers,
            busy: Duration::ZERO,
        })
    }

    pub(crate) async fn invoke(&mut self, event: String) -> Result<Value> {
        let started = Instant::now();
        self.events.send(event)?;
        let answer = tokio::time::timeout(TIMEOUT, self.answers.recv()).await;
        self.busy += started.elapsed();
        let answer: Value = serde_json::from_slice(&answer?.context("the runtime stopped")?)?;
        let failures = answer["batchItemFailures"].as_array();
        anyhow::ensure!(
            answer["errorType"].is_null() && failures.is_none_or(Vec::is_empty),
            "an invocation failed: {answer}"
        );
        Ok(answer)
    }
}

async fn next(State(runtime): State<Arc<Runtime>>) -> impl IntoResponse {
    let headers = [
        ("Lambda-Runtime-Aws-Request-Id", "request"),
        ("Lambda-Runtime-Deadline-Ms", "4102444800000"),
        (
            "Lambda-Runtime-Invoked-Function-Arn",
            "arn:aws:lambda:us-east-1:000000000000:function:f",
        ),
    ];
    let event = runtime.events.lock().await.recv().await;
    (headers, event.unwrap_or_default())
}

async fn answered(State(runtime): State<Arc<Runtime>>, body: Bytes) {
    let _ = runtime.answers.send(body);
}
