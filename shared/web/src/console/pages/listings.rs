//! Stores against sites.

use std::collections::BTreeMap;

use askama::Template;
use axum::Extension;
use mirror_model::{AlertKind, Kind, Record};

use super::records_at;
use crate::console::filters::{Choice, Pager, by_name, searched};
use crate::console::layout::{Drawn, Section};
use crate::console::parts::{Badge, PLAIN, StoreLink, record_path, short};
use crate::console::session::Session;
use crate::console::words;
use crate::params::Params;

const PATH: &str = "/listings";

/// A store has a listing on each of some dozens of sites, and each is a record to read.
const STORES_PER_PAGE: usize = 12;
const MOST_SITES: usize = 100;

struct Cell {
    path: String,
    status: Badge,
    cause: Option<String>,
}

#[derive(Template)]
#[template(path = "listings.html")]
struct Page<'a> {
    params: &'a Params,
    group: Option<Choice>,
    show: Choice,
    has_stores: bool,
    sites: Vec<String>,
    rows: Vec<(StoreLink, Vec<Option<Cell>>)>,
    pager: Pager,
}

/// The part of a listing's id after its store's.
fn site_of(listing: &Record) -> u64 {
    let site = listing.key.id.rsplit(':').next();
    site.and_then(|site| site.parse().ok()).unwrap_or_default()
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let all = session.viewer().stores(&[]).await?;
    let only_failed = params.has("show", "failed");
    let locations = session.stores_in(&params).await?;
    let cards = searched(&params, &locations, all.active());
    let mut stores = by_name(
        cards.filter(|(_, card)| {
            !only_failed || card.troubles.contains_key(&AlertKind::ListingFailed)
        }),
        &all.namesakes(),
    );
    let pager = Pager::cut(&mut stores, STORES_PER_PAGE, PATH, &params);
    let ids = Vec::from_iter(stores.iter().map(|store| store.id));
    let listings = records_at(
        session.viewer(),
        Kind::Listing,
        &ids,
        ids.len() * MOST_SITES,
    )
    .await?;

    let (mut sites, mut cells) = (BTreeMap::new(), BTreeMap::new());
    for listing in &listings {
        let (site, cause) = (site_of(listing), words::failure(listing));
        if cause.is_some() || !only_failed {
            let name: &mut Option<&str> = sites.entry(site).or_default();
            *name = name.or(listing.text("site_name"));
        }
        let cell = Cell {
            path: record_path(&listing.key),
            status: words::standing(listing).unwrap_or_else(|| Badge::new(PLAIN, "Unknown")),
            cause: cause.map(short),
        };
        cells.insert((listing.location_id, site), cell);
    }
    let row = |store: StoreLink| {
        let of_site = |site: &u64| cells.remove(&(Some(store.id), *site));
        let cells = sites.keys().map(of_site).collect();
        (store, cells)
    };
    let heading =
        |(id, name): (&u64, &Option<&str>)| name.map_or_else(|| format!("Site {id}"), short);
    let page = Page {
        params: &params,
        group: Choice::of_group(&params, &all),
        show: Choice::new(
            &params,
            ("Show", "show"),
            "All listings",
            [("failed", "Where one has failed")],
        ),
        has_stores: all.active().next().is_some(),
        rows: stores.into_iter().map(row).collect(),
        sites: sites.iter().map(heading).collect(),
        pager,
    };
    session.page(Section::LISTINGS, "Listings", page)
}
