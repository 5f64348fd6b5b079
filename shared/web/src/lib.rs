//! The HTTP API and the console of one mirror, as an axum router. `serve`, `listings-mirror web` and
//! the `web` function all run it.
//!
//! - `keys` makes and stores the keys, and `keyring` recognises them. `sign_outs` stores which
//!   of their sessions have ended.
//! - `caller` turns a key into a [`mirror_query::Viewer`], within its rate limit. Handlers read only
//!   through that, so none decides for itself what a key may see.
//! - `turns` bounds how many requests are worked on at once.
//! - `front` takes every request, and `accounts` has the site of each account.
//! - `api` has the routes for programs, and the OpenAPI document that is generated from them.
//! - `console` has the pages for people.
//!
//! It never calls the vendor, and has no access to the vendor's secrets.

mod accounts;
mod api;
mod caller;
mod console;
mod feed_watch;
mod front;
mod keyring;
mod keys;
mod params;
mod problem;
mod recent;
mod scopes;
mod seal;
mod sign_outs;
mod site;
mod turns;

pub use keys::{Grant, KeyError, KeyName, KeySummary, Keys};
pub use site::{Site, WebOptions};
