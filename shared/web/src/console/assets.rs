//! The style sheet, the script and the icon, which are built into the program.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header;
use axum::response::IntoResponse;
use mirror_query::QueryError;
use sha2::{Digest, Sha256};

use crate::problem::Problem;

const FILES: [(&str, &str, &str); 3] = [
    (
        "console.css",
        "text/css; charset=utf-8",
        include_str!("../../assets/console.css"),
    ),
    (
        "console.js",
        "text/javascript; charset=utf-8",
        include_str!("../../assets/console.js"),
    ),
    (
        "icon.svg",
        "image/svg+xml",
        include_str!("../../assets/icon.svg"),
    ),
];

/// Links to the files carry this, so a browser can keep them until they change.
pub(super) fn version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let all = FILES.map(|(.., content)| content).concat();
        hex::encode(&Sha256::digest(all)[..6])
    });
    &VERSION
}

pub(super) async fn serve(Path(file): Path<String>) -> Result<impl IntoResponse, Problem> {
    let found = FILES.iter().find(|(name, ..)| *name == file);
    let (_, media_type, content) = *found.ok_or(QueryError::NotFound("file"))?;
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    Ok((headers, content))
}
