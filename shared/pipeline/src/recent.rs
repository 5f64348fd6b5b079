//! Values that are remembered for a minute, to spare a read for each of many webhooks.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use mirror_model::{MINUTE, Time};

pub(crate) struct Recent<K, V>(Mutex<BTreeMap<K, (V, Time)>>);

impl<K: Ord, V: Clone> Recent<K, V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get(&self, key: &K, now: Time) -> Option<V> {
        let entries = self.entries();
        let (value, until) = entries.get(key)?;
        (now < *until).then(|| value.clone())
    }

    pub(crate) fn insert(&self, key: K, value: V, now: Time) {
        self.entries().insert(key, (value, now + MINUTE));
    }

    pub(crate) fn clear(&self) {
        self.entries().clear();
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<K, (V, Time)>> {
        self.0.lock().expect("no holder of this lock panics")
    }
}
