//! Reviews counted by day and stars.
//!
//! A store has an item for each year, so a report by store reads few items for each row. The account
//! has one for each month, since those are rewritten by every review and should stay small.

use std::collections::BTreeMap;

use jiff::civil::{Date, date};
use mirror_model::LocationId;
use mirror_pipeline::StoreResult;
use serde::{Deserialize, Serialize};

use super::draft::{Draft, Range};

/// The day on which a review without a date is counted.
pub(crate) const UNDATED: Date = date(0, 1, 1);

/// One review, as the ratings count it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Rated {
    pub(super) location: Option<LocationId>,
    pub(super) day: Date,
    /// From 1 to 5.
    pub(super) stars: u8,
    pub(super) answered: bool,
}

/// How many reviews have each number of stars, and then how many of them all are answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally([u32; 6]);

const ANSWERED: usize = 5;

impl Tally {
    pub(crate) fn by_stars(&self) -> &[u32] {
        &self.0[..ANSWERED]
    }

    pub(crate) fn answered(self) -> u32 {
        self.0[ANSWERED]
    }

    pub(crate) fn count(self) -> u32 {
        self.by_stars().iter().sum()
    }

    pub(crate) fn average(self) -> Option<f64> {
        let weighted = (1..).zip(self.by_stars());
        let stars: f64 = weighted.map(|(stars, n)| f64::from(stars * n)).sum();
        (self.count() > 0).then(|| stars / f64::from(self.count()))
    }

    pub(crate) fn add(&mut self, other: Self) {
        for (sum, count) in self.0.iter_mut().zip(other.0) {
            *sum += count;
        }
    }
}

type Days = BTreeMap<Date, Tally>;

fn store_year(year: i16) -> String {
    format!("ratings#store#{year:04}#")
}

fn store_item(year: i16, location: Option<LocationId>) -> String {
    let location = location.map_or("none".into(), |id| id.to_string());
    store_year(year) + &location
}

fn account_item(day: Date) -> String {
    format!("ratings#all#{:04}-{:02}", day.year(), day.month())
}

impl Rated {
    pub(super) fn items(self) -> [String; 2] {
        let of_store = store_item(self.day.year(), self.location);
        [of_store, account_item(self.day)]
    }
}

impl Draft {
    /// Counts a review, with a `step` of 1, or takes it out again, with -1.
    pub(super) async fn tally(&mut self, review: Rated, step: i32) -> StoreResult<()> {
        self.head.years.insert(review.day.year());
        for name in review.items() {
            let mut days: Days = self.get(&name).await?.unwrap_or_default();
            let Tally(counts) = days.entry(review.day).or_default();
            let stars = usize::from(review.stars - 1);
            counts[stars] = counts[stars].saturating_add_signed(step);
            if review.answered {
                counts[ANSWERED] = counts[ANSWERED].saturating_add_signed(step);
            }
            days.retain(|_, tally| tally.count() > 0);
            self.set(name, &days);
        }
        Ok(())
    }

    /// Visits the account's tallies from `first` to `last`, and some days around them.
    pub(crate) async fn account_days(
        &self,
        (first, last): (Date, Date),
        mut visit: impl FnMut(Date, Tally),
    ) -> StoreResult<()> {
        let range = Range::between(&account_item(first), &account_item(last));
        let each_day = |_, days: Days| days.into_iter().for_each(|(day, tally)| visit(day, tally));
        self.visit(&range, usize::MAX, each_day).await
    }

    /// The same for each of the stores, or for every store if none is named.
    pub(crate) async fn store_days(
        &mut self,
        locations: &[LocationId],
        (first, last): (Date, Date),
        mut visit: impl FnMut(Option<LocationId>, Date, Tally),
    ) -> StoreResult<()> {
        let mut each_day = |name: String, days: Days| {
            let location = name.rsplit('#').next().and_then(|id| id.parse().ok());
            for (day, tally) in days {
                visit(location, day, tally);
            }
        };
        if locations.is_empty() {
            let range = Range::between(&store_year(first.year()), &store_year(last.year()));
            return self.visit(&range, usize::MAX, each_day).await;
        }
        let mut names = Vec::new();
        for year in self.head.years.range(first.year()..=last.year()) {
            names.extend(locations.iter().map(|id| store_item(*year, Some(*id))));
        }
        self.prefetch(names.clone()).await?;
        for name in names {
            let days = self.get(&name).await?.unwrap_or_default();
            each_day(name, days);
        }
        Ok(())
    }
}
