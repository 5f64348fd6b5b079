//! Backups of a directory, and restoring one.
//!
//! A backup is a zip file with a checksum. It holds a manifest, the tables, and each account's
//! queue. `archive` is that format, and `take` makes one.
//!
//! A restore builds a whole mirror in a `scratch` folder: `merge` decides what it is made of, and
//! `salvage` copies items between two mirrors. `swap` then puts it in place.

mod archive;
mod merge;
mod restore;
mod salvage;
mod scratch;
mod swap;
mod take;

pub(crate) use restore::clear_abandoned;
pub use restore::{Restore, Restored};
pub use scratch::Scratch;
pub(crate) use swap::{finish_interrupted, set_aside_at};
pub use take::Backup;
