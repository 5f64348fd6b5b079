//! A destination's filters. They are the command line's own, kept as the user typed them.

use mirror_model::{Change, Kind, Origin, State, Time};
use mirror_query::{ChangeFilter, Columns, Condition, EventPattern, LogFilter, Selector};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::setup_error::{Fault, Field, SetupError};

/// An empty list accepts everything, except that backfill must be asked for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub kinds: Vec<Kind>,
    /// Names of the vendor's webhooks, or the parts before their dots.
    pub events: Vec<String>,
    pub locations: Vec<Selector>,
    pub origins: Vec<Origin>,
    /// Conditions on the record as it is after a change, such as `rating<=2`.
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
}

/// A filter that has been parsed.
pub(crate) struct Matcher {
    /// Without the locations, which are left to a `Membership`.
    changes: ChangeFilter,
    conditions: Vec<String>,
    columns: Columns,
}

impl Filter {
    /// Refuses a filter that could never work. One that is already stored is not held to this, since
    /// an earlier version may have let it through.
    pub(crate) fn check(&self) -> Result<(), SetupError> {
        let columns = self.compile()?.columns;
        for text in &self.conditions {
            let checked =
                Condition::parse(text, &columns, Time::MIN).and_then(|one| one.check_type());
            checked.map_err(|error| Field::Where.invalid(error))?;
        }
        Ok(())
    }

    pub(crate) fn compile(&self) -> Result<Matcher, SetupError> {
        let kinds = if self.kinds.is_empty() {
            Kind::ALL
        } else {
            &self.kinds
        };
        let mut columns = Columns::of_kinds(kinds);
        // A change does not have these two.
        columns
            .all
            .retain(|name| !["confirmed", "updated_at"].contains(name));
        let events = self.events.iter().map(|text| known_event(text));
        let log = LogFilter {
            events: events.collect::<Result<_, _>>()?,
            kinds: self.kinds.clone(),
            ..LogFilter::default()
        };
        let changes = ChangeFilter {
            log,
            origins: self.origins.clone(),
            ..ChangeFilter::default()
        };
        Ok(Matcher {
            changes,
            conditions: self.conditions.clone(),
            columns,
        })
    }
}

/// A mistyped name would make a destination that silently gets nothing.
fn known_event(text: &str) -> Result<EventPattern, SetupError> {
    let pattern = EventPattern::new(text);
    if pattern.is_known() {
        return Ok(pattern);
    }
    let before_dot = text.split('.').next().unwrap_or_default();
    if let Ok(kind) = before_dot.parse() {
        return Err(Field::Event.has(Fault::NamesKind(kind)));
    }
    let hint = match pattern.closest() {
        Some(guess) => format!("did you mean {guess}?"),
        None => "write one such as interaction.review".into(),
    };
    Err(Field::Event.invalid(format!(
        "{text:?} is not one of the vendor's webhooks: {hint}"
    )))
}

impl Matcher {
    /// The numbers of stars that the conditions on `rating` let through, or `None` if there is none.
    pub(crate) fn stars(&self) -> Option<Vec<u8>> {
        let parse = |text: &String| Condition::parse(text, &self.columns, Time::MIN).ok();
        let conditions = self.conditions.iter().filter_map(parse);
        let conditions = Vec::from_iter(conditions.filter(|it| it.field == "rating"));
        let is_let_through = |stars: &u8| {
            let row = State::from_iter([("rating".to_owned(), json!(stars))]);
            (conditions.iter()).all(|it| matches!(it.holds_for(&row), Ok(Some(true))))
        };
        (!conditions.is_empty()).then(|| (1..=5).filter(is_let_through).collect())
    }

    /// The threshold for a poor review that a condition such as `rating<=3` asks for.
    pub(crate) fn most_stars(&self) -> Option<u8> {
        self.stars()?.pop().filter(|stars| *stars < 5)
    }

    pub(crate) fn takes_change(&self, change: &Change) -> bool {
        self.changes.matches(change) && self.meets_conditions(change)
    }

    pub(crate) fn takes_webhook(
        &self,
        event: &str,
        origin: Origin,
        mut kinds: impl Iterator<Item = Kind>,
    ) -> bool {
        let ChangeFilter { log, origins, .. } = &self.changes;
        (log.events.is_empty() || log.events.iter().any(|wanted| wanted.matches(event)))
            && (log.kinds.is_empty() || kinds.any(|kind| log.kinds.contains(&kind)))
            && (origins.is_empty() || origins.contains(&origin))
    }

    fn meets_conditions(&self, change: &Change) -> bool {
        if self.conditions.is_empty() {
            return true;
        }
        let mut row = change.after.clone();
        let identity = [
            ("kind", json!(change.key.kind)),
            ("id", json!(change.key.id)),
            ("location_id", json!(change.location_id)),
            ("location_name", json!(change.location_name)),
            ("deleted", json!(change.deleted)),
            ("version", json!(change.version)),
            ("account", json!(change.account)),
        ];
        row.extend(identity.map(|(name, value)| (name.to_owned(), value)));
        // An age such as `date>7d` counts back from the change, so a resend picks the same ones.
        self.conditions.iter().all(|text| {
            let condition = Condition::parse(text, &self.columns, change.changed_at);
            matches!(
                condition.and_then(|one| one.holds_for(&row)),
                Ok(Some(true))
            )
        })
    }
}
