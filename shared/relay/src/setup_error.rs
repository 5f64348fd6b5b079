//! Why a destination's setup is refused, as data.
//!
//! `Display` words it for the command line, by its flags. The console words it by its form's fields.

use std::fmt;

use mirror_model::{InvalidInput, Kind};

use crate::destination_type::DestinationType;

/// A URL or a header may be a secret, so this never quotes one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SetupError {
    pub field: Field,
    pub fault: Fault,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case", prefix = "--")]
pub enum Field {
    Url,
    Header,
    To,
    From,
    Alerts,
    Digest,
    MaxRating,
    Report,
    Kind,
    Event,
    Location,
    Where,
    Origin,
    Since,
    Replace,
    Schema,
    Secret,
    Accept,
    OmitUnknown,
    Concurrency,
    Events,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// The cause and its remedy, in words that name no other field.
    Invalid(String),
    Missing,
    /// An `email` destination has no URL, and the mirror has no mail server.
    NoMailServer,
    /// A destination of this type would ignore the field.
    Misplaced(DestinationType),
    /// It holds how to encrypt the connection.
    Unencrypted(&'static str),
    /// The URL is for a destination of this type.
    OfAnotherType(DestinationType),
    /// An event's name was given for changes of this kind.
    NamesKind(Kind),
}

impl Field {
    pub fn has(self, fault: Fault) -> SetupError {
        SetupError { field: self, fault }
    }

    pub fn invalid(self, cause: impl fmt::Display) -> SetupError {
        self.has(Fault::Invalid(cause.to_string()))
    }
}

impl SetupError {
    /// For a command that has another flag for the URL.
    pub fn text_with_url_as(&self, url_flag: &str) -> String {
        let flag = match self.field {
            Field::Url => url_flag.to_owned(),
            field => field.to_string(),
        };
        match &self.fault {
            Fault::Invalid(cause) => format!("{flag}: {cause}"),
            Fault::Missing => format!("this type of destination needs {flag}: add it"),
            Fault::NoMailServer => format!(
                "the mirror has no mail server: set one with `listings-mirror secret set --smtp-url`, or add {flag}"
            ),
            Fault::Misplaced(own_type) => format!(
                "{flag} does not apply to a destination of type {own_type}: leave it out, or choose another --type"
            ),
            Fault::Unencrypted(remedy) => format!(
                "{flag} is unencrypted, so others on the network could read what is sent: {remedy}, or add --allow-http"
            ),
            Fault::OfAnotherType(other) => {
                format!("{flag} is for another type: add --type {other}")
            }
            Fault::NamesKind(kind) => format!(
                "{flag} takes the vendor's webhooks: for every change of that kind, write --kind {kind}"
            ),
        }
    }
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_with_url_as("--url"))
    }
}

impl std::error::Error for SetupError {}

pub(crate) fn bad_url(cause: InvalidInput) -> SetupError {
    Field::Url.invalid(cause)
}
