//! The page's files, which are part of the binary.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use include_dir::{Dir, include_dir};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/page");

/// It names the other files by paths that start with the token.
pub async fn index(State(token): State<Arc<str>>) -> Html<String> {
    Html(include_str!("../page/index.html").replace("TOKEN", &token))
}

pub async fn file(Path((_, name)): Path<(String, String)>) -> Response {
    let kind = match name.rsplit_once('.') {
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "js")) => "text/javascript; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    };
    let found = FILES.get_file(&name).map(|file| ([(header::CONTENT_TYPE, kind)], file.contents()));
    found.ok_or(StatusCode::NOT_FOUND).into_response()
}
