//! Requests to the Kubernetes API server, as raw JSON.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{Request, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use rayward_core::{json, text};
use rayward_engine::{ApiRequest, ApiResponse, Method};
use rayward_ray::root_cause;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::calls::Call;

pub const JSON: &str = "application/json";
const DEADLINE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
/// A page of a list in which every object is as large as etcd allows.
const LARGEST_RESPONSE: usize = 512 << 20;
/// A pod, so that encoding one seldom has to grow its buffer.
const USUAL_OBJECT: usize = 8 << 10;

#[derive(Clone)]
pub struct Api(pub(crate) kube::Client);

/// One page of a list. Its items stay text until they are wanted.
#[derive(serde::Deserialize)]
pub struct Page<'a> {
    pub metadata: Value,
    #[serde(borrow)]
    pub items: Option<Vec<&'a RawValue>>,
}

impl Api {
    pub async fn execute(&self, request: ApiRequest) -> ApiResponse {
        let (method, path) = (request.method, request.path_and_query());
        // The tree is many times the size of its text, and is dropped before the wait.
        let http = build(method, &path, JSON, request.body.as_ref());
        drop(request);
        self.exchange(http?).await
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> ApiResponse {
        self.exchange(build(method, path, JSON, body)?).await
    }

    pub async fn get(&self, path: &str, accept: &'static str) -> ApiResponse {
        self.exchange(build(Method::Get, path, accept, None)?).await
    }

    /// The body of a response that lasts, or else the whole of the refusal.
    pub async fn stream(&self, path: &str, accept: &'static str) -> Result<Body, ApiResponse> {
        let request = build(Method::Get, path, accept, None).map_err(Err)?;
        match within_deadline(self.send(request)).await.map_err(Err)? {
            response if response.status() == 200 => Ok(response.into_body()),
            refusal => Err(honour_retry_after(within_deadline(read(refusal)).await).await),
        }
    }

    /// For bodies that are not text. It has no deadline of ours, since an upload takes as long as the network does.
    pub async fn transfer(&self, request: Request<Bytes>) -> Result<(u16, Bytes), String> {
        let response = read_bytes(self.send(request.map(Into::into)).await?).await?;
        Ok((response.status().as_u16(), response.into_body().into()))
    }

    /// For what `kube` does by itself, such as `exec`.
    pub fn kube(&self) -> kube::Client {
        self.0.clone()
    }

    async fn exchange(&self, request: Request<Body>) -> ApiResponse {
        honour_retry_after(within_deadline(async { read(self.send(request).await?).await }).await).await
    }

    pub(crate) async fn send(&self, request: Request<Body>) -> Result<Response<Body>, String> {
        let mut call = Call { method: request.method().clone(), sent: Instant::now(), status: None };
        let response = self.0.send(request).await.inspect(|response| call.status = Some(response.status()));
        response.map_err(|error| format!("cannot reach the API server: {}", root_cause(&error)))
    }
}

fn build(method: Method, path: &str, accept: &'static str, body: Option<&Value>) -> Result<Request<Body>, String> {
    let request = Request::builder().method(method.http()).uri(path).header(ACCEPT, accept);
    let request = match body {
        Some(body) => {
            let mut bytes = Vec::with_capacity(USUAL_OBJECT);
            serde_json::to_writer(&mut bytes, body).map_err(|error| format!("cannot encode the request: {error}"))?;
            request.header(CONTENT_TYPE, method.content_type()).body(bytes.into())
        }
        None => request.body(Body::empty()),
    };
    request.map_err(|error| format!("cannot form the request: {error}"))
}

async fn within_deadline<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let outcome = tokio::time::timeout(DEADLINE, work).await;
    outcome.unwrap_or_else(|_| Err(format!("the API server did not answer within {} s", DEADLINE.as_secs())))
}

async fn read(response: Response<Body>) -> Result<Response<String>, String> {
    let text =
        |bytes| String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned());
    Ok(read_bytes(response).await?.map(text))
}

async fn read_bytes(response: Response<Body>) -> Result<Response<Vec<u8>>, String> {
    let (head, mut body) = response.into_parts();
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| format!("the API server's reply broke off: {}", root_cause(&error)))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > LARGEST_RESPONSE {
            return Err("the API server's reply has no end".into());
        }
    }
    Ok(Response::from_parts(head, bytes))
}

/// Holding back a 429 holds back the retry, and keeps one of the engine's slots taken meanwhile.
async fn honour_retry_after(response: Result<Response<String>, String>) -> ApiResponse {
    let response = response?;
    if response.status() == 429 {
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        tokio::time::sleep(Duration::from_secs(seconds.unwrap_or(0)).min(LONGEST_RETRY_AFTER)).await;
    }
    Ok((response.status().as_u16(), response.into_body()))
}

/// Why a request failed, for the log.
pub fn complaint(response: &ApiResponse) -> String {
    match response {
        Err(why) => why.clone(),
        Ok((code, body)) => {
            let status = serde_json::from_str(body).unwrap_or_default();
            let message = Some(json::text(&status, "/message")).filter(|it| !it.is_empty()).unwrap_or(body.trim());
            format!("HTTP {code}: {}", text::head(message, 500))
        }
    }
}
