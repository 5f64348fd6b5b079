//! The mirror's work: applying webhooks, reconciling over REST, and publishing changes.
//!
//! It does no I/O of its own. It is handed a [`Store`], a [`Vendor`] and a [`Clock`], so the same
//! code runs on Lambda, in `serve` and in a simulation. Start reading at [`Mirror`].
//!
//! Any step may be interrupted, or run twice at once. Only two things keep that correct: a record is
//! written on condition that it is unchanged, and a REST call is first taken from a budget that is
//! written the same way. Leases and caches only save work.

mod accounts;
mod apply;
mod budget;
mod clock;
mod config;
mod documents;

pub mod feed;
mod follow;
mod health;
mod identity;
mod learned;
mod ledger;
mod mirror;
mod narrowing;
mod outage;
pub mod pages;
mod plan;
mod progress;
mod publish;

mod query_store;
mod recent;
mod reconcile;
mod related;
pub mod removals;
mod requests;
mod restore;
mod schedule;
mod set_back;
mod settings;
mod status;
mod store;
mod sync;
mod tallies;
mod troubles;
mod vendor;

pub use accounts::{
    AccountError, FurtherAccounts, MOST_ACCOUNTS, Member, Owner, Registry, Seats, Standing,
    account_span,
};
pub use budget::WindowUse;
pub use clock::{Clock, SystemClock};
pub use config::ConfigStore;

pub use follow::Follower;
pub use mirror::{KeyRefusal, Mirror};
pub use publish::{AlertSink, Alerting, Bus, BusEvent, LogEntry, Publisher, resource_of};

pub use query_store::{MOST_ITEMS_COMMITTED, QueryStore};
pub use reconcile::RunReport;
pub use related::load_related;
pub use settings::{DEFAULT_ALERT_MAX_RATING, Settings, alert_max_rating_from_env, pace_from_env};
pub use status::{
    Backfill, DeliveryCounts, FamilyStatus, Heartbeat, Intake, IntakeReport, Loss, PendingReads,
    Problem, SecretState, Status, SweepStatus,
};
pub use store::{Batch, Document, Listing, Put, Span, Store, StoreError, StoreResult};
pub use sync::{SyncProgress, SyncScope, SyncTicket};
pub use vendor::{RateLimit, Reply, Vendor};
