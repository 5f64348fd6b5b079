//! A table like the mirror's, used through DynamoDB's JSON protocol.

use std::path::PathBuf;

use mirror_local::dynamodb::DynamoDb;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const TABLE: &str = "items";

pub(crate) fn file_in(dir: &TempDir) -> PathBuf {
    dir.path().join("db")
}

/// A new file whose table is packed.
pub(crate) fn packed(dir: &TempDir) -> DynamoDb {
    let db = with_table(DynamoDb::open(&file_in(dir)).unwrap());
    db.pack(&[TABLE]).unwrap();
    db
}

pub(crate) fn with_table(db: DynamoDb) -> DynamoDb {
    let keys = |partition: &str, sort: &str| {
        json!([
            { "AttributeName": partition, "KeyType": "HASH" },
            { "AttributeName": sort, "KeyType": "RANGE" },
        ])
    };
    let names = ["pk", "sk", "shelf", "rank"];
    let table = json!({
        "TableName": TABLE,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": keys("pk", "sk"),
        "AttributeDefinitions": names.map(|it| json!({ "AttributeName": it, "AttributeType": "S" })),
        "GlobalSecondaryIndexes": [
            {
                "IndexName": "by_shelf",
                "KeySchema": keys("shelf", "rank"),
                "Projection": { "ProjectionType": "INCLUDE", "NonKeyAttributes": ["value"] },
            },
            {
                "IndexName": "by_rank",
                "KeySchema": keys("rank", "sk"),
                "Projection": { "ProjectionType": "KEYS_ONLY" },
            },
        ],
        "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_IMAGE" },
    });
    succeed(&db, "CreateTable", &table);
    let expiry = json!({ "Enabled": true, "AttributeName": "expires_at" });
    let expiry = json!({ "TableName": TABLE, "TimeToLiveSpecification": expiry });
    succeed(&db, "UpdateTimeToLive", &expiry);
    db
}

pub(crate) fn call(db: &DynamoDb, operation: &str, request: &Value) -> (u16, Value) {
    let (status, answer) = db.answer(operation, request.to_string().as_bytes());
    (status.as_u16(), serde_json::from_str(&answer).unwrap())
}

#[track_caller]
pub(crate) fn succeed(db: &DynamoDb, operation: &str, request: &Value) -> Value {
    let (status, answer) = call(db, operation, request);
    assert_eq!(status, 200, "{answer}");
    answer
}

pub(crate) fn key(sort_key: &str) -> Value {
    json!({ "pk": { "S": "shop" }, "sk": { "S": sort_key } })
}

/// A request to put an item that has these attributes besides its key.
pub(crate) fn put(sort_key: &str, attributes: Value) -> Value {
    let mut item = key(sort_key);
    for (name, value) in attributes.as_object().unwrap() {
        item[name] = value.clone();
    }
    json!({ "TableName": TABLE, "Item": item })
}

pub(crate) fn get(sort_key: &str) -> Value {
    json!({ "TableName": TABLE, "Key": key(sort_key) })
}

pub(crate) fn has(db: &DynamoDb, sort_key: &str) -> bool {
    succeed(db, "GetItem", &get(sort_key))["Item"].is_object()
}

/// Expires items as of now, in a database that has been watching the clock for a day.
pub(crate) fn expire_settled(db: &DynamoDb) -> usize {
    let now = jiff::Timestamp::now().as_second();
    let sweep = |hours_ago: i64| db.expire(now - hours_ago * 3600).unwrap();
    (0..=24).rev().map(sweep).sum()
}
