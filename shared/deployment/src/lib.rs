//! A whole mirror, in a directory or on a stack, and the one place that opens its accounts.
//!
//! Each program makes one [`Deployment`] at its start: from a [`Stack`](stack::Stack), or from the
//! server's `DataDir`. It holds the [`Config`], the tables, and a [`Host`] for all that differs
//! between the two. [`Deployment::open`] gives an account with every part wired alike, whichever
//! program asks. What takes several steps, such as adding an account or a restore, is in `admin`.

mod account;
mod admin;
mod config;
mod deployment;
mod host;
pub mod stack;
mod vacancy;

pub use account::OpenAccount;
pub use admin::{
    AWAITS_RESTORE, NewAccount, Purged, RestoredConfig, RestoredTables, Settled, TableRestore,
    created_at,
};
pub use config::Config;
pub use deployment::Deployment;
pub use host::{Credential, DeadLetters, Host, Secrets};
