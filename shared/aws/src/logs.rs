//! JSON logs that keep secrets and review text out, whatever the log level.

use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::variable;

/// Prefixes of our own crates' log targets.
const OURS: [&str; 7] = [
    "ingest",
    "consumer",
    "reconciler",
    "publisher",
    "relay",
    "mirror_",
    "listings_mirror",
];

/// Logs JSON lines to standard output, at the level in `AWS_LAMBDA_LOG_LEVEL` or `RUST_LOG`.
///
/// The level applies to our own code. Libraries never log below `warn`, because the SDK and the
/// Lambda runtime print whole payloads, secrets included, at their lower levels.
pub fn init_logs() {
    let setting = variable("AWS_LAMBDA_LOG_LEVEL").or_else(|| variable("RUST_LOG"));
    let level = setting.as_deref().map_or(Some(LevelFilter::INFO), parse);
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false);
    tracing_subscriber::registry()
        .with(targets(level.unwrap_or(LevelFilter::INFO)))
        .with(lines)
        .init();
    if level.is_none() {
        tracing::warn!(
            setting,
            "unknown log level, using info: choose error, warn, info, debug or trace"
        );
    }
}

fn parse(level: &str) -> Option<LevelFilter> {
    // Lambda's console offers one level more than `tracing` has.
    if level.eq_ignore_ascii_case("fatal") {
        return Some(LevelFilter::ERROR);
    }
    level.parse().ok()
}

fn targets(level: LevelFilter) -> Targets {
    Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        // This target's span is what puts Lambda's request id on each of our lines.
        .with_target("lambda_runtime::layers::trace", Level::INFO)
        .with_targets(OURS.map(|prefix| (prefix, level)))
}
