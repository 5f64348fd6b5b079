//! Several vendor accounts in one mirror.
//!
//! The *first* account is the one that a stack's settings or `serve`'s variables describe. Every
//! *further* one is an entry of the [`Registry`], so it comes and goes without a deploy. The registry
//! lists the first too, so that the workers need not tell them apart. Each has a
//! [`Mirror`](crate::Mirror) and stores of its own, whose keys start with its label.

mod further;
mod registry;
mod roll;
mod seats;
pub(crate) mod settings;

pub use further::{FurtherAccounts, Owner, account_span};
pub use registry::{AccountError, MOST_ACCOUNTS, Member, Registry, Standing};
pub use roll::Roll;
pub(crate) use seats::Seat;
pub use seats::Seats;
