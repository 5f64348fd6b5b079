//! Decodes a webhook into what it claims about which records.

use serde_json::Value;

use crate::claim::{Claim, MissingId};
use crate::families::events;
use crate::{Dialect, LocationId, RecordKey, SweepName, json};

/// A record holds up to five notes and its state within DynamoDB's 400 KB.
const MAX_NOTE_BYTES: usize = 48 * 1024;

#[derive(Debug, Clone)]
pub struct Event {
    pub name: &'static str,
    /// The payload as it is kept in a note.
    pub(crate) note: Value,
    pub(crate) claims: Vec<Claim>,
}

/// Why a body is not an event to apply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Undecoded {
    /// The vendor sends more events than it documents.
    Unknown {
        name: String,
        location_id: Option<LocationId>,
    },
    /// The cause never quotes the body, so it is safe to log.
    Unreadable { name: Option<String>, cause: String },
}

pub fn event_names() -> impl Iterator<Item = &'static str> {
    events().map(|spec| spec.name)
}

impl Event {
    pub fn decode(body: &[u8]) -> Result<Self, Undecoded> {
        let unreadable = |name: Option<&str>, cause| Undecoded::Unreadable {
            name: name.map(str::to_owned),
            cause,
        };
        let payload = json::parse_webhook(body)
            .map_err(|error| unreadable(None, format!("the body is not JSON: {error}")))?;
        let Some(name) = payload["event"].as_str().map(str::trim) else {
            return Err(unreadable(None, "the body has no event name".into()));
        };
        let Some(spec) = events().find(|spec| spec.name.eq_ignore_ascii_case(name)) else {
            return Err(Undecoded::Unknown {
                name: json::cut(name, 128),
                location_id: LocationId::from_json(&payload["location_id"]),
            });
        };
        let note = json::storable(&payload, MAX_NOTE_BYTES);
        let claims = (spec.claims)(&note).map_err(|MissingId(identifier)| {
            let cause = match (spec.claims)(&payload) {
                Ok(_) => format!("the payload has too many members for {MAX_NOTE_BYTES} bytes"),
                Err(_) => format!("{identifier} is missing or is not a valid identifier"),
            };
            unreadable(Some(spec.name), cause)
        })?;
        Ok(Self {
            name: spec.name,
            note,
            claims,
        })
    }

    /// The records that it is about, its main record first.
    pub fn keys(&self) -> Vec<RecordKey> {
        self.claims.iter().map(|claim| claim.key.clone()).collect()
    }

    /// The review that a reply answers, or the brand of a social post or channel.
    pub fn parent(&self) -> Option<RecordKey> {
        let claim = self.claims.first()?;
        crate::record::parent_in(claim.key.kind, &claim.fields)
    }

    pub fn location_id(&self) -> Option<LocationId> {
        self.claims.first()?.location_id
    }

    /// The vendor's id for the account that sent it. `listing.submission` does not say.
    pub fn account_id(&self) -> Option<String> {
        crate::ids::account_id(&self.note["account_id"])
    }

    /// An account's dialect, with what this event shows of it.
    pub fn dialect(&self, known: Dialect) -> Dialect {
        let rating = self.note["data"]["interaction"]["rating"].as_f64();
        let agency = crate::ids::account_id(&self.note["agency_account_id"]);
        Dialect {
            agency_account_id: match self.account_id() {
                Some(_) => agency.and_then(|id| id.parse().ok()),
                None => known.agency_account_id,
            },
            rates_out_of_ten: known.rates_out_of_ten || rating.is_some_and(|it| it > 5.0),
        }
    }

    /// The sweep that this event shows to be due.
    pub fn sweep_due(&self) -> Option<SweepName> {
        self.claims.first()?.wakes
    }
}

/// What a stored note claims about the record that holds it.
pub(crate) fn claim_of_note(key: &RecordKey, name: &str, note: &Value) -> Option<Claim> {
    let spec = events().find(|spec| spec.name == name)?;
    let claims = (spec.claims)(note).ok()?;
    claims.into_iter().find(|claim| claim.key == *key)
}
