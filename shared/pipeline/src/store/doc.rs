//! The pipeline's own state, such as the budget, as typed items of the `control` table.
//!
//! Several processes may edit one at once, so each is written on condition of its revision.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Document, Put, Store, StoreError, StoreResult};

/// How often a read-modify-write starts again before it counts as a failure.
pub(crate) const MAX_CONFLICTS: usize = 12;

/// A value and the revision that it was read at. One that was never stored is its default.
#[derive(Debug, Clone)]
pub(crate) struct Doc<T> {
    name: String,
    revision: u64,
    pub(crate) value: T,
}

impl<T: Serialize + DeserializeOwned + Default + Clone + PartialEq> Doc<T> {
    pub(crate) async fn load(store: &dyn Store, name: &str) -> StoreResult<Self> {
        Self::from_stored(name, store.document(name).await?)
    }

    pub(crate) fn from_stored(name: &str, stored: Option<Document>) -> StoreResult<Self> {
        let (revision, value) = match stored {
            Some(stored) => (stored.revision, serde_json::from_value(stored.body)),
            None => (0, Ok(T::default())),
        };
        let value = value.map_err(|error| corrupt(name, &error))?;
        let name = name.to_owned();
        Ok(Self {
            name,
            revision,
            value,
        })
    }

    pub(crate) async fn reload(&mut self, store: &dyn Store) -> StoreResult<()> {
        *self = Self::load(store, &self.name).await?;
        Ok(())
    }

    pub(crate) async fn save(&mut self, store: &dyn Store) -> StoreResult<Put> {
        let document = Document {
            name: self.name.clone(),
            revision: self.revision + 1,
            body: serde_json::to_value(&self.value).map_err(|error| corrupt(&self.name, &error))?,
            expires_at: None,
        };
        let put = store.put_document(&document).await?;
        self.revision += u64::from(put == Put::Stored);
        Ok(put)
    }

    /// Edits atomically, starting from the copy in hand. An edit with no effect writes nothing.
    pub(crate) async fn update<R>(
        &mut self,
        store: &dyn Store,
        mut edit: impl FnMut(&mut T) -> R,
    ) -> StoreResult<R> {
        for _ in 0..MAX_CONFLICTS {
            let before = self.value.clone();
            let result = edit(&mut self.value);
            if self.value == before || self.save(store).await? == Put::Stored {
                return Ok(result);
            }
            self.reload(store).await?;
        }
        Err(contended(&self.name))
    }
}

fn corrupt(name: &str, error: &serde_json::Error) -> StoreError {
    StoreError::Corrupt {
        item: format!("control item {name}"),
        cause: error.to_string(),
    }
}

pub(crate) fn contended(what: &impl std::fmt::Display) -> StoreError {
    StoreError::Unavailable(format!("{what} kept changing while it was being written"))
}

#[cfg(test)]
mod tests {
    use mirror_testbed::format_1;
    use serde_json::{Value, json};

    use super::*;
    use crate::state::budget::Budget;
    use crate::state::health::Health;
    use crate::state::learned::Learned;
    use crate::state::progress::Progress;
    use crate::state::requests::Requests;
    use crate::state::tallies::Tallies;

    fn through<T: Serialize + DeserializeOwned>(body: &str) -> Value {
        json!(serde_json::from_str::<T>(body).unwrap())
    }

    #[test]
    fn the_version_floor_and_an_outage_are_read_whole() {
        let items = format_1::lines("../format-1-service/control.jsonl");
        for (item, read) in items.iter().zip([through::<Health>, through::<Learned>]) {
            let [old, new] =
                [through::<Value>, read].map(|read| read(item["body"].as_str().unwrap()));
            assert_eq!(format_1::losses(&old, &new), [""; 0], "{}", item["sk"]);
        }
    }

    /// Their members have defaults, so a renamed one would be lost without an error.
    #[test]
    fn the_documents_of_version_1_are_read_whole() {
        let paced = format_1::lines("../format-1-pace/control.jsonl");
        let leads = format_1::lines("../format-1-pace/leads.jsonl");
        for item in [format_1::items("control"), paced, leads].concat() {
            let (name, body) = (item["sk"].as_str().unwrap(), item["body"].as_str());
            let read = match name.split('#').next().unwrap() {
                "counts" => through::<Tallies>,
                "health" => through::<Health>,
                "learned" => through::<Learned>,
                "budget" => through::<Budget>,
                "requests" => through::<Requests>,
                "sweep" => through::<Progress>,
                "seen" => through::<String>,
                _ => continue,
            };
            let [old, new] = [through::<Value>, read].map(|read| read(body.unwrap()));
            assert_eq!(format_1::losses(&old, &new), [""; 0], "{name}");
        }
    }
}
