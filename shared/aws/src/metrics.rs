//! CloudWatch metrics in the embedded metric format. Each is a log line that CloudWatch picks up,
//! so a function needs no API call and no permission to publish one.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_sdk_secretsmanager::primitives::DateTime;
use serde_json::json;

use crate::variable;

const NAMESPACE: &str = "ListingsMirror";

/// Publishes counts under the dimension `Stack`. Without `MIRROR_STACK` it does nothing.
pub fn emit_metrics(counts: &[(&str, u64)]) {
    let Some(stack) = variable("MIRROR_STACK") else {
        return;
    };
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let metrics: Vec<_> = counts
        .iter()
        .map(|(name, _)| json!({ "Name": name, "Unit": "Count" }))
        .collect();
    let mut line = json!({
        // With Lambda's JSON log format, a line is dropped unless its level reaches the function's
        // application log level, and one that names none counts as INFO. This is the highest.
        "level": "FATAL",
        "timestamp": DateTime::from(SystemTime::now()).to_string(),
        "_aws": {
            "Timestamp": now.as_millis(),
            "CloudWatchMetrics": [
                { "Namespace": NAMESPACE, "Dimensions": [["Stack"]], "Metrics": metrics }
            ],
        },
        "Stack": stack,
    });
    for &(name, count) in counts {
        line[name] = count.into();
    }
    // Printed directly, not through `tracing`, so that no log level can silence an alarm.
    println!("{line}");
}
