//! Says which log entries hold removed text, and takes it out of them.

use std::collections::{BTreeMap, BTreeSet};

use mirror_model::{
    Account, Change, Delivery, Event, LocationId, Outcome, RecordKey, Time, Undecoded,
};

use super::list::{Removal, Removed, about_records};
use crate::{LogEntry, Store, StoreResult};

#[derive(Debug, Clone, Default)]
pub struct Redactor {
    /// Reviews and replies, whose personal data goes.
    pub(super) erased: BTreeSet<RecordKey>,
    /// Purged locations. All that was logged about one until its time goes.
    pub(super) locations: BTreeMap<LocationId, Time>,
    /// Their records, for entries that name no location.
    pub(super) purged: BTreeSet<RecordKey>,
    /// The whole account is being purged.
    takes_everything: bool,
    latest_at: Time,
}

impl Redactor {
    /// For all that is on the account's list.
    pub async fn load(store: &dyn Store) -> StoreResult<Self> {
        Ok(Self::of(about_records(store).await?))
    }

    pub fn of_whole_account() -> Self {
        Self {
            takes_everything: true,
            latest_at: Time::MAX,
            ..Self::default()
        }
    }

    pub(super) fn of(removals: Vec<Removal>) -> Self {
        let mut redactor = Self::default();
        for Removal { removed, at } in removals {
            redactor.latest_at = redactor.latest_at.max(at);
            match removed {
                Removed::Text { record } => drop(redactor.erased.insert(record)),
                Removed::Location { id } => drop(redactor.locations.insert(id, at)),
                _ => {}
            }
        }
        redactor
    }

    /// When the latest removal was made. A copy from before then may hold its text.
    pub fn latest_at(&self) -> Time {
        self.latest_at
    }

    pub fn has_erased(&self, record: &RecordKey) -> bool {
        self.erased.contains(record)
    }

    /// Whether something that was written at `time` about these must lose all that it says.
    pub fn has_purged(
        &self,
        location: Option<LocationId>,
        records: &[RecordKey],
        time: Time,
    ) -> bool {
        let purged_at = location.and_then(|id| self.locations.get(&id));
        self.takes_everything
            || purged_at.is_some_and(|at| time <= *at)
            || records.iter().any(|record| self.purged.contains(record))
    }

    /// Returns whether the list concerns the entry, even if it was clean already.
    pub fn redact(&self, entry: &mut LogEntry) -> bool {
        match entry {
            LogEntry::Change(change) => self.redact_change(change),
            LogEntry::Delivery(delivery) => self.redact_delivery(delivery),
        }
    }

    pub fn redact_change(&self, change: &mut Change) -> bool {
        let records = std::slice::from_ref(&change.key);
        let answers_erased = || change.parent().is_some_and(|it| self.has_erased(&it));
        if self.has_purged(change.location_id, records, change.changed_at) {
            change.purge();
        } else if self.has_erased(&change.key) || answers_erased() {
            change.redact();
        } else {
            return false;
        }
        true
    }

    pub fn redact_delivery(&self, delivery: &mut Delivery) -> bool {
        if self.has_purged(
            delivery.location_id,
            &delivery.records,
            delivery.received_at,
        ) {
            delivery.purge();
        } else if !delivery.is_purged() && self.is_about_erased(delivery) {
            delivery.redact();
        } else {
            return false;
        }
        true
    }

    /// What is left of a webhook that is not in the log, if the list concerns it.
    pub fn redacted_body(&self, body: &[u8], received_at: Time) -> Option<String> {
        let mut delivery =
            Delivery::unapplied(Account::default(), String::new(), body, received_at);
        match Event::decode(body) {
            Ok(event) => {
                (delivery.location_id, delivery.records) = (event.location_id(), event.keys())
            }
            Err(Undecoded::Unknown { location_id, .. }) => delivery.location_id = location_id,
            Err(Undecoded::Unreadable { .. }) => {}
        }
        self.redact_delivery(&mut delivery).then_some(delivery.body)
    }

    /// Only a delivery that was applied is sure to list the records that it is about.
    fn is_about_erased(&self, delivery: &Delivery) -> bool {
        if delivery
            .records
            .iter()
            .any(|record| self.has_erased(record))
        {
            return true;
        }
        if delivery.outcome == Outcome::Applied || self.erased.is_empty() {
            return false;
        }
        let named = delivery.ids_named();
        self.erased.iter().any(|record| named.contains(&record.id))
    }
}
