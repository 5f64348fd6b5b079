//! The routes of the API. Each handler's attribute is also its entry in the OpenAPI document.

mod changes;
mod document;
mod records;
mod reports;
mod typed;

use std::sync::{Arc, LazyLock};

use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{any, get};
use axum::{Json, Router};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::require_key;
use crate::problem::Problem;
use crate::site::Site;

/// Whether the path is the API's, and not the console's.
pub(crate) fn has_path(path: &str) -> bool {
    path.starts_with("/v1/") || ["/openapi.json", "/healthz"].contains(&path)
}

pub(crate) fn router(site: &Arc<Site>) -> Router {
    let (router, mut openapi) = OpenApiRouter::with_openapi(document::outline())
        .routes(routes!(records::list))
        .routes(routes!(records::get))
        .routes(routes!(records::timeline))
        .routes(routes!(changes::changes))
        .routes(routes!(reports::attention))
        .routes(routes!(reports::ratings))
        .routes(routes!(reports::status))
        .route_layer(from_fn_with_state(site.clone(), require_key))
        .routes(routes!(healthz))
        .split_for_parts();
    document::add_shared_responses(&mut openapi);
    let openapi = Arc::new(LazyLock::new(move || {
        typed::complete(serde_json::json!(openapi))
    }));
    router
        .route(
            "/openapi.json",
            get(async move || axum::response::IntoResponse::into_response(Json(&**openapi))),
        )
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "the API only reads: use GET",
            )
        })
        .route("/v1/{*rest}", any(async || no_such_route()))
        .fallback(async || no_such_route())
        .with_state(site.clone())
}

pub(crate) fn no_such_route() -> Problem {
    let detail = "there is no such route: /openapi.json lists them";
    Problem::new(StatusCode::NOT_FOUND, detail)
}

/// Whether the server is running
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It is", body = String)))]
async fn healthz() -> &'static str {
    "ok\n"
}
