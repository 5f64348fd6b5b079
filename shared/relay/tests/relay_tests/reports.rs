//! Weekly and monthly reports, weekly digests, and each destination's own threshold.

use std::collections::BTreeSet;

use mirror_alerts::DigestSchedule;
use mirror_model::{Account, DAY, HOUR, MINUTE, SECOND, Time};
use mirror_query::{Cadence, Queries, SummarySettings, time_zone_named};
use mirror_relay::DestinationType::{Email, Slack};
use mirror_relay::Setup;
use serde_json::Value;
use tokio::time::sleep;

use crate::world::{World, assert_has, name, review_at, setup};

/// A mailbox that gets reports and no alerts.
async fn add_reader(world: &World, to: &str, cadence: Cadence, stores: &[&str]) {
    let mut mail = Setup::new(Email, "smtps://mail.example");
    mail.to = Some(format!("{to}@example.com"));
    (mail.report, mail.alerts) = (Some(cadence), Some(BTreeSet::new()));
    mail.filter.locations = stores.iter().map(|it| it.parse().unwrap()).collect();
    world.add(to, mail).await;
}

async fn summarize(world: &World) {
    let queries = Queries::attach(Account::default(), world.store.clone(), world.clock.clone());
    let settings = SummarySettings::new(time_zone_named("America/Los_Angeles").ok(), None);
    let queries = queries.await.unwrap();
    assert!(queries.keep_summaries(&settings, Time::MAX).await.unwrap());
}

async fn receive(world: &World, location: u32, number: u32, rating: u8, date: &str) {
    let mut body: Value = review_at(location, number, rating, "Hm").parse().unwrap();
    body["data"]["interaction"]["date"] = date.into();
    world.receive(&body.to_string()).await;
}

async fn run_from(world: &World, time: &str) {
    sleep(time.parse::<Time>().unwrap().since(world.now())).await;
    summarize(world).await;
    world.schedule_for(MINUTE * 20).await;
}

fn subjects(world: &World, to: &str) -> Vec<String> {
    let mails = world.taken_by(&format!("{to}@example.com"));
    Vec::from_iter(
        mails
            .iter()
            .map(|it| it.body.lines().next().unwrap().to_owned()),
    )
}

#[tokio::test(start_paused = true)]
async fn a_report_goes_on_the_morning_after_its_week_and_has_only_its_own_stores() {
    let world = World::new().await;
    add_reader(&world, "owner", Cadence::Weekly, &[]).await;
    add_reader(&world, "manager", Cadence::Weekly, &["7002"]).await;
    // The first is on Sunday evening in Los Angeles, and so in the week before.
    receive(&world, 7001, 1, 5, "2026-03-02T03:00:00Z").await;
    receive(&world, 7001, 2, 1, "2026-03-02T08:30:00Z").await;
    receive(&world, 7002, 3, 4, "2026-03-02T08:40:00Z").await;
    run_from(&world, "2026-03-02T10:00:00Z").await;
    run_from(&world, "2026-03-09T14:30:00Z").await;
    assert!(world.requests().is_empty());

    run_from(&world, "2026-03-09T14:55:00Z").await;
    run_from(&world, "2026-03-10T09:00:00Z").await;
    assert_eq!(
        subjects(&world, "owner"),
        ["Weekly report: 2 to 8 March 2026"]
    );
    let whole = &world.taken_by("owner@example.com")[0].body;
    assert_has(whole, "Reviews: 2 (1 the week before)");
    assert_has(whole, "Rating: 2.50 (-2.50 on the week before)");
    assert_has(whole, "Poor reviews: 1");
    let own = &world.taken_by("manager@example.com")[0].body;
    assert_has(own, "Rating: 4.00\n");
    assert_has(own, "Nothing needs attention");
    assert!(!own.contains("7001"), "{own}");
}

#[tokio::test(start_paused = true)]
async fn each_period_is_reported_once_through_an_outage_of_either_side() {
    let world = World::new().await;
    add_reader(&world, "weekly", Cadence::Weekly, &[]).await;
    add_reader(&world, "monthly", Cadence::Monthly, &[]).await;
    run_from(&world, "2026-03-02T10:00:00Z").await;
    world.answer(|_| 500);
    run_from(&world, "2026-03-17T10:00:00Z").await;
    world.answer(|_| 200);
    run_from(&world, "2026-04-02T10:00:00Z").await;
    run_from(&world, "2026-04-03T10:00:00Z").await;

    let mut weeks = subjects(&world, "weekly");
    weeks.sort();
    let days = ["16 to 22", "2 to 8", "23 to 29", "9 to 15"];
    assert_eq!(
        weeks,
        days.map(|days| format!("Weekly report: {days} March 2026"))
    );
    assert_eq!(subjects(&world, "monthly"), ["Monthly report: March 2026"]);
}

#[tokio::test(start_paused = true)]
async fn a_report_waits_for_summaries_that_are_being_built() {
    let world = World::new().await;
    add_reader(&world, "owner", Cadence::Weekly, &[]).await;
    world.schedule_for(MINUTE * 2).await;
    sleep(DAY * 8).await;
    world.schedule_for(HOUR).await;
    assert!(world.requests().is_empty());
    run_from(&world, "2026-03-10T11:00:00Z").await;
    assert_eq!(
        subjects(&world, "owner"),
        ["Weekly report: 2 to 8 March 2026"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_weekly_digest_waits_for_its_day() {
    let (world, mut weekly) = (World::new().await, setup(Slack, "weekly"));
    weekly.digest = Some(DigestSchedule::parse("thursdays 8am", "UTC").unwrap());
    world.add("weekly", weekly).await;
    assert_eq!(world.row("weekly").await.digest.unwrap(), "Thu 08:00 UTC");
    world.receive_reviews(0..3, 1).await;
    run_from(&world, "2026-03-04T07:55:00Z").await;
    assert!(world.requests().is_empty());
    run_from(&world, "2026-03-05T07:55:00Z").await;
    assert_has(&world.taken_by("weekly")[0].body, "Weekly digest: 3 alerts");
}

#[tokio::test(start_paused = true)]
async fn a_threshold_is_taken_from_the_flag_or_the_condition_and_one_that_cannot_hold_is_refused() {
    let world = World::with(Slack).await;
    let (mut by_flag, mut by_condition) = (setup(Slack, "flag"), setup(Slack, "condition"));
    by_flag.max_rating = Some(4);
    by_condition.filter.conditions = vec!["rating<=3".into()];
    world.add("flag", by_flag).await;
    world.add("condition", by_condition).await;
    for rating in 1..=5 {
        world.receive_reviews([rating.into()], rating).await;
    }
    world.serve_for(SECOND * 10).await;
    let counts = ["app", "condition", "flag"].map(|to| world.taken_by(to).len());
    assert_eq!(counts, [2, 3, 4]);

    let mut never = setup(Slack, "never");
    never.filter.conditions = vec!["rating>=4".into()];
    let refusal = world.relay.add(&name("never"), never, None).await;
    assert_has(
        &refusal.unwrap_err().to_string(),
        "alerts at 2 stars or fewer",
    );
}
