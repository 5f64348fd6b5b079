//! The whole mirror in one process, with no AWS account. This is what `listings-mirror serve` runs.
//!
//! The functions' handlers are the ones that Lambda runs, so a local mirror behaves like a
//! deployed one. This crate supplies what AWS would otherwise put around them:
//!
//! | On AWS | Here |
//! |---|---|
//! | The tables, the queue and the bus | Files in a [`DataDir`], through `mirror-local` |
//! | The Function URLs | An HTTP listener each, in `webhooks` and `web` |
//! | The queue's trigger, the stream's trigger and the schedule | One loop each, in `triggers` |
//! | The relay's invocations and its lease | One run that lasts as long as the server |
//! | EventBridge and SNS | A file, in `outputs`, and a mailer |
//!
//! Each step is on disk before the next begins, so the process may be killed at any moment.

mod data_dir;
mod options;
mod outputs;
mod server;
mod shutdown;
mod triggers;
mod web;
mod webhooks;

pub use data_dir::DataDir;
pub use options::{Options, vendor_from_env};
pub use server::Server;
pub use web::WebServer;
