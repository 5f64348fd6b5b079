//! The table of stores.

use std::collections::BTreeMap;

use askama::Template;
use axum::Extension;
use mirror_model::{AlertKind, LocationId};
use mirror_query::text::{count, fold};
use mirror_query::{Day, Rating, RatingsQuery, StoreCard, Viewer};

use crate::console::filters::{Choice, Pager, searched};
use crate::console::layout::{Drawn, Section};
use crate::console::parts::{BAD, Badge, PLAIN, Score, StoreLink, Trend, WARN, short};
use crate::console::session::Session;
use crate::params::Params;
use crate::problem::Problem;

const PATH: &str = "/stores";
const PAGE_SIZE: usize = 50;

const USUAL_DAYS: u16 = 90;

/// How many days the figures cover.
pub(super) fn days_in(params: &Params) -> Result<u16, Problem> {
    let days = params.number("days", 1..=365)?;
    Ok(days.map_or(USUAL_DAYS, |days| days as u16))
}

/// A store's reviews over some days.
#[derive(Clone, Default)]
pub(super) struct Figures {
    pub(super) score: Score,
    pub(super) trend: Trend,
    pub(super) reviews: u32,
    pub(super) unanswered: u32,
    /// The inbox with exactly these reviews.
    pub(super) inbox: String,
}

impl Figures {
    /// For these stores, or all, over the `days` that end today.
    pub(super) async fn read(
        viewer: &Viewer,
        locations: &[LocationId],
        days: u16,
    ) -> Result<BTreeMap<LocationId, Self>, Problem> {
        let query = RatingsQuery {
            locations: locations.to_vec(),
            since: Some(Day::ago(days - 1)),
            ..RatingsQuery::default()
        };
        let ratings = viewer.ratings(&query).await?;
        let figures = |rating: &Rating| {
            let selection = Params::default()
                .with("store", rating.location_id?)
                .with("stars", "1-5")
                .with("since", ratings.since?)
                .with("zone", &ratings.time_zone);
            let figures = Self {
                score: Score {
                    average: rating.average,
                },
                trend: Trend {
                    change: rating.trend,
                },
                reviews: rating.count,
                unanswered: rating.count.saturating_sub(rating.answered),
                inbox: selection.link("/reviews"),
            };
            Some((rating.location_id?, figures))
        };
        Ok(ratings.data.iter().filter_map(figures).collect())
    }
}

struct Row<'a> {
    id: LocationId,
    store: StoreLink,
    card: &'a StoreCard,
    figures: Figures,
}

impl Row<'_> {
    fn city(&self) -> String {
        short(self.card.city.as_deref().unwrap_or_default())
    }

    fn problem_count(&self) -> u32 {
        if self.card.archived {
            0
        } else {
            self.card.troubles.values().sum()
        }
    }

    fn problems(&self) -> Vec<Badge> {
        if self.card.archived {
            return vec![Badge::new(PLAIN, "Archived")];
        }
        let badge = |(alert, number): (&AlertKind, &u32)| {
            let counted = |noun| count((*number).into(), noun);
            match alert {
                AlertKind::PoorReview => Badge::new(WARN, counted("poor review")),
                AlertKind::ListingFailed => Badge::new(BAD, counted("failed listing")),
                AlertKind::LocalPostRejected => Badge::new(BAD, counted("rejected post")),
                AlertKind::LocationBlocked => Badge::new(BAD, "Blocked by Google"),
                AlertKind::ReauthRequired => Badge::new(BAD, "Needs re-authorizing"),
                AlertKind::ConnectionInaccessible => Badge::new(BAD, "No access"),
                _ => Badge::new(BAD, counted("broken connection")),
            }
        };
        self.card.troubles.iter().rev().map(badge).collect()
    }

    /// `None` if it has no value in that column, or the column is not one of numbers.
    fn number_in(&self, column: &str) -> Option<f64> {
        match column {
            "rating" => self.figures.score.average,
            "trend" => self.figures.trend.change,
            "reviews" => Some(self.figures.reviews.into()),
            "unanswered" => Some(self.figures.unanswered.into()),
            "problems" => Some(self.problem_count().into()),
            _ => None,
        }
    }
}

fn fill_in(rows: &mut [Row], figures: &BTreeMap<LocationId, Figures>) {
    for row in rows {
        row.figures = figures.get(&row.id).cloned().unwrap_or_default();
    }
}

/// A store with no value comes last in either direction, and ties are in order of name.
fn sort(rows: &mut [Row], column: &str, descending: bool) {
    rows.sort_by_cached_key(|row| fold(&row.store.name));
    if column == "store" && descending {
        rows.reverse();
    }
    let sign = if descending { -1.0 } else { 1.0 };
    let rank = |row: &Row| {
        row.number_in(column)
            .map_or(f64::INFINITY, |number| sign * number)
    };
    rows.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    rows.sort_by_key(|row| row.card.archived);
}

struct Heading {
    label: String,
    is_number: bool,
    link: String,
    /// As `aria-sort` words it.
    order: Option<&'static str>,
}

fn headings(params: &Params, sorted_by: &str, descending: bool) -> Vec<Heading> {
    let heading = |column: &str| {
        let is_sorted = column == sorted_by;
        // A first click puts the worst on top.
        let is_count = ["reviews", "unanswered", "problems"].contains(&column);
        let then_descending = if is_sorted { !descending } else { is_count };
        let sort = format!("{}{column}", if then_descending { "-" } else { "" });
        Heading {
            label: crate::console::words::label(column),
            is_number: !["store", "problems"].contains(&column),
            link: params.without("page").with("sort", sort).link(PATH),
            order: is_sorted.then_some(if descending {
                "descending"
            } else {
                "ascending"
            }),
        }
    };
    [
        "store",
        "rating",
        "trend",
        "reviews",
        "unanswered",
        "problems",
    ]
    .map(heading)
    .into()
}

#[derive(Template)]
#[template(path = "stores.html")]
struct Page<'a> {
    params: &'a Params,
    group: Option<Choice>,
    period: Choice,
    days: u16,
    has_stores: bool,
    headings: Vec<Heading>,
    rows: Vec<Row<'a>>,
    pager: Pager,
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let viewer = session.viewer();
    let days = days_in(&params)?;
    let stores = viewer.stores(&[]).await?;
    let namesakes = stores.namesakes();
    let row = |(id, card)| Row {
        id,
        store: StoreLink::of_card(id, card).told_from(&namesakes),
        card,
        figures: Figures::default(),
    };
    let cards = stores.cards.iter().map(|(id, card)| (*id, card));
    // A purged store has neither a name nor records.
    let cards = cards.filter(|(_, card)| !card.archived || card.name.is_some());
    let locations = session.stores_in(&params).await?;
    let mut rows = Vec::from_iter(searched(&params, &locations, cards).map(row));

    let (column, descending) = match params.text("sort") {
        "" => ("store", false),
        sort => (sort.trim_start_matches('-'), sort.starts_with('-')),
    };
    // Figures are most of what the page reads, so only a sort by them reads every store's.
    let sorts_by_figures = !["store", "problems"].contains(&column);
    if sorts_by_figures {
        fill_in(&mut rows, &Figures::read(viewer, &locations, days).await?);
    }
    sort(&mut rows, column, descending);
    let pager = Pager::cut(&mut rows, PAGE_SIZE, PATH, &params);
    if !sorts_by_figures && !rows.is_empty() {
        let shown = Vec::from_iter(rows.iter().map(|row| row.id));
        fill_in(&mut rows, &Figures::read(viewer, &shown, days).await?);
    }
    let page = Page {
        params: &params,
        group: Choice::of_group(&params, &stores),
        period: Choice::of_days(&params),
        days,
        has_stores: !stores.cards.is_empty(),
        headings: headings(&params, column, descending),
        pager,
        rows,
    };
    session.page(Section::STORES, "Stores", page)
}
