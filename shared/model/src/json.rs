//! JSON as the vendor may send it, made into JSON that DynamoDB and EventBridge will take.

use std::collections::BTreeMap;
use std::iter::successors;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

/// DynamoDB allows 32 levels, and a note starts two levels down.
const MAX_DEPTH: usize = 24;
const MAX_KEY_BYTES: usize = 255;
/// When a map is cut down, a member gets at least this many bytes. Keeping some members whole is of
/// more use than keeping a few bytes of each.
const MIN_SHARE: usize = 64;
const CUT_MARK: char = '…';

/// How many lists and maps are built from one text. Each takes up to a hundred times its length
/// in memory. A real webhook has about ten, and a real response about ten thousand.
const MAX_CONTAINERS_IN_WEBHOOK: usize = 500;
const MAX_CONTAINERS: usize = 50_000;

/// Parses JSON, losing only the value when one is beyond `serde_json`: half a surrogate pair, a
/// number out of range, or very deep nesting. Lists and maps past a bound on their number are
/// kept as text, which bounds the memory that the result takes.
pub fn parse(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    parse_within(bytes, MAX_CONTAINERS)
}

/// Like [`parse`], with a tighter bound, since a webhook is copied several times on its way.
pub fn parse_webhook(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    parse_within(bytes, MAX_CONTAINERS_IN_WEBHOOK)
}

fn parse_within(bytes: &[u8], containers: usize) -> Result<Value, serde_json::Error> {
    let text = String::from_utf8_lossy(bytes);
    if containers_in(&text) <= containers
        && let Ok(value) = serde_json::from_str(&text)
    {
        return Ok(value);
    }
    serde_json::from_str(&text).map(|raw| salvage(raw, MAX_DEPTH, containers))
}

/// An upper bound, since brackets inside strings are counted too.
fn containers_in(json: &str) -> usize {
    if json.starts_with('"') {
        return 0;
    }
    json.bytes().filter(|b| matches!(b, b'{' | b'[')).count()
}

/// Builds at most `containers` lists and maps, at most `depth` deep.
fn salvage(raw: &RawValue, depth: usize, containers: usize) -> Value {
    let text = raw.get();
    let value = match text.as_bytes().first() {
        Some(b'{' | b'[') if depth == 0 || containers == 0 => return text.into(),
        Some(b'{') => serde_json::from_str::<BTreeMap<LossyText, &RawValue>>(text).map(|members| {
            let (keys, members): (Vec<_>, Vec<_>) = members.into_iter().unzip();
            let values = salvage_members(&members, depth - 1, containers - 1);
            keys.into_iter().map(|key| key.0).zip(values).collect()
        }),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(text)
            .map(|members| salvage_members(&members, depth - 1, containers - 1).into()),
        Some(b'"') => serde_json::from_str(text).map(|LossyText(text)| text.into()),
        _ => serde_json::from_str(text),
    };
    value.unwrap_or_else(|_| text.into())
}

/// The smallest members are served first, so that one huge member leaves those beside it whole.
fn salvage_members(members: &[&RawValue], depth: usize, mut containers: usize) -> Vec<Value> {
    let needs = members.iter().map(|member| containers_in(member.get()));
    let mut by_need: Vec<(usize, usize)> = needs.zip(0..).collect();
    by_need.sort_unstable();
    let mut values = vec![Value::Null; members.len()];
    for (served, (need, index)) in by_need.into_iter().enumerate() {
        let share = containers.div_ceil(members.len() - served).min(need);
        containers -= share;
        values[index] = salvage(members[index], depth, share);
    }
    values
}

/// Whether AWS takes this JSON text as it is. The text is checked without being built in memory.
pub fn is_storable(json: &str) -> bool {
    serde_json::from_str(json).is_ok_and(|raw| is_acceptable(raw, MAX_DEPTH))
}

fn is_acceptable(raw: &RawValue, depth: usize) -> bool {
    let (text, inner) = (raw.get(), |member| is_acceptable(member, depth - 1));
    match text.as_bytes().first() {
        Some(b'{' | b'[') if depth == 0 => false,
        Some(b'{') => serde_json::from_str::<BTreeMap<String, &RawValue>>(text).is_ok_and(|map| {
            let is_key = |key: &String| (1..=MAX_KEY_BYTES).contains(&key.len());
            map.keys().all(is_key) && map.into_values().all(inner)
        }),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(text)
            .is_ok_and(|members| members.into_iter().all(inner)),
        _ => serde_json::from_str(text).is_ok_and(|value| same(&value, &acceptable(&value, 0))),
    }
}

/// A string in which what is not Unicode has been replaced.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct LossyText(String);

impl<'de> Deserialize<'de> for LossyText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Self::default())
    }
}

impl Visitor<'_> for LossyText {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(String::from_utf8_lossy(bytes).into()))
    }
}

/// A copy that AWS accepts and gives back unchanged, cut down to `max_bytes` of JSON.
pub fn storable(value: &Value, max_bytes: usize) -> Value {
    fitted(acceptable(value, MAX_DEPTH), max_bytes).unwrap_or_default()
}

/// Equality that takes `5.0` for `5`.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

pub(crate) fn size(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |bytes| bytes.len())
}

fn acceptable(value: &Value, depth: usize) -> Value {
    let inner = |member| acceptable(member, depth - 1);
    match value {
        Value::Array(_) | Value::Object(_) if depth == 0 => value.to_string().into(),
        Value::Array(members) => members.iter().map(inner).collect(),
        Value::Object(members) => (members.iter())
            .filter(|(key, _)| !key.is_empty())
            .map(|(key, member)| (cut(key, MAX_KEY_BYTES), inner(member)))
            .collect(),
        Value::Number(number) => canonical(number).unwrap_or_else(|| number.to_string().into()),
        Value::String(_) | Value::Bool(_) | Value::Null => value.clone(),
    }
}

/// As much of `value` as fits in `room` bytes. A list loses its end, and a map's largest members
/// are cut first, so that one huge value leaves the ids and texts beside it whole.
fn fitted(value: Value, room: usize) -> Option<Value> {
    if size(&value) <= room {
        return Some(value);
    }
    // Two brackets, less the comma that the last member does not need.
    let mut left = room.checked_sub(2)? + 1;
    match value {
        Value::String(text) => {
            let lengths = successors(Some(room), |bytes| (*bytes > 0).then(|| bytes * 2 / 3));
            let mut cuts = lengths.map(|bytes| Value::from(cut(&text, bytes)));
            cuts.find(|text| size(text) <= room)
        }
        Value::Array(members) => {
            let fit = |member| {
                let member = fitted(member, left.checked_sub(1)?)?;
                left -= size(&member) + 1;
                Some(member)
            };
            Some(members.into_iter().map_while(fit).collect())
        }
        Value::Object(members) => {
            let mut members = Vec::from_iter(members);
            members.sort_by_cached_key(size);
            let sharers = (1..=members.len()).rev();
            let fit = |((key, member), sharers): ((String, Value), usize)| {
                let (share, label) = ((left / sharers).max(left.min(MIN_SHARE)), size(&key) + 2);
                let member = fitted(member, share.checked_sub(label)?)?;
                left -= label + size(&member);
                Some((key, member))
            };
            Some(members.into_iter().zip(sharers).filter_map(fit).collect())
        }
        _ => None,
    }
}

/// DynamoDB gives `5.0` back as `5`, so whole numbers are integers from the start. `None` for a
/// number that DynamoDB or the bus would refuse or round.
pub(crate) fn canonical(number: &Number) -> Option<Value> {
    if number.is_i64() {
        return Some(number.clone().into());
    }
    let float = number.as_f64()?;
    match float.abs() {
        9e15.. => None,
        _ if float.fract() == 0.0 => Some((float as i64).into()),
        1e-20.. => Some(float.into()),
        _ => None,
    }
}

/// At most `max_bytes` of `text`, marked when something was left out.
pub fn cut(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let kept = text.floor_char_boundary(max_bytes.saturating_sub(CUT_MARK.len_utf8()));
    format!("{}{CUT_MARK}", &text[..kept])
}
