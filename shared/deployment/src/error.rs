//! Why an operation of several steps stopped. Each can be run again.

use mirror_pipeline::{AccountError, StoreError};
use mirror_relay::RelayError;
use mirror_web::KeyError;

#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    #[error("the bus could not be told of the purge ({0})")]
    Bus(String),
    #[error(transparent)]
    Account(#[from] AccountError),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Relay(#[from] RelayError),
    #[error(transparent)]
    Store(#[from] StoreError),
}
