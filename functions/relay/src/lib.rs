//! The function that moves every position in the feed forward: each destination's, and that of the
//! summaries behind reports.
//!
//! The publisher invokes it when the feed has grown, and a schedule does so every minute for
//! retries, digests, the summaries and the feed's repair. The work is in `mirror-relay` and
//! `mirror-query`. This crate has the AWS services that it needs: the alert topic, the stored signing
//! secret and the queues.

mod queues;
mod secret;
mod stores;
mod topic;

pub use queues::{SqsIntake, queue_depth};
pub use secret::CachedSecret;
pub use stores::Stores;
pub use topic::AlertTopic;
