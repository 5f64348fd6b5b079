//! How long every call to the vendor has been failing. It decides nothing, and is only for `status`.

use mirror_model::{ApiError, Time};
use serde::{Deserialize, Serialize};

/// The calls that have failed since the vendor last answered one, whatever it said.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outage {
    pub(crate) since: Time,
    pub(crate) calls: u32,
    pub(crate) error: String,
}

impl Outage {
    pub(crate) fn after<T>(
        earlier: Option<Self>,
        result: &Result<T, ApiError>,
        now: Time,
    ) -> Option<Self> {
        let Err(ApiError::Failed(error) | ApiError::TimedOut(error)) = result else {
            return None;
        };
        let (since, calls) = earlier.map_or((now, 0), |earlier| (earlier.since, earlier.calls));
        Some(Self {
            since,
            calls: calls.saturating_add(1),
            error: error.clone(),
        })
    }
}
