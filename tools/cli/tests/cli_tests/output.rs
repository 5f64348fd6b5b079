//! What is printed, and where it goes.

use serde_json::Value;

use crate::support::*;

const HOSTILE: &str = "Très \"bon\", 寿司\n\u{1b}[2J\u{9b}1m\u{202e}done";

#[test]
fn csv_keeps_accents_and_keeps_formulas_as_text() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let texts = ["=1+1", " +SUM(A1)", "-2+3", "@cmd", HOSTILE];
    let reviews: Vec<_> = (1..)
        .zip(texts)
        .map(|(number, text)| review(number, 3, text))
        .collect();
    sandbox.deliver(&server, &reviews);

    let sheet = sandbox.run("list review --columns rating,content --format csv");
    assert!(sheet.starts_with("\u{FEFF}rating,content\r\n"));
    let rows = csv::Reader::from_reader(sheet.as_bytes()).into_records();
    let cells: Vec<_> = rows.map(|row| row.unwrap()[1].to_owned()).collect();
    assert_eq!(
        cells[0],
        "Très \"bon\", 寿司\n\u{FFFD}[2J\u{FFFD}1m\u{202e}done"
    );
    assert!(
        cells[1..].iter().all(|cell| cell.starts_with('\'')),
        "{cells:?}"
    );
    assert_eq!(cells[4], "'=1+1");
    assert_has(
        &sandbox.run("list review --columns rating,content --format csv --delimiter ';'"),
        "3;'@cmd",
    );
}

#[test]
fn a_review_cannot_command_the_terminal_or_overflow_it() {
    let mut sandbox = Sandbox::new();
    let server = sandbox.serve();
    let text = HOSTILE.repeat(20);
    sandbox.deliver(&server, &[review(1, 3, "First."), review(1, 3, &text)]);
    let id = review_id(1);
    for words in [
        "list review",
        &format!("get review {id}"),
        &format!("explain review {id}"),
        "export",
        "changes --format json",
        "deliveries --columns body",
    ] {
        assert!(
            !sandbox
                .run(words)
                .contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{words}"
        );
    }
    let listed: Value = serde_json::from_str(&sandbox.run("list review --format json")).unwrap();
    assert_eq!(listed[0]["state"]["content"], text);

    for width in [20, 80, 120] {
        sandbox.env.insert("COLUMNS", width.to_string());
        let table = sandbox.run("list review --columns content,id");
        assert_eq!(table.lines().count(), 2);
        assert!(
            table
                .lines()
                .all(|line| console::measure_text_width(line) <= width),
            "{table}"
        );
        assert_eq!(table.contains(&id), width >= 80);
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_cuts_no_work_short() {
    let reviews: Vec<_> = (1..=12)
        .map(|number| review(number, 3, &"Long. ".repeat(2000)))
        .collect();
    let sandbox = Sandbox::stopped_after(&reviews);

    for words in [
        "list review",
        "list review --format csv",
        "export",
        "deliveries --format json",
        "changes --follow",
        "status",
        "changes --republish --since 1d --format jsonl",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.shell(&format!("listings-mirror {words} --data-dir mirror"));
        let output = command.stdout(writer).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success() && !stderr.contains("pipe"),
            "{words}: {stderr}"
        );
    }
    assert_eq!(sandbox.published().len(), 24);
}

#[test]
fn follow_prints_each_change_once_across_a_restart() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "Before.")]);
    let follower =
        sandbox.spawn("listings-mirror changes --follow --format jsonl --data-dir mirror");
    for round in 1..=3 {
        sandbox.post(
            &server,
            &[
                review(1, round, "Edited."),
                review(u32::from(round) + 1, 4, "New."),
            ],
        );
        let expected = 1 + 2 * usize::from(round);
        eventually("the follower", || {
            (json_lines(&follower.stdout()).len() >= expected).then_some(())
        });
        drop(server);
        server = sandbox.serve();
    }
    assert_eq!(json_lines(&follower.stdout()), sandbox.rows("changes"));
}

#[test]
fn listings_go_past_one_page() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let reviews: Vec<_> = (1..=205).map(|number| review(number, 3, "Fine.")).collect();
    sandbox.post(&server, &reviews);
    eventually("the last review", || {
        server
            .stdout()
            .matches(r#""outcome":"applied""#)
            .nth(204)
            .map(drop)
    });
    for words in ["list review", "export", "changes", "deliveries"] {
        let table = sandbox.run(&format!("{words} --format table --columns id"));
        assert_eq!(
            table
                .lines()
                .collect::<std::collections::BTreeSet<_>>()
                .len(),
            206,
            "{words}"
        );
    }
}
