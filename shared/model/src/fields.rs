//! Maps a vendor object to state fields.
//!
//! [`Fields`] picks values out of the object, and a converter such as [`text`] or [`number`] gives
//! each its stored form. The vendor's types are unreliable, so a value that makes no sense is left
//! out, and the other fields are still taken.

use serde_json::{Number, Value};

use crate::survey::members::{note_lookup, note_unknown_word};
use crate::{State, Time, ids, json};

/// Turns a vendor value, never null, into a state value. `None` if it makes no sense.
pub(crate) trait Convert: Fn(&Value) -> Option<Value> {}
impl<F: Fn(&Value) -> Option<Value>> Convert for F {}

/// Fields being gathered. In the result a null means "clear this field".
pub(crate) struct Fields<'a> {
    source: &'a Value,
    from_rest: bool,
    null_clears: bool,
    state: State,
}

impl<'a> Fields<'a> {
    /// From REST, where names are camelCase and null clears a field.
    pub(crate) fn of_rest(source: &'a Value) -> Self {
        Self {
            from_rest: true,
            ..Self::of_whole_event(source)
        }
    }

    /// From a webhook that carries the whole record, so that null clears a field.
    pub(crate) fn of_whole_event(source: &'a Value) -> Self {
        Self {
            null_clears: true,
            ..Self::of_event(source)
        }
    }

    /// From a webhook, where null is the same as absent.
    pub(crate) fn of_event(source: &'a Value) -> Self {
        Self {
            source,
            from_rest: false,
            null_clears: false,
            state: State::new(),
        }
    }

    /// Takes fields that have the same name at the source.
    pub(crate) fn copy(self, names: &[&str], convert: impl Convert) -> Self {
        names
            .iter()
            .fold(self, |fields, name| match fields.from_rest {
                true => fields.map(name, &camel_case(name), &convert),
                false => fields.map(name, name, &convert),
            })
    }

    /// Takes the value at a dotted path. A null on the way counts as a null at the end.
    pub(crate) fn map(self, name: &str, path: &str, convert: impl Convert) -> Self {
        let found = path
            .split('.')
            .try_fold(self.source, |value, step| match value {
                Value::Null => Some(value),
                _ => value.get(step),
            });
        let value = match found {
            Some(Value::Null) => self.null_clears.then_some(Value::Null),
            other => other.and_then(convert),
        };
        note_lookup(self.source, name, path, value.is_some());
        match value {
            Some(value) => self.set(name, value),
            None => self,
        }
    }

    pub(crate) fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.state.insert(name.to_owned(), value.into());
        self
    }

    pub(crate) fn done(self) -> State {
        self.state
    }

    /// The fields as a value nested inside a state, where there is nothing to clear.
    pub(crate) fn nested(mut self) -> Value {
        self.state.retain(|_, value| !value.is_null());
        self.state.into()
    }
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for word in words {
        camel.push_str(&word[..1].to_ascii_uppercase());
        camel.push_str(&word[1..]);
    }
    camel
}

/// The members of what should be a list.
pub(crate) fn members(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> Option<Value> {
    match value {
        Value::String(_) => Some(value.clone()),
        Value::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}

pub(crate) fn number(value: &Value) -> Option<Value> {
    match value {
        Value::Number(number) => json::canonical(number),
        Value::String(text) => json::canonical(&text.trim().parse::<Number>().ok()?),
        _ => None,
    }
}

pub(crate) fn flag(value: &Value) -> Option<Value> {
    let parsed = || value.as_str()?.trim().to_lowercase().parse().ok();
    value.as_bool().or_else(parsed).map(Value::Bool)
}

/// Whole seconds, because a webhook drops the fraction that REST gives for the same instant.
pub(crate) fn instant(value: &Value) -> Option<Value> {
    let time: Time = value.as_str()?.parse().ok()?;
    Some(time.in_whole_seconds().into())
}

pub(crate) fn uuid(value: &Value) -> Option<Value> {
    ids::uuid(value).map(Value::String)
}

/// For a field in which the vendor writes "no value" as null, `""` or `[]`, route by route.
pub(crate) fn unless_empty(convert: impl Convert) -> impl Convert {
    move |value: &Value| {
        let value = convert(value)?;
        let is_empty = value == "" || value.as_array().is_some_and(Vec::is_empty);
        Some(if is_empty { Value::Null } else { value })
    }
}

/// A list of objects, each cut down to the members that `pick` takes.
pub(crate) fn objects(pick: fn(Fields) -> Fields) -> impl Convert {
    let object = move |value: &Value| Some(pick(Fields::of_rest(value)).nested());
    move |value: &Value| as_it_came(&list_of(object)(value)?)
}

/// A value whose shape the vendor does not document, with its names in our style. A very large
/// one is cut, so that it does not cost the record its other fields.
pub(crate) fn as_it_came(value: &Value) -> Option<Value> {
    const MAX_BYTES: usize = 24 * 1024;
    unless_empty(|value: &Value| Some(json::storable(&in_our_style(value), MAX_BYTES)))(value)
}

fn in_our_style(value: &Value) -> Value {
    match value {
        Value::Array(members) => members.iter().map(in_our_style).collect(),
        Value::Object(members) => (members.iter())
            .filter(|(_, member)| !member.is_null())
            .map(|(name, member)| (snake_case(name), in_our_style(member)))
            .collect(),
        other => other.clone(),
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

pub(crate) fn list_of(convert: impl Convert) -> impl Convert {
    move |value: &Value| Some(value.as_array()?.iter().filter_map(&convert).collect())
}

/// Status words. Each entry is our word, then any other spellings of it, separated by spaces.
/// Letter case is ignored, and an unknown word is kept as it came.
pub(crate) fn words(known: &'static [&'static str]) -> impl Convert {
    move |value: &Value| {
        let word = value.as_str()?;
        let is_spelled = |entry: &&&str| {
            entry
                .split(' ')
                .any(|s| s.eq_ignore_ascii_case(word.trim()))
        };
        let ours = known
            .iter()
            .find(is_spelled)
            .and_then(|e| e.split(' ').next());
        if ours.is_none() {
            note_unknown_word(word);
        }
        Some(ours.unwrap_or(word).into())
    }
}
