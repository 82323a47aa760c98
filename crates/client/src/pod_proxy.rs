//! Reaches Ray through the API server, for the commands, and for an operator that the network keeps from the pods.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use rayward_core::ray::Endpoint;
use rayward_core::{json, text};
use rayward_ray::{Body, BoxError, Sending, Transport, root_cause};
use serde_json::Value;

use crate::{Api, JSON, escape};

const LARGEST_STATUS: usize = 64 << 10;

pub struct PodProxy(pub Api);

/// The API server's own reply, where Ray's was wanted.
struct Refusal {
    forbidden: bool,
    why: String,
}

impl Transport for PodProxy {
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: Request<Bytes>) -> Sending<'a> {
        Box::pin(async move {
            let outcome = match self.forward("pods", &endpoint.pod, endpoint.pod_port, endpoint, request.clone()).await
            {
                // KubeRay's chart allows a POST through the proxy of a Service, but not through that of a pod.
                Err(refusal) if refusal.forbidden && request.method() == Method::POST => {
                    let service = endpoint.host.split('.').next().unwrap_or_default();
                    self.forward("services", service, endpoint.port, endpoint, request).await
                }
                outcome => outcome,
            };
            outcome.map_err(|refusal| refusal.why)
        })
    }

    fn extra_time(&self) -> Duration {
        Duration::from_secs(7)
    }
}

impl PodProxy {
    async fn forward(
        &self,
        collection: &str,
        name: &str,
        port: u16,
        endpoint: &Endpoint,
        mut request: Request<Bytes>,
    ) -> Result<Response<Body>, Refusal> {
        // The API server would unescape it, and so call another of Ray's routes.
        if request.uri().path().contains("%2F") {
            return Err("a job id with a slash cannot pass the API server's proxy".to_owned().into());
        }
        let (namespace, name) = (escape(&endpoint.namespace), escape(name));
        let uri = format!("/api/v1/namespaces/{namespace}/{collection}/{name}:{port}/proxy{}", request.uri());
        *request.uri_mut() = uri.try_into().map_err(|error| format!("cannot form the request: {error}"))?;
        let response = self.0.send(request.map(Into::into)).await?;
        let is_json = response.headers().get(http::header::CONTENT_TYPE).is_some_and(|kind| kind == JSON);
        if response.status().is_success() || !is_json {
            return Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync()));
        }
        let (head, body) = response.into_parts();
        let body = Limited::new(body, LARGEST_STATUS).collect().await;
        let body = body.map_err(|error| format!("the reply broke off: {}", root_cause(&*error)))?.to_bytes();
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        if json::text(&status, "/kind") != "Status" {
            return Ok(Response::from_parts(head, Full::new(body).map_err(BoxError::from).boxed_unsync()));
        }
        let why = format!("the API server's proxy failed: {}", steady(json::text(&status, "/message")));
        Err(Refusal { forbidden: head.status == 403, why })
    }
}

/// Whether the reason of an unreachable Ray is the API server's refusal to let the caller use the proxy.
pub fn is_proxy_denial(why: &str) -> bool {
    why.contains("is forbidden")
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self { forbidden: false, why }
    }
}

/// Drops the local end from Go's `read tcp 10.0.0.1:49152->10.0.0.2:8265`, whose port differs each time.
fn steady(message: &str) -> String {
    let words = message.split(' ').map(|word| word.rsplit("->").next().unwrap_or(word));
    text::head(&words.collect::<Vec<_>>().join(" "), 1024)
}
