//! The ways in which a call to the vendor ends without a result.

use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ApiError {
    #[error("the API key was rejected")]
    KeyRejected,
    #[error("the vendor's rate limit is spent")]
    RateLimited { retry_after: Option<Duration> },
    #[error("not permitted: {0}")]
    Forbidden(String),
    #[error("not found: {0}")]
    NotFound(String),
    #[error("refused: {0}")]
    Refused(String),
    /// Worth another attempt later.
    #[error("{0}")]
    Failed(String),
    /// The same, and a smaller page may come in time.
    #[error("{0}")]
    TimedOut(String),
    /// The call settled nothing yet. The next attempt may ask in another way.
    #[error("asking another way")]
    AskAgain,
    /// No call was made, and none can be made in this run.
    #[error("the REST budget is spent")]
    OutOfBudget,
}

impl ApiError {
    /// Whether the vendor failed this request, as opposed to the key, the budget or a trial.
    pub fn is_about_the_request(&self) -> bool {
        matches!(
            self,
            Self::Forbidden(_)
                | Self::NotFound(_)
                | Self::Refused(_)
                | Self::Failed(_)
                | Self::TimedOut(_)
        )
    }

    /// Adds the route that failed to the text, for a read that may ask more than one.
    pub(crate) fn on_route(mut self, route: &str) -> Self {
        if let Self::Forbidden(text)
        | Self::NotFound(text)
        | Self::Refused(text)
        | Self::Failed(text)
        | Self::TimedOut(text) = &mut self
        {
            *text = format!("{text}, from {route}");
        }
        self
    }

    pub(crate) fn unexpected(what: &str) -> Self {
        Self::Failed(format!("the response has no {what}"))
    }
}
