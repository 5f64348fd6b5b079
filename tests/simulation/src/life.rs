//! Lets a simulated process die in the middle of a call.

use std::sync::Arc;

use tokio::sync::Notify;

#[derive(Clone, Default)]
pub(crate) struct Life(Arc<Notify>);

impl Life {
    /// Runs one invocation. `None` if the process died in the middle of it.
    pub(crate) async fn invoke<T>(&self, invocation: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.0.notified() => None,
            result = invocation => Some(result),
        }
    }

    /// Ends the invocation that this is called from, and so never returns.
    pub(crate) async fn end<T>(&self) -> T {
        self.0.notify_one();
        std::future::pending().await
    }
}
