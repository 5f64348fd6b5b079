use mirror_model::InvalidInput;
use mirror_pipeline::StoreError;
use mirror_pipeline::feed::FeedError;

use crate::setup_error::SetupError;

/// No message holds a URL, a secret or a review's text.
#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error("there is no destination named {0}: see `listings-mirror destination list`")]
    NotFound(String),
    #[error(
        "a destination named {0} exists: choose another name, or change it with `listings-mirror destination edit {0}`"
    )]
    Exists(String),
    #[error(
        "{0} is the mirror's own alert email: change it with `serve --alert-email` or the stack's alertEmail"
    )]
    BuiltIn(String),
    #[error("destination {name} could not be told of the purge ({cause})")]
    NotTold { name: String, cause: String },
    #[error(transparent)]
    Feed(#[from] FeedError),
    #[error(transparent)]
    Store(#[from] StoreError),
}
