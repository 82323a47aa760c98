//! One request and its response, within a deadline and a size.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use rayward_core::ray::{Endpoint, RayError};
use serde::de::DeserializeOwned;

use crate::transport::Body;
use crate::{Client, json, message};

/// Not `Authorization`, which the API server's proxy takes for itself.
const TOKEN_HEADER: &str = "x-ray-authorization";
/// Ray 2.46 and before answer 500 to a request that names no agent.
const AGENT: &str = concat!("rayward/", env!("CARGO_PKG_VERSION"));
/// A longer reply waits its turn for memory.
const SMALL_REPLY: usize = 128 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    time: Duration,
    bytes: usize,
}

/// One record. A job's holds its `runtime_env`, which may fill a Kubernetes object.
pub(crate) const READ: Limits = Limits { time: Duration::from_secs(3), bytes: 4 << 20 };
/// Every job, task or replica of a cluster.
pub(crate) const LISTING: Limits = Limits { time: Duration::from_secs(10), bytes: 32 << 20 };
/// A thousand actors or tasks in detail.
pub(crate) const PAGE: Limits = Limits { time: Duration::from_secs(10), bytes: 8 << 20 };
/// A few lines of text.
pub(crate) const STATUS: Limits = Limits { time: Duration::from_secs(5), bytes: SMALL_REPLY };
/// Work that the dashboard hands to an agent, for which it waits up to ten seconds.
pub(crate) const DELEGATED: Limits = Limits { time: Duration::from_secs(15), bytes: SMALL_REPLY };

/// The calls that can be made to one endpoint.
#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    pub client: &'a Client,
    pub endpoint: &'a Endpoint,
}

impl Head<'_> {
    pub async fn get<T: DeserializeOwned>(self, path: &str, limits: Limits) -> Result<T, RayError> {
        self.fetch(self.request(Method::GET, path, "")?, limits, json::parse).await
    }

    /// Reads the whole body of a successful response. `None` from `parse` means that it is not Ray's.
    pub async fn fetch<T>(
        self,
        request: Request<Bytes>,
        limits: Limits,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T, RayError> {
        self.within(limits, async {
            let mut body = self.open(request).await?;
            let declared = body.size_hint().exact();
            let turns = if declared.is_some() { &self.client.large_replies } else { &self.client.large_streams };
            let (mut bytes, mut turn) = (Vec::new(), None);
            while let Some(chunk) = next_chunk(&mut body).await? {
                let size = bytes.len() + chunk.len();
                if size > limits.bytes || declared > Some(limits.bytes as u64) {
                    return Err(RayError::Unreachable(format!("the reply is longer than {} KiB", limits.bytes >> 10)));
                }
                if size > SMALL_REPLY && turn.is_none() {
                    turn = Some(turns.acquire().await);
                }
                bytes.extend_from_slice(&chunk);
            }
            parse(&bytes).ok_or_else(not_rays)
        })
        .await
    }

    pub fn request(self, method: Method, path: &str, json: &str) -> Result<Request<Bytes>, RayError> {
        let mut request = Request::builder().method(method).uri(path).header(USER_AGENT, AGENT);
        if !json.is_empty() {
            request = request.header(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        if let Some(token) = &self.endpoint.token {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose()))
                .map_err(|_| RayError::Unreachable("the auth token holds a character that HTTP cannot carry".into()))?;
            value.set_sensitive(true);
            request = request.header(TOKEN_HEADER, value);
        }
        let request = request.body(Bytes::copy_from_slice(json.as_bytes()));
        request.map_err(|error| RayError::Unreachable(format!("cannot form the request: {error}")))
    }

    /// From 2.61, a Ray with authentication off answers 401 to a token, so the request is repeated without it. With
    /// authentication on, a wrong token gets 403.
    pub async fn send(self, mut request: Request<Bytes>) -> Result<Response<Body>, RayError> {
        let send =
            async |request| self.client.transport.send(self.endpoint, request).await.map_err(RayError::Unreachable);
        if request.headers().contains_key(TOKEN_HEADER) {
            let response = send(request.clone()).await?;
            if response.status() != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
            request.headers_mut().remove(TOKEN_HEADER);
        }
        send(request).await
    }

    /// The body of a successful response.
    pub async fn open(self, request: Request<Bytes>) -> Result<Body, RayError> {
        let response = self.send(request).await?;
        let (status, mut body) = (response.status().as_u16(), response.into_body());
        match status {
            200 => Ok(body),
            ..400 => Err(RayError::Unreachable(format!("the reply is not Ray's: HTTP {status}"))),
            _ => {
                let message = message::of_refusal(&read_ends(&mut body).await?, self.endpoint.token.as_ref());
                Err(RayError::Refused { status, message })
            }
        }
    }

    pub async fn within<T>(
        self,
        limits: Limits,
        work: impl Future<Output = Result<T, RayError>>,
    ) -> Result<T, RayError> {
        let time = limits.time + self.client.transport.extra_time();
        let outcome = tokio::time::timeout(time, work).await;
        outcome.unwrap_or_else(|_| Err(RayError::Unreachable(format!("no answer within {} s", time.as_secs()))))
    }
}

pub(crate) fn not_rays() -> RayError {
    RayError::Unreachable("the reply is not Ray's".into())
}

pub(crate) async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, RayError> {
    match body.frame().await {
        None => Ok(None),
        Some(Ok(frame)) => Ok(Some(frame.into_data().unwrap_or_default())),
        Some(Err(error)) => {
            Err(RayError::Unreachable(format!("the reply broke off: {}", message::root_cause(&*error))))
        }
    }
}

/// An error's body without its middle, if it is long: a traceback names its cause last.
async fn read_ends(body: &mut Body) -> Result<Vec<u8>, RayError> {
    let (mut bytes, mut unread) = (Vec::new(), READ.bytes);
    while unread > 0
        && let Some(mut chunk) = next_chunk(body).await?
    {
        chunk.truncate(unread);
        unread -= chunk.len();
        bytes.extend_from_slice(&chunk);
        if bytes.len() > SMALL_REPLY {
            bytes.drain(SMALL_REPLY / 2..bytes.len() - SMALL_REPLY / 2);
        }
    }
    Ok(bytes)
}
