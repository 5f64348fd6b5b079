//! The summaries as they are stored, with edits laid over them that are not committed yet.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use mirror_model::Time;
use mirror_pipeline::{
    Batch, Document, MOST_ITEMS_COMMITTED, Put, QueryStore, StoreError, StoreResult,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::dismissals::Dismissals;
use super::head::Head;

pub(super) const HEAD: &str = "head";

/// One record or log entry edits fewer items than this, and its edits must be committed together.
const ROOM_FOR_ONE_STEP: usize = 30;

/// Why work on a draft ended early.
#[derive(Debug, thiserror::Error)]
pub(super) enum Halt {
    #[error("another keeper committed first")]
    Overtaken,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Names from `first` to `last`, both included.
#[derive(Debug, Clone)]
pub(crate) struct Range {
    first: String,
    last: String,
}

impl Range {
    /// `~` sorts after every character that a name has.
    pub(crate) fn between(first_prefix: &str, last_prefix: &str) -> Self {
        Self {
            first: first_prefix.to_owned(),
            last: format!("{last_prefix}~"),
        }
    }

    pub(crate) fn prefix(prefix: &str) -> Self {
        Self::between(prefix, prefix)
    }

    /// The part after `name`. A space sorts before every character that a name has.
    pub(crate) fn after(&self, name: &str) -> Self {
        Self {
            first: format!("{name} "),
            last: self.last.clone(),
        }
    }

    pub(crate) fn start(&self) -> &str {
        &self.first
    }
}

pub(crate) struct Draft {
    store: Arc<dyn QueryStore>,
    pub(crate) head: Head,
    /// The head as it is stored, if it is.
    stored_head: Option<Head>,
    revision: u64,
    /// What has been read or committed. `None` is an item that does not exist.
    known: HashMap<String, Option<Value>>,
    /// `None` is a deletion.
    edits: BTreeMap<String, Option<Document>>,
    pub(super) is_for_reading: bool,
    pub(super) dismissals: Option<Dismissals>,
}

fn decode<T: DeserializeOwned>(name: &str, body: &Value) -> StoreResult<T> {
    T::deserialize(body).map_err(|error| corrupt(name, &error))
}

fn corrupt(name: &str, error: &serde_json::Error) -> StoreError {
    StoreError::Corrupt {
        item: format!("summary {name}"),
        cause: format!("{error}: run `listings-mirror report rebuild`"),
    }
}

impl Draft {
    pub(super) async fn for_keeping(store: &Arc<dyn QueryStore>) -> StoreResult<Self> {
        let stored = store.summaries(&[HEAD.into()]).await?.pop();
        // Summaries hold nothing of their own, so a head that cannot be read only costs a build.
        let stored_head = (stored.as_ref()).and_then(|head| decode(HEAD, &head.body).ok());
        Ok(Self {
            store: store.clone(),
            head: stored_head.clone().unwrap_or_default(),
            stored_head,
            revision: stored.map_or(0, |head| head.revision),
            known: HashMap::new(),
            edits: BTreeMap::new(),
            is_for_reading: false,
            dismissals: None,
        })
    }

    /// A draft whose edits stay in memory.
    pub(super) async fn for_reading(store: &Arc<dyn QueryStore>) -> StoreResult<Self> {
        let mut draft = Self::for_keeping(store).await?;
        draft.is_for_reading = true;
        Ok(draft)
    }

    /// Whether a keeper has committed since this draft was opened.
    pub(super) async fn is_outdated(&self) -> StoreResult<bool> {
        Ok(Self::for_reading(&self.store).await?.revision != self.revision)
    }

    /// Reads items in one call, so that [`Self::get`] need not read them one by one.
    pub(super) async fn prefetch(
        &mut self,
        names: impl IntoIterator<Item = String>,
    ) -> StoreResult<()> {
        let mut names: BTreeSet<_> = names.into_iter().collect();
        names.retain(|name| !self.known.contains_key(name));
        let names = Vec::from_iter(names);
        let found = self.store.summaries(&names).await?;
        self.known
            .extend(names.into_iter().map(|name| (name, None)));
        let found = found.into_iter().map(|item| (item.name, Some(item.body)));
        self.known.extend(found);
        Ok(())
    }

    pub(super) async fn get<T: DeserializeOwned>(&mut self, name: &str) -> StoreResult<Option<T>> {
        if !self.edits.contains_key(name) {
            self.prefetch([name.to_owned()]).await?;
        }
        let body = match self.edits.get(name) {
            Some(edit) => edit.as_ref().map(|item| &item.body),
            None => self.known[name].as_ref(),
        };
        body.map(|body| decode(name, body)).transpose()
    }

    pub(super) fn put(&mut self, name: String, value: impl Serialize, expires_at: Option<Time>) {
        let item = Document {
            name: name.clone(),
            revision: self.revision + 1,
            body: json!(value),
            expires_at,
        };
        self.edits.insert(name, Some(item));
    }

    pub(super) fn delete(&mut self, name: String) {
        self.edits.insert(name, None);
    }

    /// Stores a value, or removes its item if the value is the default.
    pub(super) fn set<T: Serialize + Default + PartialEq>(&mut self, name: String, value: &T) {
        if *value == T::default() {
            self.delete(name);
        } else {
            self.put(name, value, None);
        }
    }

    /// About `limit` items of the range, in order of name. The cursor is the name to go on after.
    pub(crate) async fn page<T: DeserializeOwned>(
        &self,
        range: &Range,
        limit: usize,
    ) -> StoreResult<Batch<(String, T)>> {
        let (first, last) = (&range.first, &range.last);
        let (mut bodies, mut next) = (BTreeMap::new(), None);
        if first <= last {
            let stored = self.store.summary_range(first, last, limit).await?;
            bodies.extend(stored.items);
            next = stored.next;
            let read_to = next.as_ref().unwrap_or(last);
            for (name, edit) in self.edits.range(first.clone()..=read_to.clone()) {
                match edit {
                    Some(item) => bodies.insert(name.clone(), item.body.to_string()),
                    None => bodies.remove(name),
                };
            }
        }
        let mut items = Vec::new();
        for (name, body) in bodies {
            let value = serde_json::from_str(&body).map_err(|error| corrupt(&name, &error))?;
            items.push((name, value));
        }
        Ok(Batch { items, next })
    }

    /// Calls `visit` with each of the first `limit` items of the range.
    pub(crate) async fn visit<T: DeserializeOwned>(
        &self,
        range: &Range,
        mut limit: usize,
        mut visit: impl FnMut(String, T),
    ) -> StoreResult<()> {
        let mut rest = range.clone();
        while limit > 0 {
            let page = self.page(&rest, limit).await?;
            for (name, value) in page.items.into_iter().take(limit) {
                visit(name, value);
                limit -= 1;
            }
            match page.next {
                Some(name) => rest = range.after(&name),
                None => break,
            }
        }
        Ok(())
    }

    /// Call it between steps, so that no commit outgrows a transaction.
    pub(super) async fn commit_if_full(&mut self) -> Result<(), Halt> {
        if self.is_for_reading || self.edits.len() + ROOM_FOR_ONE_STEP < MOST_ITEMS_COMMITTED {
            return Ok(());
        }
        self.write().await
    }

    /// Ends a batch of work. With nothing changed, it writes nothing.
    pub(super) async fn commit(&mut self) -> Result<(), Halt> {
        if !self.edits.is_empty() || self.stored_head.as_ref() != Some(&self.head) {
            self.write().await?;
        }
        self.known.clear();
        self.dismissals = None;
        Ok(())
    }

    async fn write(&mut self) -> Result<(), Halt> {
        let head = Document {
            name: HEAD.into(),
            revision: self.revision + 1,
            body: json!(self.head),
            expires_at: None,
        };
        let (mut puts, mut deletes) = (Vec::new(), Vec::new());
        for (name, edit) in std::mem::take(&mut self.edits) {
            let body = edit.as_ref().map(|item| item.body.clone());
            self.known.insert(name.clone(), body);
            match edit {
                Some(item) => puts.push(item),
                None => deletes.push(name),
            }
        }
        if self.store.commit_summaries(&head, &puts, &deletes).await? == Put::Conflict {
            return Err(Halt::Overtaken);
        }
        self.revision += 1;
        self.stored_head = Some(self.head.clone());
        Ok(())
    }
}
