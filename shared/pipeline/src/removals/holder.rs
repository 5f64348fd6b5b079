//! The places that the pipeline cannot clear by itself, such as files and receivers' answers.

use async_trait::async_trait;

use super::redactor::Redactor;

/// A place other than the records and the log that can hold a review's text.
#[async_trait]
pub trait TextHolder: Send + Sync {
    /// Clears what an earlier release wrote without saying which record it is about.
    async fn clear_quotes_of(&self, _texts: &[&str]) {}

    /// `tables_changed` is false if an earlier round has left the tables' files clean. An error says
    /// what is left, and how to put that right.
    async fn clear(&self, redactor: &Redactor, tables_changed: bool) -> Result<(), String>;
}
