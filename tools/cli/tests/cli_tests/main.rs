//! Drives the real executable, on loopback only.
#![cfg(unix)]

mod accounts;
mod api;
mod aws_access;
mod backup;
mod clock;
mod console;
mod deep;
mod demo;
mod destinations;
mod erasure;
mod format_1;
mod format_2;
mod format_3;
mod format_web;
mod health;
mod input;
mod limits;
mod output;
mod questions;
mod receiver;
mod recipes;
mod repair;
mod reports;
mod restore;
mod search;
mod secrets;
mod sequences;
mod serve;
mod sql;
mod support;
mod switching;
mod sync;
mod vendor;
mod web;
mod workbook;
