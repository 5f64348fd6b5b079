//! A period's figures, as the overview route gives them.

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::Value;

use super::period::Period;
use super::timeline::{Timeline, four_decimals};
use crate::fields::number;
use crate::paging::take_list;
use crate::quirks::OverviewRating;
use crate::{Absence, Answer, Api, ApiError, LocationId, Observation, Reader, Request, Target};

pub(super) const FIGURES: &[&str] = &[
    "total_reviews",
    "new_reviews_in_period",
    "average_rating",
    "previous_average_rating",
];

/// With fewer periods to read, the timeline is unlikely to save a call.
const FEWEST_FOR_TIMELINE: usize = 3;

pub(super) static OVERVIEW: Reader = Reader {
    route: "/locations/ID/review-analytics-overview",
    batch: 1,
    asks_about: |target| {
        let (location, period) = target.key.id.split_once(':').unwrap_or_default();
        (format!("location {location}"), period.to_owned())
    },
    joins_parts: true,
    read: |api, targets| Box::pin(read(api, targets)),
};

/// What the overview says of a range of days.
#[derive(Clone, Copy)]
struct Overview {
    new: f64,
    total: Option<f64>,
    rating: Option<f64>,
}

async fn overview(
    api: &mut dyn Api,
    location: LocationId,
    start: Date,
    end: Date,
) -> Result<Overview, ApiError> {
    let path = format!("/locations/{location}/review-analytics-overview");
    let request = Request::new(path, &["interactionsAnalyticsStats"])
        .with("startDate", start)
        .with("endDate", end);
    let stats = take_list(&mut api.get(request).await?, "stats")?;
    let stat = |name| number(&stats.iter().find(|stat| stat["name"] == name)?["value"])?.as_f64();
    Ok(Overview {
        new: stat("new-reviews").ok_or_else(|| ApiError::unexpected("new-reviews"))?,
        total: stat("total-reviews"),
        rating: stat("overall-rating"),
    })
}

/// No source says whether `endDate` counts. If it does not, asking for one day always gives zero.
/// So until that is known, a zero is believed only after a look at the day beyond the period.
async fn overview_of(api: &mut dyn Api, period: Period) -> Result<Overview, ApiError> {
    let (location, start, last) = (period.location, period.start, period.last_day());
    let after = last.saturating_add(1.day());
    if api.quirks().end_date_counts.holds() {
        return overview(api, location, start, last).await;
    } else if api.quirks().end_date_is_left_out.holds() {
        return overview(api, location, start, after).await;
    }
    let learn = |api: &mut dyn Api, counts: bool| {
        api.quirks().end_date_counts.weigh(counts);
        api.quirks().end_date_is_left_out.weigh(!counts);
    };
    api.afford(3).await?;
    let narrow = overview(api, location, start, last).await?;
    if start == last && narrow.new > 0.0 {
        learn(api, true);
        return Ok(narrow);
    }
    let wide = overview(api, location, start, after).await?;
    if wide.new <= narrow.new {
        return Ok(narrow);
    }
    let beyond = overview(api, location, after, after).await?;
    let counts = beyond.new > 0.0;
    // That day may be today, and a lagging replica may lack its review. A running total shows that.
    if !counts && beyond.total != wide.total {
        // A total that is only the range's own would look the same, and would do so for any period.
        let may_be_the_ranges = wide.total == Some(wide.new);
        let earlier = api.quirks().disputed_period.replace(period.key().id);
        let is_repeated = earlier.is_some_and(|earlier| earlier != period.key().id);
        if !(may_be_the_ranges && is_repeated) {
            return Err(ApiError::Failed("two overviews disagree".into()));
        }
    }
    learn(api, counts);
    Ok(if counts { narrow } else { wide })
}

/// The period's average, where it can be told: `overall-rating` may be that of all time.
fn average_rating(
    overview: Overview,
    location: LocationId,
    known: &mut OverviewRating,
) -> Option<f64> {
    let reviews = (overview.total).map(|total| (location.to_string(), total as u64));
    if overview.new == 0.0 {
        match overview.rating {
            Some(0.0) if !known.is_for_the_period.holds() => known.last_zero = reviews,
            Some(0.0) | None => {}
            Some(_) => *known = OverviewRating::default(),
        }
        // As a snapshot writes it.
        return Some(0.0);
    }
    let rating = overview.rating?;
    if rating > 0.0 && reviews.is_some() && reviews == known.last_zero {
        known.is_for_the_period.weigh(true);
    }
    (known.is_for_the_period.holds()).then(|| four_decimals(rating))
}

/// The figures belong together. One that an answer cannot give is cleared, since what an earlier
/// answer gave may be about other reviews.
fn observe(
    period: Period,
    new: f64,
    total: Option<f64>,
    averages: [Option<f64>; 2],
) -> Observation {
    let mut fields = period.fields(&Value::Null, "overview");
    for (name, figure) in FIGURES
        .iter()
        .zip([total, Some(new), averages[0], averages[1]])
    {
        fields = fields.set(name, number(&figure.into()));
    }
    Observation {
        webhook_due_at: period.snapshot_due_at(),
        ..Observation::new(period.key(), Some(period.location), fields.done())
    }
}

/// Answers the first target, and those of the others that the timeline can.
async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let period_of = |target: &Target| Period::parse(&target.key.id);
    let mut found = Vec::new();
    if let Some(period) = period_of(&targets[0]) {
        let others = Vec::from_iter(targets[1..].iter().filter_map(period_of));
        found = read_periods(api, period, &others).await?;
    }
    Ok(Answer::complete(
        found,
        &targets[..1],
        Absence::Unanswerable,
    ))
}

async fn read_periods(
    api: &mut dyn Api,
    period: Period,
    others: &[Period],
) -> Result<Vec<Observation>, ApiError> {
    // Without room for the timeline and its check, each period would take a call of its own.
    if others.len() >= FEWEST_FOR_TIMELINE && !api.quirks().timeline_is_unusable.holds() {
        api.afford(3).await?;
    }
    let overview = overview_of(api, period).await?;
    let (location, total) = (period.location, overview.total);
    let average = average_rating(overview, location, &mut api.quirks().overview_rating);
    let mut found = vec![observe(period, overview.new, total, [average, None])];
    if overview.new == 0.0 && others.len() < FEWEST_FOR_TIMELINE {
        return Ok(found);
    }

    let all = || others.iter().chain([&period]);
    let first = all()
        .map(|it| it.before().start)
        .fold(period.start, Ord::min);
    let last = all().map(|it| it.last_day()).fold(first, Ord::max);
    let Some(timeline) = Timeline::read(api, location, first, last).await else {
        return Ok(found);
    };
    let count_in = |it: Period| timeline.count(it.start, it.last_day()).unwrap_or_default();
    let from_timeline = |it: Period| {
        let previous = timeline.average(it.before()).filter(|_| count_in(it) > 0.0);
        observe(it, count_in(it), total, [timeline.average(it), previous])
    };
    if count_in(period) < overview.new {
        return Ok(found);
    }
    if count_in(period) == overview.new && timeline.average(period).is_some() {
        found[0] = from_timeline(period);
    }
    let counts_alike = others.iter().any(|it| count_in(*it) > 0.0)
        && count_by_overview(api, location, first, last).await == timeline.count(first, last);
    let answered = others
        .iter()
        .filter(|it| counts_alike || count_in(**it) == 0.0);
    found.extend(answered.map(|it| from_timeline(*it)));
    Ok(found)
}

/// `None` if the call fails, or it is not yet known whether `endDate` counts.
async fn count_by_overview(
    api: &mut dyn Api,
    location: LocationId,
    first: Date,
    last: Date,
) -> Option<f64> {
    let end = if api.quirks().end_date_counts.holds() {
        last
    } else if api.quirks().end_date_is_left_out.holds() {
        last.saturating_add(1.day())
    } else {
        return None;
    };
    api.afford(1).await.ok()?;
    Some(overview(api, location, first, end).await.ok()?.new)
}
