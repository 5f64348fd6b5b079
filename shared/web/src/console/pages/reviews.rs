//! The inbox of reviews.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use mirror_model::Record;
use mirror_query::{InboxQuery, Namesakes, Thread};

use crate::console::filters::{self, Choice, Dates};
use crate::console::layout::{Drawn, Refusal, Section, with_status};
use crate::console::parts::{
    Badge, GOOD, Moment, Outside, PLAIN, StoreLink, WARN, excerpt, record_path, short,
};
use crate::console::session::Session;
use crate::console::words;
use crate::params::Params;
use crate::problem::Problem;

const PATH: &str = "/reviews";
const PAGE_SIZE: usize = 25;

/// In bytes. A review's own page has the rest.
const LONGEST_TEXT: usize = 900;
const LONGEST_REPLY: usize = 400;
const MOST_REPLIES: usize = 2;

struct Reply {
    author: String,
    date: Option<Moment>,
    text: String,
    /// Set unless it is live.
    status: Option<Badge>,
}

#[derive(Template)]
#[template(path = "parts/review.html")]
pub(super) struct ReviewCard {
    path: String,
    stars: Option<usize>,
    author: String,
    store: Option<StoreLink>,
    source: Option<String>,
    date: Option<Moment>,
    title: Option<String>,
    text: Option<String>,
    is_erased: bool,
    badges: Vec<Badge>,
    replies: Vec<Reply>,
    more_replies: usize,
    answer: Outside,
    erase_path: Option<String>,
}

impl HtmlSafe for ReviewCard {}

impl ReviewCard {
    pub(super) fn new(session: &Session, thread: &Thread) -> Self {
        let review = &thread.review.record;
        let path = record_path(&review.key);
        let rating = review.state.get("rating").and_then(|it| it.as_f64());
        let store_name = thread
            .review
            .cells
            .get("location_name")
            .and_then(|it| it.as_str());
        let source = review.text("source").map(short);
        let (answered, verb) = match thread.is_answered() {
            true => (Badge::new(GOOD, "Answered"), "See it"),
            false => (Badge::new(WARN, "Unanswered"), "Answer"),
        };
        // A recommendation is of the type "Review", and only its category tells it from one.
        let sorts = ["type", "category"]
            .into_iter()
            .filter_map(|field| review.text(field));
        let mut sorts = sorts.filter(|sort| !sort.eq_ignore_ascii_case("review"));
        let sort = sorts.next().map(|sort| Badge::new(PLAIN, short(sort)));
        let answer = format!("{verb} on {}", source.as_deref().unwrap_or("its site"));
        let is_erased = review.tracking.erased;
        Self {
            path,
            stars: rating.map(|stars| stars.round().clamp(0.0, 5.0) as usize),
            author: author_of(review, if is_erased { "Erased" } else { "Anonymous" }),
            store: review.location_id.map(|id| StoreLink::new(id, store_name)),
            date: Moment::parse(review.text("date")),
            title: review.text("title").map(short),
            text: review
                .text("content")
                .map(|text| excerpt(text, LONGEST_TEXT)),
            is_erased,
            badges: sort.into_iter().chain([answered]).collect(),
            replies: thread
                .replies
                .iter()
                .take(MOST_REPLIES)
                .map(Reply::new)
                .collect(),
            more_replies: thread.replies.len().saturating_sub(MOST_REPLIES),
            answer: Outside::new(review.text("permalink"), answer),
            erase_path: (session.is_admin && !is_erased)
                .then(|| format!("{PATH}/{}/erase", review.key.id)),
            source,
        }
    }

    fn among(self, namesakes: &Namesakes) -> Self {
        let store = self.store.map(|store| store.told_from(namesakes));
        Self { store, ..self }
    }

    pub(super) fn without_actions(self) -> Self {
        Self {
            erase_path: None,
            ..self
        }
    }
}

fn author_of(record: &Record, otherwise: &str) -> String {
    short(record.text("author_name").unwrap_or(otherwise))
}

impl Reply {
    fn new(reply: &Record) -> Self {
        let status = reply
            .text("status")
            .filter(|word| !["confirmed", "completed"].contains(word));
        Self {
            author: author_of(reply, "the owner"),
            date: Moment::parse(reply.text("date")),
            text: excerpt(reply.text("content").unwrap_or_default(), LONGEST_REPLY),
            status: status.map(words::status),
        }
    }
}

/// The selection that the page shows and the download holds.
pub(super) async fn selection(session: &Session, params: &Params) -> Result<InboxQuery, Problem> {
    let answered = match params.text("answered") {
        "" => None,
        _ => Some(params.flag("answered")?),
    };
    let mut locations = session.stores_in(params).await?;
    // An archived store's reviews show only when it is chosen by itself.
    if locations.len() > 1 {
        let stores = session.viewer().stores(&locations).await?;
        let active = Vec::from_iter(stores.active().map(|(id, _)| id));
        if !active.is_empty() {
            locations = active;
        }
    }
    Ok(InboxQuery {
        search: params.text("q").to_owned(),
        locations,
        period: filters::period(params, session.viewer().now())?,
        stars: params.read("stars", star_range)?,
        answered,
    })
}

fn star_range(text: &str) -> Result<(u8, u8), &'static str> {
    let (fewest, most) = text.split_once('-').unwrap_or((text, text));
    let stars = |text: &str| text.parse().ok().filter(|stars| (1..=5).contains(stars));
    stars(fewest)
        .zip(stars(most))
        .ok_or("is 1 to 5, or a range such as 1-2")
}

#[derive(Template)]
#[template(path = "reviews.html")]
struct Page<'a> {
    params: &'a Params,
    filters: [Choice; 3],
    is_filtered: bool,
    refusal: Refusal,
    reviews: Vec<ReviewCard>,
    next: Option<String>,
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let viewer = session.viewer();
    let found = async {
        let query = selection(&session, &params).await?;
        let after = session.caller.place_in(PATH, &params)?;
        Ok(viewer.inbox(&query, after, PAGE_SIZE).await?)
    };
    let (found, stores) = futures::join!(found, viewer.stores(&[]));
    let (found, refusal) = Refusal::split(found)?;
    let (threads, next) = found
        .map(|page| (page.threads, page.next))
        .unwrap_or_default();

    let stores = stores?;
    let namesakes = stores.namesakes();

    let stars = [
        ("1-5", "1 to 5 stars"),
        ("1-2", "1 or 2 stars"),
        ("1", "1 star"),
        ("2", "2 stars"),
        ("3", "3 stars"),
        ("4", "4 stars"),
        ("5", "5 stars"),
    ];
    let answered = [("no", "Unanswered"), ("yes", "Answered")];
    let filter_names = ["q", "store", "stars", "answered", "since", "until"];
    let page = Page {
        params: &params,
        filters: [
            Choice::of_store(&params, &stores),
            Choice::new(&params, ("Stars", "stars"), "Any stars", stars),
            Choice::new(&params, ("Answered", "answered"), "Either", answered),
        ],
        is_filtered: filter_names
            .iter()
            .any(|name| !params.text(name).is_empty()),
        refusal,
        reviews: threads
            .iter()
            .map(|it| ReviewCard::new(&session, it).among(&namesakes))
            .collect(),
        next: next.map(|place| session.link_to_more(PATH, &params, &place)),
    };
    with_status(
        page.refusal.status(),
        session.page(Section::REVIEWS, "Reviews", page),
    )
}
