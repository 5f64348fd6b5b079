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
mod late_webhooks;
mod merging;
mod notices;
mod origins;
mod outages;
mod pace;
mod pages;
mod rebuilt;
mod reports;
mod schedule;
mod shortcuts;
mod status;
mod summaries;
mod sync;
mod without_key;
