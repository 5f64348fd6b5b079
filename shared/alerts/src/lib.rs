//! Puts alerts in front of people: as Slack, Teams and email messages, now or in a digest.
//!
//! `mirror-model` decides what is an alert and words it as a [`Notice`](mirror_model::Notice).
//! A [`Message`] holds one notice or many, and renders itself for each medium within that medium's
//! limits. Posting to a chat is left to the caller. [`mail`] sends email.

mod chat;
mod digest;
mod email;
mod layout;
pub mod mail;
mod message;
mod report;
mod slack;
mod teams;
pub mod tls;

pub use digest::DigestSchedule;
pub use message::Message;
pub use report::ReportText;
