//! Times ingest beside other handlers that do its job. Run it with `make bench-ingest`.
//!
//! A round starts each contender once, in an order that rotates. Each figure is the median over
//! the rounds. A run counts only if every webhook reached the queue intact and a forged one did not.
//!
//! Each handler runs under a local Runtime API, reads the secret, checks the signature and sends to
//! SQS, both over TLS with a full set of root certificates and a server that prefers X25519. Node
//! 20 has the SDK v3, bundled and minified; Python 3.11 has boto3; stock Rust has the default
//! `aws-config` and features, built as ingest is.

mod aws;
mod contender;
mod http;
mod report;
mod runtime;
mod webhooks;

use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustls::ServerConfig;

use crate::aws::{Authority, Aws};
use crate::contender::Contender;
use crate::report::{Figures, quantile};
use crate::webhooks::{SECRET, Webhook};

const LOOPBACK: &str = "127.0.0.1";
/// Calls left out of the warm figures, while a JIT compiler settles. The first is the cold one.
const UNTIMED_CALLS: usize = 200;
const WARM_CALLS: usize = 1000;

fn main() -> Result<()> {
    let rounds = env::args().nth(1).and_then(|text| text.parse().ok());
    let rounds: usize = rounds
        .filter(|&rounds| rounds > 0)
        .context("give the number of rounds, as in `make bench-ingest BENCH_ROUNDS=15`")?;
    let webhooks = (0..UNTIMED_CALLS + WARM_CALLS)
        .map(|number| Webhook::new(number, SECRET))
        .collect::<Result<Vec<_>>>()?;
    let authority = Authority::new()?;
    contender::trust(&authority)?;

    ensure_refused(
        &Authority::new()?.certify(LOOPBACK)?,
        "an unknown authority",
    )?;
    ensure_refused(&authority.certify("example.com")?, "another host")?;

    let tls = authority.certify(LOOPBACK)?;
    let mut samples = Contender::ALL.map(|contender| (contender, Vec::new()));
    // Round 0 only fills the page cache and Python's bytecode cache.
    for round in 0..=rounds {
        eprintln!("round {round} of {rounds}");
        for turn in 0..samples.len() {
            let (contender, figures) = &mut samples[(round + turn) % Contender::ALL.len()];
            let measured = measure(*contender, &tls, &webhooks)
                .with_context(|| format!("see {}", contender.log().display()))?;
            figures.extend((round > 0).then_some(measured));
        }
    }

    let results = samples.map(|(contender, figures)| (contender, Figures::median(&figures)));
    fs::write("target/bench.json", report::json(&results))?;
    fs::write("target/bench.svg", report::svg(&results))?;
    print!("{}", report::markdown(&results));
    Ok(())
}

fn measure(contender: Contender, tls: &Arc<ServerConfig>, webhooks: &[Webhook]) -> Result<Figures> {
    let aws = Aws::start(tls)?;
    let forged = Webhook::new(webhooks.len(), "another secret")?;
    let events = webhooks.iter().chain([&forged]);
    let events: Vec<_> = events.map(|webhook| webhook.event.as_str()).collect();
    let run = runtime::run(contender.command(&aws)?, &events)?;

    let (last, genuine) = run.calls.split_last().context("no answers")?;
    let acknowledged = genuine.iter().filter(|call| call.status == Some(200));
    ensure!(
        acknowledged.count() == webhooks.len(),
        "a webhook was refused"
    );
    if contender != Contender::Floor {
        ensure!(last.status == Some(401), "a forged webhook did not get 401");
        let mut sends = aws.sends.lock().unwrap();
        // A message that was sent twice, by a retry, is not a fault.
        sends.dedup();
        let intact = sends.iter().zip(webhooks).all(|(send, webhook)| {
            send["MessageBody"] == webhook.body && send["MessageDeduplicationId"] == webhook.hash
        });
        ensure!(
            intact && sends.len() == webhooks.len(),
            "the queue is wrong"
        );
    }

    let warm = genuine[UNTIMED_CALLS..].iter();
    let warm: Vec<_> = warm.map(|call| call.took.as_secs_f64() * 1e3).collect();
    Ok(Figures {
        cold_ms: genuine[0].since_spawn.as_secs_f64() * 1e3,
        warm_ms: quantile(warm.clone(), 0.5),
        warm_p99_ms: quantile(warm, 0.99),
        rss_mib: run.peak_rss_mib,
    })
}

/// Ingest's figures count only if it really checks certificates.
fn ensure_refused(tls: &Arc<ServerConfig>, whose: &str) -> Result<()> {
    let (aws, webhook) = (Aws::start(tls)?, Webhook::new(0, SECRET)?);
    let run = runtime::run(Contender::Mirror.command(&aws)?, &[&webhook.event])?;
    let log = fs::read_to_string(Contender::Mirror.log())?;
    let status = run.calls.first().and_then(|call| call.status);
    ensure!(
        status == Some(503) && log.contains("invalid peer certificate"),
        "ingest did not refuse the certificate of {whose}:\n{log}"
    );
    Ok(())
}
