//! Who and what can still read the rows: web roles in Postgres, and the bytes of a SQLite file.

use super::database::Database;
use super::memory::{Memory, review_key};
use crate::support::*;

/// The roles and default grants of a Supabase project.
const SUPABASE_ROLES: &str = "CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE reports;
    GRANT anon, authenticated TO owner";
const SUPABASE_GRANTS: &str = "
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon, authenticated, reports;
    GRANT ALL ON ALL TABLES IN SCHEMA public TO anon, authenticated, reports";

#[tokio::test]
async fn web_roles_get_nothing_from_new_or_existing_tables_and_other_roles_keep_their_grants() {
    let (existing, mut memory) = (Database::postgres(), Memory::with_reviews([1]).await);
    let protected = "COUNT(*) FROM pg_class WHERE relrowsecurity";
    memory.export(&existing).await;
    assert_eq!(existing.value(protected), 0);

    let (server, new) = (existing.server(), existing.another());
    server.run_as_admin(SUPABASE_ROLES);
    for (database, name, number) in [(&existing, "shop", 2), (&new, "another", 3)] {
        database.run(SUPABASE_GRANTS);
        memory.export(database).await;
        let tables = database.value("COUNT(*) FROM pg_tables WHERE schemaname = 'public'");
        assert_eq!(database.value(protected), tables);

        memory.receive([review(number, 2, "Later.")]).await;
        memory.export(database).await;
        let run_as = |role: &str, statements: &str| {
            server.psql("admin", name, &format!("SET ROLE {role}; {statements}"))
        };
        let count = "SELECT COUNT(*) FROM review";
        for role in ["anon", "authenticated"] {
            assert_eq!(run_as(role, count), "0\n");
            run_as(role, "UPDATE review SET rating = 5; DELETE FROM review");
        }
        assert_eq!(run_as("reports", count), format!("{number}\n"));
        database.assert_holds(&memory.records());
    }
}

#[tokio::test]
async fn no_byte_of_a_file_holds_what_was_erased_or_purged() {
    for journal_mode in ["DELETE", "WAL"] {
        let (database, mut memory) = (Database::sqlite(), Memory::with_reviews(1..=200).await);
        let elsewhere = review(202, 2, "Call me Stranger.").replace("7001", "7002");
        let erased = review(201, 1, "Call me Unforgettable.");
        memory.receive([erased, elsewhere]).await;
        memory.export(&database).await;
        // The user's own program stays connected, and its writes leave old rows in free space.
        let users_own = database.open_file();
        let edit = format!(
            "PRAGMA journal_mode = {journal_mode}; PRAGMA secure_delete = OFF;
             CREATE TABLE scratch AS SELECT * FROM review; DROP TABLE scratch;
             ALTER TABLE review ADD COLUMN handled_by; UPDATE review SET handled_by = 'Kim'"
        );
        users_own.execute_batch(&edit).unwrap();

        memory
            .mirror
            .erase_reviews(vec![review_key(201)])
            .await
            .unwrap();
        memory.publish().await;
        memory.export(&database).await;
        assert!(!database.files_hold("Unforgettable"), "{journal_mode}");
        assert!(database.files_hold("Stranger"));

        let strangers = ["7002".parse().unwrap()];
        memory.mirror.purge_locations(&strangers).await.unwrap();
        memory.publish().await;
        memory.export(&database).await;
        assert!(!database.files_hold("Stranger"), "{journal_mode}");
        database.assert_holds(&memory.records());
    }
}

#[test]
fn an_erasure_reaches_the_copy_of_an_account_that_has_been_removed() {
    let (sandbox, database, later) = (Sandbox::new(), Database::sqlite(), Database::sqlite());
    let as_cafe = "LISTINGSAPI_WEBHOOK_SECRET=of-cafe listings-mirror";
    sandbox.script(&format!("{as_cafe} account add cafe --data-dir mirror"));
    let server = sandbox.serve();
    let (body, url) = (review(1, 1, "Unforgettable."), server.url());
    sandbox.script(&format!(
        "printf %s '{body}' | {as_cafe} send - --url {url} --account cafe"
    ));
    sandbox.await_rows("deliveries --account cafe", 1);
    drop(server);
    let export = |to: &Database| sandbox.run(&format!("export --all-accounts --to {}", to.url()));
    export(&database);
    assert!(database.files_hold("Unforgettable"));

    sandbox.run("account remove cafe --yes");
    export(&later);
    assert!(!later.files_hold("Unforgettable"));
    sandbox.run(&format!(
        "erase review {} --account cafe --yes",
        review_id(1)
    ));
    export(&database);
    assert!(!database.files_hold("Unforgettable"));
}
