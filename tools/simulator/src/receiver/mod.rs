//! A customer's receiver, written from the vendor's reference by someone careful.
//!
//! It checks the signature, validates the body against `events/schemas`, drops a body that it has
//! had in the last five minutes, and keeps the last event about each record under the documented
//! ids. `verdict` compares it with a twin that got every event once, in true order.

mod rows;
mod verdict;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use jsonschema::Validator;
use serde_json::Value;

use self::rows::{Row, RowKey, rows_of};
pub use self::verdict::{Cause, Mirrored, Mismatch, Verdict};
use crate::Millis;
use crate::outbox::signature_of;
use crate::time::MINUTE;

const REPEAT_WINDOW: Millis = 5 * MINUTE;

static SCHEMA_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../events/schemas");

static SCHEMAS: LazyLock<BTreeMap<String, Validator>> = LazyLock::new(|| {
    let compile = |file: &include_dir::File| {
        let schema: Value = serde_json::from_slice(file.contents()).expect("a schema is JSON");
        let validator = jsonschema::validator_for(&schema).expect("a schema is valid");
        (
            schema["title"].as_str().unwrap_or_default().to_owned(),
            validator,
        )
    };
    SCHEMA_FILES.files().map(compile).collect()
});

/// Where a body departs from the vendor's reference. An event that is not documented cannot.
pub fn schema_faults(event: &Value) -> Vec<String> {
    let Some(schema) = SCHEMAS.get(event["event"].as_str().unwrap_or_default()) else {
        return Vec::new();
    };
    let fault = |error: jsonschema::ValidationError| format!("{}: {error}", error.instance_path());
    schema.iter_errors(event).map(fault).collect()
}

#[derive(Debug, Clone)]
pub struct Refusal {
    pub faults: Vec<String>,
    pub body: String,
    /// The sender said that it lacks an id.
    pub names_missing_id: bool,
}

#[derive(Debug, Default)]
pub struct StrictReceiver {
    rows: BTreeMap<RowKey, Row>,
    /// When it last acted on each body.
    taken_at: HashMap<Vec<u8>, Millis>,
    /// When it was last sent each, even as a repeat.
    sent_at: HashMap<Vec<u8>, Millis>,
    pub refusals: Vec<Refusal>,
}

impl StrictReceiver {
    /// Takes a request, and returns the status of its answer. `header` looks one up in lower case.
    /// Only the signature affects what it does. The others are noted for the verdict.
    pub fn post<'a>(
        &mut self,
        now: Millis,
        secret: &str,
        header: impl Fn(&str) -> Option<&'a str>,
        body: &[u8],
    ) -> u16 {
        let event = serde_json::from_slice(body).unwrap_or_default();
        let is_signed = header("x-listingsapi-signature") == Some(&signature_of(secret, body));
        let (status, faults) = match is_signed {
            true => (400, schema_faults(&event)),
            false => (401, vec!["the signature is wrong".to_owned()]),
        };
        if !faults.is_empty() {
            self.refusals.push(Refusal {
                faults,
                body: String::from_utf8_lossy(body).into_owned(),
                names_missing_id: is_signed && header("x-mirror-missing").is_some(),
            });
            return status;
        }
        self.sent_at.insert(body.to_vec(), now);
        if (self.taken_at.get(body)).is_none_or(|at| now >= at + REPEAT_WINDOW) {
            self.taken_at.insert(body.to_vec(), now);
            for (key, mut row) in rows_of(&event, now) {
                row.is_from_mirror = header("x-mirror-origin").is_some();
                row.forget(header("x-mirror-assumed").unwrap_or_default());
                self.rows.insert(key, row);
            }
        }
        200
    }
}
