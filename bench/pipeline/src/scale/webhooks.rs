//! A stream of webhooks passes through ingest, the consumer and the publisher.

use std::path::Path;

use anyhow::{Result, ensure};
use mirror_local::queue::{Queued, sqs_event};
use mirror_store::{EMBEDDED_CONFIG_TABLE, Tables};
use serde_json::{Value, json};
use vendor_simulator::{Config, SIGNATURE_HEADER, Simulator, Webhook};

use super::{peak_memory, reconciler, seconds};
use crate::Rows;
use crate::aws::{Aws, QUEUE_BATCH, STREAM_BATCH};
use crate::lambda::Function;
use crate::schedule::account;

const SAMPLE_REQUEST: &str = include_str!("../../../../events/lambda/ingest-review.json");

pub(crate) async fn report(code_dir: &Path) -> Result<()> {
    let mut cases = Vec::new();
    for count in [10_000, 100_000] {
        let title = format!("{count} deliveries");
        eprintln!("{title}");
        cases.push((title, deliveries(code_dir, count).await?));
    }
    crate::print_table("Webhooks", &cases);
    Ok(())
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
    let mut keyed = reconciler::start(code_dir, &aws, no_locations).await?;
    reconciler::catch_up(&mut keyed, &aws).await?;
    let secret = [("LISTINGSAPI_WEBHOOK_SECRET", config.secret.as_str())];
    let mut ingest = Function::start(code_dir, "ingest", &aws, &secret).await?;
    let mut consumer = Function::start(code_dir, "consumer", &aws, &[]).await?;
    // It keeps the feed. With no destination, it never wakes the relay.
    let with_feed = [
        ("MIRROR_RELAY_FUNCTION", "relay"),
        ("MIRROR_CONFIG_TABLE", EMBEDDED_CONFIG_TABLE),
    ];
    let mut publisher = Function::start(code_dir, "publisher", &aws, &with_feed).await?;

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
