//! What a writer in batches can rely on, and what others see of it.

use mirror_local::dynamodb::DynamoDb;
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// Has SQLite do this to the write of the item `bad`.
fn raise(dir: &TempDir, action: &str) {
    let trigger = format!(
        "CREATE TRIGGER fault BEFORE INSERT ON \"items::keys\" WHEN NEW.sk = 'S:bad'
         BEGIN SELECT RAISE({action}, 'the disk is failing'); END"
    );
    let connection = rusqlite::Connection::open(file_in(dir)).unwrap();
    connection.execute_batch(&trigger).unwrap();
}

fn write(db: &DynamoDb, id: &str) -> u16 {
    call(db, "PutItem", &put(id, json!({}))).0
}

#[test]
fn only_its_writer_sees_a_batch_before_the_flush() {
    let dir = TempDir::new().unwrap();
    let db = packed(&dir);
    let (batch, other_process) = (db.in_batches(), DynamoDb::open(&file_in(&dir)).unwrap());
    let seen = || [&batch, &db, &other_process].map(|db| has(db, "a"));
    write(&batch, "a");
    assert_eq!(seen(), [true, false, false]);
    assert!(db.read_stream(TABLE, 1).unwrap().records.is_empty());
    batch.flush().unwrap();
    assert_eq!(seen(), [true; 3]);
}

#[test]
fn another_write_is_committed_at_once_while_a_batch_is_open() {
    let dir = TempDir::new().unwrap();
    let db = packed(&dir);
    let batch = db.in_batches();
    write(&batch, "a");
    write(&db, "b");
    assert!(has(&db, "b"));
    write(&batch, "c");
    succeed(&db, "DeleteItem", &get("b"));
    assert!(!has(&db, "b"));
    batch.flush().unwrap();
    assert!(has(&db, "a") && has(&db, "c"));
}

#[test]
fn a_write_that_fails_leaves_the_rest_of_its_batch() {
    let dir = TempDir::new().unwrap();
    let db = packed(&dir);
    raise(&dir, "ABORT");
    let batch = db.in_batches();
    assert_eq!(
        ["a", "bad", "b"].map(|id| write(&batch, id)),
        [200, 500, 200]
    );
    batch.flush().unwrap();
    assert_eq!(
        ["a", "bad", "b"].map(|id| has(&db, id)),
        [true, false, true]
    );
}

#[test]
fn the_flush_fails_if_any_of_the_batch_was_rolled_back() {
    let dir = TempDir::new().unwrap();
    let db = packed(&dir);
    // As SQLite does when the disk is full.
    raise(&dir, "ROLLBACK");
    let batch = db.in_batches();
    for culprit in [&batch, &db] {
        assert_eq!(write(&batch, "a"), 200);
        assert_eq!(write(culprit, "bad"), 500);
        assert_eq!(write(&batch, "b"), 200);
        assert!(batch.flush().is_err());
        assert!(!has(&db, "a"));
    }
    write(&batch, "a");
    batch.flush().unwrap();
    assert!(has(&db, "a"));
}
