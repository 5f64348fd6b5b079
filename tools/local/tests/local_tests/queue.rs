use mirror_local::queue::{Depth, Message, Queue, Queued, Sending, sqs_event};
use tempfile::TempDir;

const HOUR: i64 = 3_600_000;

fn open(dir: &TempDir) -> Queue {
    Queue::open(&dir.path().join("queue")).unwrap()
}

fn send(queue: &Queue, body: &str, now: i64) {
    let message = Message {
        group_id: body.into(),
        body: body.into(),
        attributes: [("sent".to_owned(), now.to_string())].into(),
    };
    queue.send(&message, body, now).unwrap();
}

fn bodies(batch: &[Queued]) -> Vec<&str> {
    batch.iter().map(|queued| &*queued.message.body).collect()
}

#[test]
fn a_repeat_is_dropped_for_five_minutes_even_after_the_first_was_handled() {
    let dir = TempDir::new().unwrap();
    let queue = open(&dir);
    send(&queue, "a", 0);
    let handled = queue.receive(10, 0).unwrap();
    queue.settle(&handled, |_| false, 0).unwrap();

    send(&open(&dir), "a", 299_999);
    assert!(queue.receive(10, HOUR).unwrap().is_empty());
    send(&queue, "a", 300_000);
    assert_eq!(bodies(&queue.receive(10, HOUR).unwrap()), ["a"]);
}

#[test]
fn a_batch_that_was_never_settled_comes_again() {
    let dir = TempDir::new().unwrap();
    send(&open(&dir), "a", 7);
    open(&dir).receive(10, 7).unwrap();

    let event = sqs_event(&open(&dir).receive(10, 7).unwrap()).unwrap();
    let record = &event.records[0];
    assert_eq!(record.body.as_deref(), Some("a"));
    assert_eq!(
        record.message_attributes["sent"].string_value.as_deref(),
        Some("7")
    );
}

#[test]
fn a_failing_message_holds_up_only_its_own_group() {
    let dir = TempDir::new().unwrap();
    let queue = open(&dir);
    send(&queue, "a", 0);
    let failed = queue.receive(10, HOUR).unwrap();
    queue.settle(&failed, |_| true, HOUR).unwrap();
    send(&queue, "a", HOUR);
    send(&queue, "b", HOUR);

    assert_eq!(bodies(&queue.receive(10, HOUR).unwrap()), ["b"]);
    assert_eq!(bodies(&queue.receive(10, 2 * HOUR).unwrap()), ["a", "b"]);
}

#[test]
fn the_fifth_failure_makes_a_dead_letter() {
    let dir = TempDir::new().unwrap();
    let queue = open(&dir);
    send(&queue, "a", 0);
    for now in (1..=5).map(|attempt| attempt * HOUR) {
        assert!(queue.dead_letter_after(0).unwrap().is_none());
        let batch = queue.receive(10, now).unwrap();
        assert_eq!(bodies(&batch), ["a"]);
        queue.settle(&batch, |_| true, now).unwrap();
    }
    assert!(queue.receive(10, 99 * HOUR).unwrap().is_empty());
    assert_eq!(
        queue.depth().unwrap(),
        Depth {
            waiting: 0,
            dead_letters: 1
        }
    );

    let letter = queue.dead_letter_after(0).unwrap().unwrap();
    queue.settle(&[letter], |_| false, 0).unwrap();
    assert_eq!(queue.depth().unwrap().dead_letters, 0);
}

#[test]
fn sends_that_share_a_write_are_each_stored_once_before_they_return() {
    let directory = tempfile::TempDir::new().unwrap();
    let path = directory.path().join("queue.sqlite");
    let queue = Queue::open(&path).unwrap();
    let send = |number: u32| {
        let id = (number / 2).to_string();
        let (group_id, body, attributes) = (id.clone(), id.clone(), Default::default());
        queue
            .send(
                &Message {
                    group_id,
                    body,
                    attributes,
                },
                &id,
                0,
            )
            .unwrap();
        let stored = Queue::open(&path).unwrap().receive(100, 0).unwrap();
        assert!(stored.iter().any(|queued| queued.message.body == id));
    };
    std::thread::scope(|threads| {
        for number in 0..40 {
            threads.spawn(move || send(number));
        }
    });
    assert_eq!(queue.depth().unwrap().waiting, 20);
}

#[test]
fn the_space_that_a_backlog_took_is_given_back() {
    let dir = TempDir::new().unwrap();
    let queue = open(&dir);
    let sending = |number: u32| Sending {
        message: Message {
            group_id: number.to_string(),
            body: "a".repeat(100_000),
            attributes: [].into(),
        },
        deduplication_id: number.to_string(),
        now: 0,
    };
    queue.send_all(&[0, 1, 2, 3, 4, 5, 5].map(sending)).unwrap();
    queue.compact().unwrap();
    let size = || dir.path().join("queue").metadata().unwrap().len();
    assert!(size() > 600_000);

    let batch = queue.receive(10, 0).unwrap();
    queue.settle(&batch[..5], |_| false, 0).unwrap();
    queue.shrink().unwrap();
    assert!(size() < 200_000, "{}", size());
    assert_eq!(queue.depth().unwrap().waiting, 1);
}

/// Sends a webhook as ingest does, and returns the time of receipt that the consumer is given.
fn receipt_of(queue: &Queue, body: &str, now: i64) -> i64 {
    let message = Message {
        group_id: body.into(),
        body: body.into(),
        attributes: [("received_at_ms".to_owned(), now.to_string())].into(),
    };
    queue.send(&message, body, now).unwrap();
    let batch = queue.receive(10, now).unwrap();
    queue.settle(&batch, |_| false, now).unwrap();
    batch[0].message.attributes["received_at_ms"]
        .parse()
        .unwrap()
}

#[test]
fn receipts_keep_their_order_unless_the_clock_is_set_back_by_hours() {
    let (dir, noon) = (TempDir::new().unwrap(), 1_800_000_000_000);
    let file = rusqlite::Connection::open(dir.path().join("queue")).unwrap();
    let frozen = include_str!("../../../../tests/frozen/format-3/clock/queue.sql");
    file.execute_batch(frozen).unwrap();

    assert_eq!(receipt_of(&open(&dir), "a", noon - HOUR), noon + 1);
    assert_eq!(receipt_of(&open(&dir), "b", noon - HOUR / 2), noon + 2);
    assert_eq!(receipt_of(&open(&dir), "c", noon + HOUR), noon + HOUR);
    assert_eq!(
        receipt_of(&open(&dir), "d", noon - 23 * HOUR),
        noon - 23 * HOUR
    );
}

#[test]
fn a_clock_that_is_set_back_holds_up_no_retry_and_no_repeat() {
    let dir = TempDir::new().unwrap();
    let queue = open(&dir);
    send(&queue, "a", 48 * HOUR);
    let batch = queue.receive(10, 48 * HOUR).unwrap();
    queue.settle(&batch, |_| true, 48 * HOUR).unwrap();
    assert!(queue.receive(10, 48 * HOUR).unwrap().is_empty());

    assert_eq!(bodies(&queue.receive(10, 24 * HOUR).unwrap()), ["a"]);
    send(&queue, "a", 24 * HOUR);
    assert_eq!(queue.depth().unwrap().waiting, 2);
}
