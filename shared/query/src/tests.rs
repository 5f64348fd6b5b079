//! What depends on the time that is passed in, and each operator at its boundary. The command
//! line's tests cover the listings.

use mirror_model::{Kind, Time};
use serde_json::{Value, json};

use crate::{
    Columns, Condition, Order, QueryError, StoreCard, Stores, column_type, parse_since, parse_until,
};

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

fn on_any_kind(condition: &str) -> Condition {
    Condition::parse(condition, &Columns::of_kinds(Kind::ALL), Time::MIN).unwrap()
}

fn is_met(condition: &str, stored: impl Into<Value>) -> bool {
    let condition = on_any_kind(condition);
    let row = [(condition.field.to_owned(), stored.into())];
    condition.holds_for(&row.into_iter().collect()).unwrap() == Some(true)
}

#[test]
fn a_search_ignores_case_accents_and_the_shape_of_quotes_in_any_script() {
    for (one, other) in [
        ("won't", "Won’t"),
        ("won´t", "WON'T"),
        ("a \"good\" one", "a „good“ one"),
        ("crème", "cre\u{300}me"),
        ("creme brulee", "CRÈME\u{A0}\nBRÛLÉE"),
        ("strasse", "Straße"),
        ("soren lukasz", "Søren Łukasz"),
        ("isik", "IŞIK"),
        ("isik", "Işık"),
        ("istanbul", "İstanbul"),
        ("nguyen duc", "Nguyễn Đức"),
        ("οδος", "ΟΔΌΣ"),
        ("елка", "Ёлка"),
        ("محمد", "مُحَمَّـد"),
        ("שלום", "\u{200F}שָׁלוֹם"),
        ("ラーメン 5", "ﾗｰﾒﾝ　５"),
        ("كيك يخ زده ٢", "کیک یخ زده ۲"),
        ("قهوه", "قهوة"),
        ("anne-marie", "Anne\u{2011}Marie"),
        ("i ❤ it", "I ❤\u{FE0F} it"),
    ] {
        for (typed, stored) in [(one, other), (other, one)] {
            let within = format!("So {stored}!");
            assert!(is_met(&format!("content~{typed}"), within), "{typed}");
            assert!(is_met(&format!("author_name={typed}"), stored), "{typed}");
        }
    }
    for (typed, stored) in [
        ("하", "한"),
        ("कम", "काम"),
        ("cream", "crème"),
        ("パン", "ハンバーグ"),
        ("かき", "かぎ"),
        ("ขาว", "ข่าว"),
        ("सच", "स्च"),
        ("мои", "мой"),
    ] {
        assert!(!is_met(&format!("content~{typed}"), stored), "{typed}");
    }
}

#[test]
fn a_search_is_its_words_and_its_quoted_phrases() {
    for (typed, terms) in [
        (" Coffee,　RUDE! ", &["coffee", "rude"][..]),
        ("rude “cold  coffee”", &["rude", "cold coffee"]),
        ("won’t :)", &["won't", ":)"]),
        ("\"\" ", &[]),
    ] {
        assert_eq!(crate::text::search_terms(typed), terms, "{typed}");
    }
}

#[test]
fn a_code_is_text_and_an_id_is_ordered_as_a_number() {
    assert!(is_met("postal_code=01067", "01067"));
    assert!(!is_met("postal_code=1067", "01067"));
    assert!(!is_met("store_id=007", "7"));
    assert!(is_met("postal_code<2", "10115"));
    assert!(is_met("site_id>9", "10"));
    assert!(is_met("latitude>9.5", 48.137));
    assert!(is_met("year_of_incorporation>999", "1998"));
    assert!(is_met("last_update=2026-03-02", "2026-03-02T09:00:00Z"));
    assert!(is_met("period>=2026-03", "2026-03-02"));
}

#[test]
fn a_value_of_the_wrong_type_is_refused_before_any_row_is_read() {
    for wrong in ["latitude>north", "responded=maybe", "period<soon"] {
        assert!(on_any_kind(wrong).check_type().is_err(), "{wrong}");
    }
    for right in ["latitude=", "rating~.", "responded=No", "postal_code=x"] {
        assert!(on_any_kind(right).check_type().is_ok(), "{right}");
    }
}

#[test]
fn a_name_has_one_type_in_every_kind() {
    for kind in Kind::ALL {
        for name in kind.fields() {
            assert_eq!(column_type(name), kind.field_type(name), "{kind}.{name}");
        }
    }
}

#[test]
fn rows_sort_by_type_with_missing_values_last() {
    let rows = json!([
        { "id": "10", "name": "Zoo", "latitude": 9.5 },
        { "id": "9", "name": "école" },
        { "id": "100", "name": "Farm", "latitude": 48 },
        { "id": "11", "name": "farm", "latitude": -3 },
    ]);
    let columns = Columns::of_kinds(&[Kind::Location]);
    for (typed, expected) in [
        ("id", ["9", "10", "11", "100"]),
        ("latitude", ["11", "10", "100", "9"]),
        ("-latitude", ["100", "10", "11", "9"]),
        ("Name:desc, id asc,", ["10", "11", "100", "9"]),
    ] {
        let order = Order::parse(typed, &columns).unwrap();
        let mut rows = rows.as_array().unwrap().clone();
        rows.sort_by_key(|row| order.key(row.as_object().unwrap()));
        let ids = Vec::from_iter(rows.iter().map(|row| &row["id"]));
        assert_eq!(ids, expected, "{typed}");
    }
    let sideways = Order::parse("id:up", &columns);
    assert!(matches!(sideways, Err(QueryError::NotADirection(_))));
}

#[test]
fn stores_that_share_a_name_are_told_apart_by_city_or_else_by_code_or_else_by_id() {
    let cases = [
        ("Corner Cafe", "Leeds", "A", "Corner Cafe (Leeds)"),
        ("Corner Café", "York", "B", "Corner Café (B)"),
        ("Corner Cafe", "york", "C", "Corner Cafe (C)"),
        ("corner cafe", "York", "", "corner cafe (id 4)"),
        ("Deli", "York", "A", "Deli"),
    ];
    let ids = ["1", "2", "3", "4", "5"].map(|id| id.parse().unwrap());
    let mut stores = Stores::default();
    for (id, (name, city, code, _)) in ids.into_iter().zip(cases) {
        let [name, city, code] = [name, city, code].map(|text| Some(text.to_owned()));
        stores.cards.insert(
            id,
            StoreCard {
                name,
                city,
                code,
                ..StoreCard::default()
            },
        );
    }
    for (id, (name, .., label)) in ids.into_iter().zip(cases) {
        assert_eq!(stores.namesakes().label(id, name), label);
    }
}
