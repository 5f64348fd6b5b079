//! A restore keeps what is newer, brings back nothing that was removed, and harms no other mirror.

use std::fs;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::Value;

use crate::accounts::{add_without_key, send};
use crate::backup::await_nothing_unsent;
use crate::erasure::{NAME, review_by};
use crate::receiver::Receiver;
use crate::search::files_under;
use crate::support::*;

const NOWHERE: [&str; 0] = [];

/// What may have happened to a directory before its restore, as a script.
const READABLE: &str = "true";
const TABLES_LOST: &str = "rm mirror/tables.sqlite*";

fn names(rows: &[Value]) -> Vec<&str> {
    rows.iter()
        .map(|row| row["name"].as_str().unwrap())
        .collect()
}

fn texts(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let reviews = sandbox.rows(&format!("list review --sort id {flags}"));
    reviews
        .iter()
        .map(|it| {
            it["state"]["content"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        })
        .collect()
}

/// Leaves the tables with a page that SQLite's own check finds damaged.
fn damage(sandbox: &Sandbox, table: &str) {
    let first_leaf =
        "SELECT pageno FROM dbstat WHERE name = ?1 AND pagetype = 'leaf' ORDER BY path";
    let page: u32 = sandbox
        .database("tables")
        .query_row(first_leaf, [table], |row| row.get(0))
        .unwrap();
    sandbox.script(&format!(
        "dd if=/dev/zero of=mirror/tables.sqlite bs=4096 seek={} count=1 conv=notrunc",
        page - 1
    ));
}

#[test]
fn a_purged_account_does_not_return_under_the_next_client_of_its_label() {
    for harm in [READABLE, TABLES_LOST] {
        let (sandbox, former) = (Sandbox::new(), Receiver::start());
        sandbox.script(&add_without_key("cafe"));
        let server = sandbox.serve();
        sandbox.run(&format!(
            "destination add app --url {} --account cafe",
            former.url
        ));
        sandbox.run("key create former --account cafe");
        sandbox.script(&send(&server, "cafe", "cafe", &review_by(NAME, 1, 5)));
        former.await_taken(1);
        sandbox.run("backup b.zip");
        sandbox.run("account remove cafe --purge --yes");
        sandbox.script(&add_without_key("cafe"));
        sandbox.script(&send(
            &server,
            "cafe",
            "cafe",
            &review(2, 5, "Of the next client."),
        ));
        let before = sandbox.await_rows("list review --account cafe", 1);
        assert!(server.stop("TERM").success());
        let sent = former.bodies();

        sandbox.script(harm);
        assert_has(
            &sandbox.run("restore b.zip"),
            "Left out the backup's account cafe",
        );

        if harm == READABLE {
            assert_eq!(sandbox.rows("list review --account cafe"), before);
        }
        assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);
        let server = sandbox.serve();
        sandbox.script(&send(&server, "cafe", "cafe", &review(3, 5, "Later.")));
        eventually("the review", || {
            texts(&sandbox, "--account cafe")
                .contains(&"Later.".into())
                .then_some(())
        });
        assert_eq!(
            names(&sandbox.rows("destination list --account cafe")),
            NOWHERE
        );
        assert_eq!(names(&sandbox.rows("key list --account cafe")), NOWHERE);
        assert_eq!(former.bodies(), sent);
    }
}

#[test]
fn what_was_erased_or_purged_stays_so() {
    for harm in [READABLE, TABLES_LOST] {
        let (sandbox, app) = (Sandbox::new(), Receiver::start());
        let server = sandbox.serve();
        sandbox.run(&format!("destination add app --url {}", app.url));
        sandbox.run("destination pause app");
        sandbox.deliver(
            &server,
            &[
                review_by(NAME, 1, 3),
                review_by(NAME, 2, 3).replace("7001", "7002"),
            ],
        );
        sandbox.run("backup b.zip");
        sandbox.deliver(&server, &[review_by(NAME, 3, 3)]);
        for removal in [
            format!("erase review {}", review_id(1)),
            format!("erase review {}", review_id(3)),
            "purge location 7002".into(),
        ] {
            sandbox.run(&format!("{removal} --yes"));
        }
        assert!(server.stop("TERM").success());

        sandbox.script(harm);
        assert!(!sandbox.run("restore b.zip").contains("repeat any"));
        assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);

        let server = sandbox.serve();
        sandbox.run("destination resume app");
        // The backup never had this one.
        sandbox.deliver(&server, &[review_by(NAME, 3, 4)]);
        app.await_body(&[&review_id(3), r#""rating":4"#]);
        assert_eq!(texts(&sandbox, ""), ["", ""]);
        assert!(!app.bodies().concat().contains(NAME));
        assert!(!sandbox.run("deliveries --format jsonl").contains(NAME));
    }
}

#[test]
fn with_the_tables_lost_no_removed_destination_or_key_returns_and_an_added_account_does() {
    let sandbox = Sandbox::new();
    let [kept, removed, moved] = [(); 3].map(|()| Receiver::start());
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "Backed up.")]);
    for (name, receiver) in [("kept", &kept), ("removed", &removed), ("moved", &moved)] {
        sandbox.run(&format!("destination add {name} --url {}", receiver.url));
        sandbox.run(&format!("key create {name}"));
    }
    sandbox.run("backup b.zip");
    sandbox.run("destination remove removed");
    sandbox.run("key revoke removed");
    sandbox.run("destination edit moved --location 7002");
    sandbox.script(&add_without_key("cafe"));
    assert!(server.stop("TERM").success());

    sandbox.script(TABLES_LOST);
    let printed = sandbox.run("restore b.zip");
    assert_has(&printed, "Paused destination moved");
    assert_has(&printed, "The account cafe was added after the backup");

    let server = sandbox.serve();
    kept.await_body(&["Backed up."]);
    assert_eq!(names(&sandbox.rows("destination list")), ["kept", "moved"]);
    assert_eq!(names(&sandbox.rows("key list")), ["kept", "moved"]);
    sandbox.script(&send(&server, "cafe", "cafe", &review(1, 5, "Received.")));
    sandbox.await_rows("list review --account cafe", 1);
    assert_eq!([removed.bodies(), moved.bodies()].concat(), NOWHERE);
}

#[test]
fn a_new_directory_gets_paused_destinations_and_a_list_of_what_is_left_to_do() {
    let (sandbox, app) = (Sandbox::new(), Receiver::start());
    sandbox.script(&add_without_key("cafe"));
    sandbox.run(&format!("destination add app --url {}", app.url));
    sandbox.run("backup b.zip");
    sandbox.script("rm -r mirror");

    let printed = sandbox.run("restore b.zip");
    for step in [
        "`listings-mirror destination resume app --data-dir mirror`",
        "`listings-mirror secret set --data-dir mirror`",
        "`listings-mirror secret set --api-key --data-dir mirror`",
        "`listings-mirror secret set --data-dir mirror --account cafe`",
        "repeat any `erase`",
    ] {
        assert_has(&printed, step);
    }
    assert_eq!(sandbox.rows("destination list")[0]["state"], "paused");
    let _server = sandbox.serve();
    sandbox.await_problem("account cafe: no signing secret is set");
}

#[test]
fn a_webhook_from_after_the_backup_is_kept_and_reaches_the_receiver_that_it_is_owed_to() {
    for damaged in [
        &[][..],
        &["records::gsi::newest::keys"],
        &["control::keys"],
        &["control::items"],
    ] {
        let (sandbox, old) = (Sandbox::new(), Receiver::start());
        let server = sandbox.serve();
        sandbox.run(&format!(
            "destination add old --type vendor --url {}",
            old.url
        ));
        sandbox.deliver(&server, &[review(1, 5, "Before.")]);
        await_nothing_unsent(&sandbox);
        sandbox.run("backup b.zip");
        sandbox.run("key create later");
        old.status.store(503, Ordering::Relaxed);
        let owed = [review(1, 4, "Edited."), review(2, 5, "After.")];
        sandbox.deliver(&server, &owed);
        assert!(server.stop("TERM").success());
        damaged.iter().for_each(|table| damage(&sandbox, table));
        let is_damaged = !damaged.is_empty();

        assert_eq!(
            sandbox.run("restore b.zip").contains("before-restore-"),
            is_damaged
        );
        assert_eq!(texts(&sandbox, ""), ["Edited.", "After."]);
        assert_eq!(names(&sandbox.rows("key list")), ["later"]);
        old.status.store(200, Ordering::Relaxed);
        let _server = sandbox.serve();
        for body in &owed {
            old.await_body(&[body]);
        }
    }
}

#[test]
fn a_standby_takes_each_newer_backup_whole() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "Monday.")]);
    sandbox.run("backup monday.zip");
    sandbox.deliver(&server, &[review(1, 4, "Tuesday.")]);
    sandbox.script(&add_without_key("cafe"));
    sandbox.run("destination add app --url http://127.0.0.1:9");
    sandbox.run("backup tuesday.zip");
    drop(server);

    for harm in [TABLES_LOST, "rm -r mirror"] {
        sandbox.script(harm);
        sandbox.run("restore monday.zip");
        sandbox.run("restore tuesday.zip");
        assert_eq!(texts(&sandbox, ""), ["Tuesday."]);
        assert_eq!(names(&sandbox.rows("destination list")), ["app"]);
        assert_eq!(sandbox.rows("account list").len(), 2);
    }
}

/// The names in the directory, but for those that every mirror has.
fn leftovers(sandbox: &Sandbox) -> Vec<String> {
    let names = files_under(&sandbox.path(""))
        .into_iter()
        .map(|path| path.display().to_string());
    let sandbox = sandbox.path("").display().to_string();
    let names = names.map(|name| name.replace(&sandbox, ""));
    names
        .filter(|name| name.contains("restor") || name.contains("partial") || name.contains(".tmp"))
        .collect()
}

#[test]
fn a_restore_that_is_stopped_at_any_point_loses_nothing_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "Before.")]);
    sandbox.run("destination add gone --url http://127.0.0.1:9");
    sandbox.run("key create kept");
    sandbox.run("backup b.zip");
    sandbox.run("destination remove gone");
    sandbox.run("destination add later --url http://127.0.0.1:9");
    sandbox.deliver(&server, &[review(2, 5, "After.")]);
    assert!(server.stop("TERM").success());
    let is_as_it_was = || {
        assert_eq!(texts(&sandbox, ""), ["Before.", "After."]);
        assert_eq!(names(&sandbox.rows("destination list")), ["later"]);
        assert_eq!(names(&sandbox.rows("key list")), ["kept"]);
    };

    // Every step that changes the directory is a rename, so it is killed at each in turn.
    let mut kills = 0;
    while !sandbox.shell(&format!(
        "strace -f -o /dev/null -e trace=/^rename -e inject=/^rename:signal=KILL:when={} listings-mirror restore b.zip --data-dir mirror",
        kills + 1
    )).output().unwrap().status.success() {
        kills += 1;
        assert!(kills < 40, "the restore never ends");
        is_as_it_was();
    }
    assert!(kills >= 8, "only {kills} kills");
    is_as_it_was();
    assert_eq!(leftovers(&sandbox), NOWHERE);

    for (command, scratch) in [
        ("restore b.zip", "mirror/.listings-mirror-restoring"),
        ("backup b.zip", ".b.zip.partial"),
    ] {
        let running = sandbox.spawn(&format!("listings-mirror {command} --data-dir mirror"));
        while !sandbox.path(scratch).exists() && running.stdout().is_empty() {
            std::thread::sleep(Duration::from_millis(1));
        }
        running.stop("INT");
        assert_eq!(leftovers(&sandbox), NOWHERE);
        is_as_it_was();
    }
}

#[test]
fn a_mirror_replaces_no_others_backup_or_directory_unless_it_is_told_to() {
    let sandbox = Sandbox::stopped_after(&[review(1, 5, "The only copy.")]);
    sandbox.run("backup b.zip");
    let backup = fs::read(sandbox.path("b.zip")).unwrap();
    sandbox.script("rm -r mirror");
    drop(sandbox.serve());
    sandbox.run("key create new");

    assert_has(
        &sandbox.refused("listings-mirror backup b.zip --data-dir mirror"),
        "a backup of another mirror",
    );
    assert_eq!(fs::read(sandbox.path("b.zip")).unwrap(), backup);
    sandbox.run("restore b.zip");
    assert_eq!(names(&sandbox.rows("key list")), ["new"]);
    sandbox.run("backup b.zip");

    sandbox.script("rm -r mirror");
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(2, 5, "Another's.")]);
    drop(server);
    assert_has(
        &sandbox.refused("listings-mirror restore b.zip --data-dir mirror"),
        "add --replace",
    );
    assert_eq!(texts(&sandbox, ""), ["Another's."]);
    sandbox.script("cp b.zip c.zip");
    sandbox.run("backup c.zip --replace");
    assert_has(&sandbox.run("restore b.zip --replace"), "before-restore-");
    let _server = sandbox.serve();
    assert_eq!(texts(&sandbox, ""), ["The only copy."]);
}

#[test]
fn a_backup_can_be_piped() {
    let sandbox = Sandbox::stopped_after(&[review(1, 5, "Piped.")]);
    sandbox.script("listings-mirror backup - --data-dir mirror | cat >b.zip; rm -r mirror");
    assert!(!sandbox.path("-").exists());
    sandbox.run("restore b.zip");
    assert_eq!(texts(&sandbox, ""), ["Piped."]);
}

#[test]
fn a_bad_page_costs_only_its_own_items() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.run("backup b.zip");
    sandbox.deliver(
        &server,
        &Vec::from_iter((0..60).map(|number| review(number, 5, "Newer."))),
    );
    assert!(server.stop("TERM").success());
    damage(&sandbox, "records::items");
    damage(&sandbox, "log::items");

    assert_has(&sandbox.run("restore b.zip"), "some items could not be");
    let kept = texts(&sandbox, "").len();
    assert!((45..60).contains(&kept), "{kept}");
}

#[test]
fn two_clients_are_not_mixed_where_the_tables_cannot_tell_them_apart() {
    let sandbox = Sandbox::new();
    sandbox.script(&add_without_key("cafe"));
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review_by(NAME, 1, 5)]);
    sandbox.run("backup b.zip");
    drop(server);
    let restore = "listings-mirror restore b.zip --data-dir mirror";

    // An empty account under the same label may be another client's.
    sandbox.script("rm -r mirror");
    sandbox.script(&add_without_key("cafe"));
    sandbox.run("key create next --account cafe");
    assert_has(&sandbox.refused(restore), "another mirror's account cafe");
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review_by(NAME, 1, 5)]);
    sandbox.run(&format!("erase review {} --yes", review_id(1)));
    drop(server);
    assert_has(
        &sandbox.run("restore b.zip --replace"),
        "cafe has no signing secret",
    );
    assert_eq!(names(&sandbox.rows("key list --account cafe")), NOWHERE);
    assert_eq!(texts(&sandbox, ""), [""]);

    // Another mirror has lost its tables, and still has a webhook in its queue.
    sandbox.script("rm -r mirror");
    let server = sandbox.serve();
    let compacting = fs::File::create(sandbox.path("mirror/compact.lock")).unwrap();
    compacting.lock().unwrap();
    sandbox.post(&server, &[review(2, 5, "Another's.")]);
    drop((server, compacting));
    sandbox.script(TABLES_LOST);
    assert_has(
        &sandbox.refused(restore),
        "another mirror's account default",
    );
    sandbox.run("restore b.zip --replace");
    assert_eq!(
        sandbox
            .database("queue.default")
            .query_row("SELECT count(*) FROM messages", [], |row| row.get(0)),
        Ok(0)
    );
}

#[test]
fn a_purge_holds_against_a_standby_and_an_earlier_copy_of_the_tables() {
    let sandbox = Sandbox::new();
    sandbox.script(&add_without_key("cafe"));
    let server = sandbox.serve();
    sandbox.script(&send(&server, "cafe", "cafe", &review_by(NAME, 1, 5)));
    sandbox.await_rows("list review --account cafe", 1);
    assert!(server.stop("TERM").success());
    sandbox.run("backup before.zip");
    sandbox.script("cp mirror/tables.sqlite earlier.sqlite");
    sandbox.run("account remove cafe --purge --yes");
    sandbox.run("backup after.zip");

    sandbox.script(
        "for b in before after; do listings-mirror restore $b.zip --data-dir standby; done",
    );
    assert_eq!(sandbox.files_holding("standby", &[NAME]), NOWHERE);
    sandbox.script("cp earlier.sqlite mirror/tables.sqlite");
    sandbox.run("restore before.zip");
    assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);
}

#[test]
fn no_command_deletes_a_file_that_is_not_the_mirrors() {
    let sandbox = Sandbox::stopped_after(&[review_by(NAME, 1, 5)]);
    let files = [
        "restoring/b.zip",
        "restored/a",
        "restoring-photos/a",
        "before-restore-2024/a",
        "outbox/letter.txt",
        "removed/2025/a",
        "accounts/cafe/invoice.pdf",
    ];
    for file in files {
        sandbox.script(&format!(
            "cd mirror; mkdir -p $(dirname {file}); echo {NAME} >{file}"
        ));
    }
    sandbox.script("rm mirror/restoring/b.zip; printf '\\n\\377' >>$(ls mirror/removed/default.*)");
    sandbox.script(&add_without_key("cafe"));
    sandbox.run("backup mirror/restoring/b.zip");
    sandbox.run("restore mirror/restoring/b.zip");
    sandbox.run(&format!("erase review {} --yes", review_id(1)));
    sandbox.run("account remove cafe --purge --yes");

    for file in files {
        assert!(sandbox.path("mirror").join(file).exists(), "{file}");
    }
}
