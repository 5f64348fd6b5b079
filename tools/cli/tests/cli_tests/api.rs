//! The HTTP API and its keys, through `serve` and `web`.

use std::collections::BTreeSet;

use mirror_model::Kind;
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has, eventually, recent_review, review, review_id};
use crate::vendor::Vendor;

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn it_answers_with_the_command_line_s_json() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let api = sandbox.api(&server, "app");
    sandbox.deliver(
        &server,
        &[1, 2, 3, 4, 5].map(|n| review(n, n as u8, "Crème")),
    );
    sandbox.deliver(&server, &[6, 7].map(|n| recent_review(n, 1, "Cold")));
    eventually("every change to be numbered", || {
        (api.every_page("/v1/changes?limit=2").len() == 7).then_some(())
    });

    let (id, filter) = (review_id(1), "where=rating>1&where=content~creme");
    for (path, command) in [
        ("/v1/records/Reviews?limit=2", "list review"),
        (
            &format!("/v1/records/review?{filter}"),
            "list review --where 'rating>1'",
        ),
        (
            "/v1/records/review?until=2026-03-03&limit=1",
            "list review --until 2026-03-03",
        ),
        ("/v1/attention?limit=1", "report attention"),
        ("/v1/ratings?by=week", "report ratings --by week"),
        (
            &format!("/v1/records/review/{id}/timeline?"),
            &format!("explain review {id}"),
        ),
    ] {
        let rows = sandbox.rows(command);
        assert!(!rows.is_empty());
        assert_eq!(api.every_page(path), rows, "{path}");
    }
    let record = sandbox.rows(&format!("get review {id}")).remove(0);
    assert_eq!(api.get(&format!("/v1/records/review/{id}")), record);
    let (status, printed) = (api.get("/v1/status"), sandbox.rows("status").remove(0));
    for member in ["deliveries", "healthy", "dead_letters", "families"] {
        assert_eq!(status[member], printed[member]);
    }
}

#[test]
fn a_waiting_request_gets_the_change_after_a_listing_and_a_strange_cursor_is_gone() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    for (number, arguments) in [(1, "all"), (2, "one --location 7001")] {
        let api = sandbox.api(&server, arguments);
        let after = api.get("/v1/records/review")["changes_after"].take();
        let mut after = text(&after).to_owned();
        std::thread::scope(|threads| {
            threads.spawn(|| sandbox.post(&server, &[review(number, 5, "New")]));
            loop {
                let page = api.get(&format!("/v1/changes?wait=60&after={after}"));
                let last = page["data"].as_array().unwrap().last().expect("it waited");
                if last["id"] == review_id(number) {
                    break;
                }
                after = text(&page["next"]).to_owned();
            }
        });
    }
    let gone = sandbox.api(&server, "late");
    let gone = gone.ask("/v1/changes?after=7-1-ff-000000000001");
    assert_eq!(gone.status, 410);
    assert_has(text(&gone.body["detail"]), "changes_after");
}

#[test]
fn a_bad_parameter_is_a_400_that_names_it() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let api = sandbox.api(&server, "app");
    for (path, name) in [
        ("records/reveiw", "kind"),
        ("records/location/x", "id"),
        ("records/review?limit=1001", "limit"),
        ("records/review?limit=1&limit=2", "limit"),
        ("records/review?where=rating<low", "where"),
        ("records/review?where=stars=1", "where"),
        ("records/review?locaton=1", "locaton"),
        ("records/review?location=main+street", "location"),
        ("records/review?since=today&until=2020-01-01", "since"),
        ("records/review?until=soon", "until"),
        ("records/review?include_deleted=maybe", "include_deleted"),
        ("records/review?after=abc", "after"),
        ("changes?after=abc", "after"),
        ("changes?wait=61", "wait"),
        ("changes?kind=thing", "kind"),
        ("ratings?by=year", "by"),
        ("ratings?since=2026-03-02&until=2026-03-01", "since"),
        ("attention?after=abc", "after"),
    ] {
        let answer = api.ask(&format!("/v1/{path}"));
        let named = (answer.status, &answer.body["parameter"]);
        assert_eq!(named, (400, &json!(name)), "{path}");
        assert_eq!(answer.headers["content-type"], "application/problem+json");
    }
}

#[test]
fn a_key_is_stored_hashed_and_stops_when_revoked_or_expired() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let (kept, revoked) = (sandbox.api(&server, "kept"), sandbox.api(&server, "Old"));
    let brief = sandbox.api(&server, "brief --expires 5s");
    revoked.get("/v1/status");
    let again = "listings-mirror key create old --data-dir mirror";
    assert_has(&sandbox.refused(again), "already");
    sandbox.run("key revoke OLD");
    for api in [&revoked, &brief] {
        let refusal = || Some(api.ask("/v1/status")).filter(|answer| answer.status == 401);
        let refusal = eventually("a refusal", refusal);
        assert_eq!(refusal.headers["www-authenticate"], "Bearer");
    }
    kept.get("/v1/status");

    let listed = sandbox.rows("key list");
    let names = Vec::from_iter(listed.iter().map(|key| text(&key["name"])));
    assert_eq!(names, ["brief", "kept"]);
    let search = format!("grep -rl {} mirror || true", kept.key);
    assert_eq!(sandbox.script(&search), "");
    assert!(!server.stdout().contains(&kept.key));
    for (arguments, cause) in [
        ("create x --expires 2020-01-01", "expired already"),
        ("create x --admin --location 7001", "cannot be used with"),
        ("create 'a b'", "letters, digits"),
        ("revoke nobody", "no key named nobody"),
    ] {
        let command = format!("listings-mirror key {arguments} --data-dir mirror");
        assert_has(&sandbox.refused(&command), cause);
    }
}

#[test]
fn one_key_s_flood_is_limited_and_costs_another_nothing() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let (loud, quiet) = (sandbox.api(&server, "loud"), sandbox.api(&server, "quiet"));
    let path = "/v1/records/location/1";
    let is_refused = |answer: &crate::web::Answer| answer.status == 429;
    assert!(!loud.flood(path, 150).iter().any(is_refused));
    let refusal = || loud.flood(path, 100).into_iter().find(is_refused);
    assert_eq!(eventually("a 429", refusal).headers["retry-after"], "1");
    assert!(!quiet.flood(path, 100).iter().any(is_refused));
}

/// The routes come from the OpenAPI document, so a new one is walked without being added here.
#[test]
fn a_limited_key_learns_nothing_of_other_locations_on_any_route() {
    let mut sandbox = Sandbox::new();
    let _vendor = Vendor::start(&mut sandbox, "all");
    sandbox.run("sync --wait");
    let server = sandbox.spawn("listings-mirror web --data-dir mirror --listen 127.0.0.1:0");
    let (all, limited) = (
        sandbox.api(&server, "all"),
        sandbox.api(&server, "one --location 7001"),
    );
    let (own, others): (Vec<_>, Vec<_>) =
        (sandbox.rows("export").into_iter()).partition(|it| it["location_id"] == "7001");
    let other_store = all.get("/v1/records/location/7002");
    let mut secrets = BTreeSet::from(["7002".into(), other_store["state"]["name"].to_string()]);
    let of_other_store = others.iter().filter(|it| it["location_id"] == "7002");
    secrets.extend(of_other_store.map(|it| it["id"].to_string()));
    secrets.insert(r#""location_id":null"#.into());
    secrets = secrets
        .into_iter()
        .map(|it| format!("\"{}", it.trim_matches('"')))
        .collect();
    let check = |path: &str| {
        let answer = limited.ask(path);
        let body = answer.body.to_string().replace("\"id\":", "");
        let leak = secrets.iter().find(|secret| body.contains(*secret));
        assert_eq!(leak, None, "{path}");
        answer
    };

    let document = all.get("/openapi.json");
    let routes = document["paths"].as_object().unwrap();
    let mut answered = BTreeSet::new();
    for (route, item) in routes.iter().filter(|(route, _)| route.starts_with("/v1")) {
        if route.contains("{id}") {
            let path_of = |record: &Value| {
                let path = route.replace("{kind}", text(&record["kind"]));
                path.replace("{id}", text(&record["id"]))
            };
            let missing = check(&path_of(&json!({ "kind": "review", "id": "none" })));
            for record in one_of_each_kind(&others) {
                all.get(&path_of(record));
                let answer = check(&path_of(record));
                assert_eq!((answer.status, &answer.body), (404, &missing.body));
            }
            for record in one_of_each_kind(&own) {
                assert_eq!(check(&path_of(record)).status, 200);
                answered.insert(route);
            }
            continue;
        }
        let takes = |name: &str| {
            let mut parameters = item["get"]["parameters"].as_array().into_iter().flatten();
            parameters.any(|parameter| parameter["name"] == name)
        };
        let paths = Kind::ALL
            .iter()
            .map(|kind| route.replace("{kind}", kind.name()));
        for path in BTreeSet::from_iter(paths) {
            let limit = if takes("limit") { "limit=1000" } else { "" };
            if check(&format!("{path}?{limit}")).status == 200 {
                answered.insert(route);
            }
            if takes("location") {
                let [other, both, none] =
                    ["7002", "7001,7002", "9"].map(|ids| check(&format!("{path}?location={ids}")));
                assert_eq!([other.status, both.status], [404; 2]);
                assert_eq!(other.body, none.body);
            }
            if takes("where") {
                let rows = check(&format!("{path}?where=location_id!=7001")).body;
                assert!(rows["data"].as_array().is_none_or(Vec::is_empty));
            }
        }
    }
    let mut unanswered = Vec::from_iter(routes.keys());
    unanswered.retain(|route| !answered.contains(route));
    assert_eq!(unanswered, ["/healthz", "/v1/status"]);

    let count = |rows: Vec<Value>| rows.iter().map(|row| row["count"].as_u64().unwrap()).sum();
    let own_reviews = own.iter().filter(|it| it["state"]["rating"].is_number());
    let by_month: u64 = count(limited.every_page("/v1/ratings?by=month"));
    assert_eq!(by_month, own_reviews.count() as u64);

    // Cursors count the whole account's entries, so they must not be comparable.
    let cursors = [0, 1].map(|_| limited.get("/v1/changes?limit=1")["next"].take());
    assert_ne!(cursors[0], cursors[1]);
    let plain = all.get("/v1/changes")["next"].take();
    let with_plain = limited.ask(&format!("/v1/changes?after={}", text(&plain)));
    assert_eq!(with_plain.status, 400);
}

fn one_of_each_kind(records: &[Value]) -> Vec<&Value> {
    let mut kinds = BTreeSet::new();
    let is_first = |record: &&Value| kinds.insert(record["kind"].to_string());
    records.iter().filter(is_first).collect()
}
