//! Everything that needs a person, most urgent first.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use mirror_model::{AlertKind, RecordKey};
use mirror_query::{Attention, MOST_URGENT_FIRST};

use crate::console::filters::Choice;
use crate::console::layout::{Drawn, Section};
use crate::console::parts::{BAD, Moment, Outside, StoreLink, WARN, excerpt, grouped, record_path};
use crate::console::session::Session;
use crate::console::words;
use crate::params::Params;

const PATH: &str = "/attention";
const PAGE_SIZE: usize = 25;
const MOST_STORES_NAMED: usize = 5;

struct Item {
    tone: &'static str,
    title: String,
    path: String,
    since: Moment,
    /// The cause, or the review's or post's own text.
    cause: Option<String>,
    advice: String,
    stores: Vec<StoreLink>,
    more_stores: usize,
    link: Outside,
}

#[derive(Template)]
#[template(path = "parts/attention.html")]
pub(super) struct AttentionList {
    items: Vec<Item>,
}

impl HtmlSafe for AttentionList {}

impl AttentionList {
    pub(super) fn new(items: Vec<Attention>) -> Self {
        let items = items.into_iter().map(Item::new).collect();
        Self { items }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

fn tone(alert: AlertKind) -> &'static str {
    if alert == AlertKind::PoorReview {
        WARN
    } else {
        BAD
    }
}

impl Item {
    fn new(item: Attention) -> Self {
        let (kind, id) = (item.kind, item.id);
        let reason = item
            .details
            .into_iter()
            .find(|(label, _)| label == "Reason");
        let cause = reason
            .map(|(_, reason)| reason)
            .or(item.quote)
            .or(item.summary);
        let stores = item.stores.iter().take(MOST_STORES_NAMED);
        let label = if item.alert == AlertKind::PoorReview {
            "Answer"
        } else {
            "Open"
        };
        Self {
            tone: tone(item.alert),
            title: excerpt(&item.title, 200),
            path: record_path(&RecordKey { kind, id }),
            since: Moment::at(item.since),
            cause: cause.map(|text| excerpt(&text, 240)),
            advice: item.advice,
            stores: stores
                .map(|it| StoreLink::new(it.id, it.name.as_deref()))
                .collect(),
            more_stores: item.stores.len().saturating_sub(MOST_STORES_NAMED),
            link: Outside::new(item.link.as_deref(), label),
        }
    }
}

/// How many records need a person for one reason.
pub(super) struct Tile {
    pub(super) tone: &'static str,
    pub(super) count: String,
    pub(super) label: &'static str,
    pub(super) path: String,
}

pub(super) fn tiles(troubles: &BTreeMap<AlertKind, u32>) -> Vec<Tile> {
    let tile = |alert: &AlertKind| {
        Some(Tile {
            tone: tone(*alert),
            count: grouped(troubles.get(alert)?),
            label: words::trouble(*alert),
            path: format!("{PATH}?reason={alert}"),
        })
    };
    MOST_URGENT_FIRST.iter().filter_map(tile).collect()
}

#[derive(Template)]
#[template(path = "attention.html")]
struct Page {
    filters: [Choice; 2],
    list: AttentionList,
    next: Option<String>,
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let (viewer, caller) = (session.viewer(), &session.caller);
    let (reason, locations) = (params.one("reason")?, params.list("store")?);
    let after: Option<String> = caller.place_in(PATH, &params)?;
    let (found, stores) = futures::try_join!(
        viewer.attention(reason, &locations, after.as_deref(), PAGE_SIZE),
        viewer.stores(&[]),
    )?;
    let reasons = MOST_URGENT_FIRST.map(|alert| (alert, words::trouble(alert)));
    let page = Page {
        filters: [
            Choice::new(&params, ("Reason", "reason"), "Any reason", reasons),
            Choice::of_store(&params, &stores),
        ],
        list: AttentionList::new(found.items),
        next: found
            .next
            .map(|place| session.link_to_more(PATH, &params, &place)),
    };
    session.page(Section::OVERVIEW, "Needs attention", page)
}
