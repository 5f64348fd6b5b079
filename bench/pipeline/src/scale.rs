//! The built functions, on the real clock, as the account and the stream of webhooks grow tenfold.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use mirror_local::queue::{Queued, sqs_event};
use mirror_model::{Account, MINUTE, Time};
use mirror_pipeline::{Clock, Mirror, SyncScope, SystemClock};
use mirror_store::Tables;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use vendor_simulator::{Config, Plan, SIGNATURE_HEADER, Simulator, Webhook};

use crate::aws::{Aws, QUEUE_BATCH, STREAM_BATCH, Usage};
use crate::lambda::Function;
use crate::schedule::account;

const SAMPLE_REQUEST: &str = include_str!("../../../events/lambda/ingest-review.json");

type Rows = Vec<(&'static str, String)>;

pub(crate) async fn report(code_dir: &Path) -> Result<()> {
    let mut cases = Vec::new();
    for locations in [100, 1000] {
        let title = format!("{locations} locations");
        eprintln!("{title}");
        cases.push((title, sweeps(code_dir, locations).await?));
    }
    crate::print_table("Reconciler", &cases);

    cases.clear();
    for count in [10_000, 100_000] {
        let title = format!("{count} deliveries");
        eprintln!("{title}");
        cases.push((title, deliveries(code_dir, count).await?));
    }
    crate::print_table("Webhooks", &cases);
    Ok(())
}

/// Starts the reconciler, with a simulated vendor whose rate limit is too high to matter.
async fn reconciler(code_dir: &Path, aws: &Aws, config: Config) -> Result<Function> {
    let key = config.api_key.clone();
    let simulator = Simulator::new(Config {
        start: SystemClock.now().millis(),
        plan: Plan::per_minute(1_000_000),
        ..config
    });
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let (simulator, clock) = (Mutex::new(simulator), || SystemClock.now().millis());
    tokio::spawn(vendor_simulator::serve(
        listener,
        Arc::new(simulator),
        Arc::new(clock),
    ));
    let settings = [
        ("LISTINGSAPI_BASE_URL", url.as_str()),
        ("LISTINGSAPI_KEY", &key),
        // At the fast pace a sweep is always about to be due, so no run would be the last.
        ("MIRROR_PACE", "thrifty"),
    ];
    Function::start(code_dir, "reconciler", aws, &settings).await
}

/// What some runs of the reconciler took, and did.
struct Runs {
    time: Duration,
    /// The reconciler's own, without that of the stand-ins for AWS and the vendor.
    processor_time: Duration,
    usage: Usage,
    changes: u64,
}

/// Invokes the reconciler until it has nothing to do soon.
async fn catch_up(reconciler: &mut Function, aws: &Aws) -> Result<Runs> {
    let (busy, usage, mut changes) = (reconciler.busy, aws.usage(), 0);
    let processor_time = reconciler.process.processor_time()?;
    loop {
        let report = reconciler.invoke("{}".into()).await?;
        ensure!(report["failed_reads"] == 0, "a read failed: {report}");
        changes += report["changes"].as_u64().unwrap_or_default();
        let next_due: Time = serde_json::from_value(report["next_due"].clone())?;
        if next_due > SystemClock.now() + MINUTE / 6 {
            return Ok(Runs {
                time: reconciler.busy - busy,
                processor_time: reconciler.process.processor_time()? - processor_time,
                usage: aws.usage() - usage,
                changes,
            });
        }
        SystemClock.sleep_until(next_due).await;
    }
}

async fn sweeps(code_dir: &Path, locations: usize) -> Result<Rows> {
    let aws = Aws::start().await?;
    let mut reconciler = reconciler(code_dir, &aws, account(locations)).await?;
    let import = catch_up(&mut reconciler, &aws).await?;

    let mirror = Mirror::attach(aws.store(), Arc::new(SystemClock), Account::default()).await?;
    let ticket = mirror.request_sync(SyncScope::Everything, false).await?;
    let again = catch_up(&mut reconciler, &aws).await?;
    let progress = mirror.sync_progress(&ticket).await?;
    ensure!(
        progress.finished && progress.failures.is_empty(),
        "{progress:?}"
    );
    ensure!(
        again.changes == 0,
        "a sweep of a quiet account made changes"
    );

    let before = aws.usage();
    let report = reconciler.invoke("{}".into()).await?;
    ensure!(report["calls"] == 0, "the run was not idle");
    let idle = aws.usage() - before;
    let (requests, reads, writes) = (idle.requests, idle.read_units, idle.write_units);
    let idle = format!("{requests}, {reads}, {writes}");
    Ok(vec![
        ("Records", import.changes.to_string()),
        ("Import: seconds", seconds(import.time)),
        (
            "Import: the reconciler's own",
            seconds(import.processor_time),
        ),
        ("Import: DynamoDB's", seconds(import.usage.dynamodb_time)),
        (
            "Import: DynamoDB requests",
            import.usage.requests.to_string(),
        ),
        ("Every sweep again: seconds", seconds(again.time)),
        (
            "Every sweep again: the reconciler's own",
            seconds(again.processor_time),
        ),
        (
            "Every sweep again: DynamoDB's",
            seconds(again.usage.dynamodb_time),
        ),
        (
            "Every sweep again: DynamoDB requests",
            again.usage.requests.to_string(),
        ),
        ("Idle run: requests, read units, write units", idle),
        ("Peak memory (MiB)", peak_memory(&reconciler)?),
    ])
}

async fn deliveries(code_dir: &Path, count: usize) -> Result<Rows> {
    let config = Config {
        reviews_per_location: 4,
        quiet: false,
        ..account(1000)
    };
    let aws = Aws::start().await?;
    // One run tells the consumer that there is a key, and so that each event asks for a read.
    let no_locations = Config {
        locations: 0,
        quiet: true,
        ..config.clone()
    };
    catch_up(&mut reconciler(code_dir, &aws, no_locations).await?, &aws).await?;
    let secret = [("LISTINGSAPI_WEBHOOK_SECRET", config.secret.as_str())];
    let mut ingest = Function::start(code_dir, "ingest", &aws, &secret).await?;
    let mut consumer = Function::start(code_dir, "consumer", &aws, &[]).await?;
    let mut publisher = Function::start(code_dir, "publisher", &aws, &[]).await?;

    let (mut vendor, mut webhooks) = (Simulator::new(config), Vec::new());
    while webhooks.len() < count {
        webhooks.extend(vendor.advance_to(vendor.next_event_at()));
    }
    let before = aws.usage();
    for batch in webhooks[..count].chunks(QUEUE_BATCH) {
        for webhook in batch {
            let answer = ingest.invoke(request(webhook)?).await?;
            ensure!(answer["statusCode"] == 200, "ingest answered {answer}");
        }
        let queued = (aws.take_queued().into_iter().zip(0..))
            .map(|(message, id)| Queued::new(id, message, 0));
        let event = sqs_event(&queued.collect::<Vec<_>>())?;
        consumer.invoke(serde_json::to_string(&event)?).await?;
        publish(&mut publisher, &aws).await?;
    }
    let usage = aws.usage() - before;
    ensure!(
        usage.bus_events >= count as u64,
        "not every webhook reached the bus"
    );

    let peaks = [&ingest, &consumer, &publisher].map(peak_memory);
    let peaks: Result<Vec<_>> = peaks.into_iter().collect();
    let rate = count as f64 / consumer.busy.as_secs_f64();
    Ok(vec![
        ("Ingest: seconds", seconds(ingest.busy)),
        ("Consumer: seconds", seconds(consumer.busy)),
        ("Publisher: seconds", seconds(publisher.busy)),
        ("Consumer: events a second", format!("{rate:.0}")),
        ("DynamoDB requests", usage.requests.to_string()),
        ("Peak memory of each (MiB)", peaks?.join(", ")),
    ])
}

async fn publish(publisher: &mut Function, aws: &Aws) -> Result<()> {
    let table = Tables::embedded().log;
    loop {
        let event = aws.dynamodb().read_stream(&table, STREAM_BATCH)?;
        if event.records.is_empty() {
            return Ok(());
        }
        publisher.invoke(serde_json::to_string(&event)?).await?;
        aws.dynamodb()
            .acknowledge_stream(&table, event.records.len())?;
    }
}

fn request(webhook: &Webhook) -> Result<String> {
    let mut request: Value = serde_json::from_str(SAMPLE_REQUEST)?;
    request["headers"][SIGNATURE_HEADER.to_lowercase()] = json!(webhook.signature);
    request["body"] = str::from_utf8(&webhook.body)?.into();
    Ok(request.to_string())
}

fn peak_memory(function: &Function) -> Result<String> {
    Ok(format!("{:.1}", function.process.peak_mib()?))
}

fn seconds(time: Duration) -> String {
    format!("{:.1}", time.as_secs_f64())
}
