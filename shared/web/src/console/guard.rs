//! The checks in front of every page, and the pages that errors are shown as.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use mirror_query::QueryError;

use super::layout::{Outcome, error_page};
use super::session::{Session, header_text, same_secret};
use crate::api::no_such_route;
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;

pub(super) const SIGN_IN: &str = "/sign-in";
pub(super) const SIGN_OUT: &str = "/sign-out";
pub(super) const SWITCH_ACCOUNT: &str = "/switch-account";

const LARGEST_FORM_KIB: usize = 64;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What was posted. Only a request that has passed the checks has one.
#[derive(Clone)]
pub(super) struct Posted(pub(super) Params);

/// The checks that need no session.
pub(super) async fn protect(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Response {
    let response = match checked(&site, request).await {
        Ok(request) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    with_policy(as_page(response, None))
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
        return Err(forged());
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
    let mut names = site
        .options
        .hosts
        .iter()
        .map(String::as_str)
        .chain(["localhost"]);
    host.parse()
        .is_ok_and(|address: IpAddr| address.is_loopback())
        || names.any(|name| name.eq_ignore_ascii_case(host))
}

/// This also covers the sign-in form, which has no session and so no token.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let origin = header_text(headers, "origin");
    match header_text(headers, "sec-fetch-site") {
        "same-origin" | "none" => false,
        // A browser sends that header only over HTTPS and to loopback.
        "" if origin.is_empty() => false,
        "" => origin.split_once("://").map(|(_, host)| host) != Some(header_text(headers, "host")),
        _ => true,
    }
}

fn forged() -> Problem {
    let detail = "this form is out of date, or came from another site: go back, reload the page and try again";
    Problem::new(StatusCode::FORBIDDEN, detail)
}

pub(super) async fn require_session(
    State(site): State<Arc<Site>>,
    params: Params,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let Some(mut session) = Session::of(&site, request.headers()).await? else {
        let mut back = Params::default();
        if let Some(page) = request.uri().path_and_query()
            && request.method().is_safe()
            && page != "/"
        {
            back.add("next", page);
        }
        return Ok(Redirect::to(&back.link(SIGN_IN)).into_response());
    };
    session.outcome = Outcome::told_by(&params);
    request.extensions_mut().insert(session.clone());
    let response = match may_post(&session, &request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    Ok(as_page(response, Some(&session)))
}

fn may_post(session: &Session, request: &Request) -> Result<(), Problem> {
    let Some(Posted(form)) = request.extensions().get() else {
        return Ok(());
    };
    if !same_secret(form.text("form_token"), &session.form_token) {
        return Err(forged());
    }
    if [SIGN_OUT, SWITCH_ACCOUNT].contains(&request.uri().path()) {
        return Ok(());
    }
    session.require_admin()
}

/// A browser gets a page, and a program a problem document.
pub(super) async fn not_found(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    if !header_text(&headers, "accept").contains("text/html") || !is_our_host(&site, &headers) {
        return no_such_route().into_response();
    }
    let session = Session::of(&site, &headers).await.ok().flatten();
    let missing = Problem::from(QueryError::NotFound("page"));
    with_policy(error_page(&missing, session.as_ref()))
}

fn as_page(response: Response, session: Option<&Session>) -> Response {
    match response.extensions().get::<Problem>() {
        Some(problem) => error_page(problem, session),
        None => response,
    }
}

fn with_policy(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}
