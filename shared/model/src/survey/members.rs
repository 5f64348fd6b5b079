//! Watches which members of the vendor's objects the families' code finds, misses and passes over.
//!
//! [`Fields`](crate::fields::Fields) reports to the watch of its thread, if there is one. So the
//! members that are expected are written nowhere but where they are used.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::pin;

use serde::Serialize;
use serde_json::Value;

use crate::{Family, Kind};

/// Members that are read without `Fields`.
const READ_DIRECTLY: [&str; 9] = [
    "accountId",
    "databaseId",
    "id",
    "locationId",
    "locationIds",
    "responses",
    "socialPostId",
    "socialProfileId",
    "updatedAt",
];

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

/// How one family's answers differ from what the mirror reads.
#[derive(Debug, Default, Serialize)]
pub struct Members {
    /// No answer had these, or had them with a value that makes sense.
    pub absent: BTreeSet<String>,
    /// The mirror does not read these.
    pub unknown: BTreeSet<String>,
    /// Status words that the mirror keeps as they came.
    pub unknown_words: BTreeSet<String>,
    /// How many items had no valid id.
    pub without_id: usize,
}

#[derive(Default)]
pub(super) struct Watch {
    /// Where each field was last looked for.
    paths: BTreeMap<String, String>,
    fields_found: BTreeSet<String>,
    shown: BTreeSet<String>,
    read: BTreeSet<String>,
    unknown_words: BTreeSet<String>,
    pub(super) without_id: usize,
}

impl Watch {
    pub(super) async fn over<T>(&mut self, family_code: impl Future<Output = T>) -> T {
        let mut family_code = pin!(family_code);
        poll_fn(|context| {
            WATCH.set(Some(std::mem::take(self)));
            let polled = family_code.as_mut().poll(context);
            *self = WATCH.take().unwrap_or_default();
            polled
        })
        .await
    }

    /// `None` if it has seen nothing.
    pub(super) fn members(mut self, family: Family) -> Option<Members> {
        let is_field = |name: &str| {
            let mut kinds = Kind::ALL.iter().filter(|kind| kind.family() == family);
            kinds.any(|kind| kind.fields().contains(&name))
        };
        let has_seen_any = !self.paths.is_empty() || self.without_id > 0;
        (self.paths).retain(|name, _| is_field(name) && !self.fields_found.contains(name));
        (self.shown).retain(|name| !self.read.contains(name) && !READ_DIRECTLY.contains(&&**name));
        has_seen_any.then(|| Members {
            absent: self.paths.into_values().collect(),
            unknown: self.shown,
            unknown_words: self.unknown_words,
            without_id: self.without_id,
        })
    }
}

pub(crate) fn note_lookup(source: &Value, field: &str, path: &str, is_found: bool) {
    WATCH.with_borrow_mut(|watch| {
        let Some(watch) = watch else { return };
        watch.paths.insert(field.to_owned(), path.to_owned());
        if is_found {
            watch.fields_found.insert(field.to_owned());
        }
        watch.read.extend(path.split('.').next().map(str::to_owned));
        let names = source.as_object().into_iter().flat_map(|it| it.keys());
        watch
            .shown
            .extend(names.filter(|name| is_word(name)).cloned());
    });
}

pub(crate) fn note_unknown_word(word: &str) {
    WATCH.with_borrow_mut(|watch| {
        if let Some(watch) = watch.as_mut().filter(|_| is_word(word)) {
            watch.unknown_words.insert(word.to_owned());
        }
    });
}

/// Anything else may be somebody's text.
fn is_word(text: &str) -> bool {
    text.len() <= 40
        && text
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_')
}
