//! Entries that the stream gives up on reach the bus all the same.

use std::sync::Arc;

use mirror_model::Time;
use mirror_pipeline::feed::{Feed, Republished};
use mirror_pipeline::{Document, Put, Store};
use mirror_testbed::{JumpingClock, frozen};
use serde_json::json;

use super::mock::{Aws, Fault};
use super::published;
use crate::embedded::Embedded;
use crate::fixtures::at;

struct Stack {
    world: Embedded,
    aws: Aws,
    feed: Feed,
}

impl Stack {
    /// The changes of the reviews `r00` to `r05` are in the stream.
    async fn new() -> Self {
        let (world, aws) = (Embedded::new().await, Aws::start().await);
        let clock = Arc::new(JumpingClock::starting_at(at(0)));
        let feed = Feed::new(world.store.clone(), world.store.clone(), clock);
        world.log_reviews(&[4; 6], "Fine").await;
        Self { world, aws, feed }
    }

    async fn deliver(&self, records: std::ops::Range<usize>) {
        let mut event = self.world.stream();
        event.records = event.records[records].to_vec();
        let publisher = self.aws.publisher();
        publisher::number_and_publish(&publisher, |_| self.feed.clone(), async |_| {}, event).await;
    }

    async fn repair(&self) -> Republished {
        self.feed.repair(Time::MAX).await.unwrap();
        let publisher = self.aws.publisher();
        let pass = self.feed.publish_missed(&publisher, Time::MAX);
        pass.await.unwrap()
    }

    async fn repair_thrice(&self) {
        for _ in 0..3 {
            self.repair().await;
        }
    }
}

#[tokio::test]
async fn a_batch_that_was_numbered_or_never_came_is_published_once() {
    let stack = Stack::new().await;
    stack.aws.fail(Fault::BusDown, usize::MAX);
    stack.deliver(0..2).await;
    stack.aws.recover();
    stack.deliver(4..6).await;

    stack.repair_thrice().await;
    assert_eq!(published(&stack.aws), [4, 5, 0, 1, 2, 3]);
}

#[tokio::test]
async fn what_the_stream_brings_late_or_again_is_not_repeated() {
    let stack = Stack::new().await;
    stack.aws.fail(Fault::BusDown, usize::MAX);
    stack.deliver(0..3).await;
    stack.aws.recover();
    stack.repair().await;
    stack.deliver(0..3).await;
    stack.deliver(3..6).await;

    stack.repair_thrice().await;
    assert_eq!(published(&stack.aws), [0, 1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_refused_entry_holds_up_no_other_and_is_tried_until_it_is_taken() {
    let stack = Stack::new().await;
    stack.aws.fail(Fault::BusDown, usize::MAX);
    stack.repair().await;
    assert_eq!(stack.repair().await.refused, 6);

    stack.aws.fail(Fault::EntryWith("r05"), usize::MAX);
    stack.repair_thrice().await;
    assert_eq!(published(&stack.aws), [0, 1, 2, 3, 4]);
    stack.aws.recover();
    stack.repair_thrice().await;
    assert_eq!(published(&stack.aws), [0, 1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn an_upgrade_repeats_nothing_that_an_earlier_release_numbered() {
    let stack = Stack::new().await;
    let old_head = Document {
        name: "feed".into(),
        revision: 1,
        body: json!({ "began_at": at(0) }),
        expires_at: None,
    };
    assert_eq!(
        stack.world.store.put_document(&old_head).await,
        Ok(Put::Stored)
    );
    stack.repair_thrice().await;
    assert_eq!(published(&stack.aws), [0; 0]);
}

#[tokio::test]
async fn the_notes_of_format_3_are_read_whole() {
    let items = frozen::lines("format-3/bus/control.jsonl");
    // The feed's own item, and then the notes as well.
    for (stored, passes, owed) in [(1, 2, vec![0, 1, 2, 3, 4, 5]), (2, 1, vec![2, 3])] {
        let stack = Stack::new().await;
        for item in &items[..stored] {
            let item = serde_dynamo::to_item(item).unwrap();
            stack.world.put("control", item).await;
        }
        for _ in 0..passes {
            stack.repair().await;
        }
        assert_eq!(published(&stack.aws), owed);
    }
}

#[tokio::test]
async fn the_stream_does_not_publish_what_has_been_erased_meanwhile() {
    let stack = Stack::new().await;
    let review = crate::fixtures::key(mirror_model::Kind::Review, "r00");
    stack
        .world
        .mirror
        .erase_reviews(vec![review])
        .await
        .unwrap();

    stack.deliver(0..2).await;

    let events = &stack.aws.state().events;
    let has_text = |index: usize| super::detail(&events[index]).to_string().contains("Fine");
    assert_eq!([has_text(0), has_text(1)], [false, true]);
}
