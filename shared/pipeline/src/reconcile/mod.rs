//! The reconciler: spends the REST budget on the most urgent reads and sweeps.
//!
//! A run is a loop of small steps, each of which is safe to repeat, so it can stop anywhere.
//!
//! - [`scheduler`] holds the lease, and gives the two workers their turns.
//! - [`pending`] makes the reads that webhooks and people have asked for.
//! - [`sweep`] pages through the vendor's lists, to find what no webhook told.
//! - Both workers call the vendor through [`caller`], and write through [`recorder`].

mod api;
mod caller;
mod outlook;
mod pending;
mod recorder;
mod report;
mod scheduler;
pub(crate) mod survey;
mod sweep;
pub(crate) mod sync;

pub use self::report::RunReport;
pub(crate) use self::scheduler::run::{follow_up, run};
