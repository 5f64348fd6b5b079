//! The SQL tables, in SQLite files and in a real Postgres server that each test starts.

mod command;
mod connections;
mod database;
mod destination;
mod exposure;
mod format_1;
mod hosting;
mod memory;
mod ownership;
mod server;
mod steps;
mod tls;
