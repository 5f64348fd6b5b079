//! The reconciler's working state, which it keeps in the `control` table from one run to the next.
//!
//! These modules hold the stored items and the decisions that follow from them alone. The reconciler
//! writes them, and `status`, `sync` and the consumer read them from other processes.

pub(crate) mod audit;
pub(crate) mod budget;
pub(crate) mod dated;
pub(crate) mod health;
pub(crate) mod learned;
pub(crate) mod narrowing;
pub(crate) mod outage;
pub(crate) mod pass;
pub(crate) mod pass_report;
pub(crate) mod plan;
pub(crate) mod progress;
pub(crate) mod requests;
pub(crate) mod schedule;
pub(crate) mod set_back;
pub(crate) mod tallies;
#[cfg(test)]
mod tests;
pub(crate) mod troubles;
pub(crate) mod waste;
