//! A stack on AWS, as the host of a deployment.
//!
//! `parts` finds its tables, queues and secrets. Each other module is one of them as a port.

mod alarms;
mod alert_topic;
mod bus;
mod dead_letters;
mod host;
mod intake;

mod parts;
mod secrets;
mod shared_secret;

pub use alert_topic::AlertTopic;
pub use bus::EventBridge;
pub use parts::Stack;
