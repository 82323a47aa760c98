//! What all pages share: their headers and addresses, and the screen for whatever keeps one from being shown.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::{HeaderValue, StatusCode};
use rayward_client::escape;
use rayward_history::NoStore;
use rayward_history::redact::Redactor;

use crate::ApiError;
use crate::status::summary::Summary;
use crate::text::without_sequences;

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

pub type Page = Result<Html<String>, Problem>;

#[derive(Debug, Template)]
#[template(path = "problem.html")]
pub struct Problem {
    status: StatusCode,
    pub title: &'static str,
    pub message: String,
    /// The page that it stands in for is asked for again, since this may pass.
    pub is_passing: bool,
}

pub fn render(template: &impl Template) -> Page {
    Ok(Html(template.render().map_err(anyhow::Error::from)?))
}

pub async fn secure(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub fn hide_secrets(summary: &mut Summary, redactor: &Redactor) {
    let of_findings = summary.findings.iter_mut().flat_map(|it| [&mut it.headline, &mut it.message]);
    let of_attempts = summary.attempts.iter_mut().map(|it| &mut it.message);
    for text in
        of_findings.chain(of_attempts).chain([&mut summary.detail, &mut summary.exception, &mut summary.log_tail])
    {
        *text = redactor.text(&without_sequences(text));
    }
}

pub fn path(namespace: &str, kind: &str, name: &str) -> String {
    format!("/r/{}/{}/{}", escape(namespace), kind.to_lowercase(), escape(name))
}

/// Leaves out the parameters that are empty.
pub fn link(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query: Vec<_> = given.map(|(name, value)| format!("{name}={}", escape(value))).collect();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{}", query.join("&")) }
}

impl Problem {
    fn new(status: StatusCode, title: &'static str, message: impl Into<String>) -> Self {
        Self { status, title, message: message.into(), is_passing: status.is_server_error() }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "Not found", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "You may not do this", message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "That cannot be done", message)
    }

    pub fn loading() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "Loading", "The API server has yet to list everything.")
    }

    pub fn disconnected(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "Disconnected", message)
    }

    /// For a change, which must not seem to be tried again.
    pub fn for_good(self) -> Self {
        Self { is_passing: false, ..self }
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast_ref::<ApiError>().map(|error| error.code) {
            _ if error.is::<NoStore>() => Self::new(StatusCode::OK, "No history is kept", message),
            Some(Some(401 | 403)) => Self::forbidden(message),
            Some(Some(400..500)) => Self::refused(message),
            Some(_) => Self::disconnected(message),
            None => Self::new(StatusCode::BAD_GATEWAY, "That did not work", message),
        }
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Html(self.render().unwrap_or_default())).into_response()
    }
}
