//! What has been removed for good, and how it is kept from coming back.
//!
//! - `list` holds the ids of all that was removed: reviews, locations, accounts, destinations and
//!   keys. It is kept in two places, so that it outlives the loss of one.
//! - `request` puts a review or a location on the list, and empties its own record at once.
//! - `round` then clears the text from the other records, from the log, and from each
//!   [`TextHolder`]. Whoever asked makes one round. A worker makes another a minute later, which
//!   finishes one that was cut short, and finds what was being written meanwhile. `clearing` times them.
//! - `redactor` says which log entries the list concerns, and what is left of them.
//! - `lineage` says which backups the list is newer than.

mod clearing;
mod holder;
mod lineage;
mod list;
mod records;
mod redactor;
mod request;
pub(crate) mod restore;
mod round;

pub(crate) use clearing::{clear_now, clear_when_due, problem};
pub use holder::TextHolder;
pub use lineage::Lineage;
pub(crate) use lineage::{begin, lineage_of};
pub use list::{ConfigCopy, Removal, Removals, Removed, SpareCopy};
pub use redactor::Redactor;
pub(crate) use request::{reapply, request_erasure, request_purge};
pub use round::Cleared;
