//! Failed writes and replays.

use crate::support::*;

#[test]
fn only_the_message_whose_write_failed_comes_again() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let fault = sandbox.break_writes_of(&review_id(1));
    sandbox.post(
        &server,
        &[
            review(1, 4, "Fails."),
            "not JSON".into(),
            review(2, 4, "Works."),
        ],
    );
    let logged = sandbox.await_rows("deliveries", 2);
    assert_eq!(
        [&logged[0]["outcome"], &logged[1]["outcome"]],
        ["quarantined", "applied"]
    );
    drop(fault);

    sandbox.await_rows("deliveries", 3);
    assert_eq!(sandbox.rows("list review").len(), 2);
    let logs = json_lines(&server.stdout());
    assert_eq!(
        logs.iter()
            .filter(|line| line["outcome"] == "quarantined")
            .count(),
        1
    );
    let returned: Vec<_> = logs
        .iter()
        .filter_map(|line| line["message_id"].as_str())
        .collect();
    assert!(
        !returned.is_empty() && returned.iter().all(|id| *id == "1"),
        "{returned:?}"
    );
}

#[test]
fn a_replay_runs_at_once_with_its_first_receipt_time_and_undoes_nothing() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 2, "Old.")]);
    sandbox.deliver(&server, &[review(1, 5, "New.")]);
    let (deliveries, changes) = (sandbox.rows("deliveries"), sandbox.rows("changes"));

    let table = sandbox.run("deliveries --limit 1 --columns id");
    let short_id = table.lines().nth(1).unwrap();
    assert_eq!(sandbox.rows(&format!("replay {short_id}")), deliveries[..1]);
    assert_eq!(sandbox.rows("list review")[0]["state"]["content"], "New.");
    assert_eq!(
        (sandbox.rows("deliveries"), sandbox.rows("changes")),
        (deliveries.clone(), changes)
    );

    // With the record gone, only a replay that really runs can bring it back.
    let tables = rusqlite::Connection::open(sandbox.path("mirror/tables.sqlite")).unwrap();
    tables.execute("DELETE FROM \"records::keys\"", []).unwrap();
    sandbox.run(&format!("replay {short_id} --dry-run"));
    assert!(sandbox.rows("export").is_empty());
    sandbox.run(&format!("replay {short_id}"));
    let received_at = deliveries[0]["received_at"].as_str().unwrap();
    assert_has(
        &sandbox.run(&format!("get review {}", review_id(1))),
        &format!("received {received_at}"),
    );
}

#[test]
fn a_batch_that_is_rolled_back_stays_in_the_queue() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    // As on a full disk, the second write takes the first with it.
    let (tables, second) = (sandbox.database("tables"), review_id(2));
    let fault = format!(
        "CREATE TRIGGER fault BEFORE INSERT ON \"records::keys\" WHEN instr(NEW.sk, '{second}')
         BEGIN SELECT RAISE(ROLLBACK, 'the disk is full'); END"
    );
    tables.execute_batch(&fault).unwrap();
    let compacting = std::fs::File::create(sandbox.path("mirror/compact.lock")).unwrap();
    compacting.lock().unwrap();
    sandbox.post(&server, &[review(1, 4, "One."), review(2, 4, "Two.")]);
    drop(compacting);
    eventually("the failure", || server.stdout().find("was rolled back"));

    tables.execute_batch("DROP TRIGGER fault").unwrap();
    sandbox.await_rows("deliveries", 2);
    assert_eq!(sandbox.rows("list review").len(), 2);
}

#[test]
fn what_was_logged_while_nothing_served_is_published_at_the_next_start() {
    let sandbox = Sandbox::stopped_after(&[review(1, 2, "Private.")]);
    sandbox.run(&format!("erase review {} --yes", review_id(1)));
    assert_eq!(sandbox.published().len(), 1);

    assert!(sandbox.serve().stop("TERM").success());
    assert_eq!(sandbox.published()[1]["detail"]["origin"], "erasure");
}

#[test]
fn purge_asks_first_removes_a_location_and_tells_subscribers() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let elsewhere = review(2, 4, "Kept.").replace("7001", "7002");
    sandbox.deliver(&server, &[review(1, 4, "A stranger's."), elsewhere]);
    for (words, cause) in [
        ("location 7001", "add --yes"),
        ("location 7001 9999 --yes", "nothing at location 9999"),
        ("review 7001 --yes", "only a location"),
    ] {
        assert_has(
            &sandbox.refused(&format!("listings-mirror purge {words} --data-dir mirror")),
            cause,
        );
    }

    assert_has(
        &sandbox.run("purge Locations ' 7001' --yes"),
        "Removed 1 record",
    );

    for words in ["list review --include-deleted", "export"] {
        let ids = Vec::from_iter(sandbox.rows(words).into_iter().map(|row| row["id"].clone()));
        assert_eq!(ids, [review_id(2)]);
    }
    for words in ["changes --format jsonl", "deliveries --format jsonl"] {
        assert!(!sandbox.run(words).contains("stranger"));
    }
    eventually("the deletion on the bus", || {
        let is_it = |event: &serde_json::Value| event["detail-type"] == "review.deleted";
        sandbox.published().into_iter().find(is_it)
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_webhook_crowded_with_small_objects_takes_under_40_mib() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 4, "Warm-up.")]);
    let at_rest = server.peak_memory_kib();

    let crowd = format!(r#"{{"x":[{}0],"#, r#"{"a":0},"#.repeat(32_000));
    sandbox.post(
        &server,
        &[review(2, 4, "Crowded.").replacen('{', &crowd, 1)],
    );
    eventually("both webhooks and their changes on the bus", || {
        (sandbox.read("mirror/bus.jsonl").lines().count() == 4).then_some(())
    });

    assert_eq!(sandbox.rows("list review").len(), 2);
    let taken = server.peak_memory_kib() - at_rest;
    assert!(taken < 40 * 1024, "{taken} KiB");
}
