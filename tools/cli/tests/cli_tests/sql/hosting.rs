//! Postgres as it is hosted: behind a pooler, through a failover, and with users who empty tables.

use super::database::Database;
use super::memory::Memory;
use crate::support::*;

#[test]
fn a_schema_is_used_through_a_pooler() {
    let (sandbox, database) = (Sandbox::new(), Database::postgres());
    sandbox.deliver(&sandbox.serve(), &[review(1, 4, "Pooled.")]);
    let pooler = database.server().pooler();
    database.run(r#"CREATE SCHEMA "Shop data"; CREATE SCHEMA plain"#);
    let export = |rest: &str| {
        sandbox
            .output(&format!(
                "listings-mirror export --data-dir mirror --to {}{rest}",
                pooler.url
            ))
            .2
    };

    assert_has(&export(" --schema 'Shop data'"), "up to date");
    assert_has(&export("?options=-csearch_path%3Dplain"), "up to date");
    for table in [r#""Shop data".review"#, "plain.review"] {
        assert_eq!(database.value(&format!("content FROM {table}")), "Pooled.");
    }
    assert_eq!(
        database.value("COUNT(*) FROM pg_tables WHERE schemaname = 'public'"),
        0
    );
    assert_has(&export(" --schema missing"), r#"no schema "missing""#);
}

#[test]
fn following_waits_for_a_failover_to_end() {
    let (sandbox, database) = (Sandbox::new(), Database::postgres());
    let server = sandbox.serve();
    let follow = format!(
        "exec listings-mirror export --data-dir mirror --follow --to '{}' 2>log",
        database.url()
    );
    let mut follower = sandbox.shell(&follow).spawn().unwrap();
    eventually("the first copy", || {
        sandbox.read("log").contains("Following").then_some(())
    });

    database.server().demote();
    sandbox.deliver(&server, &[review(1, 4, "During the failover.")]);
    eventually("the refusal", || {
        sandbox.read("log").contains("read-only").then_some(())
    });
    database.server().promote();
    eventually("the row", || {
        (database.value("COUNT(*) FROM review") == 1).then_some(())
    });
    follower.kill().unwrap();
    follower.wait().unwrap();
}

#[tokio::test]
async fn a_table_that_was_emptied_is_copied_afresh() {
    for (database, empty) in Database::both()
        .into_iter()
        .zip(["DELETE FROM review", "TRUNCATE review"])
    {
        let mut memory = Memory::with_reviews(1..=3).await;
        memory.export(&database).await;
        for news in [vec![], vec![review(4, 2, "Later.")]] {
            database.run(empty);
            memory.receive(news).await;
            memory.export(&database).await;
            database.assert_holds(&memory.records());
        }
    }
}
