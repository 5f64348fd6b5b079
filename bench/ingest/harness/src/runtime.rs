//! Runs one process under a Lambda Runtime API that always has its next event ready.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::http::{Request, Server, response};

const GIVE_UP: Duration = Duration::from_secs(120);

pub struct Call {
    /// From handing over the event to holding the whole answer.
    pub took: Duration,
    pub since_spawn: Duration,
    /// `None` for a Lambda error.
    pub status: Option<u64>,
}

pub struct Run {
    pub calls: Vec<Call>,
    pub peak_rss_mib: f64,
}

#[derive(Default)]
struct Progress {
    sent: Vec<Instant>,
    answers: Vec<(Instant, Vec<u8>)>,
}

pub fn run(mut command: Command, events: &[&str]) -> Result<Run> {
    let events: Arc<[_]> = events.iter().enumerate().map(invocation).collect();
    let progress = Arc::<Mutex<Progress>>::default();
    let (finish, finished) = mpsc::channel();
    let server = Server::start(None, {
        let progress = progress.clone();
        // Times are taken on the connection's own thread, with no hand-over in between.
        move |request: Request| {
            let now = Instant::now();
            let mut progress = progress.lock().unwrap();
            if !request.path.ends_with("/next") {
                progress.answers.push((now, request.body));
                return response("202 Accepted", "", "");
            }
            let Some(event) = events.get(progress.sent.len()) else {
                let _ = finish.send(());
                return Vec::new();
            };
            progress.sent.push(now);
            event.clone()
        }
    })?;

    command.env("AWS_LAMBDA_RUNTIME_API", server.address.to_string());
    let spawned = Instant::now();
    let mut process = command
        .spawn()
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let outcome = finished.recv_timeout(GIVE_UP);
    let peak_rss_mib = peak_rss_mib(process.id());
    process.kill()?;
    process.wait()?;
    outcome.context("the function did not finish its events")?;

    let progress = progress.lock().unwrap();
    let calls = progress.sent.iter().zip(&progress.answers);
    let calls = calls.map(|(&sent, (answered, answer))| Call {
        took: *answered - sent,
        since_spawn: *answered - spawned,
        status: serde_json::from_slice::<Value>(answer).unwrap_or_default()["statusCode"].as_u64(),
    });
    Ok(Run {
        calls: calls.collect(),
        peak_rss_mib: peak_rss_mib?,
    })
}

fn invocation((number, event): (usize, &&str)) -> Vec<u8> {
    let headers = format!(
        "Content-Type: application/json\r\n\
         Lambda-Runtime-Aws-Request-Id: {number}\r\n\
         Lambda-Runtime-Deadline-Ms: 4102444800000\r\n\
         Lambda-Runtime-Invoked-Function-Arn: arn:aws:lambda:us-east-1:000000000000:function:f\r\n"
    );
    response("200 OK", &headers, event)
}

fn peak_rss_mib(process: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = line.context("no VmHWM")?.trim_end_matches("kB").trim();
    Ok(kib.parse::<f64>()? / 1024.0)
}
