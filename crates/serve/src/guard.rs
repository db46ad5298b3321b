//! Who gets an answer: the user's own browser, on any port that `ssh -L` may have chosen.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;

const OWN_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub async fn admit(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, &token) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal(request: &Request, token: &str) -> Option<&'static str> {
    let (uri, headers) = (request.uri(), request.headers());
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(|it| OWN_HOSTS.contains(&it.host())) else {
        return Some("This page answers only at 127.0.0.1 and localhost.\n");
    };
    if headers.get(header::ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
        return Some("This page answers no other site.\n");
    }
    let in_query = uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.strip_prefix("token="));
    let mut offered = in_query.chain(uri.path().split('/').nth(1));
    (!offered.any(|it| constant_time_eq(it.as_bytes(), token.as_bytes())))
        .then_some("Open the whole address that `collsim serve` printed, with its token.\n")
}
