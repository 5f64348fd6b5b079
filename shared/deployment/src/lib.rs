//! A whole mirror, in a directory or on a stack, and the one place that opens its accounts.
//!
//! A [`Deployment`] is the tables, and a [`Host`] for all that differs between a directory and a
//! stack. [`Deployment::open`] gives an account with every part wired alike, whichever program asks.
//! Operations of several steps are here too: `purge` removes an account, and `restore` makes restored
//! tables safe to run on.

mod account;
mod deployment;
mod error;
mod purge;
mod restore;
pub mod stack;
mod swapped;

pub use account::OpenAccount;
pub use deployment::{Deployment, Host};
pub use error::OperationError;
pub use purge::Purged;
pub use restore::{RestoredConfig, Settled, created_at};
pub use swapped::AWAITS_RESTORE;
