//! `report`, as a person runs it.

use serde_json::json;

use crate::receiver::Receiver;
use crate::support::{Sandbox, assert_has, eventually, recent_review, review};

#[test]
fn reports_work_with_and_without_a_server_and_follow_the_time_zone() {
    let mut sandbox = Sandbox::new();
    let server = sandbox.serve();
    assert!(sandbox.rows("report attention").is_empty());
    let bodies = [
        review(1, 1, "Long ago"),
        review(2, 4, "Good"),
        recent_review(3, 1, "=Cold\u{1b}[31m soup"),
        recent_review(4, 4, "Good"),
    ];
    sandbox.deliver(&server, &bodies);
    let table = sandbox.run("report attention");
    assert_has(&table, "1-star review for location 7001");
    assert!(!table.contains('\u{1b}') && !table.contains("Long ago"));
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

#[test]
fn a_day_without_reviews_has_no_average() {
    let (sandbox, receiver) = (Sandbox::new(), Receiver::start());
    let server = sandbox.serve();
    let poor = "--where 'average_rating<=2'";
    let url = &receiver.url;
    sandbox.run(&format!("destination add poor --url {url} {poor}"));
    let snapshot = |day: u32, reviews: u32, average: f64| {
        let data = json!({
            "period": format!("2026-02-0{day}"), "new_reviews_in_period": reviews,
            "average_rating": average, "previous_average_rating": 0.0,
        });
        let event = "review_analytics.daily_snapshot";
        json!({ "event": event, "location_id": "7001", "data": data }).to_string()
    };
    sandbox.deliver(&server, &[snapshot(1, 0, 0.0), snapshot(2, 3, 2.0)]);

    let columns = "--columns period,new_reviews_in_period,average_rating,previous_average_rating";
    let csv = sandbox.run(&format!("list review_stats {columns} --format csv"));
    let lines = Vec::from_iter(csv.lines().skip(1));
    assert_eq!(lines, ["2026-02-01,0,,", "2026-02-02,3,2,"]);
    for (condition, period) in [
        (poor, "2026-02-02"),
        ("--where average_rating=", "2026-02-01"),
    ] {
        let rows = sandbox.rows(&format!("list review_stats {condition} --columns period"));
        assert_eq!(rows, [json!({ "period": period })]);
    }
    eventually("the destination", || {
        (sandbox.rows("destination list")[0]["waiting"] == 0).then_some(())
    });
    assert_eq!(sandbox.rows("destination attempts poor").len(), 1);
}
