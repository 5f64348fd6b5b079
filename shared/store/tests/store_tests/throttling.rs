//! DynamoDB reports a throttled transaction as a cancelled one, which the SDK does not retry.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region};
use aws_sdk_dynamodb::config::Credentials;
use axum::http::StatusCode;
use mirror_model::Account;
use mirror_pipeline::{Document, Put, QueryStore};
use mirror_store::{DynamoStore, Tables};
use serde_json::json;

/// What comes of a transaction that is cancelled twice for this reason, and how many calls it takes.
async fn commit_against(reason: &'static str) -> (Put, usize) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let answer = async move || {
        let cancelled = json!({
            "__type": "com.amazonaws.dynamodb.v20120810#TransactionCanceledException",
            "CancellationReasons": [{ "Code": "None" }, { "Code": reason }],
        });
        match counted.fetch_add(1, Ordering::Relaxed) {
            0 | 1 => (StatusCode::BAD_REQUEST, cancelled.to_string()),
            _ => (StatusCode::OK, "{}".into()),
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = aws_config::defaults(BehaviorVersion::latest())
        .endpoint_url(format!("http://{}", listener.local_addr().unwrap()))
        .region(Region::new("us-east-1"))
        .credentials_provider(Credentials::new("local", "local", None, None, "test"))
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .retry_config(RetryConfig::standard().with_max_backoff(Duration::from_millis(5)));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let store = DynamoStore::connect(&config.load().await, Tables::embedded(), Account::default());
    let [head, item] = ["head", "item"].map(|name| Document::over(None, name, json!({})));
    let put = store.commit_summaries(&head, &[item], &[]).await.unwrap();
    (put, calls.load(Ordering::Relaxed))
}

#[tokio::test]
async fn a_throttled_transaction_is_retried_and_a_conflict_is_not() {
    assert_eq!(commit_against("ThrottlingError").await, (Put::Stored, 3));
    assert_eq!(
        commit_against("ConditionalCheckFailed").await,
        (Put::Conflict, 1)
    );
}
