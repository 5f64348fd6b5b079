//! The embedded services as an AWS endpoint, for the Lambda binaries and for users' own programs.
//!
//! It checks no credentials, so it listens only on loopback.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::serve::ListenerExt;
use http::header::{CONTENT_TYPE, HOST};
use http::uri::Authority;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::bus::{Bus, Entry};
use crate::dynamodb::DynamoDb;
use crate::queue::{Message, Queue};

/// DynamoDB's own limit.
const MAX_REQUEST_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Services {
    pub dynamodb: DynamoDb,
    pub queue: Queue,
    pub bus: Bus,
}

pub struct Endpoint(TcpListener);

impl Endpoint {
    pub async fn bind(address: SocketAddr) -> Result<Self> {
        ensure!(
            address.ip().is_loopback(),
            "the AWS endpoint checks no credentials, so it listens only on loopback: use 127.0.0.1:{}",
            address.port()
        );
        let listener = TcpListener::bind(address).await;
        Ok(Self(listener.with_context(|| {
            format!("could not listen on {address}: choose another port")
        })?))
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}", self.0.local_addr()?))
    }

    pub async fn serve(self, services: Services) -> Result<()> {
        let routes = Router::new()
            .fallback(post(handle))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(services);
        let listener = self.0.tap_io(|socket| drop(socket.set_nodelay(true)));
        Ok(axum::serve(listener, routes).await?)
    }
}

async fn handle(
    State(services): State<Services>,
    headers: HeaderMap,
    body: Bytes,
) -> impl IntoResponse {
    let answered = tokio::task::spawn_blocking(move || services.answer(&headers, &body)).await;
    let (status, json) = answered
        .unwrap_or_else(|panic| Err(panic.into()))
        .unwrap_or_else(|error| {
            let error = json!({ "__type": "ValidationException", "message": format!("{error:#}") });
            (StatusCode::BAD_REQUEST, error.to_string())
        });
    (status, [(CONTENT_TYPE, "application/x-amz-json-1.0")], json)
}

/// Guards against DNS rebinding. A web page can point its own domain at 127.0.0.1 to reach this
/// endpoint, but the browser then sends that domain as the `Host`.
fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>()
        .is_ok_and(|authority| mirror_model::encryption::is_loopback(authority.host()))
}

impl Services {
    fn answer(&self, headers: &HeaderMap, body: &[u8]) -> Result<(StatusCode, String)> {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        ensure!(
            header(HOST.as_str()).is_some_and(names_loopback),
            "address this endpoint as 127.0.0.1 or localhost"
        );
        let target = header("x-amz-target").unwrap_or_default();
        let answer = match target.split_once('.') {
            Some(("DynamoDB_20120810", operation)) => {
                return Ok(self.dynamodb.answer(operation, body));
            }
            Some(("AmazonSQS", "SendMessage")) => {
                self.send_message(serde_json::from_slice(body)?)?
            }
            Some(("AmazonSQS", "GetQueueAttributes")) => {
                self.queue_attributes(&serde_json::from_slice(body)?)?
            }
            Some(("AWSEvents", "PutEvents")) => self.put_events(serde_json::from_slice(body)?)?,
            _ => bail!(
                "this endpoint serves only DynamoDB, SQS SendMessage and EventBridge PutEvents"
            ),
        };
        Ok((StatusCode::OK, answer.to_string()))
    }

    fn send_message(&self, request: SendMessage) -> Result<Value> {
        let attributes = request.message_attributes.into_iter();
        let message = Message {
            group_id: request.message_group_id,
            body: request.message_body,
            attributes: attributes.map(|(name, a)| (name, a.string_value)).collect(),
        };
        let now = jiff::Timestamp::now().as_millisecond();
        let id = request.message_deduplication_id;
        self.queue.send(&message, &id, now)?;
        Ok(json!({ "MessageId": id }))
    }

    /// A URL with `dead-letters` in it stands for the dead-letter queue.
    fn queue_attributes(&self, request: &Value) -> Result<Value> {
        let (url, depth) = (request["QueueUrl"].to_string(), self.queue.depth()?);
        let count = if url.contains("dead-letters") {
            depth.dead_letters
        } else {
            depth.waiting
        };
        Ok(json!({ "Attributes": {
            "FifoQueue": "true",
            "ApproximateNumberOfMessages": count.to_string(),
        }}))
    }

    fn put_events(&self, request: PutEvents) -> Result<Value> {
        let mut entries = Vec::new();
        for entry in &request.entries {
            serde_json::from_str::<IgnoredAny>(&entry.detail)?;
            entries.push(Entry {
                source: &entry.source,
                detail_type: &entry.detail_type,
                detail: &entry.detail,
            });
        }
        let ids = self.bus.put(&[], &entries)?;
        let results: Vec<_> = ids.iter().map(|id| json!({ "EventId": id })).collect();
        Ok(json!({ "FailedEntryCount": 0, "Entries": results }))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SendMessage {
    message_body: String,
    message_group_id: String,
    message_deduplication_id: String,
    #[serde(default)]
    message_attributes: BTreeMap<String, Attribute>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attribute {
    string_value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PutEvents {
    entries: Vec<PutEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PutEntry {
    source: String,
    detail_type: String,
    detail: String,
}
