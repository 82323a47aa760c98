//! What every request passes: only this page, in the browser that was given its address, is served.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use http::{HeaderValue, StatusCode};
use sha2::{Digest, Sha256};

use crate::loopback;

/// A browser sends a host's cookies to all its ports. So Ray's dashboards get another name for this machine.
const HOST: &str = "127.0.0.1";
pub const DASHBOARD_HOST: &str = "localhost";
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self' http://localhost:*; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With no referrer at all, a form would send no origin either.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    token: String,
    port: u16,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let mut bytes = [0; 24];
        getrandom::getrandom(&mut bytes).map_err(|error| anyhow!("the system's random generator failed: {error}"))?;
        Ok(Self { token: bytes.iter().map(|byte| format!("{byte:02x}")).collect(), port })
    }

    pub fn address(&self) -> String {
        format!("http://{HOST}:{}/?token={}", self.port, self.token)
    }

    /// Comparing hashes tells nothing by how long it takes.
    fn is_token(&self, text: &str) -> bool {
        Sha256::digest(text) == Sha256::digest(&self.token)
    }

    /// The answer, unless the request may go on.
    pub(super) fn intercept(&self, request: &Request) -> Option<Response> {
        let (headers, cookie) = (request.headers(), format!("rayward-{}=", self.port));
        let is_change = !request.method().is_safe();
        if !loopback::is_own(headers, &[format!("{HOST}:{}", self.port)])
            || (is_change && !headers.contains_key(ORIGIN))
        {
            return Some((StatusCode::FORBIDDEN, "Only the page itself may call this server.\n").into_response());
        }
        let query = request.uri().query().unwrap_or_default().split('&');
        let (tokens, rest): (Vec<_>, Vec<_>) = query.partition(|pair| pair.starts_with("token="));
        if !is_change && tokens.iter().any(|pair| self.is_token(&pair["token=".len()..])) {
            // The token leaves the address, so that no bookmark or screenshot has it.
            let path = format!("/{}?{}", request.uri().path().trim_start_matches(['/', '\\']), rest.join("&"));
            let cookie = format!("{cookie}{}; Path=/; HttpOnly; SameSite=Strict", self.token);
            return Some(([(SET_COOKIE, cookie)], Redirect::to(path.trim_end_matches('?'))).into_response());
        }
        let mut cookies = headers.get_all(COOKIE).iter().filter_map(|it| it.to_str().ok()).flat_map(|it| it.split(';'));
        let is_admitted = cookies.any(|it| it.trim().strip_prefix(&cookie).is_some_and(|token| self.is_token(token)));
        (!is_admitted)
            .then(|| (StatusCode::UNAUTHORIZED, "Open the address that `rayward ui` has printed.\n").into_response())
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
