//! Admits only the browser that was given a local server's address.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use sha2::{Digest, Sha256};

use crate::loopback;

pub struct Guard {
    token: String,
    /// It works once, so it can stand in a browser's command line, which other users of the machine can read.
    invitation: Mutex<Option<String>>,
    host: &'static str,
    port: u16,
}

fn secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::getrandom(&mut bytes).map_err(|error| anyhow!("the system's random generator failed: {error}"))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Comparing hashes tells nothing by how long it takes.
fn is_same(text: &str, secret: &str) -> bool {
    Sha256::digest(text) == Sha256::digest(secret)
}

impl Guard {
    pub fn new(host: &'static str, port: u16) -> Result<Self> {
        Ok(Self { token: secret()?, invitation: Mutex::default(), host, port })
    }

    pub fn address(&self) -> String {
        self.address_with(&self.token)
    }

    pub fn invite(&self) -> Result<String> {
        Ok(self.address_with(self.invitation.lock().unwrap_or_else(PoisonError::into_inner).insert(secret()?)))
    }

    fn address_with(&self, token: &str) -> String {
        format!("http://{}:{}/?token={token}", self.host, self.port)
    }

    fn welcomes(&self, token: &str) -> bool {
        let mut invitation = self.invitation.lock().unwrap_or_else(PoisonError::into_inner);
        is_same(token, &self.token) || invitation.take_if(|it| is_same(token, it)).is_some()
    }

    /// The answer, unless the request may go on.
    pub fn intercept(&self, request: &Request) -> Option<Response> {
        let (headers, cookie) = (request.headers(), format!("rayward-{}=", self.port));
        let is_change = !request.method().is_safe();
        if !loopback::is_own(headers, &format!("{}:{}", self.host, self.port))
            || (is_change && !headers.contains_key(ORIGIN))
        {
            return Some((StatusCode::FORBIDDEN, "Only the page itself may call this server.\n").into_response());
        }
        let query = request.uri().query().unwrap_or_default().split('&');
        let (tokens, rest): (Vec<_>, Vec<_>) = query.partition(|pair| pair.starts_with("token="));
        if !is_change && tokens.iter().any(|pair| self.welcomes(&pair["token=".len()..])) {
            // The token leaves the address, so that no bookmark or screenshot has it.
            let path = format!("/{}?{}", request.uri().path().trim_start_matches(['/', '\\']), rest.join("&"));
            // A strict cookie would not follow a link from another site, as the page is to a dashboard.
            let cookie = format!("{cookie}{}; Path=/; HttpOnly; SameSite=Lax", self.token);
            return Some(([(SET_COOKIE, cookie)], Redirect::to(path.trim_end_matches('?'))).into_response());
        }
        let mut cookies = headers.get_all(COOKIE).iter().filter_map(|it| it.to_str().ok()).flat_map(|it| it.split(';'));
        let is_admitted =
            cookies.any(|it| it.trim().strip_prefix(&cookie).is_some_and(|token| is_same(token, &self.token)));
        (!is_admitted)
            .then(|| (StatusCode::UNAUTHORIZED, "Open the address that `rayward ui` has printed.\n").into_response())
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match guard.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    }
}
