//! Reads names as people type them, and says what was meant when one is wrong.

use strum::VariantArray;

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

/// Finds a variant whatever the case, separator or grammatical number of its name.
pub(crate) fn by_name<T>(what: &str, text: &str) -> Result<T, InvalidInput>
where
    T: VariantArray + Copy + Into<&'static str>,
{
    let typed = text.trim().to_lowercase().replace(['-', ' '], "_");
    let singular = |word: &str| word.replace("ies", "y").trim_end_matches('s').to_owned();
    if let Some(found) = T::VARIANTS
        .iter()
        .find(|&&v| singular(v.into()) == singular(&typed))
    {
        return Ok(*found);
    }
    let names: Vec<_> = T::VARIANTS.iter().map(|&variant| variant.into()).collect();
    let hint = closest(&typed, names.iter().copied())
        .map(|guess| format!(" did you mean {guess}?"))
        .unwrap_or_default();
    Err(InvalidInput(format!(
        "unknown {what} {text:?}:{hint} Choose from {}",
        names.join(", ")
    )))
}
