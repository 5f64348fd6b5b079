//! JSON that a parser, DynamoDB or the bus would refuse or alter.

use mirror_model::json::{cut, parse, same, storable};
use serde_json::{Value, json};

fn depth(value: &Value) -> usize {
    value.get(0).map_or(0, |inner| 1 + depth(inner))
}

#[test]
fn a_value_beyond_the_parser_costs_only_itself() {
    let parsed = parse(br#"{"a":[1e999,true],"\ud83d":"x\ud83d","c":{"d":2}}"#).unwrap();
    assert_eq!(parsed["a"], json!(["1e999", true]));
    assert_eq!(parsed["c"], json!({ "d": 2 }));
    let (name, text) = parsed.as_object().unwrap().iter().next_back().unwrap();
    assert!(name.starts_with('\u{fffd}'));
    assert!(text.as_str().unwrap().starts_with("x\u{fffd}"));
    assert!(parse(b"{").is_err());
}

#[test]
fn what_is_nested_too_deep_becomes_text() {
    let nested = |levels| format!("{}1{}", "[".repeat(levels), "]".repeat(levels));
    assert_eq!(depth(&parse(nested(5000).as_bytes()).unwrap()), 24);
    let forty = parse(nested(40).as_bytes()).unwrap();
    assert_eq!((depth(&forty), depth(&storable(&forty, 1000))), (40, 24));
}

#[test]
fn numbers_and_keys_are_stored_as_dynamodb_gives_them_back() {
    let value = json!({ "": 1, "n": [5.0, -0.5, i64::MAX, u64::MAX, 1e200, 1e-200] });
    let numbers = json!([5, -0.5, i64::MAX, u64::MAX.to_string(), "1e+200", "1e-200"]);
    assert_eq!(storable(&value, 1000), json!({ "n": numbers }));
}

#[test]
fn the_largest_members_are_cut_first() {
    let value = json!({ "long": "\n".repeat(500), "list": vec![123; 500], "short": "kept whole" });
    let stored = storable(&value, 300);
    assert_eq!(stored["short"], "kept whole");
    assert!(stored["long"].as_str().unwrap().ends_with("\n…"));
    assert_eq!(stored["list"][20], 123);
    assert!(stored.to_string().len() <= 300);
}

#[test]
fn a_value_is_cut_to_its_limit_and_no_further() {
    let (list, map) = (json!([1, 2, 3, 4]), json!({ "a": 1, "b": 2, "c": 3 }));
    assert_eq!(storable(&list, 7), json!([1, 2, 3]));
    assert_eq!(storable(&list, 6), json!([1, 2]));
    assert_eq!(storable(&map, 13), json!({ "a": 1, "b": 2 }));
    assert_eq!(storable(&map, 12), json!({ "a": 1 }));
    let escaped = storable(&json!("\n".repeat(500)), 300).to_string();
    assert!((200..=300).contains(&escaped.len()), "{escaped}");

    let twins = storable(&json!({ "a": vec![1; 500], "b": vec![1; 500] }), 413);
    let length = |name| twins[name].as_array().unwrap().len();
    assert_eq!((length("a"), length("b")), (100, 100));
}

#[test]
fn text_is_cut_between_characters_and_marked() {
    assert_eq!(cut("crème", 6), "crème");
    assert_eq!(cut("crèmes!", 6), "cr…");
}

#[test]
fn sameness_overlooks_only_how_a_number_is_written() {
    let value = json!({ "a": [5, "x"] });
    assert!(same(&value, &json!({ "a": [5.0, "x"] })));
    for other in [
        json!({ "a": [6, "x"] }),
        json!({ "a": [5, "y"] }),
        json!({ "a": [5] }),
        json!({ "b": [5, "x"] }),
        json!({ "a": [5, "x"], "b": 1 }),
    ] {
        assert!(!same(&value, &other), "{other}");
    }
}

fn containers(value: &Value) -> usize {
    match value {
        Value::Array(members) => 1 + members.iter().map(containers).sum::<usize>(),
        Value::Object(members) => 1 + members.values().map(containers).sum::<usize>(),
        _ => 0,
    }
}

#[test]
fn a_text_crowded_with_small_objects_is_built_only_in_part_and_keeps_what_is_beside_them() {
    let crowd = vec![json!({ "a": 0 }); 60_000];
    let nested = vec![vec![json!({ "a": 0 }); 300]; 200];
    let body =
        json!({ "a": crowd, "b": nested, "data": { "interaction": { "id": "[[" } } }).to_string();
    let webhook = mirror_model::json::parse_webhook(body.as_bytes()).unwrap();
    let response = mirror_model::json::parse(body.as_bytes()).unwrap();
    for (parsed, most) in [(webhook, 500), (response, 50_000)] {
        assert!((most / 2..=most).contains(&containers(&parsed)));
        assert_eq!(parsed["data"]["interaction"]["id"], "[[");
        assert_eq!(parsed["a"][59_999], r#"{"a":0}"#);
    }
}
