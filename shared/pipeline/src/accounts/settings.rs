//! The `MIRROR_*` variables.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use mirror_model::{Account, Families, InvalidInput, Pace};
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
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            account: Account::default(),
            api_lag_seconds: 30,
            budget_share: 0.5,
            families: Families::all(),
            pace: Pace::default(),
        }
    }
}

impl Settings {
    pub fn from_env() -> Result<Self, InvalidInput> {
        let default = Self::default();
        Ok(Self {
            account: parsed("MIRROR_ACCOUNT")?.unwrap_or(default.account),
            api_lag_seconds: within("MIRROR_API_LAG_SECONDS", 0..=3600, default.api_lag_seconds)?,
            budget_share: within("MIRROR_BUDGET_SHARE", 0.0..=1.0, default.budget_share)?,
            families: parsed("MIRROR_FAMILIES")?.unwrap_or(default.families),
            pace: parsed("MIRROR_PACE")?.unwrap_or(default.pace),
        })
    }

    pub(crate) fn lag(&self) -> Duration {
        Duration::from_secs(self.api_lag_seconds)
    }
}

pub const DEFAULT_ALERT_MAX_RATING: u8 = 2;

/// The most stars that a review can have and still send an alert. With 0, none does.
pub fn alert_max_rating_from_env() -> Result<u8, InvalidInput> {
    within("MIRROR_ALERT_MAX_RATING", 0..=5, DEFAULT_ALERT_MAX_RATING)
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn parsed<T: FromStr<Err = InvalidInput>>(name: &str) -> Result<Option<T>, InvalidInput> {
    let value = variable(name).map(|text| text.parse()).transpose();
    value.map_err(|error| InvalidInput(format!("{name}: {error}")))
}

fn within<T>(name: &str, range: RangeInclusive<T>, default: T) -> Result<T, InvalidInput>
where
    T: FromStr + PartialOrd + Display,
{
    let Some(text) = variable(name) else {
        return Ok(default);
    };
    text.parse()
        .ok()
        .filter(|value| range.contains(value))
        .ok_or_else(|| {
            let (low, high) = (range.start(), range.end());
            InvalidInput(format!(
                "{name} is {text:?}: give a number from {low} to {high}, such as {default}"
            ))
        })
}
