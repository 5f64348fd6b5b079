//! Signing in, with a key or with the operator's link, and out again.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::uri::PathAndQuery;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use mirror_model::Account;
use mirror_pipeline::StoreResult;

use super::guard::{Posted, SIGN_IN};
use super::layout::{Drawn, bare_page};
use super::parts::Prose;
use super::session::{self, Session};
use crate::keys::account_in_key;
use crate::params::Params;
use crate::site::Site;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    typed: &'a Params,
    refusal: Option<Prose>,
}

fn form(typed: &Params, refusal: Option<&str>) -> Response {
    let status = refusal.map_or(StatusCode::OK, |_| StatusCode::FORBIDDEN);
    let refusal = refusal.map(Prose::sentence);
    (status, bare_page("Sign in", SignIn { typed, refusal })).into_response()
}

pub(super) fn go_to(path: &str, cookie: String) -> Response {
    ([(header::SET_COOKIE, cookie)], Redirect::to(path)).into_response()
}

/// An old cookie may have brought the request to any account's site. This finds the one that is
/// meant, which is the first unless another is named.
async fn site_of(site: &Arc<Site>, account: Option<Account>) -> StoreResult<Arc<Site>> {
    let Some(accounts) = site.accounts.upgrade() else {
        return Ok(site.clone());
    };
    if let Some(account) = account
        && let Some(opened) = accounts.site_of(&account).await?
    {
        return Ok(opened.site);
    }
    Ok(accounts.first.clone())
}

pub(super) async fn ask(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    params: Params,
) -> Drawn {
    let (token, first) = (params.text("token"), site_of(&site, None).await?);
    if let Some(operator) = first.operator.as_ref().filter(|it| it.redeem(token)) {
        let cookie = session::begin(&headers, &operator.seal, None, site.keyring.keys.now());
        return Ok(go_to("/", cookie));
    }
    if Session::of(&site, &headers).await?.is_some() {
        return Ok(Redirect::to(own_page(params.text("next"))).into_response());
    }
    let used = "this link has been used, or is over an hour old: start the console again for a new one, or sign in with a key";
    Ok(form(&params, (!token.is_empty()).then_some(used)))
}

pub(super) async fn sign_in(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Extension(Posted(typed)): Extension<Posted>,
) -> Drawn {
    let key = typed.text("key");
    let site = site_of(&site, account_in_key(key)).await?;
    let Some(recognized) = site.keyring.recognize(key).await? else {
        let refusal = "this key is unknown, revoked or expired: paste all of it, from `lmk_` on, or ask for a new one";
        return Ok(form(&typed, Some(refusal)));
    };
    let cookie = session::begin(
        &headers,
        &recognized.seal,
        Some(key),
        site.keyring.keys.now(),
    );
    Ok(go_to(own_page(typed.text("next")), cookie))
}

pub(super) async fn sign_out(headers: HeaderMap) -> Response {
    go_to(SIGN_IN, session::end(&headers))
}

/// `next` comes from a link that anyone can write, so it must not lead to another site.
fn own_page(next: &str) -> &str {
    let is_path = next.starts_with('/') && next.is_ascii() && next.parse::<PathAndQuery>().is_ok();
    let names_a_host = next.starts_with("//") || next.starts_with("/\\");
    if is_path && !names_a_host && !next.contains(char::is_control) {
        next
    } else {
        "/"
    }
}
