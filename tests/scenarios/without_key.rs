//! With no API key, the mirror is what its webhooks say.

use std::collections::BTreeSet;

use mirror_model::{HOUR, Kind, MINUTE, Origin, Outcome, SECOND, event_names};
use serde_json::{Value, json};
use vendor_simulator::Action;

use crate::harness::Scenario;
use crate::harness::actions::{edit_review, post, review};

/// The event, its record, the record's flag, and a field of its state. `#` starts a sample UUID.
#[rustfmt::skip]
const SAMPLES: [(&str, &str, bool, &str, &str); 26] = [
    ("connection.google_verification_failed", "location 7002", false, "google_verification_status", "rejected"),
    ("connection.google_verification_verified", "location 7001", false, "google_verification_status", "verified"),
    ("connection.listing_inaccessible", "connection 7002:google", false, "status", "listing_inaccessible"),
    ("connection.location_connected", "connection 7001:google", false, "status", "connected"),
    ("connection.location_disconnected", "connection 7002:facebook", false, "status", "disconnected"),
    ("connection.reauth_required", "connected_account #102", false, "status", "reauth_required"),
    ("interaction.response", "reply #202", false, "author_name", "Example Bakery"),
    ("interaction.review", "review #201", false, "author_name", "Sam Sample"),
    ("listing.submission", "listing 7001:61", false, "status", "success"),
    ("local_post.created", "local_post 3002:7001", false, "status", "created"),
    ("local_post.deleted", "local_post 3001:7001", true, "status", "deleted"),
    ("local_post.published", "local_post 3002:7001", false, "status", "published"),
    ("local_post.rejected", "local_post 3003:7001", false, "status", "rejected"),
    ("profile.created", "location 7001", false, "name", ""),
    ("profile.deleted", "location 7002", true, "name", ""),
    ("profile.updated", "location 7001", false, "name", ""),
    ("review_analytics.daily_snapshot", "review_stats 7001:daily:2026-11-04", false, "status", "snapshot"),
    ("review_analytics.weekly_snapshot", "review_stats 7001:weekly:2026-11-02", false, "status", "snapshot"),
    ("social_connection.archived", "social_channel #502", true, "status", "archived"),
    ("social_connection.connected", "social_channel #501", false, "status", "connected"),
    ("social_connection.disconnected", "social_channel #503", true, "status", "archived"),
    ("social_post.created", "social_post #601", false, "status", "scheduled"),
    ("social_post.deleted", "social_post #604", true, "status", "archived"),
    ("social_post.failed", "social_post #602", false, "status", "failed"),
    ("social_post.published", "social_post #601", false, "status", "published"),
    ("social_post.rejected", "social_post #603", false, "status", "rejected"),
];

fn sample(event: &str) -> Vec<u8> {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../../events/webhooks");
    std::fs::read(format!("{directory}/{event}.json")).unwrap()
}

#[tokio::test(start_paused = true)]
async fn every_event_sets_its_record_at_once_and_only_once() {
    assert_eq!(
        BTreeSet::from(SAMPLES.map(|row| row.0)),
        event_names().collect()
    );
    for (event, record, deleted, field, value) in SAMPLES {
        let (world, body) = (Scenario::without_key(), sample(event));
        let record = record.replace('#', "00000000-0000-4000-8000-000000000");
        let (kind, id) = record.split_once(' ').unwrap();
        let kind = kind.parse().unwrap();

        assert_eq!(
            world.apply(&body).await.outcome,
            Outcome::Applied,
            "{event}"
        );

        let record = world.record(kind, id);
        assert_eq!(
            (record.deleted, record.text(field).unwrap_or_default()),
            (deleted, value),
            "{event}"
        );
        let sent = serde_json::from_slice(&body).unwrap();
        assert!(
            mirror_model::json::same(&record.notes[event], &sent),
            "{event}"
        );
        assert_eq!(record.confirmed(), kind == Kind::ReviewStats, "{event}");
        assert_eq!(world.changes_of(kind, id)[0].origin, Origin::Webhook);

        let published = world.changes();
        world.run_for(HOUR).await;
        world.apply(&body).await;
        assert_eq!(world.changes(), published, "{event}");
    }
}

#[tokio::test(start_paused = true)]
async fn mirror_without_a_key_is_healthy_and_idle() {
    let world = Scenario::without_key();
    world.perform(review(4, "Fine."));
    let report = world.run_for(HOUR).await;

    let status = world.status().await;
    assert_eq!(
        (status.api_key, status.healthy, status.pending_reads.count),
        ("missing", true, 0)
    );
    assert_eq!((report.calls, report.next_due), (0, None));
}

#[tokio::test(start_paused = true)]
async fn created_does_not_replace_a_later_stage() {
    let publish: fn(u64) -> Action = |post| Action::PublishPost {
        post,
        location: 7001,
    };
    for (later, status) in [
        (publish, "published"),
        (|post| Action::DeletePost { post }, "deleted"),
    ] {
        let world = Scenario::without_key();
        let (id, created) = world.intercept(post(&[7001]));
        world.perform(later(id.parse().unwrap()));
        world.run_for(MINUTE).await;

        world.apply(&created).await;

        let record = world.record(Kind::LocalPost, &format!("{id}:7001"));
        assert_eq!((record.text("status"), record.version), (Some(status), 1));
        assert_eq!(
            (record.deleted, record.notes.len()),
            (status == "deleted", 2)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn later_receipt_wins_in_whatever_order_they_are_handled() {
    let world = Scenario::without_key();
    let (first_at, (id, first)) = (world.now(), world.intercept(review(5, "A")));
    world.run_for(MINUTE).await;
    world
        .apply(&world.intercept(edit_review(&id, 3, "B")).1)
        .await;

    world.apply_as_of(&first, first_at).await;

    let record = world.record(Kind::Review, &id);
    assert_eq!((record.text("content"), record.version), (Some("B"), 1));
}

#[tokio::test(start_paused = true)]
async fn failed_channels_join_those_that_were_published() {
    let world = Scenario::without_key();
    let id = world
        .apply(&sample("social_post.published"))
        .await
        .records
        .remove(0)
        .id;
    world.run_for(SECOND).await;
    let mut failed: Value = serde_json::from_slice(&sample("social_post.failed")).unwrap();
    failed["data"]["post_id"] = json!(id);

    world.apply(failed.to_string().as_bytes()).await;

    let items = &world.record(Kind::SocialPost, &id).state["items"];
    assert_eq!(
        [&items[0]["status"], &items[1]["status"]],
        ["error", "success"]
    );
}

#[tokio::test(start_paused = true)]
async fn key_that_comes_later_confirms_what_the_webhooks_said() {
    let mut world = Scenario::without_key();
    let id = world.perform(review(5, "A"));
    world.run_for(HOUR).await;
    world.perform_unannounced(edit_review(&id, 3, "B"));

    world.has_key = true;
    world.backfill().await;

    assert!(world.record(Kind::Review, &id).confirmed());
    world.assert_equals_the_vendor().await;
}
