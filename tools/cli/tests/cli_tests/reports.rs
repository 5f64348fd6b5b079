//! `report`, as a person runs it.

use serde_json::json;

use crate::support::{Sandbox, assert_has, review};

#[test]
fn reports_work_with_and_without_a_server_and_follow_the_time_zone() {
    let mut sandbox = Sandbox::new();
    let server = sandbox.serve();
    assert!(sandbox.rows("report attention").is_empty());
    let bodies = [review(1, 1, "=Cold\u{1b}[31m soup"), review(2, 4, "Good")];
    sandbox.deliver(&server, &bodies);
    let table = sandbox.run("report attention");
    assert_has(&table, "1-star review for location 7001");
    assert!(!table.contains('\u{1b}'));
    assert_has(&sandbox.run("report ratings"), "2.50");
    drop(server);

    let days = "report ratings --by day --columns period,stars_1";
    let utc = sandbox.rows(days);
    assert_eq!(utc[0], json!({ "period": "2026-03-01", "stars_1": 1 }));
    sandbox.run("report rebuild");
    assert_eq!(sandbox.rows(days), utc);
    assert_has(&sandbox.run("report attention --format csv"), "'=Cold");

    let zone = "Pacific/Kiritimati";
    sandbox.env.insert("MIRROR_TIME_ZONE", zone.into());
    assert_eq!(sandbox.rows(days)[0]["period"], "2026-03-02");
    let wrong = "MIRROR_TIME_ZONE=Mars listings-mirror serve --data-dir mirror";
    assert_has(&sandbox.refused(wrong), "Europe/Berlin");
}
