//! The checks in front of every page, and the pages that errors are shown as.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{OriginalUri, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use mirror_model::Account;
use mirror_model::encryption::is_loopback;
use mirror_pipeline::StoreResult;
use mirror_query::QueryError;

use tower::ServiceExt;

use super::address::{self, SIGN_IN, SIGN_OUT};
use super::layout::{Drawn, error_page};
use super::once;
use super::outcome::Outcome;
use super::session::Session;

use super::signed_in::{SignedIn, no_cookie};
use crate::accounts::{Accounts, Opened};
use crate::api::no_such_route;
use crate::params::{Params, header_text};
use crate::problem::Problem;
use crate::seal::same_secret;
use crate::site::Site;

const LARGEST_FORM_KIB: usize = 64;

/// What was posted. Only a request that has passed the checks has one.
#[derive(Clone)]
pub(super) struct Posted(pub(super) Params);

/// The checks that need no session.
pub(super) async fn protect(
    State(accounts): State<Arc<Accounts>>,
    request: Request,
    next: Next,
) -> Response {
    let response = match checked(&accounts.first.site, request).await {
        Ok(request) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    as_page(response, None)
}

async fn checked(site: &Site, request: Request) -> Result<Request, Problem> {
    if !is_our_host(site, request.headers()) {
        let detail = "the console does not answer to this host name: open it as localhost, or start it with `--web-host NAME`";
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    if request.method().is_safe() {
        return Ok(request);
    }
    if is_from_another_site(request.headers()) {
        let detail = "this form came from another site. If the console is behind a proxy, have that pass on the browser's host and port, as `Host` or `X-Forwarded-Host`";
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    let (mut parts, body) = request.into_parts();
    let body = to_bytes(body, LARGEST_FORM_KIB * 1024).await.map_err(|_| {
        let detail = format!("a form can hold {LARGEST_FORM_KIB} KiB: go back and shorten it");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    })?;
    parts.extensions.insert(Posted(Params::parse(&body)));
    Ok(Request::from_parts(parts, Body::empty()))
}

fn is_our_host(site: &Site, headers: &HeaderMap) -> bool {
    if !site.is_on_loopback {
        return true;
    }
    let Ok(authority) = header_text(headers, "host").parse::<Authority>() else {
        return false;
    };
    let host = authority.host().trim_matches(['[', ']']);
    let mut names = site.options.hosts.iter();
    is_loopback(host) || names.any(|name| name.eq_ignore_ascii_case(host))
}

/// This also covers the sign-in form, which has no session and so no token.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let origin = header_text(headers, "origin");
    match header_text(headers, "sec-fetch-site") {
        "same-origin" | "none" => false,
        // A browser sends that header only over HTTPS and to loopback.
        "" if origin.is_empty() => false,
        // Another site's form cannot set a header, so a proxy's can be believed.
        "" => !origin.split_once("://").is_some_and(|(_, host)| {
            let ours = ["host", "x-forwarded-host"].map(|name| header_text(headers, name));
            !host.is_empty() && ours.contains(&host)
        }),
        _ => true,
    }
}

fn forged() -> Problem {
    let detail = "this form is out of date, or came from another site: go back, reload the page and try again";
    Problem::new(StatusCode::FORBIDDEN, detail)
}

/// Finds who is signed in and which account the address names, and has that account's page answer.
pub(super) async fn enter(State(accounts): State<Arc<Accounts>>, mut request: Request) -> Drawn {
    let asked = request.uri().clone();
    let (label, within) = address::split(&asked);
    *request.uri_mut() = within;
    let Some(signed_in) = SignedIn::of(&accounts, request.headers()).await? else {
        // Any account's routes can tell a page, which needs a session, from an address that has none.
        let pages = accounts.first.pages.clone();
        return Ok(pages.oneshot(request).await.into_response());
    };
    let is_action = !request.method().is_safe();
    let is_forged = request
        .extensions()
        .get()
        .is_some_and(|Posted(form)| !same_secret(form.text("form_token"), signed_in.form_token()));
    // It needs no turn, so that whoever has a copy of the cookie cannot keep it from being ended.
    if is_action && !is_forged && request.uri().path() == SIGN_OUT {
        signed_in.end().await?;
        let cookie = [(header::SET_COOKIE, no_cookie(request.headers()))];
        return Ok((cookie, Redirect::to(SIGN_IN)).into_response());
    }

    let named = account_for(&accounts, &signed_in, label).await?;
    let site = &named.as_ref().unwrap_or(&signed_in.home).site;
    let mut session = Session::admit(&accounts, &signed_in, site).await?;
    let query = asked.query().unwrap_or_default();
    session.outcome = Outcome::told_by(&Params::parse(query.as_bytes()));
    if !session.viewer().sees_whole_account() {
        session.freshness = Some(site.freshness().await?);
    }
    request.extensions_mut().insert(session.clone());

    // A session is confirmed before an action, and after a read. So nothing is done or shown for one
    // that ended while it waited.
    if is_action && !signed_in.confirm().await? {
        return Ok(Redirect::to(SIGN_IN).into_response());
    }
    let response = match named {
        None => Problem::from(QueryError::NotFound("page")).into_response(),
        Some(_) if is_forged => forged().into_response(),
        Some(_) if is_action && let Err(refusal) = session.require_admin() => {
            refusal.into_response()
        }
        Some(opened) if is_action => once::act(&session, opened.pages, request)
            .await
            .into_response(),
        Some(opened) => opened.pages.oneshot(request).await.into_response(),
    };
    if !is_action && !signed_in.confirm().await? {
        return Ok(sign_in_for(&asked));
    }
    let mut response = as_page(response, Some(&session));
    address::put_in_redirect(&session.account, &mut response);
    session.caller.place.send(response).await
}

/// Only for an operator is another label looked up, so nobody else can tell whether it is in use.
async fn account_for(
    accounts: &Accounts,
    signed_in: &SignedIn,
    label: Option<String>,
) -> StoreResult<Option<Opened>> {
    let home = &signed_in.home;
    match label.map(|label| label.parse::<Account>()) {
        None => Ok(Some(home.clone())),
        Some(Ok(account)) if account == *home.site.account() => Ok(Some(home.clone())),
        Some(Ok(account)) if signed_in.holder.grant().operator => accounts.site_of(&account).await,
        Some(_) => Ok(None),
    }
}

pub(super) async fn require_session(
    OriginalUri(asked): OriginalUri,
    request: Request,
    next: Next,
) -> Response {
    if request.extensions().get::<Session>().is_some() {
        next.run(request).await
    } else if request.method().is_safe() {
        sign_in_for(&asked)
    } else {
        Redirect::to(SIGN_IN).into_response()
    }
}

/// Leads to the sign-in page, and from there back to `page`.
fn sign_in_for(page: &Uri) -> Response {
    let mut back = Params::default();
    if let Some(page) = page.path_and_query().filter(|page| *page != "/") {
        back.add("next", page);
    }
    Redirect::to(&back.link(SIGN_IN)).into_response()
}

/// A browser gets a page, and a program a problem document.
pub(super) async fn not_found(headers: HeaderMap) -> Response {
    if header_text(&headers, "accept").contains("text/html") {
        return Problem::from(QueryError::NotFound("page")).into_response();
    }
    let mut document = no_such_route().into_response();
    document.extensions_mut().remove::<Problem>();
    document
}

fn as_page(response: Response, session: Option<&Session>) -> Response {
    match response.extensions().get::<Problem>() {
        Some(problem) => error_page(problem, session),
        None => response,
    }
}
