//! `doctor --deep` on a directory, and the variables and users that a service is run with.

use std::os::unix::fs::{MetadataExt, chown};

use serde_json::{Value, json};

use crate::support::*;
use crate::vendor::Vendor;

#[test]
fn a_probe_passes_every_stage_and_nothing_sees_it() {
    let mut sandbox = Sandbox::new();
    let _vendor = Vendor::start(&mut sandbox, "reviews");
    let _server = sandbox.serve();
    let deep = "listings-mirror doctor --deep --data-dir mirror";

    let found: Value =
        serde_json::from_str(&sandbox.output(&format!("{deep} --format json")).1).unwrap();
    let stages = found["stages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["stage"].clone());
    assert_eq!(
        Value::from_iter(stages),
        json!(["ingest", "queue", "table", "feed", "relay"])
    );
    assert_eq!(
        (
            &found["passed"],
            &found["vendor"]["questions"]["rollup_sort_order"]
        ),
        (&json!(true), &json!("array"))
    );
    assert_has(&sandbox.output(deep).1, "ok    route /rollup_interactions");

    assert_eq!(
        sandbox
            .output("listings-mirror deliveries --data-dir mirror --format jsonl")
            .1,
        ""
    );
    assert!(!sandbox.read("mirror/bus.jsonl").contains("probe"));
}

#[test]
fn without_a_server_the_first_stage_is_the_broken_one() {
    let sandbox = Sandbox::new();
    drop(sandbox.serve());
    let (_, printed, _) = sandbox.output("listings-mirror doctor --deep --data-dir mirror");
    assert_has(&printed, "FAIL  stage ingest: there is no URL");
}

#[test]
fn blank_variables_are_unset() {
    let mut sandbox = Sandbox::new();
    for name in [
        "MIRROR_WEB_LISTEN",
        "MIRROR_METRICS_LISTEN",
        "MIRROR_WEB_HOST",
        "MIRROR_ALLOW_PRIVATE_DESTINATIONS",
        "MIRROR_RATE_LIMIT",
    ] {
        sandbox.env.insert(name, " ".into());
    }
    sandbox.deliver(&sandbox.serve(), &[review(1, 5, "Served.")]);
    assert_has(
        &sandbox
            .output("listings-mirror list review --data-dir mirror")
            .1,
        "Served.",
    );
}

#[test]
fn root_writes_no_file_into_another_users_mirror() {
    let sandbox = Sandbox::new();
    drop(sandbox.serve());
    let label_file = sandbox.path("mirror/account");
    let is_root = label_file.metadata().unwrap().uid() == 0;
    if is_root {
        chown(&label_file, Some(65_534), None).unwrap();
    }
    let (_, _, errors) =
        sandbox.output("echo new-secret | listings-mirror secret set --data-dir mirror");
    assert_eq!(errors.contains("sudo -u '#65534'"), is_root, "{errors}");
    assert_eq!(
        sandbox.path("mirror/secrets/signing-secret").exists(),
        !is_root
    );
}
