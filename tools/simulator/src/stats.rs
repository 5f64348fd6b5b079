//! Review statistics: the periods, their figures, and the nightly snapshots.

use std::ops::Range;

use serde_json::{Value, json};

use crate::{
    Interaction, Key, Kind, Millis,
    account::Account,
    change::Event,
    time::{self, DAY},
};

/// A day, or a week from Monday, at one location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Period {
    pub location: u64,
    pub start: Millis,
    pub days: i64,
}

impl Period {
    /// The day, and the week if there is one, that end at this midnight.
    pub(crate) fn ending(location: u64, midnight: Millis) -> impl Iterator<Item = Self> {
        let lengths = [1, 7].into_iter();
        lengths.filter_map(move |days| Self::new(location, midnight - days * DAY, days))
    }

    pub(crate) fn new(location: u64, start: Millis, days: i64) -> Option<Self> {
        (days == 1 || days == 7 && time::is_monday(start)).then_some(Self {
            location,
            start,
            days,
        })
    }

    pub(crate) fn parse(id: &str) -> Option<Self> {
        let (location, rest) = id.split_once(':')?;
        let (granularity, date) = rest.split_once(':')?;
        let days = if granularity == "weekly" { 7 } else { 1 };
        Self::new(location.parse().ok()?, time::parse_date(date)?, days)
            .filter(|period| period.key().1 == id)
    }

    pub(crate) fn key(self) -> Key {
        let date = time::date(self.start);
        Kind::ReviewStats.key(format_args!(
            "{}:{}:{date}",
            self.location,
            self.granularity()
        ))
    }

    pub(crate) fn granularity(self) -> &'static str {
        if self.days == 1 { "daily" } else { "weekly" }
    }

    pub(crate) fn end(self) -> Millis {
        self.start + self.days * DAY
    }

    pub(crate) fn dates(self) -> Range<Millis> {
        self.start..self.end()
    }
}

/// What the overview route computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Overview {
    pub total: usize,
    pub new: usize,
    /// The mean of the reviews in the period.
    pub rating: f64,
    pub all_time_rating: f64,
}

impl Overview {
    pub(crate) fn of(
        account: &Account,
        location: u64,
        dates: Range<Millis>,
        as_of: Millis,
    ) -> Self {
        let (total, all_time_rating) = count(account, location, Millis::MIN..Millis::MAX, as_of);
        let (new, rating) = count(account, location, dates, as_of);
        Self {
            total,
            new,
            rating,
            all_time_rating,
        }
    }
}

/// The snapshot of a period, unless it had no reviews.
pub(crate) fn snapshot(account: &Account, period: Period, now: Millis) -> Option<(Event, Value)> {
    let Period {
        location,
        start,
        days,
    } = period;
    let (new, rating) = count(account, location, period.dates(), now);
    if new == 0 {
        return None;
    }
    let data = json!({
        "period": time::date(start),
        "granularity": period.granularity(),
        "total_reviews": count(account, location, Millis::MIN..Millis::MAX, now).0,
        "new_reviews_in_period": new,
        "average_rating": four_decimals(rating),
        "previous_average_rating":
            four_decimals(count(account, location, start - days * DAY..start, now).1),
    });
    let name = match days {
        1 => "review_analytics.daily_snapshot",
        _ => "review_analytics.weekly_snapshot",
    };
    Some((
        Event::new(name, Some(location), Some(period.key()), data.clone()),
        data,
    ))
}

pub(crate) fn four_decimals(rating: f64) -> f64 {
    (rating * 1e4).round() / 1e4
}

/// How many reviews are dated within `dates`, and their mean rating, which is 0 for none.
fn count(account: &Account, location: u64, dates: Range<Millis>, as_of: Millis) -> (usize, f64) {
    let Some(feed) = account.feeds.get(&Some(location)) else {
        return (0, 0.0);
    };
    let (mut reviews, mut rated, mut stars) = (0, 0_u32, 0_u32);
    for (_, number) in feed
        .by_date
        .range((dates.start, 0)..(dates.end.max(dates.start), 0))
    {
        if let Some(review) = account.reviews[*number].at(as_of)
            && !review.deleted
            && matches!(
                review.interaction,
                Interaction::Review | Interaction::Recommendation
            )
        {
            reviews += 1;
            rated += u32::from(review.rating.is_some());
            stars += u32::from(review.rating.unwrap_or(0));
        }
    }
    (reviews, f64::from(stars) / f64::from(rated.max(1)))
}
