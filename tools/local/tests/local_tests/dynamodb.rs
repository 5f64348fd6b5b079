use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, AttributeValue, BillingMode, KeySchemaElement, KeyType,
    ScalarAttributeType, StreamSpecification, StreamViewType, TimeToLiveSpecification,
};
use mirror_local::dynamodb::DynamoDb;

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

    assert_eq!(db.expire().unwrap(), 1);
    assert_eq!(unread_keys(&db), ["old", "new", "old"]);
    assert!(insert(&client, "old", 0).await);
    assert!(!insert(&client, "new", 0).await);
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
    assert_eq!(db.expire().unwrap(), 0);
    std::fs::remove_file(&path).unwrap();
    assert!(db.expire().is_err());
    assert!(!path.exists());
}
