//! Ratings side by side, for each tag, folder, state or store, as a page and as a CSV file.

use askama::Template;
use axum::Extension;
use mirror_model::InvalidInput;
use mirror_query::{Day, Grouping, Rating, RatingsQuery, Selector};
use serde_json::{Value, json};

use super::download::{BYTE_ORDER_MARK, append, attachment};
use super::stores::days_in;
use crate::console::filters::{Choice, Pager};
use crate::console::layout::{Drawn, Section};
use crate::console::parts::{Score, Trend, short};
use crate::console::session::Session;
use crate::params::Params;
use crate::problem::Problem;

const PATH: &str = "/compare";
const PAGE_SIZE: usize = 50;

/// The members of a [`Rating`] that the file has after each row's name.
const COLUMNS: [&str; 7] = [
    "count",
    "average",
    "trend",
    "answered",
    "share_answered",
    "previous_count",
    "previous_average",
];

struct Row {
    name: String,
    link: Option<String>,
    rating: Rating,
}

impl Row {
    fn score(&self) -> Score {
        let average = self.rating.average;
        Score { average }
    }

    fn trend(&self) -> Trend {
        let change = self.rating.trend;
        Trend { change }
    }

    fn share_answered(&self) -> String {
        self.rating.percent_answered().unwrap_or("–".into())
    }
}

struct Comparison {
    /// What each row is of, in lower case.
    noun: &'static str,
    days: u16,
    /// The best first.
    rows: Vec<Row>,
}

async fn compare(session: &Session, params: &Params) -> Result<Comparison, Problem> {
    let (by, days) = (
        params.one("by")?.unwrap_or(Grouping::Folder),
        days_in(params)?,
    );
    let noun = match by {
        Grouping::Tag => "tag",
        Grouping::Folder => "folder",
        Grouping::State => "state",
        Grouping::Location => "store",
        _ => return Err(InvalidInput("compare by tag, folder, state or store".into()).into()),
    };
    let query = RatingsQuery {
        locations: session.stores_in(params).await?,
        since: Some(Day::ago(days - 1)),
        until: None,
        by,
    };
    let (ratings, names) = (
        session.viewer().ratings(&query).await?,
        session.store_names().await?,
    );
    let period = Params::default().with("days", days);
    let row = |rating: Rating| {
        let group = rating.group().map(str::to_owned);
        let stores_of = |group: Selector| period.with("store", group).link("/stores");
        let link = match by {
            Grouping::Tag => group.clone().map(Selector::Tag).map(stores_of),
            Grouping::Folder => group.clone().map(Selector::Folder).map(stores_of),
            _ => rating
                .location_id
                .map(|id| period.link(&format!("/stores/{id}"))),
        };
        let name = group.or(rating.location_id.map(|id| names.of(&id.into())));
        Row {
            name: name.unwrap_or(format!("No {noun}")),
            link,
            rating,
        }
    };
    let mut rows = Vec::from_iter(ratings.data.into_iter().map(row));
    let average = |row: &Row| row.rating.average.unwrap_or_default();
    rows.sort_by(|a, b| average(b).total_cmp(&average(a)));
    Ok(Comparison { noun, days, rows })
}

#[derive(Template)]
#[template(path = "compare.html")]
struct Page {
    comparison: Comparison,
    filters: [Choice; 3],
    pager: Pager,
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let mut comparison = compare(&session, &params).await?;
    let groupings = [("tag", "Tag"), ("state", "State"), ("store", "Store")];
    let page = Page {
        filters: [
            Choice::new(&params, ("By", "by"), "Folder", groupings),
            Choice::of_store(&params, &session.viewer().stores(&[]).await?),
            Choice::of_days(&params),
        ],
        pager: Pager::cut(&mut comparison.rows, PAGE_SIZE, PATH, &params),
        comparison,
    };
    session.page(Section::REPORTS, "Compare", page)
}

pub(in crate::console) async fn download(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let Comparison { noun, rows, .. } = compare(&session, &params).await?;
    let headings = [noun].into_iter().chain(COLUMNS).map(Value::from).collect();
    let cells = |row: Row| {
        let rating = json!(row.rating);
        let figures = COLUMNS.iter().map(|column| rating[column].clone());
        [row.name.into()].into_iter().chain(figures).collect()
    };
    let mut file = Vec::from(BYTE_ORDER_MARK);
    append(
        &mut file,
        [headings].into_iter().chain(rows.into_iter().map(cells)),
    );
    Ok(attachment(&format!("ratings-by-{noun}.csv"), file))
}
