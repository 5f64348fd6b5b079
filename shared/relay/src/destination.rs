//! A destination as the user set it up.

use std::fmt;
use std::str::FromStr;

use mirror_model::{AlertKind, InvalidInput, Time};
use serde::{Deserialize, Serialize};

use crate::destination_type::DestinationType;
use crate::setup::Setup;
use crate::target::Target;
use crate::target::changes::WebhookSecret;
use crate::width::DEFAULT_CONCURRENCY;

/// The destination that stands for `--alert-email` and the stack's `alertEmail`.
const ALERT_EMAIL: &str = "alert-email";

const LONGEST_NAME: usize = 64;

/// Letters, digits, `-` and `_`, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DestinationName(String);

impl DestinationName {
    pub(crate) fn alert_email() -> Self {
        Self(ALERT_EMAIL.into())
    }

    /// The mirror's own alert email, which only its settings can change.
    pub fn is_alert_email(&self) -> bool {
        self.0 == ALERT_EMAIL
    }
}

impl FromStr for DestinationName {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let name = text.trim().to_ascii_lowercase();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.len() <= LONGEST_NAME
            && name.chars().all(is_plain)
        {
            return Ok(Self(name));
        }
        // It is not quoted, since it may be a URL given in the wrong place.
        Err(InvalidInput(format!(
            "a destination's name is up to {LONGEST_NAME} letters, digits, '-' or '_', and starts with a letter or digit"
        )))
    }
}

impl fmt::Display for DestinationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// An item of the `config` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Destination {
    pub(crate) name: DestinationName,
    /// Names its progress, so that one added under a removed one's name starts afresh.
    pub(crate) id: String,
    pub(crate) added_at: Time,
    #[serde(default)]
    pub(crate) paused: bool,
    pub(crate) setup: Setup,
    /// The Standard Webhooks secrets of a `changes` destination, the current one first.
    #[serde(default)]
    pub(crate) secrets: Vec<WebhookSecret>,
}

impl Destination {
    pub(crate) fn target(&self) -> Target<'_> {
        match self.name.is_alert_email() {
            true => Target::AlertEmail,
            false => self.setup.target(),
        }
    }

    pub(crate) fn destination_type(&self) -> DestinationType {
        self.setup.destination_type
    }

    pub(crate) fn gets_alerts(&self) -> bool {
        self.destination_type().gets_alerts()
    }

    /// The most requests that it may have in flight.
    pub(crate) fn concurrency(&self) -> u16 {
        if self.gets_alerts() {
            return 1;
        }
        self.setup.concurrency.unwrap_or(DEFAULT_CONCURRENCY)
    }

    pub(crate) fn keeps_tables(&self) -> bool {
        self.destination_type() == DestinationType::Postgres
    }

    /// One that is limited to some stores is for their staff, who cannot mend the mirror.
    pub(crate) fn gets_mirror_problems(&self) -> bool {
        let asked = match &self.setup.alerts {
            Some(kinds) => kinds.contains(&AlertKind::MirrorProblem),
            None => self.setup.filter.locations.is_empty(),
        };
        asked && self.gets_alerts() && !self.name.is_alert_email()
    }
}
