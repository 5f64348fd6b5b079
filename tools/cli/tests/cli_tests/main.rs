//! Drives the real executable, on loopback only.
#![cfg(unix)]

mod api;
mod demo;
mod destinations;
mod format_1;
mod format_web;
mod input;
mod output;
mod questions;
mod recipes;
mod repair;
mod reports;
mod serve;
mod sql;
mod support;
mod sync;
mod vendor;
mod web;
mod workbook;
