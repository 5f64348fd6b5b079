//! Values that are remembered for a minute, to spare a read for each of many webhooks.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use mirror_model::{MINUTE, Time, Timer};

pub(crate) struct Recent<K, V>(Mutex<BTreeMap<K, (V, Timer)>>);

impl<K: Ord, V: Clone> Recent<K, V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get(&self, key: &K, now: Time) -> Option<V> {
        let entries = self.entries();
        let (value, fresh) = entries.get(key)?;
        fresh.is_running(now).then(|| value.clone())
    }

    pub(crate) fn insert(&self, key: K, value: V, now: Time) {
        self.entries().insert(key, (value, Timer::new(now, MINUTE)));
    }

    pub(crate) fn clear(&self) {
        self.entries().clear();
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<K, (V, Timer)>> {
        self.0.lock().expect("no holder of this lock panics")
    }
}
