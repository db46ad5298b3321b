//! The page's files, which are part of the binary.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};

macro_rules! files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../page/", $name)))),+] };
}

const FILES: [(&str, &str); 13] = files!(
    "style.css",
    "main.js",
    "api.js",
    "state.js",
    "dom.js",
    "parts.js",
    "view.js",
    "explore.js",
    "links.js",
    "pins.js",
    "schedules.js",
    "logs.js",
    "training.js"
);

/// It names the other files by paths that start with the token.
pub async fn index(State(token): State<Arc<str>>) -> Html<String> {
    Html(include_str!("../page/index.html").replace("TOKEN", &token))
}

pub async fn file(Path((_, name)): Path<(String, String)>) -> Response {
    let kind = if name.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
    let found = FILES.into_iter().find(|(known, _)| *known == name);
    found.map(|(_, text)| ([(header::CONTENT_TYPE, kind)], text)).ok_or(StatusCode::NOT_FOUND).into_response()
}
