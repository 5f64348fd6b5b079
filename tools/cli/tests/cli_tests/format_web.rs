//! Later code reads the keys and summaries in `tests/frozen/format-1/web`, and gives the answers there.
//!
//! The items are those of a mirror without an API key that has been sent `events/webhooks`.
//! `tests/frozen/format-3/web` adds the ends of some sessions to them, and `dismissals` a dismissal.

use std::sync::Arc;

use mirror_local::dynamodb::DynamoDb;
use mirror_model::Account;
use mirror_pipeline::IntakeReport;
use mirror_query::Queries;
use mirror_relay::{Network, Relay};
use mirror_server::WebServer;
use mirror_store::{DynamoConfig, DynamoStore, EMBEDDED_CONFIG_TABLE, Tables};
use mirror_testbed::frozen::{self, losses};
use mirror_testbed::{JumpingClock, relay_over};
use mirror_web::{Keys, Site, WebOptions};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::assert_has;
use crate::web::Visitor;

fn samples(name: &str) -> Vec<Value> {
    frozen::lines(&format!("format-1/web/{name}.jsonl"))
}

/// Serves the items of `format-1/web` and these, at the time of its scene.
async fn serve(more_items: &[Value]) -> (String, Keys, Relay) {
    let (dynamodb, account) = (DynamoDb::in_memory().unwrap(), Account::default());
    let client = dynamodb.client();
    mirror_store::create_tables(&client, &Tables::embedded())
        .await
        .unwrap();
    mirror_store::create_config_table(&client, EMBEDDED_CONFIG_TABLE)
        .await
        .unwrap();
    for put in samples("items").iter().chain(more_items) {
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

    let queries = Queries::attach(account.clone(), store.clone(), clock.clone());
    let queries = queries.await.unwrap();
    let keys = Keys::new(config.clone(), queries.mirror().removals(), clock.clone());
    let relay = || {
        let (store, config, network) =
            (store.clone(), config.clone(), Arc::new(Network::new(None)));
        relay_over(account.clone(), store, config, clock.clone(), network)
    };
    let site = Site::new(
        queries,
        keys.clone(),
        relay(),
        Arc::new(IntakeReport::default()),
        WebOptions::default(),
    );
    let server = WebServer::bind(([127, 0, 0, 1], 0).into(), site)
        .await
        .unwrap();
    let url = server.url.clone();
    tokio::spawn(server.run());
    (url, keys, relay())
}

#[test]
fn ended_sessions_stay_ended_and_the_rest_go_on() {
    let runtime = Runtime::new().unwrap();
    let items = frozen::lines("format-3/web/items.jsonl");
    let (url, ..) = runtime.block_on(serve(&items));
    let cookies = frozen::lines("format-3/web/cookies.jsonl").remove(0);
    for (name, is_signed_in) in [
        ("live", true),
        ("signed_out", false),
        ("earlier_era", false),
    ] {
        let visitor = Visitor::with_cookie(&url, cookies[name].as_str().unwrap());
        assert_eq!(visitor.is_signed_in(), is_signed_in, "{name}");
    }
}

#[test]
fn a_cookie_from_before_sessions_could_end_can_be_ended_either_way() {
    let (runtime, scene) = (Runtime::new().unwrap(), samples("scene").remove(0));
    let cookie = scene["cookie"].as_str().unwrap();
    let (url, ..) = runtime.block_on(serve(&[]));
    let visitor = Visitor::with_cookie(&url, cookie);
    assert!(visitor.is_signed_in());
    visitor.post("/sign-out", "");
    assert!(!visitor.is_signed_in());

    // The same items again are a restored backup, which lacks that sign-out.
    let (url, keys, _) = runtime.block_on(serve(&[]));
    runtime.block_on(keys.end_every_session()).unwrap();
    assert!(!visitor.at(&url).is_signed_in());
    assert!(Visitor::with_key(&url, scene["keys"]["all"].as_str().unwrap()).is_signed_in());
}

#[tokio::test]
async fn the_keys_cursors_and_summaries_give_the_same_answers() {
    let ((url, keys, relay), scene) = (serve(&[]).await, samples("scene").remove(0));
    assert_eq!(
        losses(&scene["key_list"], &json!(keys.list().await.unwrap())),
        [""; 0]
    );
    let from_console = relay
        .details(&"from-console".parse().unwrap())
        .await
        .unwrap();
    assert!(from_console.setup.public_only && from_console.awaits_test);

    let client = reqwest::Client::builder().no_proxy().build().unwrap();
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

/// The first two changes after a cursor of `format-3/undecided`.
async fn changes_after(file: &str, cursor: &str) -> Value {
    let ((url, ..), scene) = (serve(&[]).await, samples("scene").remove(0));
    let cursors = frozen::lines(&format!("format-3/undecided/{file}")).remove(0);
    let after = cursors[cursor].as_str().unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.get(format!("{url}/v1/changes?limit=2&after={after}"));
    let answer = request.bearer_auth(scene["keys"]["all"].as_str().unwrap());
    answer.send().await.unwrap().json().await.unwrap()
}

#[tokio::test]
async fn a_cursor_that_holds_a_stores_changes_gives_them_first() {
    let page = changes_after("cursors.jsonl", "holds_7001").await;
    let kinds = [0, 1].map(|index| &page["data"][index]["kind"]);
    assert_eq!(kinds, ["connection", "reply"]);
    assert_eq!(page["next"], "0-4-ff-01a2bfdf89db");
}

#[tokio::test]
async fn a_cursor_keeps_its_hold_for_the_stores_that_it_has_no_room_to_name() {
    let page = changes_after("unnamed.jsonl", "holds_any_store").await;
    assert_eq!(page["data"].as_array().unwrap().len(), 2);
    let (_, holds) = page["next"].as_str().unwrap().split_once('.').unwrap();
    assert_eq!(holds, "x_1a2bfdf88f8_0-0-ff-000000000000");
}

#[test]
fn a_dismissal_and_the_receipt_of_its_form_still_count() {
    let (runtime, scene) = (Runtime::new().unwrap(), samples("scene").remove(0));
    let items = frozen::lines("format-3/dismissals/items.jsonl");
    let (url, ..) = runtime.block_on(serve(&items));
    let admin = Visitor::with_cookie(&url, scene["cookie"].as_str().unwrap());
    let dismissed = admin.get("/attention/dismissed").text;
    assert_has(&dismissed, "A social post failed");
    assert_has(&dismissed, "Dismissed by <b>all</b>");

    // The form that has a receipt gets its first answer again.
    let path = "/records/social_post/00000000-0000-4000-8000-000000000602/dismiss";
    let item = "alert=social_post_failed&since=2026-12-29T03:37:08.539Z";
    for (page, outcome) in [("frozen", "dismissed"), ("another", "dismissed-already")] {
        let answer = admin.post(path, &format!("page_id={page}&{item}"));
        assert_eq!(
            answer.location(),
            format!("/a/default/attention?done={outcome}")
        );
    }
}
