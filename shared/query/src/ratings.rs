//! Ratings by store, by group or by period, with the trend against the period before.
//!
//! They come from the reviews themselves, and not from the vendor's statistics, whose days without
//! a review have an average of 0. A review counts if it has stars and is not deleted. Periods are
//! whole days in the account's time zone.

use std::collections::BTreeMap;
use std::str::FromStr;

use jiff::ToSpan;
use jiff::civil::Date;
use mirror_model::{InvalidInput, LocationId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::day::Day;
use crate::error::QueryError;
use crate::period::local;
use crate::queries::Queries;
use crate::summary::{Draft, StoreCard, Tally, UNDATED};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    #[default]
    Location,
    /// A store with several tags counts under each.
    Tag,
    Folder,
    State,
    Day,
    /// From Monday.
    Week,
    Month,
}

impl FromStr for Grouping {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        match text.trim().to_lowercase().trim_end_matches('s') {
            "location" | "store" => Ok(Self::Location),
            "tag" => Ok(Self::Tag),
            "folder" => Ok(Self::Folder),
            "state" => Ok(Self::State),
            "day" | "daily" => Ok(Self::Day),
            "week" | "weekly" => Ok(Self::Week),
            "month" | "monthly" => Ok(Self::Month),
            _ => Err(InvalidInput(format!(
                "{text:?} is not a grouping: choose from location, tag, folder, state, day, week, month"
            ))),
        }
    }
}

impl Grouping {
    /// The names of the groups that a store counts under.
    fn groups_of(self, card: &StoreCard) -> &[String] {
        match self {
            Self::Tag => &card.tags,
            Self::Folder => card.folder.as_slice(),
            Self::State => card.state.as_slice(),
            Self::Location | Self::Day | Self::Week | Self::Month => &[],
        }
    }

    /// The first day of the period that `day` is in.
    pub(crate) fn period_of(self, day: Date) -> Date {
        match self {
            Self::Location | Self::Tag | Self::Folder | Self::State | Self::Day => day,
            Self::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
        }
    }

    fn period_before(self, day: Date) -> Date {
        self.period_of(self.period_of(day).saturating_sub(1.day()))
    }
}

/// The default is all time by location.
#[derive(Debug, Clone, Default)]
pub struct RatingsQuery {
    /// Empty for all.
    pub locations: Vec<LocationId>,
    /// The first day.
    pub since: Option<Day>,
    /// The last day.
    pub until: Option<Day>,
    pub by: Grouping,
}

/// The reviews of one store, group or period.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Rating {
    /// Set when grouped by location, but for the reviews that have none.
    #[schema(value_type = Option<String>)]
    pub location_id: Option<LocationId>,
    pub location_name: Option<String>,
    /// The period's first day. Set when grouped by time, but for the reviews that have no date.
    #[schema(value_type = Option<String>, format = Date)]
    pub period: Option<Date>,
    /// Present when grouped by tag, and null for the stores that have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub tag: Option<Option<String>>,
    /// The same for folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub folder: Option<Option<String>>,
    /// The same for states.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub state: Option<Option<String>>,
    pub count: u32,
    pub average: Option<f64>,
    /// How many reviews have each number of stars, from "1" to "5".
    pub stars: BTreeMap<String, u32>,
    pub answered: u32,
    /// From 0 to 1.
    pub share_answered: Option<f64>,
    /// Of the period before: by location or group, as many days again before `since`.
    pub previous_count: u32,
    pub previous_average: Option<f64>,
    /// `average` less `previous_average`.
    pub trend: Option<f64>,
}

impl Rating {
    /// Its tag, folder or state.
    pub fn group(&self) -> Option<&str> {
        let group = [&self.tag, &self.folder, &self.state].into_iter().flatten();
        group.flatten().next().map(String::as_str)
    }

    /// The share answered, as in `42%`.
    pub fn percent_answered(&self) -> Option<String> {
        let share = self.share_answered?;
        Some(format!("{:.0}%", share * 100.0))
    }

    pub(crate) fn new(tally: Tally, previous: Tally) -> Self {
        let rounded = |number: f64| (number * 10_000.0).round() / 10_000.0;
        let (count, answered) = (tally.count(), tally.answered());
        let stars = (1..).zip(tally.by_stars());
        let averages = tally.average().zip(previous.average());
        Self {
            location_id: None,
            location_name: None,
            period: None,
            tag: None,
            folder: None,
            state: None,
            count,
            average: tally.average().map(rounded),
            stars: stars.map(|(n, count)| (format!("{n}"), *count)).collect(),
            answered,
            share_answered: (count > 0).then(|| rounded(f64::from(answered) / f64::from(count))),
            previous_count: previous.count(),
            previous_average: previous.average().map(rounded),
            trend: averages.map(|(now, before)| rounded(now - before)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Ratings {
    /// In order of location id, name or time. What has no review in either period is left out.
    pub data: Vec<Rating>,
    /// The first and last day that count, if the question set them.
    #[schema(value_type = Option<String>, format = Date)]
    pub since: Option<Date>,
    #[schema(value_type = Option<String>, format = Date)]
    pub until: Option<Date>,
    pub time_zone: String,
}

/// The days that were asked for.
#[derive(Clone, Copy)]
struct Days {
    since: Option<Date>,
    until: Option<Date>,
}

impl Days {
    fn has(self, day: Date) -> bool {
        if day == UNDATED {
            return self.since.is_none() && self.until.is_none();
        }
        self.since.is_none_or(|since| day >= since) && day <= self.last()
    }

    fn last(self) -> Date {
        self.until.unwrap_or(Date::MAX)
    }

    /// The first of as many days again, just before these. An open end is today.
    fn first_of_those_before(self, today: Date) -> Date {
        let Some(since) = self.since else {
            return UNDATED;
        };
        let length = (self.until.unwrap_or(today) - since).get_days().max(0);
        let first = since.saturating_sub(length.days()).saturating_sub(1.day());
        first.max(UNDATED.saturating_add(1.day()))
    }
}

impl Queries {
    pub(crate) async fn ratings(
        &self,
        query: &RatingsQuery,
        locations: &[LocationId],
    ) -> Result<Ratings, QueryError> {
        let mut draft = self.view().await?.draft;
        let (now, zone) = (self.now(), draft.head.zone());
        let days = Days {
            since: query.since.map(|day| day.date(now, &zone, false)),
            until: query.until.map(|day| day.date(now, &zone, true)),
        };
        if let (Some(since), Some(until)) = (days.since, days.until)
            && since > until
        {
            return Err(QueryError::NoDays { since, until });
        }
        let today = local(now, &zone).date();
        let data = match query.by {
            Grouping::Location => by_location(&mut draft, locations, days, today).await?,
            by @ (Grouping::Tag | Grouping::Folder | Grouping::State) => {
                by_group(&mut draft, locations, days, today, by).await?
            }
            by => by_period(&mut draft, locations, days, by).await?,
        };
        Ok(Ratings {
            data,
            since: days.since,
            until: days.until,
            time_zone: draft.head.time_zone,
        })
    }
}

/// Each store's reviews of these days, and of as many before.
async fn tally_stores(
    draft: &mut Draft,
    locations: &[LocationId],
    days: Days,
    today: Date,
) -> Result<BTreeMap<Option<LocationId>, (Tally, Tally)>, QueryError> {
    let first = days.first_of_those_before(today);
    let mut stores = BTreeMap::<_, (Tally, Tally)>::new();
    let add = |location, day, tally| {
        if days.has(day) {
            stores.entry(location).or_default().0.add(tally);
        } else if days
            .since
            .is_some_and(|since| (first..since).contains(&day))
        {
            stores.entry(location).or_default().1.add(tally);
        }
    };
    (draft.store_days(locations, (first, days.last()), add)).await?;
    Ok(stores)
}

async fn by_location(
    draft: &mut Draft,
    locations: &[LocationId],
    days: Days,
    today: Date,
) -> Result<Vec<Rating>, QueryError> {
    let stores = tally_stores(draft, locations, days, today).await?;
    let cards = draft.stores(locations).await?.cards;
    let row = |(location_id, (tally, previous)): (Option<LocationId>, _)| Rating {
        location_id,
        location_name: location_id.and_then(|id| cards.get(&id)?.name.clone()),
        ..Rating::new(tally, previous)
    };
    Ok(stores.into_iter().map(row).collect())
}

/// A store's reviews count under the groups that it is in now.
async fn by_group(
    draft: &mut Draft,
    locations: &[LocationId],
    days: Days,
    today: Date,
    by: Grouping,
) -> Result<Vec<Rating>, QueryError> {
    let stores = tally_stores(draft, locations, days, today).await?;
    let cards = draft.stores(locations).await?.cards;
    // By the name in lower case, with its first spelling.
    let mut groups = BTreeMap::<Option<String>, (Option<String>, Tally, Tally)>::new();
    for (location, (tally, previous)) in stores {
        let card = location.and_then(|id| cards.get(&id));
        let names = card.map_or(&[][..], |card| by.groups_of(card)).iter();
        let mut names = BTreeMap::from_iter(names.map(|it| (Some(it.to_lowercase()), Some(it))));
        if names.is_empty() {
            names.insert(None, None);
        }
        for (key, name) in names {
            let new = (name.cloned(), Tally::default(), Tally::default());
            let (_, sum, previous_sum) = groups.entry(key).or_insert(new);
            sum.add(tally);
            previous_sum.add(previous);
        }
    }
    let row = |(name, tally, previous): (Option<String>, _, _)| Rating {
        tag: (by == Grouping::Tag).then(|| name.clone()),
        folder: (by == Grouping::Folder).then(|| name.clone()),
        state: (by == Grouping::State).then(|| name.clone()),
        ..Rating::new(tally, previous)
    };
    Ok(groups.into_values().map(row).collect())
}

/// A period at the edge counts only the days that were asked for. The one before it counts whole.
async fn by_period(
    draft: &mut Draft,
    locations: &[LocationId],
    days: Days,
    by: Grouping,
) -> Result<Vec<Rating>, QueryError> {
    let (mut asked, mut whole) = (BTreeMap::<_, Tally>::new(), BTreeMap::<_, Tally>::new());
    let mut add = |day, tally| {
        let period = (day != UNDATED).then(|| by.period_of(day));
        whole.entry(period).or_default().add(tally);
        if days.has(day) {
            asked.entry(period).or_default().add(tally);
        }
    };
    let first = days.since.map_or(UNDATED, |day| by.period_before(day));
    let read = (first, days.last());
    if locations.is_empty() {
        draft.account_days(read, add).await?;
    } else {
        let add = |_, day, tally| add(day, tally);
        draft.store_days(locations, read, add).await?;
    }
    let row = |(period, tally): (Option<Date>, Tally)| {
        let previous = period.and_then(|day| whole.get(&Some(by.period_before(day))));
        Rating {
            period,
            ..Rating::new(tally, previous.copied().unwrap_or_default())
        }
    };
    Ok(asked.into_iter().map(row).collect())
}
