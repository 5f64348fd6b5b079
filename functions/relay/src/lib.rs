//! The function that moves each destination's position in the feed forward.
//!
//! The publisher invokes it when the feed has grown, and a schedule does so every minute for
//! retries, digests and the feed's repair. The work is in `mirror-relay`. This crate has the two
//! AWS services that it needs: the alert topic and the stored signing secret.

mod secret;
mod topic;

pub use secret::CachedSecret;
pub use topic::AlertTopic;
