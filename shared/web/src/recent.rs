//! A copy of something stored, which all requests share so that many cost the store no more than one.
//!
//! Its age counts from when its read began, and [`Recent::forget`] waits for a read that is under way.
//! A revocation relies on both, and the usual cache crates promise neither.

use std::sync::Arc;
use std::time::Duration;

use mirror_pipeline::StoreResult;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// What a copy lacks may be new, so it makes the copy be read again, but no more often than this.
const REREAD_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Recent<T> {
    lasts: Duration,
    /// With when its read began.
    copy: Mutex<Option<(Arc<T>, Instant)>>,
}

impl<T> Recent<T> {
    pub(crate) fn lasting(lasts: Duration) -> Self {
        let copy = Mutex::new(None);
        Self { lasts, copy }
    }

    /// `read` is awaited only if the copy is too old.
    pub(crate) async fn get<E>(
        &self,
        read: impl Future<Output = Result<T, E>>,
    ) -> Result<Arc<T>, E> {
        Ok(self.copy(read, |at| at.elapsed() < self.lasts).await?.0)
    }

    /// Looks in the copy, and if that finds nothing, in one that was read after this call.
    pub(crate) async fn find<Found, Read: Future<Output = StoreResult<T>>>(
        &self,
        read: impl Fn() -> Read,
        look: impl Fn(&T) -> Option<Found>,
    ) -> StoreResult<Option<Found>> {
        let asked_at = Instant::now();
        let (copy, read_at) = self.copy(read(), |at| at.elapsed() < self.lasts).await?;
        let found = look(&copy);
        if found.is_some() || read_at >= asked_at {
            return Ok(found);
        }
        sleep_until(read_at + REREAD_EVERY).await;
        let (copy, _) = self.copy(read(), |at| at >= asked_at).await?;
        Ok(look(&copy))
    }

    pub(crate) async fn forget(&self) {
        *self.copy.lock().await = None;
    }

    async fn copy<E>(
        &self,
        read: impl Future<Output = Result<T, E>>,
        will_do: impl Fn(Instant) -> bool,
    ) -> Result<(Arc<T>, Instant), E> {
        let mut held = self.copy.lock().await;
        if let Some(copy) = held.as_ref().filter(|(_, read_at)| will_do(*read_at)) {
            return Ok(copy.clone());
        }
        let read_at = Instant::now();
        Ok(held.insert((Arc::new(read.await?), read_at)).clone())
    }
}
