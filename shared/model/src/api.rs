//! How a family reaches the vendor's REST API. The reconciler implements [`Api`], and charges each
//! call to the budget, so a family's code has no I/O of its own.

use std::pin::Pin;

use async_trait::async_trait;
use serde_json::Value;

use crate::{ApiError, Quirks};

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

#[async_trait]
pub trait Api: Send {
    /// The result of one call, which is never null.
    async fn get(&mut self, request: Request) -> Result<Value, ApiError>;

    /// Fails unless the budget allows this many calls, so that none is spent on half an answer.
    async fn afford(&mut self, calls: u32) -> Result<(), ApiError>;

    fn quirks(&mut self) -> &mut Quirks;
}
