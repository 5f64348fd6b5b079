//! Judges a mirror against the truth, field by field.

use std::{
    borrow::Borrow,
    collections::{BTreeSet, HashSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Key, Kind, Millis, Simulator, TruthRecord,
    stats::{Period, four_decimals},
    truth::{overview_state, stats_state},
};

/// One way in which a mirror is wrong.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub kind: String,
    pub id: String,
    pub problem: Problem,
    /// See [`TruthRecord::dormant`].
    pub dormant: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    Missing,
    /// The vendor never had it, or the mirror holds it twice.
    Extra,
    /// `field` is `deleted`, `location_id` or `state.<name>`. `None` is an absent field.
    Wrong {
        field: String,
        expected: Option<Value>,
        found: Option<Value>,
    },
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: &Option<Value>| value.as_ref().map_or("absent".into(), Value::to_string);
        write!(f, "{} {}: ", self.kind, self.id)?;
        match &self.problem {
            Problem::Missing => write!(f, "missing from the mirror"),
            Problem::Extra => write!(f, "should not be in the mirror"),
            Problem::Wrong {
                field,
                expected,
                found,
            } => {
                write!(
                    f,
                    "{field} is {}, should be {}",
                    show(found),
                    show(expected)
                )
            }
        }?;
        f.write_str(if self.dormant {
            " (its location or brand is archived)"
        } else {
            ""
        })
    }
}

impl TruthRecord {
    /// Whether a mirror's flag and state are right. Of a deleted thing only the flag counts.
    pub fn agrees_with(&self, deleted: bool, state: &Value) -> bool {
        deleted == self.deleted && (deleted || wrong_fields(&self.state, state).is_empty())
    }
}

impl Simulator {
    /// Everything that is wrong with a mirror, given all its records in their `jsonl` shape.
    pub fn differences(
        &mut self,
        now: Millis,
        mirror: impl IntoIterator<Item = impl Borrow<Value>>,
    ) -> Vec<Difference> {
        self.live_until(now);
        let mut differences = Vec::new();
        let mut seen = HashSet::new();
        for held in mirror {
            let held = held.borrow();
            let text = |field: &str| held[field].as_str().unwrap_or_default().to_owned();
            let key = Kind::deserialize(&held["kind"])
                .ok()
                .map(|kind| (kind, text("id")));
            let key = key.filter(|key| seen.insert(key.clone()));
            let (problems, dormant) = match key.and_then(|key| Some((self.record(&key)?, key))) {
                Some((truth, key)) => (self.problems(&key, &truth, held), truth.dormant),
                None => (vec![Problem::Extra], false),
            };
            differences.extend(problems.into_iter().map(|problem| Difference {
                kind: text("kind"),
                id: text("id"),
                problem,
                dormant,
            }));
        }
        for key in self
            .keys()
            .chain(self.stats_keys())
            .filter(|key| !seen.contains(key))
        {
            if let Some(TruthRecord {
                optional: false,
                dormant,
                ..
            }) = self.record(&key)
            {
                let (kind, id) = (key.0.to_string(), key.1);
                differences.push(Difference {
                    kind,
                    id,
                    problem: Problem::Missing,
                    dormant,
                });
            }
        }
        differences
    }

    fn problems(&self, key: &Key, truth: &TruthRecord, held: &Value) -> Vec<Problem> {
        if held["deleted"] == true && (truth.deleted || self.is_listed_but_not_found(key)) {
            return Vec::new();
        }
        let wrong = |field: &str, expected: Value| {
            (held[field] != expected).then(|| Problem::Wrong {
                field: field.into(),
                expected: Some(expected),
                found: held.get(field).cloned(),
            })
        };
        let mut problems = Vec::from_iter(wrong("deleted", json!(truth.deleted)));
        if !truth.deleted {
            problems.extend(wrong("location_id", json!(truth.location_id)));
            let right_states = match key.0 {
                Kind::ReviewStats => self.acceptable_stats(&key.1, &held["state"]["status"]),
                Kind::Connection => self.acceptable_connections(&key.1, truth),
                _ => Vec::new(),
            };
            let candidates = right_states
                .iter()
                .map(|state| wrong_fields(state, &held["state"]));
            let closest = candidates.min_by_key(Vec::len);
            problems.extend(closest.unwrap_or_else(|| wrong_fields(&truth.state, &held["state"])));
        }
        problems
    }

    /// The list has it and a read by id does not, so either flag is what REST says.
    fn is_listed_but_not_found(&self, (kind, id): &Key) -> bool {
        *kind == Kind::ConnectedAccount
            && self.config.readings.disconnected_account_is_not_found
            && self.account.logins[id].disconnected
    }

    /// The states that are right for a connection of which a mirror cannot be sure.
    fn acceptable_connections(&self, id: &str, truth: &TruthRecord) -> Vec<Map<String, Value>> {
        if !self.may_be_inaccessible(id) {
            return Vec::new();
        }
        let with_status = |status| {
            let mut state = truth.state.clone();
            state.insert("status".into(), json!(status));
            state
        };
        ["connected", "listing_inaccessible"]
            .map(with_status)
            .into()
    }

    /// The states that are right for a stats record that claims this status.
    fn acceptable_stats(&self, id: &str, status: &Value) -> Vec<Map<String, Value>> {
        let Some(period) = Period::parse(id) else {
            return Vec::new();
        };
        let told = &self.gateway.told;
        match status.as_str() {
            Some("snapshot") => Vec::from_iter(self.snapshot_state(period)),
            Some("overview") => (told.overviews.get(&period).into_iter().flatten().copied())
                .chain(told.by_timeline(period))
                .chain([self.overview_now(period)])
                .flat_map(|overview| {
                    // The route's rating may be the all-time one, so a mirror may leave it out.
                    let state = overview_state(period, overview);
                    let mut unrated = state.clone();
                    unrated.remove("average_rating");
                    let start = period.start - period.days * crate::time::DAY;
                    let before = told.timelines.get(&Period { start, ..period });
                    let with_previous = before.into_iter().flatten().map(|(_, average)| {
                        let mut state = state.clone();
                        state.insert(
                            "previous_average_rating".into(),
                            four_decimals(*average).into(),
                        );
                        state
                    });
                    Vec::from_iter(with_previous.chain([state.clone(), unrated]))
                })
                .collect(),
            Some("unavailable") if self.may_be_unavailable(period) => {
                vec![stats_state(period, "unavailable")]
            }
            _ => Vec::new(),
        }
    }
}

fn wrong_fields(expected: &Map<String, Value>, found: &Value) -> Vec<Problem> {
    let found_names = found.as_object().into_iter().flat_map(Map::keys);
    (BTreeSet::from_iter(expected.keys().chain(found_names)).into_iter())
        .filter(|name| !same(expected.get(*name), found.get(name)))
        .map(|name| Problem::Wrong {
            field: format!("state.{name}"),
            expected: expected.get(name).cloned(),
            found: found.get(name).cloned(),
        })
        .collect()
}

/// Equality, except that 5 is 5.0 and an empty list is as good as none.
fn same(expected: Option<&Value>, found: Option<&Value>) -> bool {
    match (expected, found) {
        (Some(Value::Number(a)), Some(Value::Number(b))) => a.as_f64() == b.as_f64(),
        (Some(Value::Array(a)), Some(Value::Array(b))) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(Some(a), Some(b)))
        }
        (Some(Value::Object(a)), Some(b @ Value::Object(_))) => wrong_fields(a, b).is_empty(),
        (None, Some(Value::Array(items))) => items.is_empty(),
        _ => expected == found,
    }
}
