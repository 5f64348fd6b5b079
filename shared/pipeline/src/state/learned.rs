//! What the reconciler has learned of the vendor's API, kept from one run to the next.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{ApiError, DAY, MINUTE, Quirks, Request, Time, redate};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ledger::Ledger;
use crate::state::dated::Dated;
use crate::state::outage::Outage;
use crate::state::troubles::Troubles;
use crate::store::doc::Doc;
use crate::store::{Store, StoreResult};

/// The API changes, so the ways of asking it are learned again this often.
const QUIRKS_LAST: Duration = DAY.saturating_mul(7);

const MAX_DENIALS: usize = 16;
const LONGEST_DENIAL: Duration = DAY.saturating_mul(2);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Learned {
    pub(crate) quirks: Quirks,
    quirks_expire_at: Option<Time>,
    pub(crate) troubles: Troubles,
    /// The latest 401, 403 and 404 answers, by what they deny, and until when each is remembered.
    denials: BTreeMap<String, Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outage: Option<Outage>,
    /// Whether the last headers showed our clock to be so far ahead that it asks about days to come.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_clock_far_ahead: bool,
}

impl Dated for Learned {
    fn redate(&mut self, ledger: &Ledger) {
        let now = ledger.now();
        redate(&mut self.quirks_expire_at, now + QUIRKS_LAST);
        redate(self.denials.values_mut(), now + LONGEST_DENIAL);
        redate(self.outage.as_mut().map(|outage| &mut outage.since), now);
        self.troubles.forget_those_ahead_of(now);
    }
}

impl Learned {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "learned").await
    }

    pub(crate) fn renew_if_due(&mut self, now: Time) {
        if self.quirks_expire_at.is_none_or(|expiry| expiry <= now) {
            self.quirks.start_afresh();
            self.quirks_expire_at = Some(now + QUIRKS_LAST);
        }
    }

    /// Passes a result on, unless it is a 401, 403 or 404 that the call before it did not get too.
    /// A stray one would otherwise stop all reading, hide a family, or flag a live record.
    pub(crate) fn confirm<T>(
        &mut self,
        request: &Request,
        result: Result<T, ApiError>,
        now: Time,
    ) -> Result<T, ApiError> {
        self.outage = Outage::after(self.outage.take(), &result, now);
        let key = || "key".to_owned();
        let route = || format!("route {}", request.data_keys.join(" "));
        let call = || {
            let digest = Sha256::digest(format!("{}{:?}", request.path, request.query));
            format!("call {}", hex::encode(&digest[..8]))
        };
        self.denials.retain(|_, until| now < *until);
        let (denied, remembered_for) = match &result {
            Err(ApiError::KeyRejected) => (key(), LONGEST_DENIAL),
            Err(ApiError::Forbidden(_)) => (route(), LONGEST_DENIAL),
            Err(ApiError::NotFound(_)) => (call(), MINUTE * 10),
            Ok(_) if !self.denials.is_empty() => {
                for allowed in [key(), route(), call()] {
                    self.denials.remove(&allowed);
                }
                return result;
            }
            _ => return result,
        };
        if self.denials.len() >= MAX_DENIALS && !self.denials.contains_key(&denied) {
            let soonest = self.denials.values().min().copied();
            self.denials.retain(|_, until| Some(*until) != soonest);
        }
        match self.denials.insert(denied, now + remembered_for) {
            Some(_) => result,
            None => Err(ApiError::AskAgain),
        }
    }
}
