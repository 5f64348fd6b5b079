//! A simulated Listings API account: it changes, sends webhooks, answers REST, and knows what a
//! correct mirror of it holds. `tools/simulator/README.md` is the manual.
//!
//! It shares no code with the mirror, so it cannot share the mirror's mistakes. [`Simulator`] does
//! no I/O and reads no clock: a seed and the caller's times decide every byte.

mod account;
mod action;
mod activity;
mod change;
mod compare;
mod config;
mod control;
mod counters;
mod ids;
mod outbox;
mod populate;
mod readings;
mod receiver;
mod rest;
mod sample;
mod server;
mod simulator;
mod stats;
mod time;
mod timeline;
mod truth;
mod words;

pub use action::{Action, LocationEdit, Refused};
pub use compare::{Difference, Problem};
pub use config::{Cap, Config, Faults, Plan};
pub use counters::{Call, CallCounts, WebhookCounts, WebhookTally};
pub use ids::{Key, Kind};
pub use outbox::{Fate, Made, SIGNATURE_HEADER, Webhook};
pub use readings::{
    Archiving, ByIdsParameter, InteractionLocationId, LastRespondedOrder, ListingType, Readings,
    ReviewCounts, ReviewTimeline, Social, SortOrder,
};
pub use receiver::{Cause, Mirrored, Mismatch, Refusal, StrictReceiver, Verdict, schema_faults};
pub use rest::{RateHeader, Response, RestFault};
pub use server::{
    Clock, Shared, serve, serve_accounts, serve_accounts_with_controls, serve_with_controls,
};
pub use simulator::{Revision, Simulator};
pub use time::Millis;
pub use truth::TruthRecord;
pub use words::{
    Interaction, Network, Platform, PostType, ReplyStatus, SocialStatus, SyncStatus, Verification,
};
