//! Opens the mirrors of further accounts, as the registry has them at that moment.

use std::sync::Arc;

use mirror_model::{Account, Time};

use super::registry::{Member, Registry, Standing};
use crate::removals::Removals;
use crate::{Clock, Mirror, Settings, Store, StoreResult};

type StoreOf = dyn Fn(&Account) -> Arc<dyn Store> + Send + Sync;

/// Whose a queued webhook is, by its label.
pub enum Owner {
    /// The account's data is kept, as that of a removed one is.
    Listed(Mirror),
    Purged,
    /// The registry lacks the label, perhaps because an older copy of it has been restored.
    Unlisted(Mirror),
}

pub struct FurtherAccounts {
    registry: Registry,
    store_of: Box<StoreOf>,
    clock: Arc<dyn Clock>,
    first_removals: Removals,
    first_settings: Settings,
}

impl FurtherAccounts {
    pub fn beside(
        first: &Mirror,
        registry: Registry,
        store_of: impl Fn(&Account) -> Arc<dyn Store> + Send + Sync + 'static,
    ) -> Self {
        Self {
            registry,
            store_of: Box::new(store_of),
            clock: first.0.clock.clone(),
            first_removals: first.removals(),
            first_settings: first.0.settings.clone(),
        }
    }

    /// A webhook under this label that was received before then is a purged account's.
    pub async fn purged_until(&self, account: &Account) -> StoreResult<Time> {
        self.first_removals.label_free_from(account).await
    }

    pub async fn owner_of(&self, account: &Account) -> StoreResult<Owner> {
        Ok(match self.registry.get(account).await? {
            Some(member) if member.standing == Standing::Purging => Owner::Purged,
            Some(member) => Owner::Listed(self.open(&member)),
            None => Owner::Unlisted(self.open(&Member::new(account.clone(), self.clock.now()))),
        })
    }

    fn open(&self, member: &Member) -> Mirror {
        let settings = member.settings(&self.first_settings);
        let store = (self.store_of)(&member.account);
        Mirror::new(store, self.clock.clone(), settings)
    }
}

/// Puts a further account's label on each line that is logged within it, whatever the log level.
pub fn account_span(account: &Account) -> tracing::Span {
    tracing::error_span!("account", %account)
}
