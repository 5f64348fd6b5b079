//! The function that moves every position in the feed forward: each destination's, and that of the
//! summaries behind reports.
//!
//! The publisher invokes it when the feed has grown, and a schedule does so every minute for
//! retries, digests, the summaries and the feed's repair. The work is in `mirror-relay` and
//! `mirror-query`. This crate has the alert topic.

mod topic;

pub use topic::AlertTopic;
