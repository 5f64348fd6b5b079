//! Queues a destination's report when its week or month has ended.

use std::time::Duration;

use jiff::tz::TimeZone;
use mirror_model::{DAY, HOUR, MINUTE, Time, has_passed};
use mirror_pipeline::feed::FeedError;
use mirror_query::{QueryError, ReportPeriod, Scope};

use super::Turn;
use crate::progress::{NextReport, Retry, Source};

/// On the period's morning after, by when the last day's lost reviews have been recovered.
const LOCAL_HOUR: i8 = 8;

/// After an outage, the sweeps get this long to find what was missed before a report counts it.
const TIME_TO_CATCH_UP: Duration = MINUTE.saturating_mul(15);

/// Reports that are later than this are dropped, so that a clock which jumps sends no flood.
const LATEST: Duration = DAY.saturating_mul(93);

fn due_at(period: ReportPeriod, zone: &TimeZone) -> Time {
    let morning = period.next().first_day.at(LOCAL_HOUR, 0, 0, 0);
    let due = zone.to_timestamp(morning).ok();
    due.map_or(Time::MAX, |due| Time::from_millis(due.as_millisecond()))
}

impl Turn<'_> {
    pub(super) async fn queue_reports(&mut self) -> Result<(), FeedError> {
        let now = self.now();
        let report_at = self.progress.report_at(self.destination);
        let (Some(cadence), true) = (self.destination.setup.report, report_at <= Some(now)) else {
            return Ok(());
        };
        let next = self.progress.alerts.next_report;
        let next = next.map(|it| it.period).filter(|it| it.cadence == cadence);
        let zone = match self.relay.queries.seen_by(Scope::Account).time_zone().await {
            Ok(zone) => zone,
            Err(QueryError::Store(error)) => return Err(error.into()),
            // The summaries are being built.
            Err(_) => {
                let period = next.unwrap_or(cadence.period_at(now, &TimeZone::UTC));
                let due_at = now + MINUTE;
                self.progress.alerts.next_report = Some(NextReport { period, due_at });
                return Ok(());
            }
        };
        let mut period = next.unwrap_or(cadence.period_at(now, &zone));
        while let due = due_at(period, &zone)
            && due <= now
        {
            let mut retry = Retry::untried(Source::Report(period), now);
            if has_passed(HOUR, due, now) {
                retry.retry_at = now + TIME_TO_CATCH_UP;
            }
            if !has_passed(LATEST, due, now) {
                self.progress.retries.push(retry);
            }
            period = period.next();
        }
        let due_at = due_at(period, &zone);
        self.progress.alerts.next_report = Some(NextReport { period, due_at });
        Ok(())
    }
}
