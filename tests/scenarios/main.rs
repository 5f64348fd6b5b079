//! The real pipeline against the simulated vendor, one named situation at a time.

mod accounts;
mod alerts;
mod budget;
mod convergence;
mod deletions;
mod erasure;
mod feed;
mod fields;
mod frozen;
mod harness;
mod lasting_faults;
mod merging;
mod notices;
mod origins;
mod outages;
mod pages;
mod rebuilt;
mod reports;
mod schedule;
mod status;
mod summaries;
mod sync;
mod without_key;
