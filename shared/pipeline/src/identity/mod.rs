//! Whose account the mirror holds, so that no other account's data gets into it.
//!
//! A mirror is pinned to the vendor's account id when its first key is checked. Two things can then
//! belong to another account: a later API key, which [`key`] examines before anything is read with
//! it, and the webhooks, which [`sender`] examines one by one.

mod key;
mod sender;
mod state;

pub(crate) use self::key::{examine, examine_unmetered};
pub(crate) use self::sender::{learn_dialect, stranger_behind, stranger_behind_undecoded};
pub(crate) use self::state::{Finding, Identity};
