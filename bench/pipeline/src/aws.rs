//! DynamoDB, SQS, EventBridge and Secrets Manager on loopback, counting what AWS would bill.

use std::ops::{AddAssign, Sub};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use mirror_local::dynamodb::DynamoDb;
use mirror_local::queue::Message;
use mirror_model::Account;
use mirror_pipeline::Clock;
use mirror_store::{DynamoStore, EMBEDDED_CONFIG_TABLE, Tables};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::loopback::serve;

/// The stack's batch sizes.
pub(crate) const QUEUE_BATCH: usize = 10;
pub(crate) const STREAM_BATCH: usize = 25;

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// Requests to DynamoDB.
    pub(crate) requests: u64,
    pub(crate) read_units: f64,
    pub(crate) write_units: f64,
    pub(crate) bus_events: u64,
    /// How long the embedded DynamoDB took to answer.
    pub(crate) dynamodb_time: Duration,
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            requests: self.requests - earlier.requests,
            read_units: self.read_units - earlier.read_units,
            write_units: self.write_units - earlier.write_units,
            bus_events: self.bus_events - earlier.bus_events,
            dynamodb_time: self.dynamodb_time - earlier.dynamodb_time,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.requests += more.requests;
        self.read_units += more.read_units;
        self.write_units += more.write_units;
        self.bus_events += more.bus_events;
        self.dynamodb_time += more.dynamodb_time;
    }
}

#[derive(Default)]
struct Ledger {
    usage: Usage,
    queued: Vec<Message>,
    secret: String,
    virtual_clock: Option<Arc<dyn Clock>>,
}

#[derive(Clone)]
struct Services {
    dynamodb: DynamoDb,
    ledger: Arc<Mutex<Ledger>>,
}

pub(crate) struct Aws {
    pub(crate) url: String,
    services: Services,
    config: SdkConfig,
    _directory: Option<TempDir>,
}

impl Aws {
    pub(crate) async fn start() -> Result<Self> {
        let directory = TempDir::new()?;
        let dynamodb = DynamoDb::open(&directory.path().join("tables.sqlite"))?;
        Ok(Self {
            _directory: Some(directory),
            ..Self::over(dynamodb).await?
        })
    }

    pub(crate) async fn over(dynamodb: DynamoDb) -> Result<Self> {
        let services = Services {
            dynamodb,
            ledger: Arc::default(),
        };
        let client = services.dynamodb.client();
        mirror_store::create_tables(&client, &Tables::embedded()).await?;
        mirror_store::create_config_table(&client, EMBEDDED_CONFIG_TABLE).await?;
        let routes = Router::new().fallback(post(answer));
        let url = format!(
            "http://{}",
            serve(routes.with_state(services.clone())).await?
        );
        let config = aws_config::defaults(BehaviorVersion::latest())
            .endpoint_url(&url)
            .region(Region::from_static("us-east-1"))
            .test_credentials()
            .http_client(mirror_aws::http_client())
            .load()
            .await;
        Ok(Self {
            url,
            services,
            config,
            _directory: None,
        })
    }

    pub(crate) fn store(&self) -> Arc<DynamoStore> {
        let store = DynamoStore::connect(&self.config, Tables::embedded(), Account::default());
        Arc::new(store)
    }

    pub(crate) fn config(&self) -> &SdkConfig {
        &self.config
    }

    pub(crate) fn dynamodb(&self) -> &DynamoDb {
        &self.services.dynamodb
    }

    pub(crate) fn usage(&self) -> Usage {
        self.services.ledger().usage
    }

    /// Has each transaction take a millisecond of it.
    pub(crate) fn spend_time_of(&self, virtual_clock: Arc<dyn Clock>) {
        self.services.ledger().virtual_clock = Some(virtual_clock);
    }

    /// What Secrets Manager has, under any name.
    pub(crate) fn set_secret(&self, text: String) {
        self.services.ledger().secret = text;
    }

    pub(crate) fn take_queued(&self) -> Vec<Message> {
        std::mem::take(&mut self.services.ledger().queued)
    }

    /// The bytes that a table and its indexes hold, with the 100 that AWS adds to each item.
    pub(crate) fn stored_bytes(&self, table: &str) -> Result<f64> {
        let mut total = 0.0;
        // Without a limit, the embedded store loads the rest of the table for each page.
        let mut request = json!({ "TableName": table, "Select": "COUNT", "Limit": 1000 });
        let indexes = self
            .services
            .dynamodb_call("DescribeTable", json!({ "TableName": table }))
            .1;
        let indexes = indexes["Table"]["GlobalSecondaryIndexes"]
            .as_array()
            .cloned();
        let names = indexes
            .into_iter()
            .flatten()
            .map(|it| it["IndexName"].clone());
        for index in [Value::Null].into_iter().chain(names) {
            // A read unit covers 4 KiB, or 8 KiB of an index, which cannot be read consistently.
            let bytes_per_unit = if index.is_null() { 4096.0 } else { 8192.0 };
            request["ConsistentRead"] = index.is_null().into();
            request["IndexName"] = index;
            loop {
                let (status, page) = self.services.dynamodb_call("Scan", request.clone());
                anyhow::ensure!(status.is_success(), "{page}");
                total +=
                    units(&page) * bytes_per_unit + page["Count"].as_f64().unwrap_or(0.0) * 100.0;
                request["ExclusiveStartKey"] = page["LastEvaluatedKey"].clone();
                if request["ExclusiveStartKey"].is_null() {
                    break;
                }
            }
        }
        Ok(total)
    }
}

impl Services {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("a panic ends the benchmark")
    }

    fn dynamodb_call(&self, operation: &str, mut request: Value) -> (StatusCode, Value) {
        request["ReturnConsumedCapacity"] = "TOTAL".into();
        let (status, answer) = self
            .dynamodb
            .answer(operation, request.to_string().as_bytes());
        (
            status,
            serde_json::from_str(&answer).expect("the engine answers in JSON"),
        )
    }

    fn meter(&self, operation: &str, request: Value) -> (StatusCode, Value) {
        let started = Instant::now();
        let (status, answer) = self.dynamodb_call(operation, request);
        let usage = &mut self.ledger().usage;
        usage.dynamodb_time += started.elapsed();
        usage.requests += 1;
        match operation {
            "GetItem" | "BatchGetItem" | "Query" => usage.read_units += units(&answer).max(0.5),
            // A write whose condition fails reports no units, but AWS bills at least one.
            _ => usage.write_units += units(&answer).max(1.0),
        }
        (status, answer)
    }
}

/// The capacity units of a response, indexes included.
fn units(answer: &Value) -> f64 {
    let consumed = &answer["ConsumedCapacity"];
    let tables = consumed
        .as_array()
        .map_or(std::slice::from_ref(consumed), Vec::as_slice);
    tables
        .iter()
        .filter_map(|table| table["CapacityUnits"].as_f64())
        .sum()
}

async fn answer(
    State(services): State<Services>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    let target = headers.get("x-amz-target").and_then(|it| it.to_str().ok());
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let clock = services.ledger().virtual_clock.clone();
    if let (Some(clock), Some("DynamoDB_20120810.TransactWriteItems")) = (clock, target) {
        clock.sleep_until(clock.now().next()).await;
    }
    let (status, answer) = match target.and_then(|target| target.split_once('.')) {
        Some(("DynamoDB_20120810", operation)) => services.meter(operation, request),
        Some(("AmazonSQS", "SendMessage")) => {
            let attributes = request["MessageAttributes"]
                .as_object()
                .into_iter()
                .flatten();
            services.ledger().queued.push(Message {
                group_id: text(&request["MessageGroupId"]),
                body: text(&request["MessageBody"]),
                attributes: attributes
                    .map(|(name, value)| (name.clone(), text(&value["StringValue"])))
                    .collect(),
            });
            (StatusCode::OK, json!({}))
        }
        Some(("AmazonSQS", "GetQueueAttributes")) => (StatusCode::OK, json!({})),
        Some(("secretsmanager", "GetSecretValue")) => (
            StatusCode::OK,
            json!({ "SecretString": services.ledger().secret }),
        ),
        Some(("AWSEvents", "PutEvents")) => {
            let count = request["Entries"].as_array().map_or(0, Vec::len);
            services.ledger().usage.bus_events += count as u64;
            (
                StatusCode::OK,
                json!({ "Entries": vec![json!({ "EventId": "taken" }); count] }),
            )
        }
        _ => (
            StatusCode::BAD_REQUEST,
            json!({ "__type": "UnknownOperationException" }),
        ),
    };
    (status, answer.to_string())
}
