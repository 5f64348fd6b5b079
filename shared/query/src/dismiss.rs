//! Taking an item off the list of what needs attention, and putting it back.

use mirror_model::{AlertKind, Kind, RecordKey, Related, Time};

use crate::attention::{Attention, AttentionPage, related_keys};
use crate::error::QueryError;
use crate::queries::Queries;
use crate::summary::{AttentionList, Dismissal, Draft};

/// What came of asking to dismiss an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dismissed {
    Now,
    Already,
    /// The record is no longer in that trouble.
    PutRight,
    /// The record has changed since the item was read, so this may be a trouble that nobody has seen.
    Changed,
}

#[derive(Debug, Clone)]
pub struct DismissedPage {
    pub items: Vec<(Attention, Option<Dismissal>)>,
    /// Where to go on from, if there may be more.
    pub next: Option<String>,
}

impl Queries {
    /// `alert` and `since` are the item's, as `by` saw it.
    pub async fn dismiss(
        &self,
        key: &RecordKey,
        (alert, since): (AlertKind, Time),
        by: &str,
    ) -> Result<Dismissed, QueryError> {
        let mut draft = self.view().await?.draft;
        let record = self.mirror.record(key).await?;
        let record = record.ok_or(QueryError::NotFound("record"))?;
        let items = self
            .describe(&mut draft, std::slice::from_ref(key), &[])
            .await?;
        let Some(item) = items.iter().find(|item| item.alert == alert) else {
            return Ok(Dismissed::PutRight);
        };
        let holding = draft.dismissals(self.store()).await?.get(key);
        let dismissed = if holding.is_some_and(|it| it.alert == alert) {
            Dismissed::Already
        } else if item.since != since {
            return Ok(Dismissed::Changed);
        } else {
            let dismissal = Dismissal {
                by: by.to_owned(),
                at: self.now(),
                record: key.clone(),
                alert,
                version: record.version,
                ended_at: None,
            };
            dismissal.save(self.store(), |_| true).await?;
            Dismissed::Now
        };
        // Even if it was dismissed already: that attempt may have ended just before this.
        self.recount(&with_connections(&draft, key).await?).await?;
        Ok(dismissed)
    }

    /// Puts a dismissed item back on the list. Returns whether it was dismissed.
    pub async fn undismiss(&self, key: &RecordKey) -> Result<bool, QueryError> {
        let mut draft = self.view().await?.draft;
        let dismissal = draft.dismissals(self.store()).await?.remove(key);
        if let Some(dismissal) = &dismissal {
            dismissal.end(self.store(), self.now()).await?;
        }
        self.recount(&with_connections(&draft, key).await?).await?;
        Ok(dismissal.is_some())
    }

    /// The dismissed items whose trouble lasts, in the order of the list that they were taken off.
    pub async fn dismissed(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> Result<DismissedPage, QueryError> {
        let (mut draft, lists) = (self.view().await?.draft, [AttentionList::Dismissed]);
        let AttentionPage { items, next } =
            self.page_of(&mut draft, &lists, None, after, limit).await?;
        let dismissals = draft.dismissals(self.store()).await?;
        let with_dismissal = |item: Attention| {
            let dismissal = dismissals.remove(&item.key());
            (item, dismissal)
        };
        let items = items.into_iter().map(with_dismissal).collect();
        Ok(DismissedPage { items, next })
    }
}

/// The record, and for a connected account the connections that it stands for.
async fn with_connections(draft: &Draft, key: &RecordKey) -> Result<Vec<RecordKey>, QueryError> {
    let mut keys = vec![key.clone()];
    if key.kind == Kind::ConnectedAccount {
        let connected_account_id = key.id.clone();
        keys.extend(
            related_keys(
                draft,
                Related::StoresOf {
                    connected_account_id,
                },
            )
            .await?,
        );
    }
    Ok(keys)
}
