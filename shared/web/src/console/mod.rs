//! The console: pages that are drawn on the server, from the templates in `templates/`.
//!
//! - `guard` stands in front of every page. It checks the host, finds who is `signed_in` and which
//!   account the `address` names, and lets a POST through only from an admin's own form. So a handler
//!   need check none of that, and writes its paths without the account.
//! - `once` makes every form safe to send twice. An action ends with its `outcome`, which says what
//!   was really done.
//! - A handler reads through its session's viewer. An operator's page starts by asking that for the
//!   whole account, which a limited key is refused as if the page did not exist.
//! - `layout` puts a page in its frame. `parts`, `words` and `chart` are what pages are made of.
//!
//! Templates escape all that they are given. Every page works without script: `console.js` only
//! shows times in the viewer's zone, and fetches what a link or a reload would.

mod address;
mod assets;
mod chart;
mod filters;
mod freshness;
mod guard;
mod invitation;
mod layout;
mod once;
mod outcome;
mod pages;
mod parts;
mod proxy;
mod session;
mod sign_in;
mod signed_in;
mod store_names;
mod words;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::Redirect;
use axum::routing::{get, post};
use tower_http::set_header::SetResponseHeaderLayer;

use self::address::{SIGN_IN, SIGN_OUT};
pub(crate) use self::freshness::Freshness;
pub(crate) use self::invitation::Invitation;
use self::pages::{
    accounts, activity, attention, compare, destination_form, destinations, download, erase,
    listings, overview, record, report, reviews, settings, store, stores, webhook,
};
pub(crate) use self::proxy::take_off_prefix;
use crate::accounts::Accounts;
use crate::problem::Problem;
use crate::site::Site;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What all accounts share. Any other address goes on to one account's [`pages`].
pub(crate) fn router(accounts: &Arc<Accounts>) -> Router {
    let header =
        |name, value| SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value));
    Router::new()
        .route(SIGN_IN, get(sign_in::ask).post(sign_in::sign_in))
        .route("/assets/{file}", get(assets::serve))
        .fallback(guard::enter)
        .layer(from_fn_with_state(accounts.clone(), guard::protect))
        .layer(from_fn(proxy::put_on_prefix))
        .layer(header(CONTENT_SECURITY_POLICY, POLICY))
        .layer(header(REFERRER_POLICY, "same-origin"))
        .with_state(accounts.clone())
}

pub(crate) fn pages(site: &Arc<Site>) -> Router {
    Router::new()
        .route("/", get(overview::show))
        .route("/sync", post(overview::sync))
        .route("/accounts", get(accounts::show))
        .route("/attention", get(attention::show))
        .route("/attention/dismissed", get(attention::dismissed))
        .route("/reviews", get(reviews::show))
        .route("/reviews.csv", get(download::reviews))
        .route("/reviews/{id}/erase", get(erase::ask).post(erase::erase))
        .route("/stores", get(stores::show))
        .route("/stores/{id}", get(store::show))
        .route("/report", get(report::show))
        .route("/compare", get(compare::show))
        .route("/compare.csv", get(compare::download))
        .route("/listings", get(listings::show))
        .route("/records/{kind}/{id}", get(record::show))
        .route("/records/{kind}/{id}/read", post(record::read_again))
        .route("/records/{kind}/{id}/dismiss", post(attention::dismiss))
        .route("/records/{kind}/{id}/undismiss", post(attention::undismiss))
        .route("/activity", get(activity::webhooks))
        .route("/activity/changes", get(activity::changes))
        .route("/webhooks/{id}", get(webhook::show))
        .route("/webhooks/{id}/body", get(webhook::body))
        .route("/webhooks/{id}/replay", post(webhook::replay))
        .route("/destinations", get(destinations::list))
        .route(
            "/new-destination",
            get(destination_form::blank).post(destination_form::add),
        )
        .route("/destinations/{name}", get(destinations::show))
        .route(
            "/destinations/{name}/edit",
            get(destination_form::filled).post(destination_form::edit),
        )
        .route("/destinations/{name}/test", post(destinations::test))
        .route("/destinations/{name}/pause", post(destinations::pause))
        .route("/destinations/{name}/resume", post(destinations::resume))
        .route("/destinations/{name}/resend", post(destinations::resend))
        .route("/destinations/{name}/rotate", post(destinations::rotate))
        .route("/destinations/{name}/remove", post(destinations::remove))
        .route("/settings", get(settings::show))
        .route("/keys", post(settings::create_key))
        .route("/keys/{name}/revoke", post(settings::revoke_key))
        // The guard ends a session itself, so only a request that has none comes this far.
        .route(SIGN_OUT, post(async || Redirect::to(SIGN_IN)))
        .method_not_allowed_fallback(async || {
            let detail = "this address is for a button, and not a page: go back and use the button";
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
        })
        .layer(from_fn(guard::require_session))
        .fallback(guard::not_found)
        .with_state(site.clone())
}
