//! A report in words. The chats, both parts of its mail and the console's page all show these.

use askama::Template;
use mirror_model::json;
use mirror_query::text::{count, one_line};
use mirror_query::{Attention, Cadence, MOST_URGENT_FIRST, Rating, Report, ReportPeriod};

use crate::layout::{Line, Section};

/// How many of the best stores it shows, and of the worst.
const STORES_SHOWN: usize = 5;
const LONGEST_TEXT_BYTES: usize = 200;

#[derive(Template)]
#[template(path = "report.html")]
pub struct ReportText {
    pub title: String,
    /// Which days and stores it covers.
    pub extent: String,
    pub figures: Vec<Figure>,
    pub tables: Vec<StoreTable>,
    /// How many need a person, for each reason.
    pub troubles: Vec<(&'static str, u32)>,
    pub most_urgent: Vec<String>,
}

pub struct Figure {
    pub label: &'static str,
    pub value: String,
    pub remark: String,
}

pub struct StoreTable {
    pub heading: &'static str,
    pub rows: Vec<StoreRow>,
}

pub struct StoreRow {
    pub name: String,
    pub rating: String,
    pub trend: String,
    pub reviews: u32,
    pub answered: String,
}

impl ReportText {
    pub fn of(report: &Report) -> Self {
        let (name, unit) = match report.period.cadence {
            Cadence::Weekly => ("Weekly", "week"),
            Cadence::Monthly => ("Monthly", "month"),
        };
        let mut active = report.stores.active();
        let stores = match (active.next(), active.count()) {
            (Some((id, _)), 0) => short(&report.name_of(id)),
            (first, others) => count((others + usize::from(first.is_some())) as u64, "store"),
        };
        let trouble = |alert| Some((alert, *report.troubles.get(alert)?));
        let troubles = MOST_URGENT_FIRST.iter().filter_map(trouble);
        Self {
            title: format!("{name} report: {}", dates(report.period)),
            extent: format!("{stores}. Time zone: {}", report.time_zone),
            figures: figures(&report.total, unit),
            tables: tables(report),
            troubles: troubles.map(|(alert, n)| (alert.label(), n)).collect(),
            most_urgent: titles(&report.most_urgent),
        }
    }

    pub(crate) fn sections(&self) -> Vec<Section> {
        let figure = |it: &Figure| match it.remark.as_str() {
            "" => Line::Ours(format!("{}: {}", it.label, it.value)),
            remark => Line::Ours(format!("{}: {} ({remark})", it.label, it.value)),
        };
        let mut sections = vec![
            Section::of([Line::Foreign(self.extent.clone())]),
            Section::of(self.figures.iter().map(figure)),
        ];
        for table in &self.tables {
            let line = |row: &StoreRow| {
                let (name, rating, answered) = (&row.name, &row.rating, &row.answered);
                let reviews = count(row.reviews.into(), "review");
                Line::Foreign(format!(
                    "{name}: {rating} from {reviews}, {answered} answered"
                ))
            };
            sections.push(Section::of(table.rows.iter().map(line)).headed(table.heading));
        }
        let counts = self.troubles.iter();
        let mut counts = Vec::from_iter(counts.map(|(label, n)| format!("{label}: {n}")));
        if counts.is_empty() {
            counts.push("Nothing needs attention.".into());
        }
        sections
            .push(Section::of(counts.into_iter().map(Line::Ours)).headed("Needs attention now"));
        if !self.most_urgent.is_empty() {
            let titles = self.most_urgent.iter().cloned().map(Line::Foreign);
            sections.push(Section::of(titles).headed("Most urgent"));
        }
        sections
    }
}

fn dates(period: ReportPeriod) -> String {
    let (first, last) = (period.first_day, period.last_day());
    let start = match period.cadence {
        Cadence::Monthly => return first.strftime("%B %Y").to_string(),
        Cadence::Weekly if first.year() != last.year() => "%-d %B %Y",
        Cadence::Weekly if first.month() != last.month() => "%-d %B",
        Cadence::Weekly => "%-d",
    };
    format!(
        "{} to {}",
        first.strftime(start),
        last.strftime("%-d %B %Y")
    )
}

fn figures(total: &Rating, unit: &str) -> Vec<Figure> {
    let figure = |label, value, remark: Option<String>| Figure {
        label,
        value,
        remark: remark.unwrap_or_default(),
    };
    // A period without reviews has no row in the ratings, and so no figures of the one before.
    let has_reviews = total.count > 0;
    let before = has_reviews.then(|| format!("{} the {unit} before", total.previous_count));
    let trend = (total.trend).map(|trend| format!("{trend:+.2} on the {unit} before"));
    let answered = has_reviews.then(|| format!("{} of {}", total.answered, total.count));
    vec![
        figure("Reviews", total.count.to_string(), before),
        figure("Rating", stars(total), trend),
        figure("Answered", share_answered(total), answered),
    ]
}

fn tables(report: &Report) -> Vec<StoreTable> {
    let row = |store: &Rating| StoreRow {
        name: short(
            &store
                .location_id
                .map(|id| report.name_of(id))
                .unwrap_or_default(),
        ),
        rating: stars(store),
        trend: store.trend.map_or("–".into(), |it| format!("{it:+.2}")),
        reviews: store.count,
        answered: share_answered(store),
    };
    let table = |heading, rows| StoreTable { heading, rows };
    let ranking = report.ranking.iter();
    if report.ranking.is_empty() || report.stores.cards.len() == 1 {
        return Vec::new();
    }
    if report.ranking.len() <= 2 * STORES_SHOWN {
        return vec![table(
            "Stores, from best to worst",
            ranking.map(row).collect(),
        )];
    }
    let (best, worst) = (
        ranking.clone().take(STORES_SHOWN),
        ranking.rev().take(STORES_SHOWN),
    );
    vec![
        table("Best stores", best.map(row).collect()),
        table("Worst stores", worst.map(row).collect()),
    ]
}

/// Reviews at one store can share a title, which is then given once.
fn titles(items: &[Attention]) -> Vec<String> {
    let mut counted = Vec::<(&str, usize)>::new();
    for item in items {
        match counted.iter_mut().find(|(title, _)| *title == item.title) {
            Some((_, times)) => *times += 1,
            None => counted.push((&item.title, 1)),
        }
    }
    let line = |(title, times)| match times {
        1 => short(title),
        _ => format!("{} × {times}", short(title)),
    };
    counted.into_iter().map(line).collect()
}

fn stars(rating: &Rating) -> String {
    rating.average.map_or("–".into(), |it| format!("{it:.2}"))
}

fn share_answered(rating: &Rating) -> String {
    rating.percent_answered().unwrap_or("–".into())
}

fn short(text: &str) -> String {
    json::cut(&one_line(text), LONGEST_TEXT_BYTES)
}
