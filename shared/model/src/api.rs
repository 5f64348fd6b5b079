//! How a family reaches the vendor's REST API.

use std::pin::Pin;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::Quirks;

pub(crate) type Call<'a, T> = Pin<Box<dyn Future<Output = Result<T, ApiError>> + Send + 'a>>;

/// A GET under `/api/v4`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub path: String,
    pub query: Vec<(&'static str, String)>,
    /// Where under `data` the result may sit.
    pub data_keys: &'static [&'static str],
}

impl Request {
    pub fn new(path: impl Into<String>, data_keys: &'static [&'static str]) -> Self {
        Self {
            path: path.into(),
            query: Vec::new(),
            data_keys,
        }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub(crate) fn with_optional(self, name: &'static str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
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
            Self::Forbidden(_) | Self::NotFound(_) | Self::Refused(_) | Self::Failed(_)
        )
    }

    pub(crate) fn unexpected(what: &str) -> Self {
        Self::Failed(format!("the response has no {what}"))
    }
}

#[async_trait]
pub trait Api: Send {
    /// The result of one call, which is never null.
    async fn get(&mut self, request: Request) -> Result<Value, ApiError>;

    /// Fails unless the budget allows this many calls, so that none is spent on half an answer.
    async fn afford(&mut self, calls: u32) -> Result<(), ApiError>;

    fn quirks(&mut self) -> &mut Quirks;
}
