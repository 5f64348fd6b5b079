//! Several vendor accounts in one directory. All of them have the locations 7001 and 7002.

use std::collections::BTreeSet;

use serde_json::Value;
use vendor_simulator::Action;

use crate::receiver::Receiver;
use crate::support::{
    Running, Sandbox, ask, assert_has, eventually, json_lines, recent_review, review,
};
use crate::vendor::{Vendor, now};

/// The command that adds the vendor's second account, or its third.
fn add(label: &str, number: usize) -> String {
    format!(
        "LISTINGSAPI_KEY=simulated-key-{number} LISTINGSAPI_WEBHOOK_SECRET=simulated-secret-{number} \
         listings-mirror account add {label} --data-dir mirror"
    )
}

/// The same with no API key, so that its webhooks alone make its records.
pub(crate) fn add_without_key(label: &str) -> String {
    format!(
        "LISTINGSAPI_KEY= LISTINGSAPI_WEBHOOK_SECRET=of-{label} listings-mirror account add {label} --data-dir mirror"
    )
}

pub(crate) fn send(server: &Running, label: &str, secret_of: &str, body: &str) -> String {
    format!(
        "printf %s '{body}' | LISTINGSAPI_WEBHOOK_SECRET=of-{secret_of} \
         listings-mirror send - --url {} --account {label}",
        server.url()
    )
}

fn column(rows: &[Value], name: &str) -> Vec<Value> {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_running_server_takes_accounts_on_and_mirrors_each_with_its_own_key_and_settings() {
    let mut sandbox = Sandbox::new();
    let vendor = Vendor::start(&mut sandbox, "reviews");
    let server = sandbox.serve().caught_up();
    let added = sandbox.script(&(add("Cafe", 2) + " --pace thrifty"));
    assert_has(
        &added,
        &format!(
            "{}cafe",
            server.url().trim_end_matches('/').to_owned() + "/"
        ),
    );
    assert_has(&added, "answers the handshake");

    for (script, cause) in [
        (add("deli", 2), "here already, as cafe"),
        ("listings-mirror account add deli --data-dir mirror".into(), "here already, as default"),
        (add("cafe", 3), "there is an account cafe already"),
        (add("default", 3), "there is an account default already"),
        (add("a/b", 3), "is not an account label"),
        (add("..", 3), "is not an account label"),
        (add("deli", 9), "rejects this API key"),
        (add("deli", 3).replace("simulated-secret-3", ""), "needs its signing secret"),
        ("listings-mirror list review --account deli --data-dir mirror".into(), "no account deli"),
        ("echo simulated-key-3 | listings-mirror secret set --api-key --account cafe --data-dir mirror".into(), "was not stored"),
        ("listings-mirror account edit default --pace thrifty --data-dir mirror".into(), "the first account"),
        ("listings-mirror account remove default --yes --data-dir mirror".into(), "the first account"),
    ] {
        assert_has(&sandbox.refused(&script), cause);
    }
    sandbox.script(&add("deli", 3));
    sandbox.run("account edit deli --budget-share 0.25 --families locations");
    let listed = sandbox.rows("account list");
    assert_eq!(column(&listed, "account"), ["default", "cafe", "deli"]);
    assert_eq!(column(&listed, "pace"), ["fast", "thrifty", "fast"]);
    assert_eq!(column(&listed, "budget_share"), [0.5, 0.5, 0.25]);
    assert_eq!(
        column(&listed, "vendor_account"),
        ["5150", "25150", "35150"]
    );

    for (number, label) in [(1, "default"), (2, "cafe")] {
        sandbox.run(&format!("sync --wait --account {label}"));
        let records = sandbox.rows(&format!("export --account {label}"));
        assert!(records.iter().all(|record| record["account"] == label));
        let mut differences = vendor.account(number).differences(now(), records);
        differences.retain(|it| ["location", "review", "reply"].contains(&it.kind.as_str()));
        assert_eq!(differences, []);
    }
    eventually("the edit to take effect", || {
        let families = sandbox.rows("status --account deli")[0]["families"].take();
        let on = families
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["enabled"] == true);
        (on.count() == 1).then_some(())
    });

    vendor.account(2).set_api_key("revoked");
    sandbox.refused("listings-mirror sync --wait --account cafe --data-dir mirror");
    let printed = sandbox.refused("listings-mirror status --all-accounts --data-dir mirror");
    assert_has(&printed, "- cafe: the vendor rejects the API key");
    assert_has(
        &printed,
        "`listings-mirror secret set --api-key --account cafe`",
    );
    assert_has(
        &sandbox.run("status --account default"),
        "Account default: healthy",
    );
    for command in ["status", "status --format json", "doctor"] {
        let printed = sandbox.refused(&format!("listings-mirror {command} --data-dir mirror"));
        assert_has(&printed, "rejects the API key");
    }
}

#[test]
fn the_same_bytes_are_an_event_of_each_account_and_reach_only_its_own_destinations() {
    let (sandbox, app, chat) = (Sandbox::new(), Receiver::start(), Receiver::start());
    sandbox.script(&add_without_key("cafe"));
    sandbox.script(&add_without_key("deli"));
    sandbox.run(&format!(
        "destination add app --url {} --account cafe",
        app.url
    ));
    sandbox.run(&format!(
        "destination add chat --type slack --url {} --account deli",
        chat.url
    ));
    let server = sandbox.spawn("listings-mirror serve --data-dir mirror --metrics-listen 0");

    let body = recent_review(1, 1, "Cold.");
    assert_has(
        &sandbox.refused(&send(&server, "diner", "cafe", &body)),
        "404",
    );
    sandbox.post(&server, &[&body]);
    for label in ["deli", "cafe"] {
        sandbox.script(&send(&server, label, label, &body));
        sandbox.await_rows(&format!("changes --account {label}"), 1);
    }
    assert_has(&chat.await_taken(1)[0].1, "[deli] ");
    let [(_, change)] = &app.await_taken(1)[..] else {
        panic!("it got another account's change");
    };
    assert_has(change, r#""account":"cafe""#);
    let on_bus = eventually("the bus", || {
        Some(json_lines(&sandbox.read("mirror/bus.jsonl"))).filter(|events| events.len() == 6)
    });
    let whose = |event: &Value| format!("{} {}", event["source"], event["resources"]);
    assert_eq!(BTreeSet::from_iter(on_bus.iter().map(whose)).len(), 6);

    sandbox.await_health();
    for command in ["status", "report attention", "export"] {
        let rows = sandbox.rows(&format!("{command} --all-accounts"));
        assert_eq!(
            column(&rows, "account"),
            ["default", "cafe", "deli"],
            "{command}"
        );
    }
    sandbox.run("export --all-accounts --to sqlite:mirror/copy.sqlite");
    let count = "SELECT COUNT(DISTINCT account) FROM review";
    assert_eq!(
        sandbox
            .database("copy")
            .query_row(count, [], |row| row.get(0)),
        Ok(3)
    );

    // This comes last, since a wrong signature makes `status` fail.
    assert_has(
        &sandbox.refused(&send(&server, "cafe", "deli", &body)),
        "401",
    );
    let metrics = server.announced("Metrics at ");
    let page = eventually("the metric", || {
        Some(ask(&metrics, "GET /metrics", "")).filter(|page| page.contains("mirror_healthy 0"))
    });
    let unhealthy = Vec::from_iter(page.lines().filter(|line| line.contains("{account=")));
    assert_eq!(
        unhealthy,
        [r#"listings_mirror_unhealthy_account{account="cafe"} 1"#]
    );
}

#[test]
fn a_removed_account_keeps_its_data_until_it_is_purged() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.script(&add_without_key("cafe"));
    sandbox.script(&send(
        &server,
        "cafe",
        "cafe",
        &review(1, 5, "Only at the cafe."),
    ));
    sandbox.deliver(&server, &[review(1, 5, "At the bakery.")]);
    sandbox.await_rows("list review --account cafe", 1);

    assert_has(
        &sandbox.refused("listings-mirror account remove cafe --data-dir mirror"),
        "--yes",
    );
    sandbox.run("account remove cafe --yes");
    assert_has(
        &sandbox.refused(&send(&server, "cafe", "cafe", "{}")),
        "404",
    );
    assert_eq!(
        sandbox.read("mirror/accounts/cafe/secrets/signing-secret"),
        ""
    );
    assert_eq!(
        column(&sandbox.rows("account list"), "state"),
        ["active", "removed"]
    );
    assert_eq!(sandbox.rows("status --all-accounts").len(), 1);
    assert_has(
        &sandbox.refused("listings-mirror status --account cafe --data-dir mirror"),
        "has been removed",
    );
    assert_eq!(sandbox.rows("list review --account cafe").len(), 1);

    sandbox.script(&add_without_key("cafe"));
    sandbox.script(&send(
        &server,
        "cafe",
        "cafe",
        &review(2, 5, "Only at the cafe."),
    ));
    sandbox.await_rows("list review --account cafe", 2);

    assert_eq!(
        sandbox.rows("account remove cafe --yes --purge")[0]["purged"],
        true
    );
    assert_eq!(sandbox.rows("account list").len(), 1);
    assert_eq!(
        sandbox.rows("list review")[0]["state"]["content"],
        "At the bakery."
    );
    sandbox.script(&add_without_key("cafe"));
    for listing in ["export", "deliveries", "changes"] {
        assert!(
            sandbox
                .rows(&format!("{listing} --account cafe"))
                .is_empty()
        );
    }
    sandbox.script(&send(&server, "cafe", "cafe", &review(3, 5, "Afresh.")));
    sandbox.await_rows("list review --account cafe", 1);
}

#[test]
fn a_restore_has_every_account_and_keeps_those_added_since() {
    let sandbox = Sandbox::new();
    sandbox.script(&add_without_key("cafe"));
    let server = sandbox.serve();
    sandbox.script(&send(&server, "cafe", "cafe", &review(1, 5, "Kept.")));
    sandbox.run("backup mirror.zip");
    sandbox.script(&add_without_key("deli"));
    sandbox.run("key create site --account deli");
    assert!(server.stop("TERM").success());

    sandbox.run("restore mirror.zip");
    let server = sandbox.serve();
    sandbox.await_rows("list review --account cafe", 1);
    assert_eq!(sandbox.rows("key list --account deli").len(), 1);
    sandbox.script(&send(&server, "deli", "deli", &review(1, 5, "New.")));
    sandbox.await_rows("list review --account deli", 1);
    let named_by_variable =
        sandbox.script("MIRROR_ACCOUNT=deli listings-mirror list review --data-dir mirror");
    assert_has(&named_by_variable, "New.");
}

#[test]
fn the_mirrors_alert_email_gets_only_the_first_accounts_alerts() {
    let (sandbox, chat) = (Sandbox::new(), Receiver::start());
    sandbox.script(&add_without_key("cafe"));
    sandbox.run(&format!(
        "destination add chat --type slack --url {} --account cafe",
        chat.url
    ));
    let server =
        sandbox.spawn("listings-mirror serve --data-dir mirror --alert-email a@example.com");
    sandbox.script(&send(
        &server,
        "cafe",
        "cafe",
        &review(1, 1, "At the cafe."),
    ));
    chat.await_body(&["At the cafe."]);
    sandbox.deliver(&server, &[review(1, 1, "At the bakery.")]);

    let mail = eventually("the mail", || {
        Some(sandbox.outbox().concat()).filter(|it| it.contains("bakery"))
    });
    assert!(!mail.contains("cafe"), "{mail}");
    assert_eq!(
        column(&sandbox.rows("destination list --account cafe"), "name"),
        ["chat"]
    );
}

#[test]
fn another_vendor_accounts_webhook_is_not_relayed() {
    let (mut sandbox, old) = (Sandbox::new(), Receiver::start());
    let vendor = Vendor::start(&mut sandbox, "reviews");
    sandbox.run("sync --wait");
    let server = sandbox.serve().caught_up();
    sandbox.run(&format!(
        "destination add old --type vendor --url {}",
        old.url
    ));
    let strangers =
        review(1, 1, "A stranger's.").replace(r#""7001""#, r#""9001","account_id":"999""#);
    let undocumented = strangers.replace("interaction.review", "interaction.flagged");

    sandbox.deliver(&server, &[strangers, undocumented]);
    sandbox.deliver(&server, &[vendor.add_review(5, "Our own.").1]);

    old.await_body(&["Our own."]);
    assert!(!old.bodies().concat().contains("stranger"));
    assert_eq!(sandbox.rows("deliveries --outcome quarantined").len(), 2);
}

#[test]
fn one_replay_applies_a_webhook_whose_sender_only_a_later_one_shows_to_be_the_account() {
    let mut sandbox = Sandbox::new();
    let vendor = Vendor::start(&mut sandbox, "reviews");
    sandbox.run("sync --wait");
    let server = sandbox.serve().caught_up();
    for (number, location) in [(1, "null"), (2, r#""7003""#)] {
        let sender = format!(r#"{location},"account_id":"999""#);
        let body = review(number, 5, "Fine.").replace(r#""7001""#, &sender);
        sandbox.deliver(&server, &[body]);
    }
    assert_eq!(sandbox.rows("deliveries --outcome quarantined").len(), 2);
    let kiosk = Action::CreateLocation {
        name: "Kiosk".into(),
    };
    vendor.simulator().perform(now(), kiosk).unwrap();
    sandbox.run("sync --wait");

    let replayed = sandbox.rows("replay --outcome quarantined");

    assert_eq!(column(&replayed, "outcome"), ["applied"; 2]);
}

#[test]
fn a_label_that_the_directory_was_not_made_with_is_refused() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "Still here.")]);
    assert!(server.stop("TERM").success());

    for words in ["serve", "list review", "key create site", "sync"] {
        let printed = sandbox.refused(&format!(
            "MIRROR_ACCOUNT=acme listings-mirror {words} --data-dir mirror"
        ));
        assert_has(
            &printed,
            "MIRROR_ACCOUNT is acme, but the mirror in mirror was made as default",
        );
        assert_has(&printed, "unset MIRROR_ACCOUNT");
    }
    assert!(!sandbox.path("mirror/queue.acme.sqlite").exists());
    let listed =
        sandbox.script("MIRROR_ACCOUNT=Default listings-mirror list review --data-dir mirror");
    assert_has(&listed, "Still here.");
}

#[test]
fn a_further_account_never_takes_the_place_of_the_first() {
    let sandbox = Sandbox::new();
    sandbox.script(&add_without_key("cafe"));
    sandbox.run("backup mirror.zip");
    // The new directory has no folder for the account, since a backup holds no secrets.
    sandbox.script("MIRROR_ACCOUNT=acme listings-mirror restore mirror.zip --data-dir moved");

    for directory in ["mirror", "moved"] {
        let as_cafe =
            |words| format!("MIRROR_ACCOUNT=cafe listings-mirror {words} --data-dir {directory}");
        let refusal = format!("the first account of {directory} is default");
        assert_has(&sandbox.refused(&as_cafe("serve")), &refusal);
        let listed = json_lines(&sandbox.script(&as_cafe("account list --format jsonl")));
        assert_eq!(listed[0]["account"], "default");
        assert_eq!(listed[1]["account"], "cafe");
    }
}
