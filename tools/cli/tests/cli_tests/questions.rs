//! Listings as people ask for them: searched, sorted, and explained when they come up empty.

use serde_json::Value;

use crate::support::*;

fn numbers(rows: &[Value]) -> Vec<u32> {
    let number = |row: &Value| row["id"].as_str().unwrap()[24..].parse().unwrap();
    rows.iter().map(number).collect()
}

#[test]
fn a_search_finds_what_was_typed_otherwise_and_says_what_it_left_out() {
    let sandbox = Sandbox::new();
    let undated =
        |number, rating| review(number, rating, "Undated.").replace("\"date\"", "\"day\"");
    let reviews = [
        review(1, 4, "Old."),
        review(2, 4, "Old."),
        review(20, 1, "I won’t be back.").replace("Sam Sample", "Zoe\u{308} O’Neil"),
        undated(21, 1),
        undated(22, 5),
    ];
    sandbox.deliver(&sandbox.serve(), &reviews);
    for condition in ["content~won't", "author_name~zoë o'neil"] {
        let found = sandbox.rows(&format!("list review --where \"{condition}\""));
        assert_eq!(numbers(&found), [20], "{condition}");
    }

    for (flags, left_out) in [
        ("--since 2026-03-10", "no date: 2 records"),
        (
            "--since 2026-03-10 --location 7001 --where 'rating<2'",
            "no date: 1 record.",
        ),
        ("--until 2026-03-10", "no date: 2 records"),
    ] {
        assert_has(&sandbox.run(&format!("list review {flags} 2>&1")), left_out);
    }
    assert_eq!(
        numbers(&sandbox.rows("list review --since 2026-03-10")),
        [20]
    );

    let remarks = sandbox.run("list review --where type=reveiw 2>&1");
    assert_has(
        &remarks,
        "No type matches. The records have: Review (5). Did you mean Review?",
    );
    // The word exists, so it is not why nothing was found.
    let remarks = sandbox.run("list review --where type=review --where rating=2 2>&1");
    assert_eq!(remarks, "No review records found.\n");
}

#[test]
fn a_sort_comes_before_the_limit_and_may_use_a_column_that_is_not_shown() {
    let sandbox = Sandbox::new();
    let ratings = [3, 5, 1, 5, 2, 4];
    let reviews = (1..)
        .zip(ratings)
        .map(|(number, rating)| review(number, rating, "Fine."));
    sandbox.deliver(&sandbox.serve(), &Vec::from_iter(reviews));
    for (words, expected) in [
        ("list review --sort rating", &[3, 5, 1, 6, 4, 2][..]),
        (
            "list review --sort -rating,date --limit 2 --columns id",
            &[2, 4],
        ),
        ("list review --sort rating:desc --limit 0", &[]),
        ("changes --sort -id --limit 1", &[6]),
    ] {
        assert_eq!(numbers(&sandbox.rows(words)), expected, "{words}");
    }
    for (words, cause) in [
        ("list review --sort ratng", "did you mean rating?"),
        ("changes --follow --sort id", "cannot be used with"),
        ("changes --follow --format xlsx", "cannot be followed"),
        ("sync --format xlsx", "not a table"),
    ] {
        assert_has(
            &sandbox.refused(&format!("listings-mirror {words} --data-dir mirror")),
            cause,
        );
    }
}
