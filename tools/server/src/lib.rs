//! The whole mirror in one process, with no AWS account. This is what `listings-mirror serve` runs.
//!
//! The functions' handlers are the ones that Lambda runs, so a local mirror behaves like a
//! deployed one. This crate supplies what AWS would otherwise put around them:
//!
//! | On AWS | Here |
//! |---|---|
//! | The tables, the queue and the bus | Files in a [`DataDir`], through `mirror-local` |
//! | The Function URLs | A `listener` each, for `webhooks` and `web` |
//! | The queue's trigger, the stream's trigger and the schedule | One loop each, in `triggers` |
//! | The relay's invocations and its lease | One run that lasts as long as the server |
//! | EventBridge and SNS | A file, in `outputs`, and a mailer |
//! | CloudWatch's metrics and alarms | `metrics`, and the heartbeat that `vitals` keeps |
//! | Secrets Manager | Variables and files, in `secrets` |
//! | Point-in-time recovery | `backup` |
//!
//! Each account has a queue and loops of its own, in `served`, and `supervisor` starts and stops them
//! as accounts come and go. The listeners, the tables and their stream are shared.
//!
//! Each step is on disk before the next begins, so the process may be killed at any moment.

mod accounts;
mod backup;
mod data_dir;
mod files;
mod heartbeat;
mod host;
mod intake;
mod layout;
mod listener;
mod metrics;
mod outputs;
mod reception;
mod removal_file;
mod scratch;
mod secrets;
mod served;
mod server;
mod shutdown;
mod supervisor;
mod swap;
mod text;
mod triggers;
mod vitals;
mod web;
mod webhooks;

pub use backup::{Backup, Restore, RestoreOptions, Restored};
pub use data_dir::DataDir;
pub use layout::ensure_owned;
pub use scratch::Scratch;
pub use secrets::LocalSecret;
pub use server::{Options, Server};
pub use web::WebServer;
