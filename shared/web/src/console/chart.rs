//! Charts, as SVG. Their horizontal places are percentages, so they fill any width and their text
//! keeps its size.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::ToSpan;
use jiff::civil::Date;
use mirror_model::LocationId;
use mirror_query::text::count;
use mirror_query::{Day, DayCounts, Grouping, RatingsQuery, Viewer};

use super::parts::grouped;
use crate::problem::Problem;

/// Of the plot, in pixels. `console.css` has the same.
const HEIGHT: f64 = 160.0;

const MONTHS: usize = 12;

/// A place in a row of `columns`, as a percentage. 0.5 is the middle of the first.
fn across(place: f64, columns: usize) -> String {
    format!("{:.2}%", place * 100.0 / columns as f64)
}

struct Tick {
    at: String,
    label: String,
}

#[derive(Template)]
#[template(path = "parts/axes.html")]
struct Axes {
    levels: Vec<Tick>,
    columns: Vec<Tick>,
}

impl HtmlSafe for Axes {}

struct Bar {
    x: String,
    title: String,
    /// The top and the height of each part.
    received: (f64, f64),
    recovered: (f64, f64),
}

/// The webhooks received on each day, with the changes recovered on top.
#[derive(Template)]
#[template(path = "parts/day_chart.html")]
pub(super) struct DayChart {
    axes: Axes,
    bars: Vec<Bar>,
    bar_width: String,
    received: u64,
    recovered: u64,
}

impl HtmlSafe for DayChart {}

impl DayChart {
    pub(super) const DAYS: usize = 30;

    pub(super) fn new(first: Date, counts: &BTreeMap<Date, DayCounts>) -> Self {
        let days = first.series(1.day()).take(Self::DAYS).map(|day| {
            let counts = counts.get(&day).copied().unwrap_or_default();
            let received = counts.applied + counts.ignored + counts.quarantined;
            (
                day.strftime("%b %-d").to_string(),
                received,
                counts.recovered,
            )
        });
        let days = Vec::from_iter(days);
        let highest = days
            .iter()
            .map(|(_, received, recovered)| received + recovered)
            .max();
        let step = round_up(highest.unwrap_or(0).div_ceil(4));
        let height = |number: u64| (number as f64 * HEIGHT / (4 * step) as f64).ceil();

        let mut axes = Axes {
            levels: Vec::new(),
            columns: Vec::new(),
        };
        for level in (0..=4).map(|steps| steps * step) {
            let at = (HEIGHT - height(level)).to_string();
            axes.levels.push(Tick {
                at,
                label: grouped(level),
            });
        }
        let mut bars = Vec::new();
        for (index, (day, received, recovered)) in days.iter().enumerate() {
            if index % 7 == 0 {
                let at = across(index as f64 + 0.5, Self::DAYS);
                axes.columns.push(Tick {
                    at,
                    label: day.clone(),
                });
            }
            let top = HEIGHT - height(*received);
            bars.push(Bar {
                x: across(index as f64 + 0.15, Self::DAYS),
                title: format!("{day}: {received} received, {recovered} recovered"),
                received: (top, height(*received)),
                recovered: (top - height(*recovered), height(*recovered)),
            });
        }
        Self {
            axes,
            bars,
            bar_width: across(0.7, Self::DAYS),
            received: days.iter().map(|day| day.1).sum(),
            recovered: days.iter().map(|day| day.2).sum(),
        }
    }
}

/// The next round number: 7 stays, 11 becomes 15, and 260 becomes 300.
fn round_up(number: u64) -> u64 {
    let number = number.max(1);
    number.next_multiple_of(10_u64.pow(number.ilog10()).div_ceil(2))
}

struct Point {
    x: String,
    y: f64,
    title: String,
}

/// The average rating in each of the last twelve months.
#[derive(Template)]
#[template(path = "parts/rating_chart.html")]
pub(super) struct RatingChart {
    axes: Axes,
    points: Vec<Point>,
}

impl HtmlSafe for RatingChart {}

impl RatingChart {
    /// Of these stores, or of all that the viewer may see.
    pub(super) async fn read(viewer: &Viewer, locations: &[LocationId]) -> Result<Self, Problem> {
        let query = RatingsQuery {
            locations: locations.to_vec(),
            since: Some(Day::ago(366)),
            until: None,
            by: Grouping::Month,
        };
        let months = viewer.ratings(&query).await?.data;
        // The account's zone may be in the next month already.
        let latest = months
            .last()
            .and_then(|month| month.period)
            .unwrap_or(Date::MIN);
        let latest = latest.min(viewer.now().date().saturating_add(1.day()));
        let last = viewer.now().date().max(latest).first_of_month();
        let first = last.saturating_sub((MONTHS as i64 - 1).months());

        let level = |stars: f64| ((5.0 - stars) * HEIGHT / 4.0).round();
        let tick = |stars: u8| Tick {
            at: level(stars.into()).to_string(),
            label: format!("{stars}★"),
        };
        let mut axes = Axes {
            levels: (1..=5).map(tick).collect(),
            columns: Vec::new(),
        };
        let mut points = Vec::new();
        for (index, month) in first.series(1.month()).take(MONTHS).enumerate() {
            let x = across(index as f64 + 0.5, MONTHS);
            if index % 2 == 1 {
                let label = month.strftime("%b").to_string();
                axes.columns.push(Tick {
                    at: x.clone(),
                    label,
                });
            }
            if let Some(row) = months.iter().find(|row| row.period == Some(month))
                && let Some(average) = row.average
            {
                let (month, reviews) = (month.strftime("%B %Y"), count(row.count.into(), "review"));
                let title = format!("{month}: {average:.1} from {reviews}");
                points.push(Point {
                    x,
                    y: level(average),
                    title,
                });
            }
        }
        Ok(Self { axes, points })
    }
}
