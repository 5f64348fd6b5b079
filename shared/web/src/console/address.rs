//! The account in a page's address: `/a/<label>/reviews`.
//!
//! Routes, handlers and templates know only paths within an account, such as `/reviews`. The account
//! is taken off each request here, and put on each link, form and redirect of the answer, so that no
//! page can leave it out.

use axum::http::uri::PathAndQuery;
use axum::http::{HeaderValue, Uri, header};
use axum::response::Response;
use mirror_model::Account;

pub(super) const SIGN_IN: &str = "/sign-in";
pub(super) const SIGN_OUT: &str = "/sign-out";

const PREFIX: &str = "/a/";

/// What every path of the account starts with.
pub(super) fn base_of(account: &Account) -> String {
    format!("{PREFIX}{account}")
}

pub(super) fn overview_of(account: &Account) -> String {
    base_of(account) + "/"
}

/// The label that the address has, if any, and the address within that account.
pub(super) fn split(address: &Uri) -> (Option<String>, Uri) {
    let Some(rest) = address.path().strip_prefix(PREFIX) else {
        return (None, address.clone());
    };
    let (label, path) = rest.split_once('/').unwrap_or((rest, ""));
    let within = match address.query() {
        Some(query) => format!("/{path}?{query}"),
        None => format!("/{path}"),
    };
    (Some(label.to_owned()), within.parse().unwrap_or_default())
}

fn lacks_account(link: &str) -> bool {
    link.starts_with('/') && !link.starts_with(PREFIX) && !link.starts_with("/assets/")
}

/// Whether a link that anyone could have written stays on this site.
pub(super) fn is_own_path(link: &str) -> bool {
    let is_path = link.starts_with('/') && link.is_ascii() && link.parse::<PathAndQuery>().is_ok();
    let names_a_host = link.starts_with("//") || link.starts_with("/\\");
    is_path && !names_a_host && !link.contains(char::is_control)
}

pub(super) fn put_in_links(account: &Account, html: String) -> String {
    put_before_links(&base_of(account), html, lacks_account)
}

/// Templates escape every `"` in what they are given, so this finds only their own attributes.
pub(super) fn put_before_links(base: &str, mut html: String, needs_it: fn(&str) -> bool) -> String {
    for attribute in [
        " href=\"",
        " action=\"",
        " formaction=\"",
        " src=\"",
        " data-base=\"",
    ] {
        let mut pieces = html.split(attribute);
        let mut linked = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            linked += attribute;
            if needs_it(piece) {
                linked += base;
            }
            linked += piece;
        }
        html = linked;
    }
    html
}

pub(super) fn put_in_redirect(account: &Account, response: &mut Response) {
    if let Some(location) = response.headers_mut().get_mut(header::LOCATION)
        && let Ok(path) = location.to_str()
        && lacks_account(path)
        && let Ok(whole) = HeaderValue::try_from(base_of(account) + path)
    {
        *location = whole;
    }
}
