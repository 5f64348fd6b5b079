//! `serve` and the commands on a machine whose clock jumps, by libfaketime.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::receiver::Receiver;
use crate::support::{Sandbox, assert_has, eventually, review, review_id};
use crate::vendor::Vendor;

const MINUTE: i64 = 60;
const DAY: i64 = 86_400;

/// The wall clock of every program that a sandbox runs. Their monotonic clock is left alone.
pub(crate) struct WallClock(PathBuf);

impl WallClock {
    pub(crate) fn of(sandbox: &mut Sandbox) -> Self {
        let clock = Self(sandbox.path("faketime"));
        clock.set_wrong_by(0);
        sandbox.env.extend([
            ("LD_PRELOAD", libfaketime().display().to_string()),
            ("FAKETIME_TIMESTAMP_FILE", clock.0.display().to_string()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
            ("FAKETIME_DISABLE_SHM", "1".into()),
        ]);
        clock
    }

    pub(crate) fn set_wrong_by(&self, seconds: i64) {
        let draft = self.0.with_extension("draft");
        fs::write(&draft, format!("{seconds:+}\n")).unwrap();
        fs::rename(draft, &self.0).unwrap();
    }
}

fn libfaketime() -> PathBuf {
    let of_each_architecture = fs::read_dir("/usr/lib")
        .unwrap()
        .map(|dir| dir.unwrap().path());
    let of_any = ["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(PathBuf::from);
    let mut files = (of_each_architecture.chain(of_any))
        .map(|dir| dir.join(Path::new("faketime/libfaketimeMT.so.1")));
    let found = files.find(|file| file.exists());
    found.expect("these tests need libfaketime: install the package faketime")
}

fn await_message(receiver: &Receiver, text: &str) {
    eventually(text, || {
        let taken = receiver.taken.lock().unwrap();
        taken
            .iter()
            .any(|(_, body)| body.contains(text))
            .then_some(())
    });
}

fn content_of_review(sandbox: &Sandbox) -> Value {
    sandbox.rows(&format!("get review {}", review_id(1)))[0]["state"]["content"].take()
}

#[test]
fn reads_and_alerts_go_on_after_the_clock_has_been_a_day_ahead() {
    let (mut sandbox, chat) = (Sandbox::new(), Receiver::start());
    let clock = WallClock::of(&mut sandbox);
    let vendor = Vendor::start(&mut sandbox, "reviews");
    let server = sandbox.serve().caught_up();
    sandbox.run(&format!(
        "destination add chat --type slack --url {}",
        chat.url
    ));

    clock.set_wrong_by(DAY);
    sandbox.deliver(&server, &[vendor.add_review(1, "Cold soup").1]);
    await_message(&chat, "Cold soup");

    clock.set_wrong_by(0);
    sandbox.deliver(&server, &[vendor.add_review(1, "Stale bread").1]);
    await_message(&chat, "Stale bread");
    sandbox.await_health();
}

#[test]
fn the_later_webhook_wins_after_the_clock_is_set_back() {
    let mut sandbox = Sandbox::new();
    let clock = WallClock::of(&mut sandbox);
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "First")]);

    clock.set_wrong_by(-10 * MINUTE);
    sandbox.deliver(&server, &[review(1, 4, "Second")]);
    assert_eq!(content_of_review(&sandbox), "Second");

    drop(server);
    clock.set_wrong_by(-20 * MINUTE);
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 3, "Third")]);
    assert_eq!(content_of_review(&sandbox), "Third");
    sandbox.run("replay --outcome applied");
    assert_eq!(content_of_review(&sandbox), "Third");

    clock.set_wrong_by(-DAY);
    sandbox.deliver(&server, &[review(1, 2, "Fourth")]);
    assert_eq!(content_of_review(&sandbox), "Fourth");
}

/// Leaves a paused destination with one change waiting. Returns a cursor from before that change.
fn leave_a_backlog(sandbox: &Sandbox, receiver: &Receiver) -> String {
    let server = sandbox.serve();
    sandbox.run(&format!("destination add app --url {}", receiver.url));
    sandbox.deliver(&server, &[review(1, 5, "Sent")]);
    await_message(receiver, "Sent");
    let cursor = sandbox.await_rows("changes --with-cursor", 1)[0]["cursor"].take();
    // The relay notes what it has sent before it stops.
    assert!(server.stop("TERM").success());
    sandbox.run("destination pause app");
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(2, 5, "Waiting")]);
    assert!(server.stop("TERM").success());
    cursor.as_str().unwrap().to_owned()
}

/// `serve` expires items as it starts, and does not stop before that is done.
fn serve_one_webhook(sandbox: &Sandbox) {
    let server = sandbox.serve();
    sandbox.post(&server, &[review(3, 5, "Meanwhile")]);
    assert!(server.stop("TERM").success());
}

#[test]
fn one_start_with_the_clock_32_days_ahead_loses_no_backlog() {
    let (mut sandbox, receiver) = (Sandbox::new(), Receiver::start());
    let clock = WallClock::of(&mut sandbox);
    let cursor = leave_a_backlog(&sandbox, &receiver);

    clock.set_wrong_by(32 * DAY);
    serve_one_webhook(&sandbox);
    clock.set_wrong_by(0);

    let server = sandbox.serve_with_web();
    let page = sandbox
        .api(&server, "reader")
        .get(&format!("/v1/changes?after={cursor}"));
    assert_eq!(page["data"][0]["id"], review_id(2));
    sandbox.run("destination resume app");
    await_message(&receiver, "Waiting");
    sandbox.await_health();
}

#[test]
fn what_a_clock_that_stays_wrong_has_expired_is_reported() {
    let (mut sandbox, receiver) = (Sandbox::new(), Receiver::start());
    let clock = WallClock::of(&mut sandbox);
    let cursor = leave_a_backlog(&sandbox, &receiver);

    clock.set_wrong_by(32 * DAY);
    serve_one_webhook(&sandbox);
    clock.set_wrong_by(33 * DAY + MINUTE);
    let server = sandbox.serve();
    eventually("the log to expire", || {
        (!sandbox.run("changes --format jsonl").contains("Waiting")).then_some(())
    });
    drop(server);
    clock.set_wrong_by(0);

    let server = sandbox.serve_with_web();
    let answer = sandbox
        .api(&server, "reader")
        .ask(&format!("/v1/changes?after={cursor}"));
    assert_eq!(answer.status, 410);
    assert_has(answer.body["detail"].as_str().unwrap(), "expired");
    sandbox.run("destination resume app");
    sandbox.await_problem("destination app missed messages");
}
