//! The flags that choose records, deliveries and changes, and their translation into the filters
//! of `mirror-query`.

use std::convert::Infallible;

use anyhow::{Result, anyhow};
use mirror_deployment::OpenAccount;
use mirror_model::{Kind, LocationId, Outcome, Time};
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::{
    DeliveryFilter, EventPattern, LogFilter, Period, QueryError, Selector, parse_since, parse_until,
};

use crate::output::note;
use crate::summaries::summarized;

#[derive(clap::Args)]
pub(crate) struct PeriodArgs {
    /// From this time on: an age (90m, 7d), a UTC date (2026-03-02) or a time (2026-03-02T09:14Z)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| parse_since(text, SystemClock.now()))]
    since: Option<Time>,

    /// Before this time, or through the end of this date
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| parse_until(text, SystemClock.now()))]
    until: Option<Time>,
}

impl PeriodArgs {
    pub(crate) fn period(&self) -> Result<Period> {
        Period::new(self.since, self.until).map_err(in_terms_of_flags)
    }
}

#[derive(clap::Args)]
pub(crate) struct LogArgs {
    #[command(flatten)]
    period: PeriodArgs,

    /// Only these webhook events. `interaction.*` or `interaction` takes all that start so
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = event_pattern)]
    event: Vec<EventPattern>,

    /// Only these kinds of record
    #[arg(long, value_name = "KIND,…", value_delimiter = ',')]
    kind: Vec<Kind>,

    #[command(flatten)]
    pub(crate) stores: StoreArgs,
}

#[derive(clap::Args)]
pub(crate) struct StoreArgs {
    /// Only these stores: ids, tag:NAME, folder:NAME or code:STORE_ID
    #[arg(long, value_name = "STORE,…", value_delimiter = ',')]
    pub(crate) location: Vec<Selector>,
}

impl StoreArgs {
    /// Empty if no store is named.
    pub(crate) async fn locations(&self, account: &OpenAccount) -> Result<Vec<LocationId>> {
        if !self.location.iter().any(Selector::is_group) {
            return Ok(self.location.iter().filter_map(Selector::id).collect());
        }
        Ok(summarized(account).await?.select(&self.location).await?)
    }
}

impl LogArgs {
    pub(crate) async fn filter(self, account: &OpenAccount) -> Result<LogFilter> {
        Ok(LogFilter {
            period: self.period.period()?,
            events: self.event,
            kinds: self.kind,
            locations: self.stores.locations(account).await?,
        })
    }
}

#[derive(clap::Args)]
pub(crate) struct DeliveryArgs {
    #[command(flatten)]
    log: LogArgs,

    /// Only these outcomes: applied, ignored, quarantined
    #[arg(long, value_name = "OUTCOME,…", value_delimiter = ',')]
    outcome: Vec<Outcome>,
}

impl DeliveryArgs {
    pub(crate) async fn filter(self, account: &OpenAccount) -> Result<DeliveryFilter> {
        let (log, outcomes) = (self.log.filter(account).await?, self.outcome);
        Ok(DeliveryFilter { log, outcomes })
    }
}

/// An unknown name gets only a warning, since it may be that of an `ignored` delivery.
fn event_pattern(text: &str) -> Result<EventPattern, Infallible> {
    let pattern = EventPattern::new(text);
    if !pattern.is_known() {
        let warning = format!("warning: {text:?} is not an event that this version knows");
        note(match pattern.closest() {
            Some(guess) => format!("{warning}: did you mean {guess}?"),
            None => warning,
        });
    }
    Ok(pattern)
}

/// Rewords a query's error to name the flag or command that fixes it.
pub(crate) fn in_terms_of_flags(error: QueryError) -> anyhow::Error {
    match error {
        QueryError::NoComparison(text) => anyhow!(
            "--where {text:?} has no comparison: write it in quotes, as in 'rating<=2', with one of = != < <= > >= ~"
        ),
        QueryError::NoValue(_) => anyhow!("--where {error}"),
        QueryError::EmptyPeriod { since, until } => {
            anyhow!("--since ({since}) is not before --until ({until}): swap them")
        }
        QueryError::NoSuchDelivery(_) => anyhow!("{error}: copy one from `deliveries`"),
        other => other.into(),
    }
}
