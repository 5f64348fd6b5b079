//! What counted work costs, at list prices in us-east-1 on x86_64.
//!
//! Loopback says nothing of how long AWS and the vendor take to answer, so those times are assumed.

use crate::Rows;
use crate::aws::Usage;
use crate::schedule::Activity;

const MILLION: f64 = 1e6;
const GB: f64 = (1 << 30) as f64;

pub(crate) const AWS_CALL_SECONDS: f64 = 0.008;
pub(crate) const VENDOR_CALL_SECONDS: f64 = 0.3;
/// The stack's sizes: ingest, and the other four.
const INGEST_GB: f64 = 0.25;
const WEB_GB: f64 = 0.25;
const FUNCTION_GB: f64 = 0.125;
/// Lambda's START, END and REPORT lines and one of ours, of which the publisher and an idle
/// relay write none.
const PLATFORM_LOG_BYTES: f64 = 330.0;
const OWN_LOG_BYTES: f64 = 330.0;
/// Lambda polls an idle queue with five pollers, each of which waits 20 s per request.
const QUEUE_POLLS_A_MINUTE: f64 = 15.0;

pub(crate) const WRITE_UNIT: f64 = 0.625 / MILLION;
/// The alarm on failing destinations. Its metric is written, and so billed, only while one fails.
pub(crate) const RELAY_ALARM_A_MONTH: f64 = 0.10;
/// Thirteen alarm metrics, and the custom ones that a healthy stack may write in any hour:
/// `SweepsBehind`, `Recovered` and, since anyone can send one, `BadSignatures`.
pub(crate) const ALARMS_A_MONTH: f64 = 13.0 * 0.10 + 3.0 * 0.30;
pub(crate) const SECRETS_A_MONTH: f64 = 2.0 * 0.40;

/// The two shared secrets, and the reconciler's read of the further accounts' keys at each run.
pub(crate) const FIRST_FURTHER_ACCOUNT_A_MONTH: f64 = SECRETS_A_MONTH + 43_200.0 * 0.05 / 10_000.0;
pub(crate) const WEB_ALARM_A_MONTH: f64 = 0.10;

/// Requests to `web` that each make these store calls, and are held open for `held_seconds` more.
pub(crate) fn web_requests(count: f64, each: Usage, held_seconds: f64) -> f64 {
    let seconds = each.requests as f64 * AWS_CALL_SECONDS + held_seconds;
    let lambda = 0.20 / MILLION + seconds * WEB_GB * 0.000_016_7;
    count * (lambda + each.read_units * 0.125 / MILLION + PLATFORM_LOG_BYTES * 0.50 / GB)
}

/// With point-in-time recovery for the records.
pub(crate) fn storage_a_month(record_bytes: f64, log_bytes: f64) -> f64 {
    (record_bytes * 0.45 + log_bytes * 0.25) / GB
}

type Lines = Vec<(&'static str, f64)>;

/// Dollars by service.
pub(crate) struct Bill {
    pub(crate) counted: Lines,
    /// What rests on the assumed times and log sizes.
    estimated: Lines,
}

impl Bill {
    /// Every message and log entry is taken to be a batch of its own.
    pub(crate) fn of(activity: &Activity, usage: &Usage) -> Self {
        let (webhooks, runs) = (activity.webhooks as f64, activity.runs as f64);
        let entries = usage.bus_events as f64;
        let with_own_log = 2.0 * webhooks + runs;
        let invocations = with_own_log + entries + activity.relay_runs as f64;
        let queue_requests = 3.0 * webhooks + runs * QUEUE_POLLS_A_MINUTE;
        let seconds = (usage.requests as f64 + runs + entries) * AWS_CALL_SECONDS
            + activity.calls as f64 * VENDOR_CALL_SECONDS
            + activity.waited.as_secs_f64();
        let gb_seconds = webhooks * AWS_CALL_SECONDS * INGEST_GB + seconds * FUNCTION_GB;
        let log_bytes = invocations * PLATFORM_LOG_BYTES + with_own_log * OWN_LOG_BYTES;
        Self {
            counted: vec![
                ("Lambda requests", invocations * 0.20 / MILLION),
                ("SQS", queue_requests * 0.50 / MILLION),
                ("DynamoDB writes", usage.write_units * WRITE_UNIT),
                ("DynamoDB reads", usage.read_units * 0.125 / MILLION),
                ("EventBridge", entries / MILLION),
                ("Reading the API key", runs * 0.05 / 10_000.0),
            ],
            estimated: vec![
                ("Lambda time, estimated", gb_seconds * 0.000_016_7),
                ("Logs, estimated", log_bytes * 0.50 / GB),
            ],
        }
    }

    pub(crate) fn amounts(&mut self) -> impl Iterator<Item = &mut f64> {
        let lines = self.counted.iter_mut().chain(&mut self.estimated);
        lines.map(|(_, dollars)| dollars)
    }

    pub(crate) fn total(mut self) -> f64 {
        self.amounts().map(|dollars| *dollars).sum()
    }

    pub(crate) fn rows(self) -> Rows {
        let (mut rows, mut total) = (Vec::new(), 0.0);
        for (lines, title) in [(self.counted, "**Counted**"), (self.estimated, "**Total**")] {
            for (name, dollars) in lines {
                rows.push((name, format!("{dollars:.2}")));
                total += dollars;
            }
            rows.push((title, format!("**{total:.2}**")));
        }
        rows
    }
}
