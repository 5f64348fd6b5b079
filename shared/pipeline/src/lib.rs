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
mod clock;
pub mod feed;
mod identity;
mod ledger;
mod mirror;
mod reconcile;
pub mod removals;
mod state;
mod status;
mod store;
mod vendor;

pub use accounts::settings::{DEFAULT_ALERT_MAX_RATING, Settings};
pub use accounts::{
    AccountError, FurtherAccounts, MOST_ACCOUNTS, Member, Owner, Registry, Roll, Seats, Standing,
    account_span,
};
pub use clock::{Clock, SystemClock};
pub use feed::publish::{Bus, BusEvent, LogEntry, Publisher, resource_of};
pub use ledger::related::load_related;
pub use mirror::{KeyRefusal, Mirror};
pub use reconcile::RunReport;
pub use reconcile::survey::{RouteUse, Survey};
pub use reconcile::sync::{SyncProgress, SyncScope, SyncTicket};
pub use state::budget::WindowUse;
pub use status::{
    Alarm, Backfill, DeliveryCounts, DestinationTrouble, FamilyStatus, Heartbeat, Intake,
    IntakeReport, Loss, PendingReads, Problem, SecretState, Status, SweepStatus,
};
pub use store::config::ConfigStore;
pub use store::doc::{Doc, MAX_CONFLICTS, Table, contended};
pub use store::lease::Lease;
pub use store::pages;
pub use store::patience::patiently;
pub use store::summaries::{MOST_ITEMS_COMMITTED, QueryStore};
pub use store::{Batch, Document, Listing, Put, Span, Store, StoreError, StoreResult};
pub use vendor::{RateLimit, Reply, Vendor};
