//! One store: its details, ratings, listings, connections and posts.

use std::cmp::Reverse;

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use mirror_model::{Kind, LocationId, Record};
use mirror_query::QueryError;

use super::attention::AttentionList;
use super::stores::{Figures, days_in};
use super::{named, records_at};
use crate::console::chart::RatingChart;
use crate::console::layout::{Drawn, Section};
use crate::console::parts::{
    Badge, Moment, Outside, StoreLink, excerpt, joined, record_path, short,
};
use crate::console::session::Session;
use crate::console::words;
use crate::params::Params;

const ITEMS_SHOWN: usize = 5;
const MOST_LISTINGS: usize = 200;
const POSTS_READ: usize = 500;
const POSTS_SHOWN: usize = 10;

/// A listing, a connection or a post.
struct Line {
    name: String,
    path: String,
    status: Option<Badge>,
    note: Option<String>,
    updated: Moment,
    link: Outside,
}

impl Line {
    fn new(record: &Record) -> Self {
        let name = match record.key.kind {
            Kind::Listing => record.text("site_name").map(short),
            Kind::Connection => record.text("platform").map(words::label),
            _ => None,
        };
        let note = words::failure(record).or(record.text("content"));
        Self {
            name: name.unwrap_or_else(|| words::title(&record.key, &record.state)),
            path: record_path(&record.key),
            status: words::standing(record),
            note: note.map(|text| excerpt(text, 160)),
            updated: Moment::at(record.updated_at),
            link: Outside::new(
                record.text("live_link").or(record.text("published_url")),
                "View",
            ),
        }
    }
}

struct Table {
    title: &'static str,
    first_heading: &'static str,
    lines: Vec<Line>,
    if_empty: &'static str,
}

struct Details {
    path: String,
    facts: Vec<(&'static str, String)>,
    website: Outside,
    verification: Option<Badge>,
    standing: Option<Badge>,
}

impl Details {
    fn new(location: &Record) -> Self {
        let address = [
            "street",
            "street1",
            "city",
            "state_iso",
            "postal_code",
            "country_iso",
        ];
        let address =
            Vec::from_iter(address.into_iter().filter_map(|field| location.text(field))).join(", ");
        let facts = [
            (
                "Address",
                Some(address.as_str()).filter(|text| !text.is_empty()),
            ),
            ("Phone", location.text("phone")),
            ("Category", location.text("sub_category_name")),
            ("Store code", location.text("store_id")),
            ("Description", location.text("description")),
        ];
        let facts = facts
            .into_iter()
            .filter_map(|(label, text)| Some((label, excerpt(text?, 400))));
        let website = location.text("biz_url");
        Self {
            path: record_path(&location.key),
            facts: facts.collect(),
            website: Outside::new(website, short(website.unwrap_or_default())),
            verification: location
                .text("google_verification_status")
                .map(words::status),
            standing: words::standing(location),
        }
    }
}

#[derive(Template)]
#[template(path = "store.html")]
struct Page<'a> {
    store: &'a StoreLink,
    /// Unset if only its reviews or listings are known.
    details: Option<Details>,
    /// Its city and its code.
    place: String,
    days: u16,
    figures: Figures,
    attention: AttentionList<'a>,
    has_more_attention: bool,
    ratings: RatingChart,
    tables: [Table; 3],
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    Path(id): Path<String>,
    params: Params,
) -> Drawn {
    let days = days_in(&params)?;
    let (viewer, id) = (session.viewer(), named::<LocationId>("store", &id)?);
    let missing = || QueryError::NotFound("store");
    let card = match viewer.stores(&[id]).await {
        Err(QueryError::NotFound(_)) => None,
        other => other?.cards.remove(&id),
    };
    let card = card.ok_or_else(missing)?;
    let store = StoreLink::of_card(id, &card);
    let location = match viewer.record(&id.key()).await {
        Err(QueryError::NotFound(_)) => None,
        other => Some(other?.record),
    };
    let here = [id];
    let (mut listings, connections, mut posts, figures, ratings) = futures::try_join!(
        records_at(viewer, Kind::Listing, &here, MOST_LISTINGS),
        records_at(viewer, Kind::Connection, &here, MOST_LISTINGS),
        records_at(viewer, Kind::LocalPost, &here, POSTS_READ),
        Figures::read(viewer, &here, days),
        RatingChart::read(viewer, &here),
    )?;
    let attention = viewer.attention(None, &here, None, ITEMS_SHOWN).await?;

    listings.sort_by_cached_key(|it| {
        (
            words::failure(it).is_none(),
            it.text("site_name").map(str::to_lowercase),
        )
    });
    posts.sort_by_cached_key(|post| {
        Reverse((post.text("created_at").map(str::to_owned), post.updated_at))
    });
    posts.truncate(POSTS_SHOWN);
    let table = |title, first_heading, records: &[Record], if_empty| Table {
        title,
        first_heading,
        lines: records.iter().map(Line::new).collect(),
        if_empty,
    };
    let page = Page {
        store: &store,
        details: location.as_ref().map(Details::new),
        place: joined(
            [&card.city, &card.code]
                .into_iter()
                .flatten()
                .map(|it| short(it)),
            " · ",
        ),
        days,
        figures: figures.get(&id).cloned().unwrap_or_default(),
        has_more_attention: attention.next.is_some(),
        attention: AttentionList::new(
            &session,
            attention.items,
            params.without("done").link(&format!("/stores/{id}")),
        ),
        ratings,
        tables: [
            table(
                "Listings",
                "Site",
                &listings,
                "No listings yet. Submit the store to its sites in Listings API.",
            ),
            table(
                "Connections",
                "Platform",
                &connections,
                "No connections yet. Link the store to Google or Facebook in Listings API.",
            ),
            table(
                "Latest posts",
                "Post",
                &posts,
                "No posts yet. One that you publish in Listings API shows here.",
            ),
        ],
    };
    session.page(Section::STORES, &store.name, page)
}
