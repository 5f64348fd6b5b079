//! Dismissals: troubles that an admin has taken off the list of what needs attention.
//!
//! Each is a document of its own in `control`, outside the summaries, so a rebuild keeps it. It
//! holds until a later change takes its record out of that trouble. The keeper then marks it as
//! ended, so that the record is listed again if the trouble returns.

use std::collections::BTreeMap;

use mirror_model::{AlertKind, AlertRules, Change, DAY, Record, RecordKey, Time};
use mirror_pipeline::{Document, MAX_CONFLICTS, Put, Store, StoreResult, contended};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::draft::Draft;
use super::records::{POOR_REVIEWS_LISTED_FOR, trouble_of};

const PREFIX: &str = "dismissed#";

/// Who took a record's trouble off the list, and when.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dismissal {
    /// The name of their key.
    pub by: String,
    pub at: Time,
    pub(crate) record: RecordKey,
    pub(crate) alert: AlertKind,
    /// The record's, at that time.
    pub(crate) version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ended_at: Option<Time>,
}

/// Those that hold, by their record.
pub(crate) type Dismissals = BTreeMap<RecordKey, Dismissal>;

impl Dismissal {
    /// Stores it, unless `may_replace` refuses the one that its record has.
    pub(crate) async fn save(
        &self,
        store: &dyn Store,
        may_replace: impl Fn(&Self) -> bool,
    ) -> StoreResult<()> {
        let name = format!("{PREFIX}{}#{}", self.record.kind, self.record.id);
        for _ in 0..MAX_CONFLICTS {
            let stored = store.document(&name).await?;
            let present = stored.as_ref().and_then(Self::read);
            if present.is_some_and(|present| !may_replace(&present)) {
                return Ok(());
            }
            let document = Document {
                expires_at: self.expires_at(),
                ..Document::over(stored.as_ref(), &name, json!(self))
            };
            if store.put_document(&document).await? == Put::Stored {
                return Ok(());
            }
        }
        Err(contended(&name))
    }

    pub(crate) async fn end(&self, store: &dyn Store, now: Time) -> StoreResult<()> {
        let ended = Self {
            ended_at: Some(now),
            ..self.clone()
        };
        ended.save(store, |present| present == self).await
    }

    /// One that cannot be read hides nothing.
    fn read(document: &Document) -> Option<Self> {
        Self::deserialize(&document.body).ok()
    }

    fn expires_at(&self) -> Option<Time> {
        match self.ended_at {
            Some(ended_at) => Some(ended_at + DAY),
            None if self.alert == AlertKind::PoorReview => {
                Some(self.at + POOR_REVIEWS_LISTED_FOR + DAY)
            }
            None => None,
        }
    }

    /// `record` may have moved on since the change, and may be in the same trouble again.
    fn is_ended_by(&self, change: &Change, record: &Record, rules: &AlertRules) -> bool {
        if change.version <= self.version {
            return false;
        }
        let as_changed = Record {
            state: change.after.clone(),
            deleted: change.deleted,
            ..record.clone()
        };
        let was_answered = change.changed.iter().any(|field| field == "responded")
            && change.after.get("responded") == Some(&json!(true));
        was_answered || trouble_of(&as_changed, rules) != Some(self.alert)
    }
}

impl Draft {
    /// They are read when they are first needed, and again after each batch of work.
    pub(crate) async fn dismissals(&mut self, store: &dyn Store) -> StoreResult<&mut Dismissals> {
        if self.dismissals.is_none() {
            let documents = store.documents(PREFIX).await?;
            let all = documents.iter().filter_map(Dismissal::read);
            let holding = all.filter(|it| it.ended_at.is_none());
            self.dismissals = Some(holding.map(|it| (it.record.clone(), it)).collect());
        }
        Ok(self.dismissals.get_or_insert_default())
    }

    /// Ends the dismissals whose trouble one of the changes has put right. It is safe to repeat.
    pub(super) async fn end_dismissals(
        &mut self,
        store: &dyn Store,
        changes: &[Change],
        records: &[Record],
        now: Time,
    ) -> StoreResult<()> {
        let (rules, is_for_reading) = (self.head.alert_rules(), self.is_for_reading);
        for change in changes.iter().filter(|change| change.version > 1) {
            let dismissals = self.dismissals(store).await?;
            if let Some(dismissal) = dismissals.get(&change.key)
                && let Some(record) = records.iter().find(|it| it.key == change.key)
                && dismissal.is_ended_by(change, record, &rules)
            {
                if !is_for_reading {
                    dismissal.end(store, now).await?;
                }
                dismissals.remove(&change.key);
            }
        }
        Ok(())
    }
}
