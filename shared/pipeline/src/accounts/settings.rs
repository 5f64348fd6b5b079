//! The settings that each account can have of its own.

use std::time::Duration;

use mirror_model::{Account, Families, Pace};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub account: Account,
    /// How far the API may trail its webhooks.
    pub api_lag_seconds: u64,
    /// The part of each rate-limit window that the reconciler may use, from 0 to 1.
    pub budget_share: f64,
    pub families: Families,
    pub pace: Pace,
    /// The most stars that a review can have and still send an alert. With 0, none does.
    pub alert_max_rating: u8,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            account: Account::default(),
            api_lag_seconds: 30,
            budget_share: 0.5,
            families: Families::all(),
            pace: Pace::default(),
            alert_max_rating: DEFAULT_ALERT_MAX_RATING,
        }
    }
}

impl Settings {
    pub(crate) fn lag(&self) -> Duration {
        Duration::from_secs(self.api_lag_seconds)
    }
}

pub const DEFAULT_ALERT_MAX_RATING: u8 = 2;
