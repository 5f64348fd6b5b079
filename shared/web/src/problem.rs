//! Errors, as the problem documents of RFC 9457.

use std::fmt::Display;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use mirror_model::InvalidInput;
use mirror_pipeline::StoreError;
use mirror_pipeline::feed::FeedError;
use mirror_query::QueryError;
use mirror_relay::{Fault, Field, RelayError, SetupError};
use serde::Serialize;
use utoipa::ToSchema;

use crate::keys::KeyError;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug, Clone, Serialize, ToSchema)]
pub(crate) struct Problem {
    /// Always `about:blank`: the status says what sort of problem it is.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// What went wrong, and what to do.
    pub(crate) detail: String,
    /// The parameter at fault, in a 400.
    #[serde(skip_serializing_if = "Option::is_none")]
    parameter: Option<String>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: detail.into(),
            parameter: None,
        }
    }

    pub(crate) fn bad_parameter(name: &str, fault: impl Display) -> Self {
        Self {
            parameter: Some(name.to_owned()),
            ..Self::new(StatusCode::BAD_REQUEST, format!("{name}: {fault}"))
        }
    }

    /// Whether it is about what someone typed, so that their form should be shown again.
    pub(crate) fn is_refusal(&self) -> bool {
        [400, 422].contains(&self.status)
    }

    pub(crate) fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or_default()
    }
}

impl From<StoreError> for Problem {
    /// The cause goes to the log only, since it may name a table or another location's record.
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "a request could not be answered");
        let detail = "the mirror's store did not answer: try again, or see the server's log";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }
}

impl From<QueryError> for Problem {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Store(error) | QueryError::Feed(FeedError::Store(error)) => error.into(),
            QueryError::Feed(refusal) => Self::new(
                StatusCode::GONE,
                format!("{refusal}: list the records again, and follow from their `changes_after`"),
            ),
            QueryError::NotFound(_) | QueryError::EmptyGroup(_) => {
                Self::new(StatusCode::NOT_FOUND, error.to_string())
            }
            QueryError::NoSuchDelivery(_) | QueryError::AmbiguousDelivery { .. } => {
                QueryError::NotFound("webhook").into()
            }
            QueryError::NotSummarized => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("{error}: try again in a minute"),
            ),
            QueryError::TooManyLocations { .. } => Self::bad_parameter("location", error),
            QueryError::EmptyPeriod { .. } | QueryError::NoDays { .. } => {
                Self::bad_parameter("since", error)
            }
            // The rest are about a condition.
            _ => Self::bad_parameter("where", error),
        }
    }
}

impl From<InvalidInput> for Problem {
    fn from(error: InvalidInput) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, error.0)
    }
}

/// In terms of the console's form.
impl From<SetupError> for Problem {
    fn from(SetupError { field, fault }: SetupError) -> Self {
        let label = match field {
            Field::Url => "URL",
            Field::Header => "Headers",
            Field::To => "To",
            Field::From => "From",
            Field::Alerts => "Alerts",
            Field::Digest => "Digest",
            Field::MaxRating => "Poor reviews",
            Field::Report => "Report",
            Field::Kind => "Kinds",
            Field::Event => "Events",
            Field::Location => "Stores",
            Field::Where => "Conditions",
            Field::Origin => "Origins",
            Field::Since => "Since",
            Field::Schema => "Schema",
            Field::Replace => "Replace",
            Field::Secret => "Signing secret",
            Field::Accept => "Statuses that count as taken",
            Field::Concurrency => "Concurrency",
            Field::OmitUnknown => "Leave out what is unknown",
            Field::Events => "Sample events",
        };
        let cause = match fault {
            Fault::Invalid(cause) => cause,
            Fault::Missing => "fill it in".into(),
            Fault::NoMailServer => "fill it in, or have the mirror's mail server set with `listings-mirror secret set --smtp-url`".into(),
            Fault::Misplaced(own_type) => {
                format!("it does not apply to a destination of type {own_type}, so leave it empty")
            }
            Fault::Unencrypted(remedy) => format!(
                "it is unencrypted, so others on the network could read what is sent: {remedy}, or tick “Allow it unencrypted”"
            ),
            Fault::OfAnotherType(other) => {
                format!("it is for another type: add a destination of type {other} instead")
            }
            Fault::NamesKind(kind) => format!(
                "it takes the vendor's webhooks: for every change of that kind, tick the kind {kind}"
            ),
        };
        InvalidInput(format!("{label}: {cause}")).into()
    }
}

impl From<RelayError> for Problem {
    fn from(error: RelayError) -> Self {
        match error {
            RelayError::Store(error) | RelayError::Feed(FeedError::Store(error)) => error.into(),
            RelayError::Setup(error) => error.into(),
            RelayError::NotFound(_) => QueryError::NotFound("destination").into(),
            RelayError::Exists(name) => InvalidInput(format!(
                "a destination named {name} exists: choose another name"
            ))
            .into(),
            _ => InvalidInput(error.to_string()).into(),
        }
    }
}

impl From<KeyError> for Problem {
    fn from(error: KeyError) -> Self {
        match error {
            KeyError::Store(error) => error.into(),
            KeyError::NotFound(_) => QueryError::NotFound("key").into(),
            _ => InvalidInput(error.to_string()).into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        // The console finds the copy in the extensions, and draws it as a page.
        let (media_type, copy) = (
            [(header::CONTENT_TYPE, MEDIA_TYPE)],
            Extension(self.clone()),
        );
        let mut response = (status, media_type, copy, Json(self)).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "1"),
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "5"),
            _ => return response,
        };
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
        response
    }
}
