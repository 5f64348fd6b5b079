//! The filters that several pages have. Each is kept in the URL.

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use mirror_model::{InvalidInput, LocationId, Time};
use mirror_query::text::{fold, search_terms};
use mirror_query::{Namesakes, Period, StoreCard, Stores, period_of_days, time_zone_named};

use super::parts::StoreLink;
use super::store_names::StoreNames;
use crate::params::Params;
use crate::problem::Problem;

/// Past this many stores, a list of them all would be most of the page, so an id is typed instead.
const MOST_STORES_OFFERED: usize = 1200;

/// A labelled `<select>`.
#[derive(Template)]
#[template(path = "parts/choice.html")]
pub(super) struct Choice {
    label: &'static str,
    name: &'static str,
    chosen: String,
    /// Values and their labels. Without any, it is a field to type in.
    options: Vec<(String, String)>,
}

impl HtmlSafe for Choice {}

impl Choice {
    /// The first option is `any`, which sets no filter.
    pub(super) fn new(
        params: &Params,
        (label, name): (&'static str, &'static str),
        any: &str,
        options: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) -> Self {
        let options = options
            .into_iter()
            .map(|(value, label)| (value.to_string(), label.to_string()));
        let mut options =
            Vec::from_iter([(String::new(), any.to_owned())].into_iter().chain(options));
        let chosen = params.text(name).to_owned();
        // A URL can ask for what is not offered, and the form should not then say otherwise.
        if !options.iter().any(|(value, _)| *value == chosen) {
            options.push((chosen.clone(), chosen.clone()));
        }
        Self {
            label,
            name,
            chosen,
            options,
        }
    }

    pub(super) fn of_store(params: &Params, stores: &Stores) -> Self {
        let options = StoreNames::new(stores.clone()).all();
        let mut choice = Self::new(params, ("Store", "store"), "All stores", options);
        if choice.options.len() > MOST_STORES_OFFERED {
            choice.label = "Store id";
            choice.options.clear();
        }
        choice
    }

    /// For a page that lists the stores themselves. Unset if there is no group to choose.
    pub(super) fn of_group(params: &Params, stores: &Stores) -> Option<Self> {
        let groups = StoreNames::new(stores.clone()).groups();
        let is_of_use = !groups.is_empty() || !params.text("store").is_empty();
        is_of_use.then(|| Self::new(params, ("Group", "store"), "All stores", groups))
    }

    pub(super) fn of_days(params: &Params) -> Self {
        let periods = [
            (7, "Last 7 days"),
            (30, "Last 30 days"),
            (365, "Last 365 days"),
        ];
        Self::new(params, ("Period", "days"), "Last 90 days", periods)
    }
}

pub(super) fn by_name<'a>(
    cards: impl Iterator<Item = (LocationId, &'a StoreCard)>,
    namesakes: &Namesakes,
) -> Vec<StoreLink> {
    let link = |(id, card)| StoreLink::of_card(id, card).told_from(namesakes);
    let mut stores = Vec::from_iter(cards.map(link));
    stores.sort_by_cached_key(|store| fold(&store.name));
    stores
}

/// The stores that have every word of the search, `q`, in their name, their city or either id. They
/// are among `locations`, if there is any.
pub(super) fn searched<'a>(
    params: &Params,
    locations: &[LocationId],
    cards: impl Iterator<Item = (LocationId, &'a StoreCard)>,
) -> impl Iterator<Item = (LocationId, &'a StoreCard)> {
    let terms = search_terms(params.text("q"));
    let cards = cards.filter(|(id, _)| locations.is_empty() || locations.contains(id));
    cards.filter(move |(id, card)| {
        let texts = [&card.name, &card.city, &card.code].into_iter().flatten();
        let has = |term: &String| {
            id.to_string().contains(term) || texts.clone().any(|text| fold(text).contains(term))
        };
        terms.iter().all(has)
    })
}

fn zone_of_days(params: &Params) -> TimeZone {
    time_zone_named(params.text("zone")).unwrap_or(TimeZone::UTC)
}

/// The fields for a [`period`].
#[derive(Template)]
#[template(path = "parts/dates.html")]
pub(super) struct Dates<'a> {
    since: &'a str,
    until: &'a str,
    /// Empty while no day is chosen, for the script to fill in.
    zone: String,
}

impl HtmlSafe for Dates<'_> {}

impl<'a> Dates<'a> {
    pub(super) fn of(params: &'a Params) -> Self {
        let (since, until) = (params.text("since"), params.text("until"));
        let mut zone = String::new();
        if !since.is_empty() || !until.is_empty() {
            zone += zone_of_days(params).iana_name().unwrap_or("UTC");
        }
        Self { since, until, zone }
    }

    /// A URL can also give an age such as `7d`, which a field for dates would hide and then drop.
    fn input_type(value: &str) -> &'static str {
        let is_date = value
            .parse::<Date>()
            .is_ok_and(|date| date.to_string() == value);
        if is_date || value.is_empty() {
            "date"
        } else {
            "text"
        }
    }
}

/// `since` and `until`, as days in `zone`, which the script sets to the viewer's.
pub(super) fn period(params: &Params, now: Time) -> Result<Period, Problem> {
    let zone = zone_of_days(params);
    let (since, until) = (params.one("since")?, params.one("until")?);
    period_of_days(since, until, now, &zone)
        .map_err(|_| InvalidInput("the first day is after the last: swap them".into()).into())
}

/// One page of a list that is all in memory.
#[derive(Template)]
#[template(path = "parts/pager.html")]
pub(super) struct Pager {
    first: usize,
    last: usize,
    total: usize,
    previous: Option<String>,
    next: Option<String>,
}

impl HtmlSafe for Pager {}

impl Pager {
    /// Keeps only the rows of the page that is asked for, or of the last if there is no such page.
    pub(super) fn cut<T>(rows: &mut Vec<T>, size: usize, path: &str, params: &Params) -> Self {
        let (total, pages) = (rows.len(), rows.len().div_ceil(size).max(1));
        let page = params.text("page").parse().unwrap_or(1).clamp(1, pages);
        rows.truncate(page * size);
        rows.drain(..(page - 1) * size);
        let link = |page: usize| params.with("page", page).link(path);
        Self {
            first: (page - 1) * size + 1,
            last: total.min(page * size),
            total,
            previous: (page > 1).then(|| link(page - 1)),
            next: (page < pages).then(|| link(page + 1)),
        }
    }
}
