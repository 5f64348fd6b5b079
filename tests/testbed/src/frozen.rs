//! What each release stored and printed, as committed in `tests/frozen`.

use std::path::{Path, PathBuf};

use serde_json::Value;

pub fn path(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../frozen");
    directory.join(name)
}

pub fn lines(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(path(name)).expect("the file is in the checkout");
    let line = |line| serde_json::from_str(line).expect("each line is JSON");
    text.lines().map(line).collect()
}

/// The items of one table. They hold no set or binary, so plain JSON says all.
pub fn format_1_items(table: &str) -> Vec<Value> {
    lines(&format!("format-1/tables/{table}.jsonl"))
}

/// The paths in `old` whose values `new` has lost or changed. It may have gained members, and
/// `"*"` stands for any value.
pub fn losses(old: &Value, new: &Value) -> Vec<String> {
    let within = |name: &dyn std::fmt::Display, old, new: Option<&Value>| {
        let paths = new.map_or(vec![String::new()], |new| losses(old, new));
        Vec::from_iter(paths.iter().map(|path| format!("/{name}{path}")))
    };
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => (old.iter())
            .flat_map(|(name, old)| within(name, old, new.get(name)))
            .collect(),
        (Value::Array(old), Value::Array(new)) => (0..old.len())
            .flat_map(|index| within(&index, &old[index], new.get(index)))
            .collect(),
        _ if old == new || old == "*" => Vec::new(),
        _ => vec![String::new()],
    }
}
