//! A directory that version 1 wrote still opens, and the JSON output keeps all that it had.

use std::fs;

use mirror_local::dynamodb::DynamoDb;
use mirror_testbed::frozen::{self, losses};
use serde_json::{Value, json};

use crate::support::*;

/// The directory of a `serve` that was killed with one review applied and another still queued.
fn restored() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("mirror")).unwrap();
    fs::write(sandbox.path("mirror/account"), "local\n").unwrap();
    for name in ["tables", "queue.local"] {
        let dump =
            fs::read_to_string(frozen::path(&format!("format-1/data-dir/{name}.sql"))).unwrap();
        let file = rusqlite::Connection::open(sandbox.path(&format!("mirror/{name}.sqlite")));
        file.unwrap().execute_batch(&dump).unwrap();
    }
    sandbox
}

fn attribute(value: &Value) -> Value {
    match value {
        Value::Null => json!({ "NULL": true }),
        Value::Bool(_) => json!({ "BOOL": value }),
        Value::Number(number) => json!({ "N": number.to_string() }),
        Value::String(_) => json!({ "S": value }),
        Value::Array(members) => json!({ "L": Value::from_iter(members.iter().map(attribute)) }),
        Value::Object(members) => {
            json!({ "M": Value::from_iter(members.iter().map(|(k, v)| (k, attribute(v)))) })
        }
    }
}

fn put(sandbox: &Sandbox, table: &str, items: Vec<Value>) {
    let tables = DynamoDb::open(&sandbox.path("mirror/tables.sqlite")).unwrap();
    for item in items {
        let request = json!({ "TableName": table, "Item": attribute(&item)["M"] });
        let (status, answer) = tables.answer("PutItem", request.to_string().as_bytes());
        assert!(status.is_success(), "{answer}");
    }
}

#[test]
fn a_local_mirror_goes_on_where_it_stopped() {
    let sandbox = restored();
    assert_eq!(sandbox.rows("list review").len(), 1);
    let _server = sandbox.serve();
    let reviews = sandbox.await_rows("list review --location 7001", 2);
    let texts = [0, 1].map(|index| &reviews[index]["state"]["content"]);
    assert_eq!(texts, ["Still queued.", "Applied."]);
}

#[test]
fn a_local_mirror_is_packed_only_by_a_restore() {
    let sandbox = restored();
    let is_packed = || {
        let tables = sandbox.database("tables");
        tables.table_exists(None, "records::keys").unwrap()
    };
    assert!(sandbox.serve().stop("TERM").success());
    assert!(!is_packed());
    let held = || ["list review --location 7001", "deliveries"].map(|words| sandbox.rows(words));
    let states = |rows: &[Value]| Vec::from_iter(rows.iter().map(|row| row["state"].clone()));
    let [reviews, deliveries] = held();

    sandbox.run("backup mirror.zip");
    sandbox.run("restore mirror.zip");
    assert!(is_packed());
    let [reviews_after, deliveries_after] = held();
    assert_eq!(states(&reviews_after), states(&reviews));
    assert_eq!(deliveries_after, deliveries);
}

/// Each line of `output.jsonl` is a command and what it printed, with `"*"` for prose and for what
/// depends on the time.
#[test]
fn each_command_prints_all_that_it_did() {
    let sandbox = restored();
    for table in ["records", "log", "control"] {
        put(&sandbox, table, frozen::format_1_items(table));
    }
    for case in frozen::lines("format-1/output.jsonl") {
        let [account, words] = ["account", "command"].map(|name| case[name].as_str().unwrap());
        fs::write(sandbox.path("mirror/account"), account).unwrap();
        let script = format!("listings-mirror {words} --data-dir mirror --format json");
        let output = sandbox.shell(&script).output().unwrap();
        assert_eq!(json!(output.status.code()), case["exit_code"], "{words}");
        let printed = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(losses(&case["printed"], &printed), [""; 0], "{words}");
    }
}

#[test]
fn a_record_of_a_newer_format_is_answered_with_the_fix() {
    let sandbox = restored();
    let item = json!({ "pk": "local#brand", "sk": "d1", "format": 2 });
    put(&sandbox, "records", vec![item]);
    let printed = sandbox.refused("listings-mirror get brand d1 --data-dir mirror");
    assert_has(&printed, "format 2 by a newer listings-mirror");
    assert_has(&printed, "upgrade");
}
