//! What takes several steps. Each step can be repeated, so what was cut short is simply run again.
//!
//! - `credentials` checks an API key or a signing secret, and stores it.
//! - `membership` adds, edits and removes a further account, and `purge` deletes its data.
//! - `dead_letters` works through the webhooks that the consumer gave up on.
//! - `restore` makes restored tables safe to run on. `table_restore` does so for a stack, which
//!   `swapped` keeps from serving until then.

mod credentials;
mod dead_letters;
mod destination_test;
mod membership;
mod purge;
mod restore;
mod swapped;
mod table_restore;

pub use membership::NewAccount;
pub use purge::Purged;
pub use restore::{RestoredConfig, Settled, created_at};
pub use swapped::AWAITS_RESTORE;
pub use table_restore::{RestoredTables, TableRestore};
