//! Backups of a directory, and restoring one.
//!
//! A backup is a zip file with a checksum. It holds a manifest, the tables, and each account's
//! queue. `archive` is that format, and `take` makes one.
//!
//! A restore builds a whole mirror in a `scratch` folder: `old` finds what is left in the
//! directory, `merge` decides what to keep of it, and `salvage` copies that. `swap` then puts it in place.

mod archive;
mod merge;
mod old;
mod restore;
mod salvage;
mod scratch;
mod swap;
mod take;

pub use merge::{RestoreOptions, Restored};
pub use restore::Restore;
pub(crate) use restore::clear_abandoned;
pub use scratch::Scratch;
pub(crate) use swap::{finish_interrupted, set_aside_at};
pub use take::Backup;
