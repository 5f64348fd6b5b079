//! The weekly or monthly report, as a page that prints.

use askama::Template;
use axum::Extension;
use jiff::civil::Date;
use mirror_alerts::ReportText;
use mirror_query::{Cadence, ReportPeriod, Selector};

use crate::console::filters::Choice;
use crate::console::layout::{Drawn, Section};
use crate::console::session::Session;
use crate::console::store_names::StoreNames;
use crate::params::Params;

const PATH: &str = "/report";

/// No review is dated before this.
const EARLIEST: Date = Date::constant(1990, 1, 1);

#[derive(Template)]
#[template(path = "report.html")]
struct Page {
    text: ReportText,
    /// The groups that are chosen, which the printed page must name.
    chosen: String,
    filters: [Choice; 2],
    day: String,
    earlier: String,
    later: Option<String>,
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let (viewer, cadence) = (
        session.viewer(),
        params.one("every")?.unwrap_or(Cadence::Weekly),
    );
    let (zone, stores, locations) = futures::try_join!(
        async { Ok(viewer.time_zone().await?) },
        async { Ok(viewer.stores(&[]).await?) },
        session.stores_in(&params),
    )?;
    let last_full = cadence.period_at(viewer.now(), &zone).previous();
    let day = params.one::<Date>("day")?.unwrap_or(last_full.first_day);
    let period = cadence.period_of(day.clamp(EARLIEST, last_full.first_day));
    let link = |period: ReportPeriod| params.with("day", period.first_day).link(PATH);
    let groups = Vec::from_iter(
        params
            .list::<Selector>("store")?
            .into_iter()
            .filter(Selector::is_group),
    );
    let page = Page {
        text: ReportText::of(&viewer.at(&locations)?.report(period).await?),
        filters: [
            Choice::of_store(&params, &stores),
            Choice::new(&params, ("Period", "every"), "Week", [("month", "Month")]),
        ],
        chosen: StoreNames::new(stores).of_all(&groups),
        day: params.text("day").to_owned(),
        earlier: link(period.previous()),
        later: (period != last_full).then(|| link(period.next())),
    };
    session.page(Section::REPORTS, &page.text.title.clone(), page)
}
