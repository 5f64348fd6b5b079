//! What people type.

use crate::support::*;

#[test]
fn a_mistyped_directory_is_reported_and_not_created() {
    let sandbox = Sandbox::new();
    for command in [
        "list review",
        "export",
        "deliveries",
        "changes",
        "status",
        "sync",
        "replay --since 1d",
    ] {
        let message = sandbox.refused(&format!("listings-mirror {command} --data-dir mirorr"));
        assert_has(&message, "there is no mirror in mirorr");
    }
    assert!(!sandbox.path("mirorr").exists());
}

#[test]
fn mistakes_are_answered_with_the_fix() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 4, "Fine.")]);
    let erase = format!("erase review {}", review_id(1));
    for (command, fix) in [
        ("list reveiw", "did you mean review?"),
        ("list review --where ratng=2", "did you mean rating?"),
        ("list review --columns id,contnet", "did you mean content?"),
        ("list review --where rating", "in quotes"),
        ("list review --where 'rating<=two'", "rating is a number"),
        ("list review --where deleted=maybe", "true or false"),
        ("list review --since 01/02/2026", "2026-03-02"),
        ("list review --since 1d --until 2d", "swap them"),
        ("list review --location Soho", "list location"),
        ("list review --stack prod", "cannot be used with"),
        ("get listing 7001", "not a listing id"),
        ("get location 9", "sync location 9"),
        ("explain location 9", "no sweep has found it yet"),
        ("changes --origin recoverd", "did you mean recovered?"),
        ("changes --republish", "--since"),
        ("replay", "say what to replay"),
        ("replay nonsense", "copy one from `deliveries`"),
        ("sync", "set LISTINGSAPI_KEY"),
        ("erase location 7001 --yes", "only a review"),
        (&erase, "add --yes"),
        ("alert test", "--alert-email"),
        ("alert test --alert-email nobody", "not an email address"),
    ] {
        assert_has(
            &sandbox.refused(&format!("listings-mirror {command} --data-dir mirror")),
            fix,
        );
    }
    assert_eq!(sandbox.rows("list review")[0]["state"]["content"], "Fine.");
}

#[test]
fn a_setting_that_cannot_be_used_is_named_and_creates_nothing() {
    let sandbox = Sandbox::new();
    for (variable, value) in [
        ("MIRROR_ACCOUNT", "a/b"),
        ("MIRROR_API_LAG_SECONDS", "-1"),
        ("MIRROR_BUDGET_SHARE", "50%"),
        ("MIRROR_FAMILIES", "reveiws"),
        ("MIRROR_PACE", "quick"),
        ("MIRROR_TIME_ZONE", "Mars/Olympus"),
        ("MIRROR_ALERT_MAX_RATING", "6"),
    ] {
        for command in ["serve", "sync", "secret set"] {
            let script = format!("{variable}={value} listings-mirror {command} --data-dir new");
            assert_has(&sandbox.refused(&script), variable);
        }
    }
    sandbox.script("test ! -e new");
}

#[test]
fn a_secret_that_cannot_be_read_stops_only_what_needs_it() {
    let sandbox = Sandbox::new();
    sandbox.serve().stop("TERM");
    let with =
        "LISTINGSAPI_WEBHOOK_SECRET= LISTINGSAPI_WEBHOOK_SECRET_FILE=missing listings-mirror";
    sandbox.script(&format!("{with} list review --data-dir mirror"));
    let refusal = sandbox.refused(&format!("{with} serve --data-dir mirror"));
    assert_has(&refusal, "LISTINGSAPI_WEBHOOK_SECRET_FILE");
}

#[test]
fn filters_pick_the_right_rows_however_they_are_spelled() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let profile =
        r#"{"event":"profile.created","location_id":7002,"data":{"location":{"id":7002}}}"#;
    sandbox.deliver(
        &server,
        &[
            review(1, 1, "Cold SOUP"),
            review(2, 2, "Slow"),
            review(3, 5, "Good soup"),
            profile.into(),
        ],
    );

    for (words, numbers) in [
        ("list Reviews", &[3, 2, 1][..]),
        ("list review --limit 2", &[3, 2]),
        ("list review --where ' Rating <= 2.0 '", &[2, 1]),
        ("list review --where content~soup --where rating!=5", &[1]),
        (
            "list review --where 'authorName==sam sample' --where 'rating>2'",
            &[3],
        ),
        ("list review --where 'date<=2026-03-02'", &[2, 1]),
        ("list review --where responded=false", &[]),
        (
            "list review --where responded!=true --where title=",
            &[3, 2, 1],
        ),
        ("list review --since 2026-03-02 --until 2026-03-02", &[2]),
        ("list review --since '2026-03-02 11:00:01+01:00'", &[3]),
        ("list review --location TG9jYXRpb246NzAwMQ==", &[3, 2, 1]),
        ("list review --location 7002", &[]),
        (
            "changes --event 'interaction.*' --since '2 Days'",
            &[1, 2, 3],
        ),
        ("changes --kind reviews --newest-first --limit 1", &[3]),
        ("changes --origin recovered", &[]),
        ("changes --until 1h", &[]),
    ] {
        let rows = sandbox.rows(words);
        let ids: Vec<_> = rows.iter().map(|row| row["id"].as_str().unwrap()).collect();
        assert_eq!(
            ids,
            numbers.iter().copied().map(review_id).collect::<Vec<_>>(),
            "{words}"
        );
    }
    for words in [
        "--location 7002",
        "--kind location",
        "--event Profile.Created",
    ] {
        assert_eq!(
            sandbox.await_rows(&format!("deliveries {words}"), 1)[0]["body"],
            profile
        );
    }
    assert_has(
        &sandbox.run("list review --where responded=false 2>&1"),
        "no responded: 3 records",
    );
}

#[test]
fn completions_know_the_commands_and_kinds() {
    let script = Sandbox::new().script("listings-mirror completions bash");
    for word in ["deliveries", "--dead-letters", "social_channel"] {
        assert_has(&script, word);
    }
}
