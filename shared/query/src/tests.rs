//! What depends on the time that is passed in, and each operator at its boundary. The command
//! line's tests cover the listings.

use mirror_model::{Kind, Time};
use serde_json::json;

use crate::{Columns, Condition, QueryError, parse_since, parse_until};

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

fn holds(condition: &str) -> Result<Option<bool>, QueryError> {
    let row = json!({ "rating": 2, "date": "2026-03-02T09:00:00Z", "content": "Cold\nsoup" });
    let columns = Columns::of_kinds(&[Kind::Review]);
    Condition::parse(condition, &columns, time("2026-03-03T10:00Z"))?
        .holds_for(row.as_object().unwrap())
}

#[test]
fn ages_and_days_count_from_the_given_time() {
    let now = time("2026-03-03T10:00Z");
    for (typed, since, until) in [
        ("90m", "2026-03-03T08:30Z", "2026-03-03T08:30Z"),
        ("1 month", "2026-02-03T10:00Z", "2026-02-03T10:00Z"),
        (" Today", "2026-03-03", "2026-03-04"),
        ("yesterday", "2026-03-02", "2026-03-03"),
        ("2026-01-31", "2026-01-31", "2026-02-01"),
    ] {
        assert_eq!(parse_since(typed, now).unwrap(), time(since), "{typed}");
        assert_eq!(parse_until(typed, now).unwrap(), time(until), "{typed}");
    }
}

#[test]
fn each_operator_holds_on_the_right_side_of_its_boundary() {
    for (operators, against_1_2_3) in [
        (&["=", "=="][..], [false, true, false]),
        (&["!=", "<>"], [true, false, true]),
        (&["<"], [false, false, true]),
        (&["<=", "=<"], [false, true, true]),
        (&[">"], [true, false, false]),
        (&[">=", "=>"], [true, true, false]),
    ] {
        for operator in operators {
            let found = [1, 2, 3].map(|value| holds(&format!("rating{operator}{value}")).unwrap());
            assert_eq!(found, against_1_2_3.map(Some), "{operator}");
        }
    }
}

#[test]
fn a_condition_reads_its_value_as_the_stored_type() {
    for (condition, expected) in [
        ("date=yesterday", Some(true)),
        ("date>1d", Some(false)),
        ("content~cold soup", Some(true)),
        ("title=", Some(true)),
        ("title!=", Some(false)),
        ("title!=x", Some(true)),
        ("title=x", None),
    ] {
        assert_eq!(holds(condition).unwrap(), expected, "{condition}");
    }
    assert!(matches!(holds("rating<"), Err(QueryError::NoValue(_))));
    assert!(matches!(holds("date<soon"), Err(QueryError::NotATime(..))));
}
