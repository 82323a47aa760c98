//! How a request reaches a head.

use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, HOST};
use http::{HeaderValue, Method, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rayward_core::ray::Endpoint;

use crate::message::root_cause;

/// Longer than the time between two polls of a job, and shorter than the dashboard's own limit.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(15);
/// The jobs of a shared cluster are polled side by side.
const IDLE_CONNECTIONS_PER_HEAD: usize = 16;
/// A connection keeps the largest buffer that it ever needed.
const LARGEST_BUFFER: usize = 64 << 10;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Body = UnsyncBoxBody<Bytes, BoxError>;
/// The head's response, or why there is none, in words that are the same each time.
pub type Sending<'a> = Pin<Box<dyn Future<Output = Result<Response<Body>, String>> + Send + 'a>>;

/// Marks a request that may be the only one to its head for a long time. An open connection to each idle cluster would
/// take more memory than all else that is known of it.
#[derive(Clone)]
pub(crate) struct Seldom;

pub trait Transport: Send + Sync {
    /// The request's URI is a path and a query.
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: Request<Bytes>) -> Sending<'a>;

    /// What to add to each deadline.
    fn extra_time(&self) -> Duration {
        Duration::ZERO
    }
}

/// Straight to the head's address, over connections that are kept for the next poll.
pub struct Direct(Client<HttpConnector, Full<Bytes>>);

impl Default for Direct {
    fn default() -> Self {
        Self::keeping_connections_for(IDLE_CONNECTION_LIFE)
    }
}

impl Direct {
    pub fn keeping_connections_for(idle: Duration) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(idle)
            .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HEAD)
            .http1_max_buf_size(LARGEST_BUFFER)
            .build(connector);
        Self(client)
    }

    async fn request(&self, endpoint: &Endpoint, mut request: Request<Bytes>) -> Result<Response<Body>, String> {
        let address = SocketAddr::new(endpoint.ip, endpoint.port);
        let uri = format!("http://{address}{}", request.uri());
        *request.uri_mut() = uri.try_into().map_err(|error| format!("cannot address {address}: {error}"))?;
        if !endpoint.host.is_empty() {
            let host = HeaderValue::try_from(format!("{}:{}", endpoint.host, endpoint.port));
            request.headers_mut().insert(HOST, host.map_err(|_| format!("{:?} is not a host name", endpoint.host))?);
        }
        if request.extensions().get::<Seldom>().is_some() {
            request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let mut outcome = self.0.request(request.clone().map(Full::new)).await;
        // The head may have closed a kept connection just as it was used.
        if request.method() == Method::GET && outcome.as_ref().is_err_and(|error| !error.is_connect()) {
            outcome = self.0.request(request.map(Full::new)).await;
        }
        match outcome {
            Ok(response) => Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync())),
            Err(error) if error.is_connect() => Err(format!("cannot connect to {address}: {}", root_cause(&error))),
            Err(error) => Err(format!("no answer from {address}: {}", root_cause(&error))),
        }
    }
}

impl Transport for Direct {
    fn send<'a>(&'a self, endpoint: &'a Endpoint, request: Request<Bytes>) -> Sending<'a> {
        Box::pin(self.request(endpoint, request))
    }
}
