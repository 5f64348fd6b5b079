//! The words that a field turns out to have, for when a search of it finds nothing.
//!
//! Someone who asks for `status=failed` cannot know that the word is `incomplete`. The words come
//! from the rows that the search read anyway, so they include those that the vendor never listed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mirror_model::{State, closest};

use crate::condition::Condition;
use crate::text::fold;

/// A field with more values than this, or longer ones, holds free text and not words.
const MOST_WORDS: usize = 200;
const LONGEST_WORD: usize = 40;

#[derive(Debug)]
pub struct Vocabulary<'a> {
    condition: &'a Condition,
    sought: &'a str,
    counts: BTreeMap<String, u64>,
}

impl<'a> Vocabulary<'a> {
    /// `None` unless the condition searches a field of text.
    pub(crate) fn of(condition: &'a Condition) -> Option<Self> {
        Some(Self {
            condition,
            sought: condition.text_sought()?,
            counts: BTreeMap::new(),
        })
    }

    /// Counts the row's word. Returns false once the words are not worth telling: the one that was
    /// sought is among them, or the field holds free text.
    pub(crate) fn note(&mut self, row: &State) -> bool {
        let stored = row.get(self.field()).and_then(|value| value.as_str());
        let Some(word) = stored.filter(|word| !word.is_empty()) else {
            return true;
        };
        *self.counts.entry(word.to_owned()).or_default() += 1;
        self.counts.len() <= MOST_WORDS
            && word.chars().count() <= LONGEST_WORD
            && matches!(self.condition.holds_for(row), Ok(Some(false)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn field(&self) -> &'static str {
        self.condition.field
    }

    /// Each word with the number of records that have it, the commonest first.
    pub fn words(&self) -> Vec<(&str, u64)> {
        let counts = self.counts.iter();
        let mut words = Vec::from_iter(counts.map(|(word, count)| (word.as_str(), *count)));
        words.sort_by_key(|(_, count)| Reverse(*count));
        words
    }

    /// The word that was most likely meant.
    pub fn guess(&self) -> Option<&str> {
        let words = self.counts.keys();
        let by_folded = BTreeMap::from_iter(words.map(|word| (fold(word), word.as_str())));
        let nearest = closest(self.sought, by_folded.keys().map(String::as_str))?;
        Some(by_folded[nearest])
    }
}
