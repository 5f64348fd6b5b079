//! Reads names as people type them, and says what was meant when one is wrong.

/// Text that a person gave and that means nothing. The message names the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(pub String);

/// The candidate that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(typed, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Declares an enum whose variants have one public name each.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $type {
            $(#[serde(rename = $name)] $variant),+
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::InvalidInput;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $crate::names::by_name(stringify!($type), text, Self::ALL, Self::name)
            }
        }
    };
}
pub(crate) use named;

/// Finds a variant whatever the case, separator or grammatical number of its name.
pub(crate) fn by_name<T: Copy>(
    what: &str,
    text: &str,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<T, InvalidInput> {
    let typed = text.trim().to_lowercase().replace(['-', ' '], "_");
    let singular = |word: &str| word.replace("ies", "y").trim_end_matches('s').to_owned();
    if let Some(found) = all.iter().find(|v| singular(name(**v)) == singular(&typed)) {
        return Ok(*found);
    }
    let names: Vec<_> = all.iter().map(|variant| name(*variant)).collect();
    let hint = closest(&typed, names.iter().copied())
        .map(|guess| format!(" did you mean {guess}?"))
        .unwrap_or_default();
    Err(InvalidInput(format!(
        "unknown {} {text:?}:{hint} Choose from {}",
        what.to_lowercase(),
        names.join(", ")
    )))
}

/// Has serde store a type as the text that it displays and parses. The type also needs
/// `#[serde(into = "String", try_from = "String")]`.
#[macro_export]
macro_rules! stored_as_text {
    ($type:ident) => {
        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $type {
            type Error = $crate::InvalidInput;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    };
}
