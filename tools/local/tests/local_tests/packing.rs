//! What a packed table leaves on the disk.

use std::fs;

use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// The item `a`, in the first version of packing. It fails to read if the dictionary is edited.
const FROZEN: &str = "01abc6d77dc597fa10f6027b0d05a8062712532dd60200";

fn store_bytes(dir: &TempDir, hex: &str) {
    let update = "UPDATE \"items::items\" SET packed = unhex(?1)";
    let connection = Connection::open(file_in(dir)).unwrap();
    connection.execute(update, [hex]).unwrap();
}

#[test]
fn an_item_of_the_first_version_is_read_and_a_spoiled_one_is_refused() {
    let dir = TempDir::new().unwrap();
    let db = packed(&dir);
    succeed(&db, "PutItem", &put("a", json!({})));
    store_bytes(&dir, FROZEN);
    let attributes = json!({
        "archived": { "BOOL": false },
        "body_encoding": { "S": "utf8" },
        "work_pk": { "S": "default#pending" },
    });
    let item = &succeed(&db, "GetItem", &get("a"))["Item"];
    assert_eq!(item, &put("a", attributes)["Item"]);

    let newer = format!("02{}", &FROZEN[2..]);
    for (bytes, fix) in [
        (&FROZEN[..20], "restore"),
        ("", "restore"),
        (&newer, "upgrade"),
    ] {
        store_bytes(&dir, bytes);
        let (status, answer) = call(&db, "GetItem", &get("a"));
        assert_eq!(status, 500);
        assert!(answer.to_string().contains(fix), "{answer}");
    }
}

#[test]
fn compacting_leaves_no_trace_of_an_overwritten_item() {
    let dir = TempDir::new().unwrap();
    let db = packed(&dir);
    let private = json!({ "value": { "S": "Ask for Sam, who lives over the shop." } });
    succeed(&db, "PutItem", &put("a", private));
    let connection = Connection::open(file_in(&dir)).unwrap();
    let stored = connection.query_row("SELECT packed FROM \"items::items\"", [], |row| row.get(0));
    let stored: Vec<u8> = stored.unwrap();
    let has_trace = || {
        let files = ["db", "db-wal"].map(|name| fs::read(dir.path().join(name)).unwrap());
        files.concat().windows(stored.len()).any(|it| it == stored)
    };
    assert!(has_trace());
    succeed(&db, "PutItem", &put("a", json!({})));
    db.compact().unwrap();
    assert!(!has_trace());
}

#[test]
fn an_expired_item_leaves_no_row_behind() {
    let dir = TempDir::new().unwrap();
    let db = packed(&dir);
    let hour_ago = (jiff::Timestamp::now().as_second() - 3600).to_string();
    let old =
        json!({ "expires_at": { "N": hour_ago }, "shelf": { "S": "top" }, "rank": { "S": "1" } });
    for _ in 0..2 {
        succeed(&db, "PutItem", &put("a", old.clone()));
    }
    assert_eq!(expire_settled(&db), 1);
    let connection = Connection::open(file_in(&dir)).unwrap();
    for table in ["keys", "items", "gsi::by_shelf::keys", "gsi::by_rank::keys"] {
        let rows = connection.prepare(&format!("SELECT 1 FROM \"items::{table}\""));
        assert!(!rows.unwrap().exists([]).unwrap(), "{table}");
    }
    let removal = db.read_stream(TABLE, 10).unwrap().records.pop().unwrap();
    assert_eq!(removal.user_identity.unwrap().type_, "Service");
}

#[test]
fn the_space_of_a_stream_that_was_read_is_given_back() {
    let dir = TempDir::new().unwrap();
    let db = packed(&dir);
    let long = json!({ "value": { "S": "a".repeat(100_000) } });
    for _ in 0..10 {
        succeed(&db, "PutItem", &put("a", long.clone()));
    }
    db.compact().unwrap();
    let size = || file_in(&dir).metadata().unwrap().len();
    assert!(size() > 1_000_000);
    db.acknowledge_stream(TABLE, 10).unwrap();
    db.shrink().unwrap();
    assert!(size() < 200_000, "{}", size());
    assert!(has(&db, "a"));
}
