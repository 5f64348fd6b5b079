//! The router that every request comes to, which passes it to the API or to the console.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use tower::ServiceExt;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::accounts::{Accounts, Opened};
use crate::caller::bearer_key;
use crate::keys::account_in_key;
use crate::problem::Problem;
use crate::site::Site;
use crate::{api, console};

impl Site {
    pub fn into_router(self) -> Router {
        let accounts = Arc::new(Accounts::new(self, with_routes));
        let console = console::router(&accounts);
        let text = HeaderValue::from_static;
        Router::new()
            .fallback(dispatch)
            .layer(SetResponseHeaderLayer::if_not_present(
                CACHE_CONTROL,
                text("no-store"),
            ))
            .layer(SetResponseHeaderLayer::overriding(
                X_CONTENT_TYPE_OPTIONS,
                text("nosniff"),
            ))
            .with_state((accounts, console))
    }
}

fn with_routes(site: Site) -> Opened {
    let site = Arc::new(site);
    let (api, pages) = (api::router(&site), console::pages(&site));
    Opened { site, api, pages }
}

async fn dispatch(
    State((accounts, console)): State<(Arc<Accounts>, Router)>,
    mut request: Request,
) -> Result<Response, Problem> {
    console::take_off_prefix(&mut request);
    let router = if api::has_path(request.uri().path()) {
        let named = bearer_key(request.headers()).and_then(account_in_key);
        accounts.named_or_first(named).await?.api
    } else {
        console
    };
    request.extensions_mut().insert(accounts);
    Ok(router.oneshot(request).await.into_response())
}
