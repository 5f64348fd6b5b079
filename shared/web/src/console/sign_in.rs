//! Signing in, with a key or with the operator's link.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use mirror_model::Account;

use super::address::{is_own_path, overview_of};
use super::guard::Posted;
use super::layout::{Drawn, bare_page};
use super::parts::Prose;
use super::signed_in::{SignedIn, cookie_for_invitation, cookie_for_key};
use crate::accounts::Accounts;
use crate::keys::account_in_key;
use crate::params::Params;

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

fn go_to(path: &str, cookie: String) -> Response {
    ([(header::SET_COOKIE, cookie)], Redirect::to(path)).into_response()
}

pub(super) async fn ask(
    State(accounts): State<Arc<Accounts>>,
    method: Method,
    headers: HeaderMap,
    params: Params,
) -> Drawn {
    // A chat program or a mail filter may look at the link before its owner opens it.
    if method == Method::HEAD {
        return Ok(form(&params, None));
    }
    let (token, first) = (params.text("token"), &accounts.first.site);
    if let Some(cookie) = cookie_for_invitation(&headers, first, token).await? {
        return Ok(go_to(&overview_of(first.account()), cookie));
    }
    if let Some(signed_in) = SignedIn::of(&accounts, &headers).await?
        && signed_in.confirm().await?
    {
        let page = own_page(params.text("next"), signed_in.home.site.account());
        return Ok(Redirect::to(&page).into_response());
    }
    let used = "this link has been used, or is over an hour old: start the console again for a new one, or sign in with a key";
    Ok(form(&params, (!token.is_empty()).then_some(used)))
}

pub(super) async fn sign_in(
    State(accounts): State<Arc<Accounts>>,
    headers: HeaderMap,
    Extension(Posted(typed)): Extension<Posted>,
) -> Drawn {
    let key = typed.text("key");
    let site = accounts.named_or_first(account_in_key(key)).await?.site;
    if let Some(recognized) = site.keyring.recognize(key).await?
        && site.keyring.confirm(&recognized).await?
    {
        let cookie = cookie_for_key(&headers, &site, key, &recognized);
        return Ok(go_to(&own_page(typed.text("next"), site.account()), cookie));
    }
    let refusal = "this key is unknown, revoked or expired: paste all of it, from `lmk_` on, or ask for a new one";
    Ok(form(&typed, Some(refusal)))
}

/// `next` comes from a link that anyone can write, so it must not lead to another site.
fn own_page(next: &str, account: &Account) -> String {
    if is_own_path(next) {
        next.to_owned()
    } else {
        overview_of(account)
    }
}
