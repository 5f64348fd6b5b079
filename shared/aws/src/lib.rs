//! What every function needs from AWS: SDK configuration, secrets, logs and metrics.
//!
//! Ingest links this crate and has to start quickly, so it knows nothing about records or events.

mod config;
mod connector;
mod error;
mod logs;
mod metrics;
mod secret;
mod secret_file;

pub use config::{check_ca_bundle, function_config, http_client};
pub use error::describe;
pub use logs::init_logs;
pub use metrics::emit_metrics;
pub use secret::{SecretError, SecretSource, awaits_deletion};
pub use secret_file::{is_quoted, secret_in_file, secret_variable};

/// An environment variable, trimmed. A blank one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
