//! What can stop an export.

use mirror_model::{Account, InvalidInput};
use mirror_pipeline::StoreError;

/// No message holds a URL, a password or a review's text.
#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// It will go on refusing until someone mends the cause.
    #[error("the database refused: {0}")]
    Refused(String),
    #[error(
        "the database already has a table named {0} that listings-mirror did not create, so nothing was changed: rename it, or use another database or schema"
    )]
    NotOurs(&'static str),
    #[error(
        "the tables were filled by a newer listings-mirror, with columns that this one would leave out of date: upgrade this one"
    )]
    NewerTables,
    #[error(
        "the database's rows for the account {0} are from another mirror, or from an earlier account of that name, so none was changed"
    )]
    AnotherMirror(Account),
    #[error("the account {0} has been purged")]
    Purged(Account),
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl SqlError {
    /// Whether the same attempt may succeed later, with nobody having done anything.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unavailable(_) | Self::Store(StoreError::Unavailable(_))
        )
    }
}
