//! The reconciler's handler on DynamoDB: how long one run waits for a read to fall due.

use std::sync::Arc;

use mirror_model::{SECOND, Time};
use mirror_pipeline::{Clock, Settings};
use mirror_testbed::{JumpingClock, World};
use vendor_simulator::Config;

use crate::embedded::Embedded;
use crate::fixtures::review_webhook;

#[tokio::test]
async fn a_run_waits_for_a_read_that_is_nearly_due_unless_it_is_interrupted() {
    let account = Config {
        locations: 1,
        reviews_per_location: 1,
        quiet: true,
        ..Config::default()
    };
    let clock = Arc::new(JumpingClock::starting_at(Time::from_millis(account.start)));
    let settings = Settings {
        families: "reviews".parse().unwrap(),
        ..Settings::default()
    };
    let world = World::new(
        account,
        settings,
        clock.clone(),
        Embedded::new().await.store,
    );
    let (mirror, vendor) = (&world.mirror, &*world.vendor);
    mirror.reconcile(Some(vendor)).await.unwrap();
    let (webhook, readable) = (review_webhook("a1", 4), mirror.readable().await.unwrap());
    let applied = mirror.apply(webhook.as_bytes(), clock.now(), &readable);
    applied.await.unwrap();
    let report = mirror.reconcile(Some(vendor)).await.unwrap();
    let due = report.next_read_due.unwrap();
    clock.sleep_until(due - SECOND * 15).await;

    let interrupted = reconciler::handle_until(mirror, Some(vendor), async {});
    assert_eq!(interrupted.await.unwrap().next_read_due, Some(due));
    assert!(clock.now() < due);

    let report = reconciler::handle(mirror, Some(vendor)).await.unwrap();
    assert!(clock.now() >= due);
    assert_ne!(report.next_read_due, Some(due));
}
