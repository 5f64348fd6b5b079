//! `status`, `doctor`, `/healthz` and the metrics tell the truth about a running server.

use std::fs;

use serde_json::Value;
use vendor_simulator::{Action, SyncStatus};

use crate::receiver::Receiver;
use crate::support::*;
use crate::vendor::{Vendor, now};

const OBSERVED: &str = "listings-mirror serve --data-dir mirror --metrics-listen 0 --web-listen 0";

fn healthz(server: &Running) -> String {
    ask(&server.url(), "GET /healthz", "")
}

fn metrics(server: &Running) -> String {
    ask(&server.announced("Metrics at "), "GET /metrics", "")
}

fn send_one(server: &Running) -> String {
    let body = review(1, 5, "Good.");
    format!(
        "echo '{body}' | listings-mirror send - --url {}",
        server.url()
    )
}

#[test]
fn a_missing_secret_shows_everywhere_until_it_is_set() {
    let (mut sandbox, slack) = (Sandbox::new(), Receiver::start());
    sandbox.env.remove("LISTINGSAPI_WEBHOOK_SECRET");
    let server = sandbox.spawn(OBSERVED);
    assert_has(&healthz(&server), "503 Service Unavailable");
    sandbox.await_problem("no signing secret is set");
    let status = sandbox.api(&server, "monitor").get("/v1/status");
    assert_has(
        &status["problems"][0].to_string(),
        "no signing secret is set",
    );
    assert_has(
        &metrics(&server),
        "listings_mirror_problem{id=\"no_secret\"} 1",
    );
    let doctor = sandbox.refused("listings-mirror doctor --data-dir mirror");
    assert_has(&doctor, "`listings-mirror secret set --data-dir mirror`");
    sandbox.run(&format!(
        "destination add chat --type slack --url {}",
        slack.url
    ));
    assert_has(&slack.await_taken(1)[0].1, "no signing secret is set");

    let stored = sandbox.script("echo new | listings-mirror secret set --data-dir mirror");
    assert_has(&stored, "answers the handshake");
    assert_has(&healthz(&server), "200 OK");
    assert_has(&ask(&server.url(), "HEAD /healthz", ""), "200 OK");
    sandbox.await_health();
    assert_has(&sandbox.run("doctor"), "ok    health");
    let metrics = metrics(&server);
    assert_has(&metrics, "listings_mirror_healthy 1");
    assert_has(&metrics, "listings_mirror_webhooks_total{status=\"200\"} 2");
}

#[test]
fn a_secret_in_quotes_is_a_problem() {
    let sandbox = Sandbox::new();
    let quoted = format!("env LISTINGSAPI_WEBHOOK_SECRET='\"{SECRET}\"' {OBSERVED}");
    let server = sandbox.spawn(&quoted);
    assert_has(&sandbox.refused(&send_one(&server)), "401");
    sandbox.await_problem("has quotes around it");
}

#[test]
fn wrong_signatures_are_a_problem_until_a_right_one_and_unsigned_requests_never_are() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let counted = || {
        let status =
            sandbox.script("listings-mirror status --format json --data-dir mirror || true");
        json_lines(&status)[0]["intake"]["server"]["wrong_signatures"].clone()
    };
    let wrongly_signed = send_one(&server).replace("| ", "| LISTINGSAPI_WEBHOOK_SECRET=other ");
    for headers in ["", "X-ListingsAPI-Signature: nonsense\r\n"].repeat(20) {
        assert_has(&ask(&server.url(), "POST /", headers), "401");
    }
    sandbox.refused(&wrongly_signed);
    assert_eq!(
        eventually("the count", || Some(counted()).filter(|it| *it != 0)),
        1
    );
    sandbox.await_problem("the last signed webhook was answered 401");
    sandbox.refused(&wrongly_signed);
    sandbox.refused(&wrongly_signed);
    sandbox.await_problem("the last 3 signed webhooks were answered 401");
    assert_has(&healthz(&server), "200 OK");
    sandbox.script(&send_one(&server));
    sandbox.await_health();
}

#[test]
fn a_queue_that_cannot_be_written_fails_the_probe_and_recovers_without_a_webhook() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    // As on a disk that is nearly full, a small write still fits.
    let fault = sandbox.break_inserts("queue.default", "messages WHEN length(NEW.body) > 100");
    assert_has(&sandbox.refused(&send_one(&server)), "503");
    assert_has(&healthz(&server), "the queue cannot be written");
    sandbox.await_problem("the disk is failing");

    drop(fault);
    eventually("the probe", || healthz(&server).find("200 OK"));
    sandbox.await_health();
    assert_eq!(sandbox.rows("deliveries"), [Value::Null; 0]);
}

#[test]
fn a_killed_server_and_its_backlog_are_problems() {
    let sandbox = Sandbox::new();
    drop(sandbox.serve());
    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70000)
        INSERT INTO messages (group_id, body, attributes, sent_at) SELECT i, '{}', '{}', ?1 FROM n";
    sandbox
        .database("queue.default")
        .execute(fill, [now()])
        .unwrap();
    let status = sandbox.refused("listings-mirror status --data-dir mirror");
    assert_has(&status, "it was killed or crashed");
    assert_has(&status, "a backlog of 70000");
}

#[test]
fn the_frozen_heartbeat_is_read_whole() {
    let sandbox = Sandbox::stopped_after(&[review(1, 5, "Good.")]);
    let frozen = checkout().join("tests/frozen/format-1/service/heartbeat.json");
    fs::copy(&frozen, sandbox.path("mirror/heartbeat")).unwrap();
    let status = sandbox.refused("listings-mirror status --data-dir mirror --format json");
    let written: Value = serde_json::from_slice(&fs::read(frozen).unwrap()).unwrap();
    let read = &json_lines(&status)[0]["intake"]["server"];
    assert_eq!(mirror_testbed::frozen::losses(&written, read), [""; 0]);
    assert_has(&status, "it was stopped at");
}

#[test]
fn what_happened_while_no_server_ran_is_read_at_the_next_start() {
    let mut sandbox = Sandbox::new();
    let vendor = Vendor::start(&mut sandbox, "listings");
    sandbox.run("sync --wait");
    let failures = "list listing --location 7001 --where status=incomplete";
    let before = sandbox.rows(failures).len();
    let sites = sandbox.rows("list listing --location 7001 --where status=success");
    let site = sites[0]["id"]
        .as_str()
        .unwrap()
        .rsplit(|it: char| !it.is_ascii_digit())
        .next();
    let action = Action::SubmitListing {
        location: 7001,
        site: site.unwrap().parse().unwrap(),
        status: SyncStatus::RequiringAction,
    };
    vendor
        .simulator()
        .perform_unannounced(now(), action)
        .unwrap();

    let _server = sandbox.serve();
    sandbox.await_rows(failures, before + 1);
}

#[test]
fn a_lost_or_damaged_database_is_refused_with_the_remedy() {
    let sandbox = Sandbox::stopped_after(&[review(1, 5, "Good.")]);
    sandbox.script("cp -r mirror whole");
    for harm in [": >", "rm", "yes | head -c 9000 >", "truncate -s 8192"] {
        sandbox.script(&format!(
            "rm -r mirror; cp -r whole mirror; {harm} mirror/tables.sqlite"
        ));
        for command in ["serve", "status", "list review", "doctor", "backup b.zip"] {
            let refusal = sandbox.refused(&format!("listings-mirror {command} --data-dir mirror"));
            assert_has(&refusal, "mirror/tables.sqlite is lost or damaged");
            assert_has(&refusal, "listings-mirror restore");
        }
    }
    sandbox.script(
        "rm -r mirror; cp -r whole mirror; yes | head -c 9000 >mirror/queue.default.sqlite",
    );
    let refusal = sandbox.refused("listings-mirror serve --data-dir mirror");
    assert_has(&refusal, "queue.default.sqlite is damaged");
}

#[test]
fn damage_deep_in_the_tables_is_found_by_serve_and_doctor() {
    let sandbox = Sandbox::stopped_after(&[review(1, 5, "Good.")]);
    let root = "SELECT rootpage FROM sqlite_schema WHERE name = 'records::gsi::newest::keys'";
    let page: u32 = (sandbox
        .database("tables")
        .query_row(root, [], |row| row.get(0)))
    .unwrap();
    sandbox.script(&format!(
        "dd if=/dev/zero of=mirror/tables.sqlite bs=4096 seek={} count=1 conv=notrunc",
        page - 1
    ));
    let doctor = sandbox.refused("listings-mirror doctor --data-dir mirror");
    assert_has(&doctor, "FAIL  database");
    let _server = sandbox.serve();
    sandbox.await_problem("listings-mirror restore");
}

/// Waits until every front end names a problem of the first account.
#[track_caller]
fn await_everywhere(sandbox: &Sandbox, server: &Running, slack: &Receiver, id: &str, part: &str) {
    sandbox.await_problem(part);
    assert_has(
        &sandbox.refused("listings-mirror doctor --data-dir mirror"),
        part,
    );
    assert_has(
        &sandbox.api(server, id).get("/v1/status")["problems"].to_string(),
        part,
    );
    assert_has(
        &metrics(server),
        &format!("listings_mirror_problem{{id=\"{id}\"}} 1"),
    );
    slack.await_body(&[part]);
}

fn observed_with_slack(sandbox: &Sandbox) -> (Running, Receiver) {
    let (server, slack) = (sandbox.spawn(OBSERVED), Receiver::start());
    server.url();
    sandbox.run(&format!(
        "destination add chat --type slack --url {}",
        slack.url
    ));
    (server, slack)
}

#[test]
fn a_vendor_that_has_stopped_sending_is_a_problem_until_its_next_webhook() {
    let mut sandbox = Sandbox::new();
    let vendor = Vendor::start(&mut sandbox, "reviews");
    sandbox.run("sync --wait");
    let (server, slack) = observed_with_slack(&sandbox);
    let server = server.caught_up();
    let deliver_one = || sandbox.deliver(&server, &[vendor.add_review(5, "Sent.").1]);
    let lose = |count: usize, total: usize| {
        (0..count).for_each(|_| drop(vendor.add_review(5, "Lost.")));
        sandbox.run("sync review --wait");
        sandbox.await_rows("changes --origin recovered", total);
    };
    deliver_one();
    lose(9, 9);
    sandbox.await_health();

    lose(1, 10);
    await_everywhere(
        &sandbox,
        &server,
        &slack,
        "webhooks_silent",
        "10 changes should have sent one",
    );
    deliver_one();
    sandbox.await_health();
}

#[test]
fn health_is_judged_by_the_present_settings() {
    let mut sandbox = Sandbox::new();
    let _vendor = Vendor::start(&mut sandbox, "reviews");
    sandbox.run("sync --wait");
    sandbox.env.insert("MIRROR_BUDGET_SHARE", "0".into());
    let (server, slack) = observed_with_slack(&sandbox);
    await_everywhere(
        &sandbox,
        &server,
        &slack,
        "no_share",
        "allows no call in a minute",
    );

    sandbox.script("LISTINGSAPI_KEY=simulated-key-2 LISTINGSAPI_WEBHOOK_SECRET=of-cafe listings-mirror account add cafe --data-dir mirror");
    let key = sandbox.rows("key create site --account cafe")[0]["key"].take();
    let authorization = format!("Authorization: Bearer {}\r\n", key.as_str().unwrap());
    let status = || {
        ask(
            &server.announced("HTTP API at "),
            "GET /v1/status",
            &authorization,
        )
    };
    eventually("the problem", || status().find("allows no call"));
    sandbox.run("account edit cafe --budget-share 0.5");
    eventually("the edit", || {
        Some(status()).filter(|it| it.contains(r#""healthy":true"#))
    });
}

#[test]
fn a_signed_webhook_that_is_refused_for_its_path_or_its_size_is_a_problem() {
    let sandbox = Sandbox::new();
    let (server, slack) = observed_with_slack(&sandbox);
    let astray = send_one(&server) + " --account nobody";
    sandbox.refused(&astray.replace("| ", "| LISTINGSAPI_WEBHOOK_SECRET=of-a-removed-account "));
    sandbox.await_health();
    assert_has(&sandbox.refused(&astray), "404");
    sandbox.await_problem("answered 404 and lost");
    sandbox.script(&send_one(&server));
    sandbox.await_health();

    let signature = mirror_signature::Secret::new(SECRET)
        .unwrap()
        .sign(b"too large to be read");
    let headers = format!("X-ListingsAPI-Signature: {signature}\r\nContent-Length: 300000\r\n");
    assert_has(&ask(&server.url(), "POST /", &headers), "413");
    await_everywhere(
        &sandbox,
        &server,
        &slack,
        "webhook_too_large",
        "answered 413 and lost",
    );
}
