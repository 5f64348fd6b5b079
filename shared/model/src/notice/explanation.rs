//! Whether a webhook's reason for a failure is about the failure that the record is in now.
//!
//! The note stays when the failure ends. If the webhook of the next one is lost, it would pass for
//! that one's. So each write of the record judges it, and once outdated it counts no more.

use serde_json::Value;

use super::spec::{AlertSpec, Condition};
use crate::{HOUR, Record, Time};

impl Record {
    /// The webhook that says why the record is in its present trouble, if one came.
    pub fn explanation(&self) -> Option<&Value> {
        let event = self.key.kind.spec().alerts?.explained_by?.event;
        self.notes.get(event).filter(|_| self.note_holds(event))
    }

    /// Called before each write, with the record that the write replaces.
    pub(crate) fn judge_explanation(&mut self, stored: Option<&Self>) {
        let Some(spec) = self.key.kind.spec().alerts else {
            return;
        };
        let Some(explanation) = spec.explained_by else {
            return;
        };
        let event = explanation.event;
        let Some(noted_at) = self.tracking.noted_at.get(event) else {
            return;
        };
        let holds = match stored {
            Some(stored) if stored.tracking.noted_at.get(event) == Some(noted_at) => {
                let is_same = stored.deleted == self.deleted
                    && explanation.fits_both(&stored.state, &self.state);
                stored.note_holds(event) && (is_same || stored.is_yet_to_show(event, spec))
            }
            _ => true,
        };
        self.tracking.explanation_holds = Some(holds);
    }

    fn note_holds(&self, event: &str) -> bool {
        // An earlier release judged none. Its note counts unless the record changed much later.
        let is_recent = |at: &Time| self.updated_at <= *at + HOUR;
        let tracking = &self.tracking;
        let by_age = || tracking.noted_at.get(event).is_some_and(is_recent);
        tracking.explanation_holds.unwrap_or_else(by_age)
    }

    /// Whether the next change of state may be the one that the event announced.
    fn is_yet_to_show(&self, event: &str, spec: &AlertSpec) -> bool {
        let tracking = &self.tracking;
        let Some(read_at) = tracking.read_at else {
            return true;
        };
        let is_awaited = tracking.outstanding.contains(event)
            || (tracking.pending.as_ref()).is_some_and(|pending| pending.events.contains(event));
        let condition = Condition {
            state: &self.state,
            deleted: self.deleted,
            max_rating: 0,
        };
        let has_shown_it =
            tracking.noted_at.get(event) < Some(&read_at) && (spec.trouble)(condition).is_some();
        is_awaited && !has_shown_it
    }
}
