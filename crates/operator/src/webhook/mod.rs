//! The validating admission webhooks. They need no cache and no Lease, so every replica serves them.

mod certificate;
mod review;

use std::sync::Arc;

use anyhow::Result;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind};

use self::certificate::Certificate;
use crate::Webhook;
use crate::http::server::{self, Reply};

/// An old and a new object, each as large as the API server takes.
const LARGEST_REVIEW: usize = 7 << 20;

pub(crate) async fn listen(Webhook { address, certificates }: &Webhook, config: &Config) -> Result<()> {
    let Some(listener) = server::bind("--webhook-bind-address", address).await? else { return Ok(()) };
    let mut certificate = Certificate::new(certificates);
    // One that is missing is told of at once, and keeps no resource from being managed.
    certificate.acceptor();
    let config = Arc::new(config.clone());
    tokio::spawn(server::accept(listener, move |stream| {
        let (handshake, config) = (certificate.acceptor().map(|it| it.accept(stream)), Arc::clone(&config));
        async move {
            if let Some(handshake) = handshake
                && let Ok(stream) = handshake.await
            {
                server::converse(stream, |request| answer(request, &config)).await;
            }
        }
    }));
    Ok(())
}

async fn answer(request: Request<Incoming>, config: &Config) -> Reply {
    let name = request.uri().path().strip_prefix("/validate-ray-io-v1-").unwrap_or_default();
    let Some(kind) = Kind::RESOURCES.into_iter().find(|kind| kind.name().to_lowercase() == name) else {
        return server::text(StatusCode::NOT_FOUND, "not found\n");
    };
    if request.method() != Method::POST {
        return server::text(StatusCode::METHOD_NOT_ALLOWED, "only POST is served\n");
    }
    let Ok(body) = Limited::new(request.into_body(), LARGEST_REVIEW).collect().await else {
        return server::text(StatusCode::PAYLOAD_TOO_LARGE, "the review is too large, or broke off\n");
    };
    match review::answer(kind, &body.to_bytes(), config, Timestamp::now()) {
        Ok(answer) => server::reply(StatusCode::OK, rayward_client::JSON, answer.to_string()),
        Err(error) => server::text(StatusCode::BAD_REQUEST, format!("this is no AdmissionReview: {error}\n")),
    }
}
