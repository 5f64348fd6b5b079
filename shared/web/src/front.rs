//! The router that every request comes to, which passes it to the API or to the console.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use tower::ServiceExt;

use crate::accounts::Accounts;
use crate::caller::bearer_key;
use crate::keys::account_in_key;
use crate::problem::Problem;
use crate::{api, console};

pub(crate) fn router(accounts: Accounts) -> Router {
    let accounts = Arc::new(accounts);
    let console = console::router(&accounts);
    Router::new()
        .fallback(dispatch)
        .layer(map_response(keep_private))
        .with_state((accounts, console))
}

async fn dispatch(
    State((accounts, console)): State<(Arc<Accounts>, Router)>,
    mut request: Request,
) -> Result<Response, Problem> {
    let router = if api::has_path(request.uri().path()) {
        let named = bearer_key(request.headers()).and_then(account_in_key);
        accounts.named_or_first(named).await?.api
    } else {
        console
    };
    request.extensions_mut().insert(accounts);
    Ok(router.oneshot(request).await.into_response())
}

async fn keep_private(mut response: Response) -> Response {
    let headers = response.headers_mut();
    let no_store = HeaderValue::from_static("no-store");
    headers.entry(header::CACHE_CONTROL).or_insert(no_store);
    let no_sniffing = HeaderValue::from_static("nosniff");
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, no_sniffing);
    response
}
