//! Secrets in files, and `secret set` on a directory.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::accounts::add_without_key;
use crate::support::*;
use crate::vendor::Vendor;

const VARIABLE: &str = "LISTINGSAPI_WEBHOOK_SECRET";

#[test]
fn a_secret_file_is_read_again_and_the_old_secret_stops_working() {
    let mut sandbox = Sandbox::new();
    sandbox.env.remove(VARIABLE);
    fs::write(sandbox.path("secret"), "\u{feff}first\r\n").unwrap();
    let server = sandbox.spawn(&format!(
        "env {VARIABLE}_FILE=secret listings-mirror serve --data-dir mirror"
    ));
    let send = |secret: &str| {
        format!(
            "echo '{{}}' | {VARIABLE}={secret} listings-mirror send - --url {}",
            server.url()
        )
    };
    sandbox.script(&send("first"));

    // As while an editor saves it.
    fs::write(sandbox.path("secret"), "").unwrap();
    sandbox.script(&send("first"));
    fs::write(sandbox.path("secret"), "second\n").unwrap();
    assert_has(&sandbox.refused(&send("first")), "401");
    sandbox.script(&send("second"));

    let refusal = sandbox.refused("echo third | listings-mirror secret set --data-dir mirror");
    assert_has(&refusal, "write the new one to that file");
    assert!(!server.stdout().contains("second"));
}

#[test]
fn a_secret_that_cannot_be_had_stops_the_start_and_is_not_shown() {
    let sandbox = Sandbox::new();
    let serve = format!("{VARIABLE}_FILE=pasted-here listings-mirror serve --data-dir mirror");
    assert_has(&sandbox.refused(&serve), "unset one");
    let refusal = sandbox.refused(&format!("{VARIABLE}= {serve}"));
    assert_has(
        &refusal,
        "could not read the file that LISTINGSAPI_WEBHOOK_SECRET_FILE names",
    );
    assert!(!refusal.contains("pasted-here"));
}

#[test]
fn a_stored_api_key_is_checked_kept_private_and_used_without_a_restart() {
    let mut sandbox = Sandbox::new();
    let _vendor = Vendor::start(&mut sandbox, "locations");
    let key = sandbox.env.remove("LISTINGSAPI_KEY").unwrap();
    let _server = sandbox.serve();
    let set = |key: &str| {
        format!("echo '{key}' | listings-mirror secret set --api-key --data-dir mirror")
    };
    assert_has(&sandbox.refused(&set("revoked")), "rejects this API key");
    assert_has(
        &sandbox.refused(&set(&format!("\"{key}\""))),
        "has quotes around it",
    );

    sandbox.script(&set(&key));
    sandbox.await_rows("list location", 2);
    let file = fs::metadata(sandbox.path("mirror/secrets/api-key")).unwrap();
    assert_eq!(file.permissions().mode() & 0o077, 0);
    assert_has(
        &sandbox.run("doctor"),
        "ok    API key: Listings API accepts it",
    );
}

#[test]
fn a_directory_that_exists_already_is_closed_to_other_users() {
    let sandbox = Sandbox::new();
    let open_to_others = || sandbox.script("find mirror -perm /077");
    sandbox.script("mkdir -m 755 mirror");
    let serve = "sh -c 'umask 022; exec listings-mirror serve --data-dir mirror --alert-email a@example.com'";
    let server = sandbox.spawn(serve);
    server.url();
    sandbox.deliver(&server, &[review(1, 1, "Private.")]);
    sandbox.script(&add_without_key("cafe"));
    eventually("the alert", || sandbox.outbox().pop());
    assert_eq!(open_to_others(), "");
    drop(server);

    // As an earlier release left it, in a folder that also holds someone else's file.
    sandbox.script("touch mirror/notes.txt; chmod -R go+rX mirror");
    sandbox.run("list review");
    assert_eq!(open_to_others(), "mirror\nmirror/notes.txt\n");
}

#[test]
fn one_accounts_secret_is_not_stored_for_another() {
    let sandbox = Sandbox::new();
    let _server = sandbox.serve();
    sandbox.script(&add_without_key("cafe"));
    for (command, whose) in [
        ("listings-mirror account add deli", "default"),
        ("listings-mirror secret set --account cafe", "default"),
        (
            "LISTINGSAPI_WEBHOOK_SECRET=of-cafe listings-mirror account add deli",
            "cafe",
        ),
    ] {
        let refusal = sandbox.refused(&format!("{command} --data-dir mirror"));
        assert_has(
            &refusal,
            &format!("the signing secret of the account {whose}"),
        );
    }
    assert_eq!(sandbox.rows("account list").len(), 2);
    assert_eq!(
        sandbox.read("mirror/accounts/cafe/secrets/signing-secret"),
        "of-cafe\n"
    );
}

#[test]
fn a_command_whose_reader_has_gone_runs_to_its_end() {
    let sandbox = Sandbox::new();
    let status_of = |script: &str| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        sandbox
            .shell(script)
            .stdout(writer)
            .status()
            .unwrap()
            .code()
    };
    assert_eq!(
        status_of("listings-mirror secret set --data-dir mirror"),
        Some(0)
    );
    assert_eq!(status_of(&add_without_key("cafe")), Some(0));
    assert_eq!(sandbox.read("mirror/secrets/signing-secret").trim(), SECRET);
    assert_eq!(
        sandbox.read("mirror/accounts/cafe/secrets/signing-secret"),
        "of-cafe\n"
    );

    assert_eq!(
        status_of("listings-mirror doctor --data-dir mirror"),
        Some(0)
    );
    drop(sandbox.serve());
    assert_eq!(
        status_of("listings-mirror doctor --data-dir mirror"),
        Some(1)
    );
}
