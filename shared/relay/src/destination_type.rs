use std::str::FromStr;

use mirror_model::{InvalidInput, closest};
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DestinationType {
    /// The mirror's changes, as Standard Webhooks.
    #[default]
    Changes,
    /// The vendor's webhooks, and rebuilt ones for those that were lost.
    Vendor,
    Slack,
    Teams,
    Email,
    /// The records, as a table for each kind.
    Postgres,
}

impl DestinationType {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn gets_alerts(self) -> bool {
        matches!(self, Self::Slack | Self::Teams | Self::Email)
    }
}

impl FromStr for DestinationType {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let typed = text.trim().to_lowercase();
        if let Some(found) = Self::ALL.iter().find(|one| one.name() == typed) {
            return Ok(*found);
        }
        let names: Vec<_> = Self::ALL.iter().map(|one| one.name()).collect();
        let hint = closest(&typed, names.iter().copied())
            .map(|guess| format!(" did you mean {guess}?"))
            .unwrap_or_default();
        Err(InvalidInput(format!(
            "unknown type {text:?}:{hint} Choose from {}",
            names.join(", ")
        )))
    }
}
