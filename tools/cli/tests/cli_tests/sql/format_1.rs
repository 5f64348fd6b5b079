//! Later code writes the tables in `tests/frozen/format-1/sql`, goes on with them, and reads the items there.
//!
//! The tables hold the records of `tests/frozen/format-1`. One account's copy is complete, and the other's
//! was interrupted near its end.

use std::fs;

use mirror_model::{Kind, Record};
use mirror_pipeline::{ConfigStore, Document, Put, Store};
use mirror_sql::CopyReason;
use mirror_testbed::frozen::{self, losses};
use serde_json::{Value, json};

use super::database::Database;
use super::memory::Memory;

async fn mirror_of(account: &str) -> Memory {
    let memory = Memory::new(account).await;
    for item in frozen::format_1_items("records") {
        if item["account"] == account {
            memory
                .plant(serde_json::from_value::<Record>(item).unwrap())
                .await;
        }
    }
    memory
}

fn contents(database: &Database) -> Value {
    let rows = |kind: &str| database.rows(&format!("SELECT * FROM {kind} ORDER BY account, id"));
    let columns = database.columns();
    let names = Kind::ALL.iter().map(|kind| kind.name());
    let present = names.filter(|kind| columns.get(format!("{kind}.id")).is_some());
    present.map(|kind| (kind, rows(kind))).collect()
}

#[tokio::test]
async fn the_tables_keep_their_columns_and_values_and_are_gone_on_with() {
    for (frozen, name) in Database::both().into_iter().zip(["sqlite", "postgres"]) {
        let dump = frozen::path(&format!("format-1/sql/{name}.sql"));
        frozen.run(&fs::read_to_string(dump).unwrap());
        let (columns, rows, fresh) = (frozen.columns(), contents(&frozen), frozen.another());
        for account in ["default", "keyed"] {
            let memory = mirror_of(account).await;
            memory.export(&fresh).await;
            let reason = memory.export(&frozen).await.began_copy;
            assert!(
                matches!(reason, None | Some(CopyReason::NewColumns)),
                "{reason:?}"
            );
        }
        assert_eq!(losses(&columns, &fresh.columns()), [""; 0]);
        assert_eq!(losses(&rows, &contents(&fresh)), [""; 0]);
        assert_eq!(contents(&frozen), contents(&fresh));
    }
}

fn documents(file: &str) -> Vec<Document> {
    let document = |item: Value| Document {
        name: item["sk"].as_str().unwrap().into(),
        revision: 1,
        body: serde_json::from_str(item["body"].as_str().unwrap()).unwrap(),
        expires_at: None,
    };
    let items = frozen::lines(&format!("{file}.jsonl"));
    items.into_iter().map(document).collect()
}

/// The members have defaults, so a renamed one would be lost without an error.
#[tokio::test]
async fn a_destination_is_listed_as_it_was_and_keeps_its_members() {
    let memory = Memory::new("default").await;
    for document in documents("format-1/sql/config") {
        assert_eq!(memory.store.put_config(&document).await, Ok(Put::Stored));
    }
    for document in documents("format-1/sql/control") {
        assert_eq!(memory.store.put_document(&document).await, Ok(Put::Stored));
    }
    let relay = memory.relay();
    let listed = relay.list().await.unwrap();
    let frozen = json!(frozen::lines("format-1/sql/list.jsonl"));
    assert_eq!(losses(&frozen, &json!(listed)), [""; 0]);

    for (old, row) in documents("format-1/sql/config").into_iter().zip(listed) {
        relay.resume(&row.name).await.unwrap();
        let new = memory.store.configs(&old.name).await.unwrap().remove(0);
        assert!(new.revision > old.revision);
        assert_eq!(losses(&old.body, &new.body), [""; 0]);
    }
}

#[tokio::test]
async fn a_stored_leave_to_replace_is_kept_until_the_destination_is_edited() {
    let memory = Memory::new("default").await;
    for document in documents("format-1/sql/config") {
        assert_eq!(memory.store.put_config(&document).await, Ok(Put::Stored));
    }
    let progress = documents("format-3/sql/control").remove(0);
    assert_eq!(memory.store.put_document(&progress).await, Ok(Put::Stored));
    let state = async || {
        let stored = memory.store.document(&progress.name).await;
        stored.unwrap().unwrap().body["tables"].take()
    };
    let relay = memory.relay();
    let name = relay.list().await.unwrap().remove(0).name;
    relay.resume(&name).await.unwrap();
    assert_eq!(state().await, "to_replace");
    relay.edit(&name, |_| Ok(())).await.unwrap();
    assert_eq!(state().await, Value::Null);
}
