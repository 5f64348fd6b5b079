//! The accounts that a server is receiving webhooks for, as its shared parts see them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mirror_deployment::OpenAccount;
use mirror_model::Account;
use mirror_relay::{Relay, Signals};

use crate::data_dir::DataDir;
use crate::triggers::QueueTrigger;
use crate::vitals::Vitals;

pub(crate) struct Reception {
    pub(crate) dir: DataDir,
    pub(crate) queue: QueueTrigger,
    pub(crate) vitals: Arc<Vitals>,
    pub(crate) account: OpenAccount,
    pub(crate) relay: Relay,
    pub(crate) relay_signals: Signals,
}

pub(crate) struct Receptions {
    first: Account,
    by_label: Mutex<BTreeMap<Account, Arc<Reception>>>,
}

impl Receptions {
    pub(crate) fn new(first: Account) -> Self {
        let by_label = Mutex::default();
        Self { first, by_label }
    }

    pub(crate) fn of(&self, account: &Account) -> Option<Arc<Reception>> {
        self.by_label().get(account).cloned()
    }

    pub(crate) fn first(&self) -> Arc<Reception> {
        let first = self.of(&self.first);
        first.expect("the first account is opened before any request, and never closed")
    }

    pub(crate) fn all(&self) -> Vec<Arc<Reception>> {
        self.by_label().values().cloned().collect()
    }

    pub(crate) fn open(&self, reception: Arc<Reception>) {
        self.by_label()
            .insert(reception.dir.account.clone(), reception);
    }

    pub(crate) fn retain(&self, is_served: impl Fn(&Account) -> bool) {
        self.by_label().retain(|account, _| is_served(account));
    }

    fn by_label(&self) -> MutexGuard<'_, BTreeMap<Account, Arc<Reception>>> {
        self.by_label.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
