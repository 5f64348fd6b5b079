//! A proxy that serves the console under a path, such as `/mirror/`.
//!
//! The proxy names that path in `X-Forwarded-Prefix`, and may or may not take it off the address.
//! It is taken off each request here, and put on each link and redirect of the answer.

use axum::body::to_bytes;
use axum::extract::{OriginalUri, Request};
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use axum::middleware::Next;
use axum::response::Response;

use super::address::{SIGN_IN, put_before_links};
use crate::params::header_text;

/// Such as `/mirror`. It goes into pages, so it is empty unless it is a plain path.
pub(super) fn prefix_in(headers: &HeaderMap) -> String {
    let segments = header_text(headers, "x-forwarded-prefix").split('/');
    let segments = Vec::from_iter(segments.filter(|segment| !segment.is_empty()));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
    if !segments.iter().all(|segment| segment.chars().all(is_plain)) {
        return String::new();
    }
    segments.iter().flat_map(|segment| ["/", segment]).collect()
}

pub(crate) fn take_off_prefix(request: &mut Request) {
    let prefix = prefix_in(request.headers());
    let address = request.uri().path_and_query().map_or("", |it| it.as_str());
    let within = match address.strip_prefix(&prefix) {
        _ if prefix.is_empty() => return,
        Some("") => "/",
        Some(within) if within.starts_with('/') => within,
        _ => return,
    };
    if let Ok(within) = within.parse::<Uri>() {
        request.extensions_mut().insert(OriginalUri(within.clone()));
        *request.uri_mut() = within;
    }
}

pub(super) async fn put_on_prefix(request: Request, next: Next) -> Response {
    let prefix = prefix_in(request.headers());
    let is_for_browser = header_text(request.headers(), "accept").contains("text/html");
    let depth = request.uri().path().matches('/').count().saturating_sub(1);
    let mut response = next.run(request).await;

    let location = header_text(response.headers(), "location");
    let location = if prefix.is_empty() && is_for_browser && location.starts_with(SIGN_IN) {
        // Behind a proxy that names no prefix, this still reaches the page, which says what to do.
        Some(format!("{}.{location}", "../".repeat(depth)))
    } else {
        location
            .starts_with('/')
            .then(|| format!("{prefix}{location}"))
    };
    if let Some(location) = location.and_then(|it| HeaderValue::try_from(it).ok()) {
        response.headers_mut().insert(header::LOCATION, location);
    }

    let is_page = header_text(response.headers(), "content-type").starts_with("text/html");
    if prefix.is_empty() || !is_page {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX).await;
    let html =
        String::from_utf8_lossy(&bytes.expect("every answer is built in memory")).into_owned();
    head.headers.remove(header::CONTENT_LENGTH);
    let html = put_before_links(&prefix, html, |link| link.starts_with('/'));
    Response::from_parts(head, html.into())
}
