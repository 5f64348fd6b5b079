//! A week's or a month's report on some stores. Its figures are those of the ratings.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use mirror_model::{AlertKind, InvalidInput, LocationId, Time};
use serde::{Deserialize, Serialize};

use crate::attention::Attention;
use crate::error::QueryError;
use crate::namesakes::Namesakes;
use crate::period::local;
use crate::ratings::{Grouping, Rating, RatingsQuery};
use crate::summary::{Stores, Tally};
use crate::viewer::Viewer;

/// How many of the things that need a person it names. The rest are only counted.
const MOST_URGENT_NAMED: usize = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cadence {
    /// From Monday.
    #[default]
    Weekly,
    Monthly,
}

impl std::str::FromStr for Cadence {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        match text.parse() {
            Ok(Grouping::Week) => Ok(Self::Weekly),
            Ok(Grouping::Month) => Ok(Self::Monthly),
            _ => Err(InvalidInput(format!("{text:?} is not weekly or monthly"))),
        }
    }
}

impl Cadence {
    fn grouping(self) -> Grouping {
        match self {
            Self::Weekly => Grouping::Week,
            Self::Monthly => Grouping::Month,
        }
    }

    pub fn period_of(self, day: Date) -> ReportPeriod {
        ReportPeriod {
            cadence: self,
            first_day: self.grouping().period_of(day),
        }
    }

    /// The one that is under way by the clocks of `zone`.
    pub fn period_at(self, time: Time, zone: &TimeZone) -> ReportPeriod {
        self.period_of(local(time, zone).date())
    }
}

/// One week or month.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportPeriod {
    pub cadence: Cadence,
    pub first_day: Date,
}

impl ReportPeriod {
    pub fn last_day(self) -> Date {
        match self.cadence {
            Cadence::Weekly => self.first_day.saturating_add(6.days()),
            Cadence::Monthly => self.first_day.last_of_month(),
        }
    }

    pub fn next(self) -> Self {
        (self.cadence).period_of(self.last_day().saturating_add(1.day()))
    }

    pub fn previous(self) -> Self {
        (self.cadence).period_of(self.first_day.saturating_sub(1.day()))
    }
}

#[derive(Debug, Clone)]
pub struct Report {
    pub period: ReportPeriod,
    pub time_zone: String,
    /// Of all its stores, against the week or month before.
    pub total: Rating,
    /// Of each store that has a review in the period, the best first.
    pub ranking: Vec<Rating>,
    pub stores: Stores,
    namesakes: Namesakes,
    /// What needs a person when the report is made: how many for each reason, and the first few.
    pub troubles: BTreeMap<AlertKind, u32>,
    pub most_urgent: Vec<Attention>,
}

impl Report {
    /// A store's name, told apart from the report's other stores.
    pub fn name_of(&self, id: LocationId) -> String {
        match self
            .stores
            .cards
            .get(&id)
            .and_then(|card| card.name.as_ref())
        {
            Some(name) => self.namesakes.label(id, name),
            None => format!("Store {id}"),
        }
    }
}

impl Viewer {
    /// The report on all that the viewer may see.
    pub async fn report(&self, period: ReportPeriod) -> Result<Report, QueryError> {
        let query = |by| RatingsQuery {
            locations: Vec::new(),
            since: Some(period.first_day.into()),
            until: Some(period.last_day().into()),
            by,
        };
        let (whole, each) = (query(period.cadence.grouping()), query(Grouping::Location));
        let (mut whole, each, stores, most_urgent) = futures::try_join!(
            self.ratings(&whole),
            self.ratings(&each),
            self.stores(&[]),
            self.attention(None, &[], None, MOST_URGENT_NAMED),
        )?;
        let mut ranking = each.data;
        ranking.retain(|store| store.count > 0 && store.location_id.is_some());
        ranking.sort_by_key(|store| std::cmp::Reverse(store.count));
        ranking
            .sort_by(|a, b| f64::total_cmp(&b.average.unwrap_or(0.0), &a.average.unwrap_or(0.0)));
        let no_reviews = || Rating::new(Tally::default(), Tally::default());
        Ok(Report {
            period,
            time_zone: whole.time_zone,
            total: whole.data.pop().unwrap_or_else(no_reviews),
            ranking,
            troubles: self.troubles(&stores).await?,
            namesakes: stores.namesakes(),
            stores,
            most_urgent: most_urgent.items,
        })
    }
}
