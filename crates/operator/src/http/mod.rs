//! The listeners for health probes and for metrics.

mod health;
mod metrics;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::health::Health;
pub(crate) use self::health::Probes;
use self::metrics::Metrics;
use crate::lease::Mandate;
use crate::{Address, Settings};

const CONNECTIONS: usize = 256;
const CONNECTION_LIFE: Duration = Duration::from_secs(10);

enum Site {
    Health(Health),
    Metrics(Metrics),
}

/// Starts both listeners. The main loop must answer the probes.
pub(crate) async fn listen(settings: &Settings, mandate: Mandate) -> Result<Probes> {
    let (health, probes) = health::channel();
    for (flag, address, site) in [
        ("--health-probe-bind-address", &settings.probe_address, Site::Health(health)),
        ("--metrics-addr", &settings.metrics_address, Site::Metrics(Metrics::new(mandate))),
    ] {
        if let Some(listener) = bind(address).await.with_context(|| format!("{flag}: cannot listen on {address}"))? {
            tokio::spawn(serve(listener, Arc::new(site)));
        }
    }
    Ok(probes)
}

async fn bind(address: &Address) -> io::Result<Option<TcpListener>> {
    let listener = match address {
        Address::Off => return Ok(None),
        Address::Host(host, port) => TcpListener::bind((host.as_str(), *port)).await,
        // An IPv6 socket takes IPv4 too, but the machine may have no IPv6.
        Address::AllInterfaces(port) => match TcpListener::bind((Ipv6Addr::UNSPECIFIED, *port)).await {
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).await
            }
            outcome => outcome,
        },
    };
    listener.map(Some)
}

async fn serve(listener: TcpListener, site: Arc<Site>) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let site = Arc::clone(&site);
        tokio::spawn(async move {
            let service = service_fn(|request| async { Ok::<_, Infallible>(site.answer(request).await) });
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            let _ = tokio::time::timeout(CONNECTION_LIFE, connection).await;
            drop(slot);
        });
    }
}

impl Site {
    async fn answer(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let (status, text) = match (self, request.uri().path()) {
            _ if !is_read => (StatusCode::METHOD_NOT_ALLOWED, "only GET is served\n".into()),
            (Site::Health(health), "/healthz") => verdict(health.liveness().await),
            (Site::Health(health), "/readyz") => verdict(health.readiness().await),
            (Site::Metrics(metrics), "/metrics") => (StatusCode::OK, metrics.render()),
            _ => (StatusCode::NOT_FOUND, "not found\n".into()),
        };
        let mut response = Response::new(Full::from(text));
        *response.status_mut() = status;
        // The version is that of Prometheus's text format.
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
        response
    }
}

fn verdict(outcome: Result<(), String>) -> (StatusCode, String) {
    match outcome {
        Ok(()) => (StatusCode::OK, "ok".into()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    }
}
