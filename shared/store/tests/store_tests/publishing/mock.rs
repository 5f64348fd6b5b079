//! EventBridge and SNS on a loopback socket, with their documented limits and scripted faults.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_dynamodb::config::{Credentials, SharedCredentialsProvider};
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use mirror_deployment::stack::{AlertTopic, EventBridge};
use mirror_pipeline::Publisher;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub(crate) const TOPIC: &str = "arn:aws:sns:us-east-1:000000000000:alerts";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// An entry whose detail has this text fails inside a 200.
    EntryWith(&'static str),
    /// A 200 that lists no entries.
    NoResults,
    BusDown,
    TopicDown,
}

#[derive(Default)]
pub(crate) struct State {
    /// The `PutEvents` entries that were taken.
    pub(crate) events: Vec<Value>,
    /// The parameters of each `Publish` that was taken.
    pub(crate) alerts: Vec<BTreeMap<String, String>>,
    fault: Option<(Fault, usize)>,
}

pub(crate) struct Aws {
    state: Arc<Mutex<State>>,
    config: SdkConfig,
}

impl Aws {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let credentials = Credentials::new("test", "test", None, None, "test");
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::from_static("us-east-1"))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .endpoint_url(format!("http://{}", listener.local_addr().unwrap()))
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .retry_config(RetryConfig::disabled())
            .build();
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        let answer = async move |headers: HeaderMap, body: String| {
            let mut state = shared.lock().unwrap();
            match headers.contains_key("x-amz-target") {
                true => state.put_events(&body),
                false => state.publish(&body),
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self { state, config }
    }

    pub(crate) fn publisher(&self) -> Publisher {
        Publisher {
            bus: Arc::new(EventBridge::new(&self.config, "test-bus")),
        }
    }

    pub(crate) fn topic(&self) -> AlertTopic {
        AlertTopic::new(&self.config, TOPIC)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn fail(&self, fault: Fault, times: usize) {
        self.state().fault = Some((fault, times));
    }

    pub(crate) fn recover(&self) {
        self.state().fault = None;
    }
}

impl State {
    fn strikes(&mut self, applies: impl Fn(Fault) -> bool) -> bool {
        match &mut self.fault {
            Some((fault, times @ 1..)) if applies(*fault) => {
                *times -= 1;
                true
            }
            _ => false,
        }
    }

    fn put_events(&mut self, body: &str) -> (StatusCode, String) {
        let error = |status, name| (status, json!({ "__type": name }).to_string());
        let request: Value = serde_json::from_str(body).unwrap();
        let entries = request["Entries"].as_array().unwrap();
        let size = |entry: &Value| entry["Detail"].as_str().unwrap().len();
        if !(1..=10).contains(&entries.len()) || entries.iter().map(size).sum::<usize>() > 256_000 {
            return error(StatusCode::BAD_REQUEST, "ValidationException");
        } else if self.strikes(|fault| fault == Fault::BusDown) {
            return error(StatusCode::INTERNAL_SERVER_ERROR, "InternalException");
        } else if self.strikes(|fault| fault == Fault::NoResults) {
            return (StatusCode::OK, "{}".into());
        }
        let results: Vec<_> = entries.iter().map(|entry| self.put(entry)).collect();
        (StatusCode::OK, json!({ "Entries": results }).to_string())
    }

    fn put(&mut self, entry: &Value) -> Value {
        let [name, detail] = ["DetailType", "Detail"].map(|field| entry[field].as_str().unwrap());
        let is_valid = (1..=128).contains(&name.chars().count())
            && serde_json::from_str(detail).is_ok_and(|d: Value| d.is_object() && fits_i64(&d));
        if !is_valid {
            json!({ "ErrorCode": "MalformedDetail" })
        } else if self.strikes(|fault| matches!(fault, Fault::EntryWith(t) if detail.contains(t))) {
            json!({ "ErrorCode": "ThrottlingException", "ErrorMessage": "Slow down" })
        } else {
            self.events.push(entry.clone());
            json!({ "EventId": self.events.len().to_string() })
        }
    }

    fn publish(&mut self, body: &str) -> (StatusCode, String) {
        if self.strikes(|fault| fault == Fault::TopicDown) {
            return (StatusCode::INTERNAL_SERVER_ERROR, String::new());
        }
        self.alerts.push(serde_urlencoded::from_str(body).unwrap());
        let answer = "<PublishResponse><PublishResult></PublishResult></PublishResponse>";
        (StatusCode::OK, answer.into())
    }
}

fn fits_i64(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_i64() || number.as_f64().unwrap().abs() < 9e18,
        Value::Array(members) => members.iter().all(fits_i64),
        Value::Object(members) => members.values().all(fits_i64),
        _ => true,
    }
}
