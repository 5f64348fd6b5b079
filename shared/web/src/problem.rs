//! Errors, as the problem documents of RFC 9457.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use mirror_pipeline::StoreError;
use mirror_pipeline::feed::FeedError;
use mirror_query::QueryError;
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug, Serialize, ToSchema)]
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
            QueryError::NotFound(_) => Self::new(StatusCode::NOT_FOUND, error.to_string()),
            QueryError::NotSummarized => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("{error}: try again in a minute"),
            ),
            QueryError::TooManyLocations(_) => Self::bad_parameter("location", error),
            QueryError::EmptyPeriod { .. } | QueryError::NoDays { .. } => {
                Self::bad_parameter("since", error)
            }
            // The rest are about a condition.
            _ => Self::bad_parameter("where", error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let mut response =
            (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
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
