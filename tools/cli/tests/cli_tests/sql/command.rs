//! `export --to`, and the queries of docs/sql.md as they are printed.

use std::fs;

use serde_json::{Value, json};

use super::database::Database;
use super::server::PASSWORD;
use crate::support::*;
use crate::vendor::Vendor;

fn snapshot(day: u32, reviews: u32, average: f64) -> String {
    let data = json!({
        "period": format!("2026-02-{day:02}"), "granularity": "daily",
        "new_reviews_in_period": reviews, "average_rating": average,
    });
    json!({ "event": "review_analytics.daily_snapshot", "location_id": "7001", "data": data })
        .to_string()
}

fn documented_queries() -> [String; 5] {
    let page = fs::read_to_string(checkout().join("docs/sql.md")).unwrap();
    let blocks = page.split("```sql\n").skip(1);
    let queries = blocks.map(|block| block.split(";\n```").next().unwrap().to_owned());
    Vec::from_iter(queries).try_into().unwrap()
}

#[test]
fn an_imported_account_is_copied_whole_with_no_server_running() {
    let mut sandbox = Sandbox::new();
    let vendor = Vendor::start(&mut sandbox, "all");
    sandbox.run("sync --wait");
    for database in Database::both() {
        let export = format!("export --to '{}' 2>&1", database.url());
        let remarks = sandbox.run(&export);
        assert!(!remarks.contains("warning"), "{remarks}");
        database.assert_holds(&sandbox.rows("export"));

        let (id, _) = vendor.add_review(2, "Later.");
        sandbox.run(&format!("sync review {id} --wait"));
        assert_has(&sandbox.run(&export), "1 row written, 0 removed");
        database.assert_holds(&sandbox.rows("export"));
    }
}

#[test]
fn the_documented_queries_give_the_true_figures() {
    let mut sandbox = Sandbox::new();
    let vendor = Vendor::start(&mut sandbox, "reviews");
    vendor.add_review(1, "Unanswered.");
    sandbox.run("sync --wait");
    sandbox.env.remove("LISTINGSAPI_KEY");
    let sample =
        |name| fs::read_to_string(checkout().join(format!("events/webhooks/{name}.json"))).unwrap();
    let mut failed: Value = serde_json::from_str(&sample("listing.submission")).unwrap();
    failed["status"] = "incomplete".into();
    let webhooks = [
        snapshot(1, 3, 2.0),
        snapshot(2, 0, 0.0),
        snapshot(3, 1, 5.0),
        failed.to_string(),
        sample("connection.listing_inaccessible"),
    ];
    sandbox.deliver(&sandbox.serve(), &webhooks);
    let reviews = sandbox.rows("list review --location 7001 --where rating!=");
    let stars = reviews
        .iter()
        .map(|one| one["state"]["rating"].as_f64().unwrap());
    let average = stars.sum::<f64>() / reviews.len() as f64;

    for database in Database::both() {
        sandbox.run(&format!("export --to '{}'", database.url()));
        let [stores, unanswered, listings, connections, months] =
            documented_queries().map(|query| database.rows(&query));
        let store = stores.iter().find(|row| row["id"] == "7001").unwrap();
        assert_eq!(store["reviews"], reviews.len());
        assert!((store["average"].as_f64().unwrap() - average).abs() < 0.006);
        assert_eq!(unanswered[0]["content"], "Unanswered.");
        assert_eq!((listings.len(), &listings[0]["failed"]), (1, &json!(1)));
        assert_eq!(connections[0]["status"], "listing_inaccessible");
        assert_eq!(months[0]["month"], "2026-02");
        assert_eq!(months[0]["average"].as_f64(), Some(2.75));
        // The vendor still calls a review responded to when its only reply has failed.
        database.run(
            "UPDATE review SET rating = 1 WHERE responded; UPDATE reply SET status = 'confirmed'",
        );
        let query = &documented_queries()[1];
        assert_eq!(database.rows(query).len(), unanswered.len());
        database.run("UPDATE reply SET status = 'failed'");
        assert!(database.rows(query).len() > unanswered.len());
        let of_days = database.value("AVG(average_rating) FROM review_stats");
        assert_eq!(of_days.as_f64(), Some(3.5));
    }
}

#[test]
fn a_follower_outlasts_being_killed_and_its_database_restarting() {
    for database in Database::both() {
        let sandbox = Sandbox::new();
        let server = sandbox.serve();
        let export = format!("export --to '{}'", database.url());
        sandbox.run(&export);
        let follow = || {
            sandbox.spawn(&format!(
                "listings-mirror {export} --follow --data-dir mirror"
            ))
        };
        let await_reviews = |count: u32| {
            let has_all = || database.value("COUNT(*) FROM review") == count;
            eventually("the rows", || has_all().then_some(()));
        };
        for round in 0..3 {
            let _killed = follow();
            let reviews = (1..=5).map(|number| review(round * 5 + number, 3, "Fine."));
            sandbox.post(&server, &Vec::from_iter(reviews));
        }
        let _follower = follow();
        sandbox.post(&server, &[review(16, 3, "While it follows.")]);
        await_reviews(16);
        if let Database::Postgres(postgres, _) = &database {
            postgres.stop();
            postgres.start();
        }
        sandbox.run(&format!("erase review {} --yes", review_id(1)));
        sandbox.post(&server, &[review(17, 3, "Afterwards.")]);
        await_reviews(17);
        database.assert_holds(&sandbox.rows("export"));
    }
}

#[test]
fn a_database_that_cannot_be_used_is_answered_with_the_cause_and_never_its_password() {
    let (mut sandbox, database) = (Sandbox::new(), Database::postgres());
    let (postgres, url) = (database.server(), database.url());
    drop(sandbox.serve());
    fs::write(sandbox.path("notes.txt"), "Not a database. ".repeat(99)).unwrap();
    postgres.run_as_admin("CREATE DATABASE old ENCODING 'LATIN1' TEMPLATE template0");
    for (to, cause) in [
        ("shop.db".into(), "sqlite:FILE"),
        ("sqlite:".into(), "name a file"),
        ("sqlite:absent/shop.db".into(), "a directory that exists"),
        ("sqlite:notes.txt".into(), "not a database"),
        (url.replace("postgres:", "mysql:"), "postgres://USER"),
        (url.replace("/pw", "x"), "password authentication failed"),
        (url.replace("@t/", "?t="), "%3F"),
        (url.replace("/pw", "?t=1&w"), "cannot be read"),
        (
            url.replace(&format!(":{}/", postgres.port), ":9/"),
            "unavailable",
        ),
        (postgres.url("absent"), "does not exist"),
        (postgres.url("old"), "LATIN1"),
        (postgres.url("postgres"), "permission denied"),
        (format!("{url}?sslmode=on"), "verify-full"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
        (
            format!("{url}?schema=public"),
            "\"schema\" is not supported",
        ),
        ("postgres:///shop".into(), "no host"),
    ] {
        let printed = sandbox.refused(&format!(
            "listings-mirror export --to '{to}' -f --data-dir mirror"
        ));
        assert_has(&printed, cause);
        assert!(
            !printed.contains("s3cr") && !printed.contains("127.0.0.1"),
            "{printed}"
        );
    }
    for flags in ["--follow", "--to sqlite:a --format csv"] {
        let printed = sandbox.refused(&format!("listings-mirror export {flags} --data-dir mirror"));
        assert_has(&printed, "--to");
    }

    let (socket, port) = (postgres.socket_directory().display(), postgres.port);
    database.run("CREATE SCHEMA copy");
    sandbox.env.insert("PGPASSWORD", PASSWORD.into());
    for to in [
        format!(" postgresql://owner@localhost:{port}/shop?options=-csearch_path%3Dcopy\n"),
        format!("postgres://owner@/shop?host={socket}&port={port}&sslmode=require"),
        "SQLite:~/home.db".into(),
    ] {
        sandbox.run(&format!("export --to '{to}'"));
    }
    assert_eq!(
        database.value("COUNT(*) FROM copy.mirror_cursor, public.mirror_cursor"),
        1
    );
    assert!(sandbox.path("home.db").exists());
}
