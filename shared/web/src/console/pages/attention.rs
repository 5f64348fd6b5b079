//! Everything that needs a person, most urgent first, and what has been dismissed.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use axum::extract::Path;
use mirror_model::{AlertKind, NamedStore, Time};
use mirror_query::text::name_on_one_line;
use mirror_query::{Attention, Dismissal, Dismissed, MOST_URGENT_FIRST};

use super::record::key_in;
use crate::console::address::is_own_path;
use crate::console::filters::Choice;
use crate::console::guard::Posted;
use crate::console::layout::{Drawn, Section};
use crate::console::outcome::Outcome;
use crate::console::parts::{
    BAD, Moment, Outside, PLAIN, StoreLink, WARN, excerpt, grouped, record_path,
};
use crate::console::session::Session;
use crate::console::words;
use crate::params::Params;
use crate::problem::Problem;

const PATH: &str = "/attention";
const DISMISSED: &str = "/attention/dismissed";
const PAGE_SIZE: usize = 25;

/// The rest are a click away.
const MOST_STORES_NAMED: usize = 5;

/// In bytes. The record's own page has the rest.
const LONGEST_QUOTE: usize = 240;

/// The details of a review that its title and its time say already.
const SAID_ALREADY: [&str; 2] = ["Rating", "Date"];

struct Item {
    tone: &'static str,
    alert: AlertKind,
    /// The words before its store's name, that name, which may read from the right, and the rest.
    title: [String; 3],
    path: String,
    since: Time,
    summary: Option<String>,
    details: Vec<(String, String)>,
    /// The review's or post's own text.
    quote: Option<String>,
    advice: String,
    stores: Vec<StoreLink>,
    more_stores: Vec<StoreLink>,
    link: Outside,
    dismissal: Option<Dismissal>,
}

#[derive(Template)]
#[template(path = "parts/attention.html")]
pub(super) struct AttentionList<'a> {
    session: &'a Session,
    items: Vec<Item>,
    /// The page that it is on, to which its buttons lead back.
    back: String,
}

impl HtmlSafe for AttentionList<'_> {}

impl<'a> AttentionList<'a> {
    pub(super) fn new(session: &'a Session, items: Vec<Attention>, back: String) -> Self {
        let items = items.into_iter().map(|it| Item::new(it, None)).collect();
        Self {
            session,
            items,
            back,
        }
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

fn title_in_parts(item: &Attention) -> [String; 3] {
    let store = item
        .stores
        .first()
        .map(NamedStore::label)
        .unwrap_or_default();
    match item.title.split_once(&store) {
        Some((before, after)) => [before.into(), store, after.into()],
        None => [item.title.clone(), String::new(), String::new()],
    }
}

fn store_link(store: &NamedStore) -> StoreLink {
    let mut link = StoreLink::new(store.id, None);
    // It is not cut, since it may end with what tells the store from others.
    if let Some(name) = &store.name {
        link.name = name_on_one_line(name);
    }
    link
}

impl Item {
    fn new(mut item: Attention, dismissal: Option<Dismissal>) -> Self {
        let mut stores = Vec::from_iter(item.stores.iter().map(store_link));
        let more_stores = stores.split_off(stores.len().min(MOST_STORES_NAMED));
        let mut label = "Open";
        if item.alert == AlertKind::PoorReview {
            label = "Answer";
            item.details
                .retain(|(name, _)| !SAID_ALREADY.contains(&name.as_str()));
        }
        Self {
            tone: if dismissal.is_some() {
                PLAIN
            } else {
                tone(item.alert)
            },
            alert: item.alert,
            title: title_in_parts(&item),
            path: record_path(&item.key()),
            since: item.since,
            summary: item.summary,
            details: item.details,
            quote: item.quote.map(|text| excerpt(&text, LONGEST_QUOTE)),
            advice: item.advice,
            stores,
            more_stores,
            link: Outside::new(item.link.as_deref(), label),
            dismissal,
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
    let tile = |&alert: &AlertKind| {
        let count = *troubles.get(&alert)?;
        Some(Tile {
            tone: tone(alert),
            count: grouped(count),
            label: match count {
                1 => words::one_trouble(alert),
                _ => words::trouble(alert),
            },
            path: format!("{PATH}?reason={alert}"),
        })
    };
    MOST_URGENT_FIRST.iter().filter_map(tile).collect()
}

#[derive(Template)]
#[template(path = "attention.html")]
struct Page<'a> {
    /// Unset on the page of dismissed items.
    filters: Option<[Choice; 2]>,
    list: AttentionList<'a>,
    next: Option<String>,
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let (viewer, caller) = (session.viewer(), &session.caller);
    let (reason, locations) = (params.one("reason")?, session.stores_in(&params).await?);
    let after: Option<String> = caller.place_in(PATH, &params)?;
    let (found, stores) = futures::try_join!(
        viewer.attention(reason, &locations, after.as_deref(), PAGE_SIZE),
        viewer.stores(&[]),
    )?;
    let reasons = MOST_URGENT_FIRST.map(|alert| (alert, words::trouble(alert)));
    let page = Page {
        filters: Some([
            Choice::new(&params, ("Reason", "reason"), "Any reason", reasons),
            Choice::of_store(&params, &stores),
        ]),
        list: AttentionList::new(&session, found.items, params.without("done").link(PATH)),
        next: found
            .next
            .map(|place| session.link_to_more(PATH, &params, &place)),
    };
    session.page(Section::OVERVIEW, "Needs attention", page)
}

pub(in crate::console) async fn dismissed(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let account = session.whole_account()?;
    let after: Option<String> = session.caller.place_in(DISMISSED, &params)?;
    let found = account.dismissed(after.as_deref(), PAGE_SIZE).await?;
    let items = found.items.into_iter();
    let page = Page {
        filters: None,
        list: AttentionList {
            session: &session,
            items: Vec::from_iter(items.map(|(item, dismissal)| Item::new(item, dismissal))),
            back: params.without("done").link(DISMISSED),
        },
        next: (found.next).map(|place| session.link_to_more(DISMISSED, &params, &place)),
    };
    session.page(Section::OVERVIEW, "Dismissed", page)
}

fn back_in(form: &Params) -> &str {
    Some(form.text("back"))
        .filter(|link| is_own_path(link))
        .unwrap_or(PATH)
}

pub(in crate::console) async fn dismiss(
    Extension(session): Extension<Session>,
    Extension(Posted(form)): Extension<Posted>,
    Path(segments): Path<(String, String)>,
) -> Drawn {
    let (account, key) = (session.whole_account()?, key_in(&segments)?);
    let missing = |name| Problem::bad_parameter(name, "is missing: use the item's button");
    let alert = form.one("alert")?.ok_or_else(|| missing("alert"))?;
    let since = form.one("since")?.ok_or_else(|| missing("since"))?;
    let outcome = match account.dismiss(&key, (alert, since), &session.name).await? {
        Dismissed::Now => Outcome::Dismissed,
        Dismissed::Already => Outcome::DismissedAlready,
        Dismissed::PutRight => Outcome::PutRight,
        Dismissed::Changed => Outcome::ChangedMeanwhile,
    };
    outcome.show_at(back_in(&form))
}

pub(in crate::console) async fn undismiss(
    Extension(session): Extension<Session>,
    Extension(Posted(form)): Extension<Posted>,
    Path(segments): Path<(String, String)>,
) -> Drawn {
    let (account, key) = (session.whole_account()?, key_in(&segments)?);
    let outcome = match account.undismiss(&key).await? {
        true => Outcome::Undismissed,
        false => Outcome::NotDismissed,
    };
    outcome.show_at(back_in(&form))
}
