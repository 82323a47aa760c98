//! The listeners for health probes and for metrics.

mod health;
pub(crate) mod server;

use anyhow::Result;
use http::header::USER_AGENT;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use tokio::sync::mpsc;

pub(crate) use self::health::Probes;
use self::health::{Probe, Question};
use self::server::Reply;
use crate::Settings;
use crate::metrics::Exporter;

#[derive(Clone, Copy)]
enum Port {
    Health,
    Metrics,
}

/// Starts both listeners. The main loop must answer the probes.
pub(crate) async fn listen(settings: &Settings, exporter: Exporter) -> Result<Probes> {
    let (main_loop, receiver) = mpsc::channel(8);
    for (flag, address, port) in [
        ("--health-probe-bind-address", &settings.probe_address, Port::Health),
        ("--metrics-addr", &settings.metrics_address, Port::Metrics),
    ] {
        let Some(listener) = server::bind(flag, address).await? else { continue };
        let main_loop = main_loop.clone();
        tokio::spawn(server::accept(listener, move |stream| {
            let main_loop = main_loop.clone();
            server::converse(stream, move |request| answer(port, main_loop.clone(), request))
        }));
    }
    Ok(Probes { receiver, exporter })
}

async fn answer(port: Port, main_loop: mpsc::Sender<Probe>, request: Request<Incoming>) -> Reply {
    // KubeRay's chart probes /metrics every few seconds, and nobody reads those answers.
    let is_kubelet = request.headers().get(USER_AGENT).is_some_and(|it| it.as_bytes().starts_with(b"kube-probe/"));
    let question = match (port, request.uri().path()) {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            return server::text(StatusCode::METHOD_NOT_ALLOWED, "only GET is served\n");
        }
        (Port::Health, "/healthz") => Question::Liveness,
        (Port::Health, "/readyz") => Question::Readiness,
        (Port::Metrics, "/metrics") if is_kubelet => Question::Liveness,
        (Port::Metrics, "/metrics") => Question::Metrics,
        _ => return server::text(StatusCode::NOT_FOUND, "not found\n"),
    };
    match health::ask(&main_loop, question).await {
        Ok(body) => server::text(StatusCode::OK, body),
        Err(why) => server::text(StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    }
}
