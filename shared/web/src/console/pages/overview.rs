//! The first page: what needs attention, and whether the mirror can be trusted.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::civil::Date;
use mirror_model::DAY;
use mirror_pipeline::{IntakeReport, SyncScope};
use mirror_query::QueryError;
use mirror_query::text::span;
use mirror_relay::Checkup;

use super::attention::{AttentionList, Tile, tiles};
use super::sweeps_in;
use crate::console::chart::{DayChart, RatingChart};
use crate::console::freshness::stops_reading;
use crate::console::layout::{Drawn, Section};
use crate::console::outcome::Outcome;
use crate::console::parts::{Ever, Prose, grouped};
use crate::console::session::Session;
use crate::console::words;
use crate::problem::Problem;
use crate::site::Site;

const ITEMS_SHOWN: usize = 7;

#[derive(Template)]
#[template(path = "overview.html")]
struct Page<'a> {
    session: &'a Session,
    /// Unset until the summaries are built.
    reports: Option<Reports<'a>>,
    /// Unset for a key that is limited to locations.
    health: Option<Health>,
}

impl Page<'_> {
    fn is_importing(&self) -> bool {
        self.health
            .as_ref()
            .is_some_and(|it| !it.imports.is_empty())
    }
}

struct Reports<'a> {
    store_count: usize,
    tiles: Vec<Tile>,
    attention: AttentionList<'a>,
    ratings: RatingChart,
    days: Option<DayChart>,
}

struct Health {
    problems: Vec<ProblemRow>,
    has_key: bool,
    last_webhook: Ever,
    last_check: Ever,
    pending_reads: String,
    /// How many of the last seven days' webhooks, and their share.
    lost: Option<String>,
    first_day_counted: Date,
    imports: Vec<Import>,
}

struct ProblemRow {
    text: Prose,
    link: Option<(String, &'static str)>,
}

/// The path and label of the page that shows more of a problem.
fn page_about(problem: &mirror_pipeline::Problem) -> Option<(String, &'static str)> {
    match problem {
        mirror_pipeline::Problem::Destination { name, .. } => {
            Some((format!("/destinations/{name}"), "See its attempts"))
        }
        mirror_pipeline::Problem::Quarantined => Some((
            "/activity?outcome=quarantined".into(),
            "See the quarantined webhooks",
        )),
        _ => None,
    }
}

struct Import {
    name: String,
    /// Unset while it waits for its turn.
    percent: Option<u64>,
    time_left: Option<String>,
}

pub(in crate::console) async fn show(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
) -> Drawn {
    let health = async {
        match session.whole_account() {
            Ok(account) => Ok(Some(Health::new(site.checkup(account).await?))),
            Err(_) => Ok(None),
        }
    };
    let (reports, health) = futures::try_join!(reports(&session), health)?;
    let page = Page {
        session: &session,
        reports,
        health,
    };
    session.page(Section::OVERVIEW, "Overview", page)
}

async fn reports(session: &Session) -> Result<Option<Reports<'_>>, Problem> {
    let viewer = session.viewer();
    let stores = match viewer.stores(&[]).await {
        Err(QueryError::NotSummarized) => return Ok(None),
        other => other?,
    };
    let mut days = None;
    if viewer.sees_whole_account() {
        let first = viewer.now() - DAY * (DayChart::DAYS as u32 - 1);
        days = Some(DayChart::new(first.date(), &viewer.days(first).await?));
    }
    let attention = viewer.attention(None, &[], None, ITEMS_SHOWN).await?;
    Ok(Some(Reports {
        store_count: stores.active().count(),
        tiles: tiles(&viewer.troubles(&stores).await?),
        attention: AttentionList::new(session, attention.items, "/".into()),
        ratings: RatingChart::read(viewer, &[]).await?,
        days,
    }))
}

impl Health {
    fn new(
        Checkup {
            status, problems, ..
        }: Checkup,
    ) -> Self {
        let mut imports = Vec::new();
        for sweep in sweeps_in(&status) {
            if let Some(backfill) = &sweep.backfill {
                let seconds_left = backfill.estimated_seconds_left.filter(|left| *left > 0);
                imports.push(Import {
                    name: words::label(sweep.name),
                    percent: backfill
                        .total
                        .and_then(|total| (backfill.done * 100).checked_div(total)),
                    time_left: seconds_left.map(|seconds| span(Duration::from_secs(seconds))),
                });
            }
        }
        Self {
            problems: (problems.iter().zip(&status.problems))
                .map(|(problem, text)| ProblemRow {
                    text: Prose::sentence(text),
                    link: page_about(problem),
                })
                .collect(),
            has_key: status.api_key != "missing",
            last_webhook: Ever::at(status.last_delivery_at),
            last_check: Ever::at(status.last_run_at),
            pending_reads: grouped(status.pending_reads.count),
            lost: status
                .loss
                .share
                .map(|share| format!("{} ({:.1}%)", grouped(status.loss.lost), share * 100.0)),
            first_day_counted: status.counted_since.date(),
            imports,
        }
    }
}

pub(in crate::console) async fn sync(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
) -> Drawn {
    let outcome = request_sync(&site, &session, SyncScope::Everything).await?;
    outcome.show_at("/")
}

pub(super) async fn request_sync(
    site: &Site,
    session: &Session,
    scope: SyncScope,
) -> Result<Outcome, Problem> {
    let mirror = session.whole_account()?.mirror();
    let readable = mirror.readable().await?;
    let obstacle = match &scope {
        _ if readable.is_empty() => Some(
            "the mirror has no API key, so it cannot read from Listings API: set LISTINGSAPI_KEY, or for a stack run `listings-mirror setup`",
        ),
        SyncScope::Record(key) if !readable.reads(key.kind) => Some(
            "this kind of record is not read from Listings API: add its family to MIRROR_FAMILIES",
        ),
        _ => None,
    };
    if let Some(detail) = obstacle {
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    let problems = mirror.problems(&IntakeReport::default()).await?;
    let outcome = match scope {
        _ if problems.iter().any(stops_reading) => Outcome::ReadingWaits,
        SyncScope::Record(_) => Outcome::Reading,
        _ => Outcome::Syncing,
    };
    mirror.request_sync(scope, false).await?;
    site.wake_reconciler();
    Ok(outcome)
}
