//! The `postgres` destination, in `serve` and as Lambda runs it.

use mirror_model::{MINUTE, Time};
use mirror_relay::{DestinationState, DestinationType, Setup};
use serde_json::{Value, json};

use super::database::Database;
use super::memory::Memory;
use crate::support::*;

#[test]
fn serve_fills_the_tables_and_keeps_them_through_an_outage() {
    let (sandbox, database) = (Sandbox::new(), Database::postgres());
    let server = sandbox.serve();
    sandbox.deliver(
        &server,
        &[review(1, 4, "From before."), review(2, 1, "To erase.")],
    );
    let await_row = |is_wanted: fn(&Value) -> bool| {
        eventually("the destination", || {
            sandbox.rows("destination list").pop().filter(is_wanted)
        })
    };
    let await_tables = |database: &Database| {
        await_row(|row| row["state"] == "active" && row["waiting"] == 0);
        database.assert_holds(&sandbox.rows("export"));
    };
    let added = sandbox.rows(&format!(
        "destination add db --type postgres --url '{}'",
        database.url()
    ));
    assert_eq!(
        added,
        [json!({ "name": "db", "type": "postgres", "secret": null })]
    );
    await_tables(&database);

    database.server().stop();
    sandbox.run(&format!("erase review {} --yes", review_id(2)));
    let row = await_row(|row| row["state"] == "failing");
    assert_eq!(row["waiting"], 1);
    assert_has(row["last_error"].as_str().unwrap(), "unavailable");
    let refused = |words| {
        sandbox.refused(&format!(
            "listings-mirror destination {words} --data-dir mirror"
        ))
    };
    assert_has(&refused("skip db"), "can skip nothing");
    for shown in [
        refused("test db"),
        sandbox.run("destination attempts db"),
        server.stdout(),
    ] {
        assert!(
            shown.contains("unavailable") && !shown.contains("s3cr"),
            "{shown}"
        );
    }
    database.server().start();
    sandbox.run("destination resume db");
    await_tables(&database);

    database.run("DELETE FROM review");
    sandbox.run("destination resend db --since 1m");
    await_tables(&database);

    let another = database.another();
    sandbox.run("destination pause db");
    sandbox.run(&format!("destination edit db --url '{}'", another.url()));
    sandbox.run("destination test db");
    assert_eq!(another.columns(), json!({}));
    sandbox.run("destination resume db");
    await_tables(&another);
}

#[tokio::test]
async fn an_invocation_copies_or_follows_and_an_idle_one_does_not_connect() {
    let (database, mut memory) = (Database::postgres(), Memory::with_reviews(1..=1100).await);
    let (relay, name) = (memory.relay(), "db".parse().unwrap());
    let setup = Setup::new(DestinationType::Postgres, &database.url());
    relay.add(&name, setup, None).await.unwrap();
    let invoke = async || relay.run_once(&mut { Time::MAX }).await.unwrap();
    // The clock jumps to the end of a run while the database is still answering.
    let catch_up = async || {
        while relay.list().await.unwrap()[0].waiting > 0 {
            assert_eq!(invoke().await.failed, 0);
        }
    };
    catch_up().await;
    database.assert_holds(&memory.records());
    memory.receive([review(1, 1, "Edited.")]).await;
    catch_up().await;
    database.assert_holds(&memory.records());

    database.server().stop();
    assert_eq!(invoke().await, Default::default());
    memory.receive([review(2, 1, "Waits.")]).await;
    let failed = invoke().await.failed;
    assert!((1..10).contains(&failed), "{failed}");
    assert_eq!(
        relay.list().await.unwrap()[0].state,
        DestinationState::Failing
    );
    memory.wait(MINUTE * 15).await;
    assert_has(
        &relay.problems().await.unwrap()[0].to_string(),
        "db has been failing",
    );

    database.server().start();
    catch_up().await;
    database.assert_holds(&memory.records());
    assert_eq!(relay.problems().await.unwrap(), []);
}

#[test]
fn a_setup_that_would_leak_or_be_ignored_is_refused() {
    let sandbox = Sandbox::new();
    drop(sandbox.serve());
    let (near, far) = (
        "postgres://owner:s3cret@127.0.0.1:9/shop",
        "postgres://owner:s3cret@db.example/shop",
    );
    for (flags, cause) in [
        (format!("--url {near}"), "add --type postgres"),
        (format!("--type postgres --url {far}"), "unencrypted"),
        (
            format!("--type postgres --url {near} --kind review"),
            "--kind does not apply",
        ),
        (
            format!("--type postgres --url {near} --since 1d"),
            "--since does not apply",
        ),
        (
            format!("--type postgres --url {near} -H a:b"),
            "--header does not apply",
        ),
        (
            format!("--type postgres --url {near}?sslrootcert=absent"),
            "sslrootcert cannot be read",
        ),
        (
            "--type postgres --url sqlite:shop.db".into(),
            "must start with postgres://",
        ),
    ] {
        let printed = sandbox.refused(&format!(
            "listings-mirror destination add db {flags} --data-dir mirror"
        ));
        assert_has(&printed, cause);
        assert!(!printed.contains("s3cret"), "{printed}");
    }
}
