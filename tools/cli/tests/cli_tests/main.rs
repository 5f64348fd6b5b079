//! Drives the real executable, on loopback only.
#![cfg(unix)]

mod demo;
mod destinations;
mod format_1;
mod input;
mod output;
mod recipes;
mod repair;
mod serve;
mod support;
mod sync;
mod vendor;
