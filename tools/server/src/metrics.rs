//! Prometheus metrics. Answers are counted as they are given, and the rest is read from the same
//! checkup that `status` prints, when it is scraped.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use mirror_model::Time;
use mirror_pipeline::Problem;
use mirror_relay::Checkup;
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, HistogramTimer, IntCounterVec, Opts, Registry,
    TEXT_FORMAT, TextEncoder,
};

use crate::reception::Receptions;

const PREFIX: &str = "listings_mirror";

/// Up to the five seconds that the vendor waits.
const ANSWER_SECONDS: [f64; 8] = [0.002, 0.005, 0.02, 0.05, 0.2, 0.5, 2.0, 5.0];

pub(crate) struct Metrics {
    answers: IntCounterVec,
    answer_time: Histogram,
}

impl Metrics {
    pub(crate) fn new() -> Result<Self> {
        let answers = Opts::new(
            "webhooks_total",
            "Requests to the webhook URL, by the status of the answer",
        );
        let answers = IntCounterVec::new(answers, &["status"])?;
        // A series that starts at its first event hides that event from `increase`.
        for status in ["200", "401", "413", "503"] {
            answers.with_label_values(&[status]);
        }
        let time = HistogramOpts::new(
            "webhook_duration_seconds",
            "From a whole request to its answer",
        );
        Ok(Self {
            answers,
            answer_time: Histogram::with_opts(time.buckets(ANSWER_SECONDS.into()))?,
        })
    }

    pub(crate) fn count_answer(&self, status: StatusCode) {
        self.answers.with_label_values(&[status.as_str()]).inc();
    }

    pub(crate) fn time_answer(&self) -> HistogramTimer {
        self.answer_time.start_timer()
    }
}

/// All that a scrape reads.
pub(crate) struct Exporter {
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) receptions: Arc<Receptions>,
}

impl Exporter {
    pub(crate) fn into_router(self) -> Router {
        let router = Router::new().route("/metrics", get(scrape));
        router.with_state(Arc::new(self))
    }

    async fn render(&self) -> prometheus::Result<String> {
        let page = Page(Registry::new_custom(Some(PREFIX.into()), None)?);
        page.0.register(Box::new(self.metrics.answers.clone()))?;
        page.0
            .register(Box::new(self.metrics.answer_time.clone()))?;
        let (mut problems, mut unhealthy) = (Vec::new(), Vec::new());
        for reception in self.receptions.all() {
            let (account, checkup) = (&reception.account, reception.account.health().await);
            if !checkup.as_ref().is_ok_and(|it| it.status.healthy) {
                unhealthy.push(account.label().to_string());
            }
            match checkup {
                // The figures are the first account's.
                _ if account.further_label().is_some() => {}
                Ok(checkup) => {
                    page.add_figures(&checkup)?;
                    problems.extend(checkup.problems.iter().map(Problem::id));
                }
                // The counters matter most when the tables cannot be read, so the scrape still succeeds.
                Err(error) => {
                    tracing::error!(%error, "the mirror's health could not be read");
                    problems.push("store_unavailable".to_owned());
                }
            }
        }
        let is_healthy = f64::from(unhealthy.is_empty());
        page.gauge(
            "healthy",
            "1 if `status` finds no problem in any account",
            is_healthy,
        )?;
        let unhealthy = unhealthy.iter().map(|account| (account.as_str(), 1.0));
        page.gauges(
            "unhealthy_account",
            "1 for each account that has a problem",
            "account",
            unhealthy,
        )?;
        let problems = problems.iter().map(|id| (id.as_str(), 1.0));
        page.gauges(
            "problem",
            "1 for each problem that `status` names",
            "id",
            problems,
        )?;
        TextEncoder::new().encode_to_string(&page.0.gather())
    }
}

async fn scrape(State(exporter): State<Arc<Exporter>>) -> Response {
    match exporter.render().await {
        Ok(text) => ([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// The metrics of one scrape.
struct Page(Registry);

impl Page {
    fn gauge(&self, name: &str, help: &str, value: f64) -> prometheus::Result<()> {
        let gauge = Gauge::new(name, help)?;
        gauge.set(value);
        self.0.register(Box::new(gauge))
    }

    fn gauges<'a>(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: impl Iterator<Item = (&'a str, f64)>,
    ) -> prometheus::Result<()> {
        let gauges = GaugeVec::new(Opts::new(name, help), &[label])?;
        values.for_each(|(of, value)| gauges.with_label_values(&[of]).set(value));
        self.0.register(Box::new(gauges))
    }

    fn add_figures(&self, Checkup { status, intake, .. }: &Checkup) -> prometheus::Result<()> {
        let age = |at: Option<Time>| at.map_or(0.0, |at| status.checked_at.since(at).as_secs_f64());
        let unix = |at: Option<Time>| at.map(|at| at.seconds() as f64);
        let count = |count: u64| Some(count as f64);
        let figures = [
            (
                "queue_messages",
                "Webhooks that wait to be applied",
                count(intake.waiting),
            ),
            (
                "queue_age_seconds",
                "How long the oldest has waited",
                Some(age(intake.oldest_waiting_at)),
            ),
            (
                "dead_letters",
                "Webhooks that could not be applied",
                count(intake.dead_letters),
            ),
            (
                "pending_reads",
                "Records that wait for a read",
                count(status.pending_reads.count),
            ),
            (
                "recovered_changes",
                "Changes whose webhook was lost, over 7 days",
                count(status.loss.lost),
            ),
            (
                "disk_free_bytes",
                "Free space for the directory",
                intake.free_disk_bytes.and_then(count),
            ),
            (
                "last_delivery_timestamp_seconds",
                "When the latest delivery came",
                unix(status.last_delivery_at),
            ),
            (
                "last_reconcile_timestamp_seconds",
                "When the reconciler last ran",
                unix(status.last_run_at),
            ),
        ];
        for (name, help, value) in figures {
            value.map_or(Ok(()), |value| self.gauge(name, help, value))?;
        }
        let used = status.budget.iter().map(|it| (it.window, it.used.into()));
        self.gauges(
            "budget_used_calls",
            "REST calls in the current window",
            "window",
            used,
        )?;
        let allowed = status
            .budget
            .iter()
            .map(|it| (it.window, it.allowed.into()));
        self.gauges(
            "budget_allowed_calls",
            "The mirror's share of the window",
            "window",
            allowed,
        )
    }
}
