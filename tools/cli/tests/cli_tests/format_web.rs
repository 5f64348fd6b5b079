//! Later code reads the keys and summaries in `tests/format-1-web`, and gives the answers there.
//!
//! The items are those of a mirror without an API key that has been sent `events/webhooks`.

use std::sync::Arc;

use async_trait::async_trait;
use mirror_local::dynamodb::DynamoDb;
use mirror_model::Account;
use mirror_pipeline::{Intake, IntakeReport, StoreResult};
use mirror_query::Queries;
use mirror_relay::{Network, Relay};
use mirror_server::WebServer;
use mirror_store::{DynamoConfig, DynamoStore, EMBEDDED_CONFIG_TABLE, Tables};
use mirror_testbed::JumpingClock;
use mirror_testbed::format_1::{self, losses};
use mirror_web::{Keys, Site, WebOptions};
use serde_json::{Value, json};

use crate::support::assert_has;

fn samples(name: &str) -> Vec<Value> {
    format_1::lines(&format!("../format-1-web/{name}.jsonl"))
}

struct NoQueue;

#[async_trait]
impl Intake for NoQueue {
    async fn report(&self) -> StoreResult<IntakeReport> {
        Ok(IntakeReport::default())
    }
}

#[tokio::test]
async fn the_keys_cursors_and_summaries_give_the_same_answers() {
    let (dynamodb, account) = (DynamoDb::in_memory().unwrap(), Account::default());
    let client = dynamodb.client();
    mirror_store::create_tables(&client, &Tables::embedded())
        .await
        .unwrap();
    mirror_store::create_config_table(&client, EMBEDDED_CONFIG_TABLE)
        .await
        .unwrap();
    for put in samples("items") {
        assert_eq!(
            dynamodb.answer("PutItem", put.to_string().as_bytes()).0,
            200
        );
    }
    let scene = samples("scene").remove(0);
    let now = scene["now"].as_str().unwrap().parse().unwrap();
    let clock = Arc::new(JumpingClock::starting_at(now));
    let store = Arc::new(DynamoStore::new(
        client,
        Tables::embedded(),
        account.clone(),
    ));
    let config = Arc::new(DynamoConfig::new(&store, EMBEDDED_CONFIG_TABLE));

    let keys = Keys::new(config.clone(), clock.clone());
    assert_eq!(
        losses(&scene["key_list"], &json!(keys.list().await.unwrap())),
        [""; 0]
    );
    let queries = Queries::attach(account.clone(), store.clone(), clock.clone());
    let queries = queries.await.unwrap();
    let relay = Relay::new(account, store, config, clock, Arc::new(Network::new(None)));
    let from_console = relay
        .details(&"from-console".parse().unwrap())
        .await
        .unwrap();
    assert!(from_console.setup.public_only && from_console.awaits_test);

    let site = Site::new(
        queries,
        keys,
        relay,
        Arc::new(NoQueue),
        WebOptions::default(),
    );
    let server = WebServer::bind(([127, 0, 0, 1], 0).into(), site)
        .await
        .unwrap();
    let (url, client) = (
        server.url.clone(),
        reqwest::Client::builder().no_proxy().build().unwrap(),
    );
    tokio::spawn(server.run());
    for old in samples("answers") {
        let request = client.get(format!("{url}{}", old["path"].as_str().unwrap()));
        let key = scene["keys"][old["key"].as_str().unwrap()]
            .as_str()
            .unwrap();
        let answer = request.bearer_auth(key).send().await.unwrap();
        let new = json!({ "status": answer.status().as_u16(), "body": answer.json::<Value>().await.unwrap() });
        assert_eq!(losses(&old["answer"], &new), [""; 0], "{}", old["path"]);
    }

    let stores = client
        .get(format!("{url}/stores"))
        .header("host", "localhost");
    let stores = stores.header("cookie", scene["cookie"].as_str().unwrap());
    assert_has(
        &stores.send().await.unwrap().text().await.unwrap(),
        "1 poor review",
    );
}
