//! `demo` exits 0 only if the mirror ends up correct.

use std::process::{Command, Output};

fn demo(arguments: &[&str]) -> (Output, String) {
    let elsewhere = tempfile::tempdir().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_listings-mirror"))
        .arg("demo")
        .args(arguments)
        .current_dir(&elsewhere)
        .env_clear()
        .output()
        .unwrap();
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
    let text = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
    (output, text)
}

/// The row `total` has sent, lost, recovered, wrong with webhooks alone, and wrong in the mirror.
/// The row `wrong` has the receiver's wrong records without the mirror, and with it.
fn figures<const N: usize>(text: &str, row: &str) -> [u64; N] {
    let line = text.lines().find_map(|line| line.trim().strip_prefix(row));
    let cells = line
        .expect(text)
        .split_whitespace()
        .map(|cell| cell.parse().unwrap());
    Vec::from_iter(cells).try_into().unwrap()
}

#[test]
fn demo_recovers_what_webhooks_alone_would_miss() {
    let (output, text) = demo(&[]);

    assert!(output.status.success(), "{text}");
    let [sent, lost, recovered, wrong_without_rest, wrong] = figures(&text, "total ");
    assert!((20..40).contains(&(lost * 100 / sent)), "{text}");
    assert!(
        recovered > 0 && wrong_without_rest > 0 && wrong == 0,
        "{text}"
    );
    assert!(text.contains("-star review"), "{text}");
    assert!(text.contains("; 0 refused with 429"), "{text}");

    let [direct, mirrored] = figures(&text, "wrong ");
    assert!(mirrored * 2 < direct, "{text}");
    assert_eq!(figures(&text, "the mirror's fault "), [0], "{text}");
}

#[test]
fn demo_passes_with_every_webhook_lost() {
    let (output, text) = demo(&["--locations", "3", "--drop", "1", "--seed", "7"]);

    assert!(output.status.success(), "{text}");
    let [sent, lost, ..] = figures::<5>(&text, "total ");
    assert!(sent > 0 && lost == sent, "{text}");
    let ([records, _], [direct, mirrored]) = (figures(&text, "in all "), figures(&text, "wrong "));
    assert!(direct == records && mirrored < records / 2, "{text}");
}

#[test]
fn demo_passes_on_every_webhook_when_none_is_lost() {
    let (output, text) = demo(&["--locations", "3", "--drop", "0"]);

    assert!(output.status.success(), "{text}");
    let ([records, _], [_, mirrored]) = (figures(&text, "in all "), figures(&text, "wrong "));
    assert!(records > 0 && mirrored == 0, "{text}");
}

#[test]
fn demo_fails_when_the_mirror_is_wrong() {
    let (output, text) = demo(&["--locations", "3", "--no-reconcile"]);

    assert_eq!(output.status.code(), Some(1), "{text}");
    assert!(
        text.contains("the mirror and the vendor disagree"),
        "{text}"
    );
    // The real consumer, on its own, does no better than the figure given for webhooks alone.
    let [.., wrong_without_rest, wrong] = figures::<5>(&text, "total ");
    assert!((1..=wrong).contains(&wrong_without_rest), "{text}");
    // With no reads there is nothing to rebuild an event from.
    let [direct, mirrored] = figures(&text, "wrong ");
    assert!(mirrored == direct && direct > 0, "{text}");
}

#[test]
fn demo_explains_a_share_given_as_a_percentage() {
    let (output, text) = demo(&["--drop", "30"]);

    assert_eq!(output.status.code(), Some(2));
    assert!(text.contains("such as 0.3 for 30%"), "{text}");
}
