use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, AttributeValue, BillingMode, KeySchemaElement, KeyType,
    ScalarAttributeType, StreamSpecification, StreamViewType, TimeToLiveSpecification,
};
use mirror_local::dynamodb::DynamoDb;

use crate::support::expire_settled;

const TABLE: &str = "items";

async fn create_table(client: &Client) {
    let key = KeySchemaElement::builder()
        .attribute_name("pk")
        .key_type(KeyType::Hash);
    let definition = AttributeDefinition::builder()
        .attribute_name("pk")
        .attribute_type(ScalarAttributeType::S);
    let stream = StreamSpecification::builder()
        .stream_enabled(true)
        .stream_view_type(StreamViewType::NewImage);
    let ttl = TimeToLiveSpecification::builder()
        .enabled(true)
        .attribute_name("expires_at");
    client
        .create_table()
        .table_name(TABLE)
        .billing_mode(BillingMode::PayPerRequest)
        .key_schema(key.build().unwrap())
        .attribute_definitions(definition.build().unwrap())
        .stream_specification(stream.build().unwrap())
        .send()
        .await
        .unwrap();
    let expiry = client.update_time_to_live().table_name(TABLE);
    expiry
        .time_to_live_specification(ttl.build().unwrap())
        .send()
        .await
        .unwrap();
}

/// Whether the key was free.
async fn insert(client: &Client, key: &str, expires_at: u64) -> bool {
    let put = client
        .put_item()
        .table_name(TABLE)
        .item("pk", AttributeValue::S(key.into()))
        .item("expires_at", AttributeValue::N(expires_at.to_string()))
        .condition_expression("attribute_not_exists(pk)");
    match put.send().await {
        Ok(_) => true,
        Err(error) => {
            let error = error.into_service_error();
            assert!(error.is_conditional_check_failed_exception(), "{error:?}");
            false
        }
    }
}

fn unread_keys(db: &DynamoDb) -> Vec<String> {
    let event = serde_json::to_value(db.read_stream(TABLE, 10).unwrap()).unwrap();
    let key = |record: &serde_json::Value| {
        record["dynamodb"]["Keys"]["pk"]["S"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    event["Records"]
        .as_array()
        .unwrap()
        .iter()
        .map(key)
        .collect()
}

#[tokio::test]
async fn a_condition_holds_between_two_openers_of_one_file() {
    let dir = tempfile::tempdir().unwrap();
    let open = || DynamoDb::open(&dir.path().join("db")).unwrap().client();
    let (one, other) = (open(), open());
    create_table(&one).await;
    for key in (0..40).map(|n| n.to_string()) {
        let (first, second) = tokio::join!(insert(&one, &key, 0), insert(&other, &key, 0));
        assert_ne!(first, second, "exactly one write of {key} must win");
    }
}

#[tokio::test]
async fn the_stream_resumes_after_what_was_acknowledged() {
    let dir = tempfile::tempdir().unwrap();
    let open = || DynamoDb::open(&dir.path().join("db")).unwrap();
    let db = open();
    create_table(&db.client()).await;
    for key in ["a", "b", "c"] {
        insert(&db.client(), key, 0).await;
    }
    db.acknowledge_stream(TABLE, 2).unwrap();
    drop(db);

    let db = open();
    assert_eq!(unread_keys(&db), ["c"]);
    db.acknowledge_stream(TABLE, 1).unwrap();
    insert(&db.client(), "d", 0).await;
    assert_eq!(unread_keys(&db), ["d"]);
}

#[tokio::test]
async fn expiry_removes_only_items_that_are_past_their_time() {
    let db = DynamoDb::in_memory().unwrap();
    let client = db.client();
    create_table(&client).await;
    let now = jiff::Timestamp::now().as_second().unsigned_abs();
    insert(&client, "old", now - 60).await;
    insert(&client, "new", now + 3600).await;

    assert_eq!(expire_settled(&db), 1);
    assert_eq!(unread_keys(&db), ["old", "new", "old"]);
    assert!(insert(&client, "old", 0).await);
    assert!(!insert(&client, "new", 0).await);
}

const DAY: i64 = 86_400;

#[tokio::test]
async fn a_leap_of_the_clock_is_believed_only_once_it_has_lasted_a_day() {
    let db = DynamoDb::in_memory().unwrap();
    let client = db.client();
    create_table(&client).await;
    let start = 1_800_000_000;
    insert(&client, "item", (start + 30 * DAY).unsigned_abs()).await;
    let hourly = |from: i64, hours: i64| -> usize {
        let sweep = |hour| db.expire(from + hour * 3600).unwrap();
        (0..hours).map(sweep).sum()
    };

    assert_eq!(hourly(start, 30), 0);
    assert_eq!(hourly(start + 32 * DAY, 24), 0, "the clock may be wrong");
    assert_eq!(hourly(start + 3 * DAY, 30), 0, "it was");
    assert_eq!(hourly(start + 40 * DAY, 24), 0);
    assert_eq!(
        hourly(start + 41 * DAY, 1),
        1,
        "this time it was a long stop"
    );
}

#[tokio::test]
async fn items_expire_in_a_database_that_is_opened_only_now_and_then() {
    for every in [DAY / 4, 7 * DAY] {
        let db = DynamoDb::in_memory().unwrap();
        let client = db.client();
        create_table(&client).await;
        let start = 1_800_000_000;
        insert(&client, "item", (start + 30 * DAY).unsigned_abs()).await;
        let mut times = (1..1000).map(|run| start + run * every);
        let expired_at = times.find(|now| db.expire(*now).unwrap() == 1).unwrap();
        let late_by = expired_at - (start + 30 * DAY);
        assert!((0..=2 * every.max(DAY)).contains(&late_by), "{late_by}");
    }
}

#[test]
fn what_expiry_has_stored_of_the_clock_is_read() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("db");
    let db = DynamoDb::open(&path).unwrap();
    let file = rusqlite::Connection::open(&path).unwrap();
    let frozen = include_str!("../../../../tests/frozen/format-3/clock/tables.sql");
    file.execute_batch(frozen).unwrap();

    db.expire(1_800_007_200).unwrap();
    let leapt_to = file.query_row("SELECT leapt_to FROM expiry_clock", [], |row| row.get(0));
    assert_eq!(leapt_to, Ok(1_800_000_000_i64));
}

#[tokio::test]
async fn databases_in_memory_share_nothing() {
    let (one, other) = (
        DynamoDb::in_memory().unwrap(),
        DynamoDb::in_memory().unwrap(),
    );
    create_table(&one.client()).await;
    let tables = other.client().list_tables().send().await.unwrap();
    assert!(tables.table_names().is_empty());
}

#[test]
fn expiry_does_not_replace_a_lost_file_with_an_empty_one() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("db");
    let db = DynamoDb::open(&path).unwrap();
    assert_eq!(expire_settled(&db), 0);
    std::fs::remove_file(&path).unwrap();
    assert!(db.expire(0).is_err());
    assert!(!path.exists());
}
