//! A file, packed or not, answers as the engine alone does, which is what a database in memory is.

use mirror_local::dynamodb::DynamoDb;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

type Call = (&'static str, Value);

/// All that can be read of the table. Reading the stream empties it.
fn contents(db: &DynamoDb) -> Value {
    let scans = [
        json!({ "TableName": TABLE }),
        json!({ "TableName": TABLE, "IndexName": "by_shelf" }),
        json!({ "TableName": TABLE, "IndexName": "by_rank" }),
        json!({ "TableName": TABLE, "Segment": 0, "TotalSegments": 2 }),
        json!({ "TableName": TABLE, "Segment": 1, "TotalSegments": 2 }),
    ];
    let table = &succeed(db, "DescribeTable", &json!({ "TableName": TABLE }))["Table"];
    let stream = db.read_stream(TABLE, 1000).unwrap().records;
    db.acknowledge_stream(TABLE, stream.len()).unwrap();
    let numbers = stream.iter().map(|it| &it.change.sequence_number);
    assert!(numbers.is_sorted_by(|one, next| one < next));
    let stream = stream.iter().map(|it| {
        let change = &it.change;
        json!([
            it.event_name,
            change.keys,
            change.new_image,
            change.size_bytes
        ])
    });
    json!({
        "scans": scans.map(|scan| succeed(db, "Scan", &scan)),
        "size": [table["ItemCount"], table["TableSizeBytes"]],
        "stream": Value::from_iter(stream),
    })
}

/// Returns the calls' statuses.
fn compare(calls: &[Call]) -> Vec<u16> {
    let dirs = [(); 3].map(|()| TempDir::new().unwrap());
    let engine = with_table(DynamoDb::in_memory().unwrap());
    let files = [
        with_table(DynamoDb::open(&file_in(&dirs[0])).unwrap()),
        packed(&dirs[1]),
        packed(&dirs[2]).in_batches(),
    ];
    let mut statuses = Vec::new();
    for (number, (operation, request)) in calls.iter().enumerate() {
        let expected = call(&engine, operation, request);
        for file in &files {
            assert_eq!(call(file, operation, request), expected, "call {number}");
        }
        statuses.push(expected.0);
    }
    let expected = contents(&engine);
    for file in &files {
        file.flush().unwrap();
        assert_eq!(contents(file), expected);
    }
    statuses
}

fn shelved(sort_key: &str, shelf: &str, revision: u32) -> Value {
    let attributes = json!({
        "shelf": { "S": shelf },
        "rank": { "S": "1" },
        "value": { "M": { "it's \"é\"": { "L": [{ "NULL": true }, { "BOOL": false }] } } },
        "revision": { "N": revision.to_string() },
    });
    put(sort_key, attributes)
}

fn if_new(mut put: Value) -> Value {
    put["ConditionExpression"] = "attribute_not_exists(pk)".into();
    put
}

fn after(revision: &str, mut put: Value) -> Value {
    put["ConditionExpression"] = "revision = :previous".into();
    put["ExpressionAttributeValues"] = json!({ ":previous": { "N": revision } });
    put
}

fn transaction(actions: Value) -> Call {
    ("TransactWriteItems", json!({ "TransactItems": actions }))
}

fn batch_get(keys: &[Value]) -> Call {
    let request = json!({ "RequestItems": { TABLE: { "Keys": keys, "ConsistentRead": true } } });
    ("BatchGetItem", request)
}

#[test]
fn conditions_hold_and_fail_alike() {
    let statuses = compare(&[
        ("PutItem", after("1", shelved("a", "top", 2))),
        ("PutItem", if_new(shelved("a", "top", 1))),
        ("PutItem", if_new(shelved("a", "low", 1))),
        ("PutItem", after("2", shelved("a", "low", 3))),
        ("PutItem", after("1", shelved("a", "low", 2))),
        ("PutItem", after("2.0", shelved("a", "top", 3))),
        ("PutItem", after("3", put("a", json!({})))),
        ("PutItem", after("3", shelved("a", "top", 4))),
    ]);
    assert_eq!(statuses, [400, 200, 400, 400, 200, 200, 200, 400]);
}

#[test]
fn a_transaction_is_whole_or_nothing() {
    let statuses = compare(&[
        transaction(json!([{ "Put": shelved("a", "top", 1) }, { "Put": shelved("b", "top", 1) }])),
        transaction(json!([{ "Delete": get("b") }, { "Put": if_new(shelved("a", "low", 1)) }])),
        transaction(json!([{ "Put": shelved("c", "top", 1) }, { "Delete": get("c") }])),
        transaction(json!([{ "Delete": get("a") }, { "Delete": get("absent") }])),
        transaction(json!([])),
        transaction(Value::from_iter(
            (0..101).map(|n| json!({ "Put": put(&n.to_string(), json!({})) })),
        )),
    ]);
    assert_eq!(statuses, [200, 400, 400, 200, 400, 400]);
}

#[test]
fn odd_values_are_stored_or_refused_alike() {
    let nested = |levels| (0..levels).fold(json!({ "S": "" }), |it, _| json!({ "L": [it] }));
    let numbers = [
        "0", "-0", "007", "1.50", "-0.001", "1e3", ".5", "5.", "+1", "", "x", "1000000",
    ];
    let mut values = Vec::from(numbers.map(|number| json!({ "N": number })));
    values.extend([28, 29, 30, 31, 32, 33].map(nested));
    values.extend([
        json!({ "N": "9".repeat(30) }),
        json!({ "N": "9".repeat(39) }),
        json!({ "NULL": false }),
        json!({ "M": { "": { "S": "a" } } }),
        json!({ "SS": ["a"] }),
        json!({ "B": "AAE=" }),
        json!({ "S": "a", "N": "1" }),
        json!({ "S": "\u{0}\n\u{1F60A}" }),
        json!({ "S": "a".repeat(409_000) }),
        json!({ "S": "a".repeat(409_600) }),
    ]);
    let mut items = Vec::from_iter(values.iter().map(|value| json!({ "value": value })));
    items.extend([
        json!({ "": { "S": "a" } }),
        json!({ "sk": { "S": "" } }),
        json!({ "sk": { "N": "1" } }),
        json!({ "sk": { "S": "a".repeat(1025) } }),
        json!({ "shelf": { "S": "" } }),
        json!({ "shelf": { "N": "1" }, "rank": { "S": "1" } }),
        json!({ "shelf": { "S": "top" } }),
    ]);
    let mut calls = Vec::new();
    for (number, item) in items.into_iter().enumerate() {
        calls.push(("PutItem", put(&format!("put {number}"), item.clone())));
        calls.push(("GetItem", get(&format!("put {number}"))));
        let step = put(&format!("step {number}"), item);
        calls.push(transaction(json!([{ "Put": step }])));
    }
    compare(&calls);
}

#[test]
fn reads_and_the_engines_own_writes_agree() {
    let mut calls = Vec::from(["c", "a", "d", "b"].map(|id| ("PutItem", shelved(id, "top", 1))));
    let mut moved = get("d");
    moved["UpdateExpression"] = "SET shelf = :low".into();
    moved["ExpressionAttributeValues"] = json!({ ":low": { "S": "low" } });
    let mut projected = get("a");
    projected["ProjectionExpression"] = "shelf".into();
    let mut start = key("c");
    (start["shelf"], start["rank"]) = (json!({ "S": "top" }), json!({ "S": "1" }));
    let page = json!({
        "TableName": TABLE,
        "IndexName": "by_shelf",
        "KeyConditionExpression": "shelf = :top",
        "ExpressionAttributeValues": { ":top": { "S": "top" } },
        "ScanIndexForward": false,
        "ExclusiveStartKey": start,
        "Limit": 1,
    });
    calls.extend([
        ("UpdateItem", moved),
        ("Query", page),
        ("DeleteItem", get("b")),
        ("GetItem", projected),
        ("GetItem", get("b")),
        batch_get(&[key("absent"), key("d")]),
        batch_get(&[key("absent")]),
        batch_get(&[key("a"), key("a")]),
        batch_get(&[shelved("a", "top", 1)["Item"].take()]),
        batch_get(&[]),
        ("GetItem", json!({ "TableName": "absent", "Key": key("a") })),
    ]);
    assert_eq!(compare(&calls), [&[200; 11][..], &[400; 4]].concat());
}

#[test]
fn packing_keeps_all_that_a_table_holds() {
    let dir = TempDir::new().unwrap();
    let engine = with_table(DynamoDb::in_memory().unwrap());
    let file = with_table(DynamoDb::open(&file_in(&dir)).unwrap());
    let fill = |ids: [&str; 2], shelf| {
        for db in [&engine, &file] {
            for id in ids {
                succeed(db, "PutItem", &shelved(id, shelf, 1));
            }
        }
    };
    fill(["b", "a"], "top");
    for _ in 0..2 {
        file.pack(&[TABLE]).unwrap();
        assert_eq!(contents(&file), contents(&engine));
        fill(["b", "c"], "low");
    }
}
