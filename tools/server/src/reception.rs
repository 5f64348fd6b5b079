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
    pub(crate) first: Arc<Reception>,
    further: Mutex<BTreeMap<Account, Arc<Reception>>>,
}

impl Receptions {
    pub(crate) fn new(first: Arc<Reception>) -> Self {
        let further = Mutex::default();
        Self { first, further }
    }

    pub(crate) fn of(&self, account: &Account) -> Option<Arc<Reception>> {
        if *account == self.first.dir.account {
            return Some(self.first.clone());
        }
        self.by_label().get(account).cloned()
    }

    pub(crate) fn further(&self) -> Vec<Arc<Reception>> {
        self.by_label().values().cloned().collect()
    }

    pub(crate) fn open(&self, reception: Arc<Reception>) {
        self.by_label()
            .insert(reception.dir.account.clone(), reception);
    }

    pub(crate) fn close(&self, account: &Account) {
        self.by_label().remove(account);
    }

    fn by_label(&self) -> MutexGuard<'_, BTreeMap<Account, Arc<Reception>>> {
        self.further.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
