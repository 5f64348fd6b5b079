//! What receivers have answered is kept among a destination's attempts, and may quote a review.

use std::sync::Arc;

use async_trait::async_trait;
use mirror_pipeline::removals::{Redactor, TextHolder};
use mirror_pipeline::{Doc, Put, Store, StoreResult};

use crate::progress::Progress;
use crate::roster::PROGRESS;

/// The answers in one account's store. Nothing says what an answer quotes, so all are cleared.
pub struct Answers(pub Arc<dyn Store>);

#[async_trait]
impl TextHolder for Answers {
    async fn clear(&self, _: &Redactor, _: bool) -> Result<(), String> {
        let forgotten = self.forget().await;
        forgotten.map_err(|error| format!("the destinations' attempts ({error})"))
    }
}

impl Answers {
    async fn forget(&self) -> StoreResult<()> {
        for listed in self.0.documents(PROGRESS).await? {
            let (name, mut stored) = (listed.name.clone(), Some(listed));
            while let Some(Ok(mut progress)) = stored.map(Doc::<Progress>::read) {
                let attempts = &mut progress.value.attempts;
                if attempts.iter().all(|attempt| attempt.answer.is_empty()) {
                    break;
                }
                attempts
                    .iter_mut()
                    .for_each(|attempt| attempt.answer.clear());
                if progress.save(&*self.0).await? == Put::Stored {
                    break;
                }
                stored = self.0.document(&name).await?;
            }
        }
        Ok(())
    }
}
