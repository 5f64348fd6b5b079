//! One account's mirror, opened for questions.

use std::sync::Arc;

use mirror_model::{Account, Delivery, Time};
use mirror_pipeline::feed::{Feed, FeedStore};
use mirror_pipeline::{Clock, Mirror, QueryStore, Store, StoreResult};

/// It sees the whole account. Give anyone else a [`Viewer`].
#[derive(Clone)]
pub struct Queries {
    pub(crate) mirror: Arc<Mirror>,
    pub(crate) feed: Feed,
    pub(crate) log: Arc<dyn FeedStore>,
    pub(crate) summaries: Arc<dyn QueryStore>,
}

impl Queries {
    /// Opens the mirror with the settings that its reconciler last ran with.
    pub async fn attach(
        account: Account,
        store: Arc<impl Store + FeedStore + QueryStore + 'static>,
        clock: Arc<dyn Clock>,
    ) -> StoreResult<Self> {
        let mirror = Mirror::attach(store.clone(), clock.clone(), account).await?;
        Ok(Self::new(mirror, store, clock))
    }

    /// `store` is the mirror's own.
    pub fn new(
        mirror: Mirror,
        store: Arc<impl Store + FeedStore + QueryStore + 'static>,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self {
            mirror: Arc::new(mirror),
            feed: Feed::new(store.clone(), store.clone(), clock),
            log: store.clone(),
            summaries: store,
        }
    }

    pub fn mirror(&self) -> &Arc<Mirror> {
        &self.mirror
    }

    pub fn feed(&self) -> &Feed {
        &self.feed
    }

    /// Applies a logged delivery again. The log's stream passes over an entry that is rewritten, so
    /// this also puts it in the feed.
    pub async fn replay(&self, delivery: &Delivery) -> StoreResult<Delivery> {
        let replayed = self.mirror.replay(delivery).await?;
        self.feed.append_replayed(&replayed).await?;
        Ok(replayed)
    }

    pub fn now(&self) -> Time {
        self.mirror.now()
    }

    pub(crate) fn store(&self) -> &dyn Store {
        self.mirror.store()
    }
}
