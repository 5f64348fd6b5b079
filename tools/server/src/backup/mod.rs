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
mod take;

pub use merge::{RestoreOptions, Restored};
pub use restore::Restore;
pub use take::Backup;
