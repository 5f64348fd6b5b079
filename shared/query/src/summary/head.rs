//! The summaries' head, and the settings that they depend on.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use mirror_model::{AlertKind, AlertRules, InvalidInput, Kind};
use mirror_pipeline::DEFAULT_ALERT_MAX_RATING;
use mirror_pipeline::feed::Cursor;
use serde::{Deserialize, Serialize};

/// Raise it when a record comes to count differently, so that what is stored is built again.
const RULES: u32 = 1;

/// A setting that is `None` stays as it was. A change of either rebuilds the summaries.
#[derive(Debug, Clone, Default)]
pub struct SummarySettings {
    /// Decides on which day a review counts.
    pub time_zone: Option<TimeZone>,
    /// The most stars that a poor review has.
    pub max_rating: Option<u8>,
}

impl SummarySettings {
    pub fn new(time_zone: Option<TimeZone>, max_rating: Option<u8>) -> Self {
        Self {
            time_zone,
            max_rating,
        }
    }
}

/// Reads an IANA name, in any letter case.
pub fn time_zone_named(name: &str) -> Result<TimeZone, InvalidInput> {
    let zone = TimeZone::get(&name.trim().replace(' ', "_")).ok();
    zone.filter(|zone| zone.iana_name().is_some())
        .ok_or_else(|| {
            InvalidInput(format!(
                "{name:?} is not a time zone: give a name such as Europe/Berlin or UTC"
            ))
        })
}

/// A build goes through these in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// Removing what an earlier build left.
    #[default]
    Clearing,
    /// Counting the records, up to this one so far.
    Records { kind: Kind, after: Option<String> },
    /// Having the feed number what was logged before there was a feed.
    History,
    /// Reading the feed from its start.
    Replaying(Cursor),
    /// Built, and up to date as far as this.
    Following(Cursor),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Head {
    pub(crate) stage: Stage,
    pub(crate) time_zone: String,
    pub(crate) max_rating: u8,
    /// The years that have ever had a review, so that one store's items can be read by name.
    pub(crate) years: BTreeSet<i16>,
    /// The value of [`RULES`] in the release that built them.
    #[serde(default)]
    rules: u32,
}

impl Default for Head {
    fn default() -> Self {
        Self {
            stage: Stage::Clearing,
            time_zone: "UTC".into(),
            max_rating: DEFAULT_ALERT_MAX_RATING,
            years: BTreeSet::new(),
            rules: RULES,
        }
    }
}

impl Head {
    pub(crate) fn zone(&self) -> TimeZone {
        TimeZone::get(&self.time_zone).unwrap_or(TimeZone::UTC)
    }

    pub(crate) fn alert_rules(&self) -> AlertRules {
        AlertRules::new(AlertKind::ALL.iter().copied(), self.max_rating)
    }

    pub(super) fn start_again(&mut self) {
        self.stage = Stage::Clearing;
        self.years.clear();
    }

    pub(super) fn adopt(&mut self, settings: &SummarySettings) {
        let before = self.clone();
        if let Some(name) = settings.time_zone.as_ref().and_then(TimeZone::iana_name) {
            self.time_zone = name.to_owned();
        }
        self.max_rating = settings.max_rating.unwrap_or(self.max_rating);
        self.rules = RULES;
        if *self != before {
            self.start_again();
        }
    }
}
