//! The Kubernetes API as raw JSON, with the administrator's rights.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::{Value, json};

use crate::json::Json;
use crate::runtime::block_on;

pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

static CLIENT: LazyLock<kube::Client> =
    LazyLock::new(|| block_on(kube::Client::try_default()).expect("KUBECONFIG names the test cluster"));

/// A namespaced kind of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
}

impl Kind {
    pub const RAY_CLUSTER: Self = Self { api_version: "ray.io/v1", name: "RayCluster" };
    pub const RAY_JOB: Self = Self { api_version: "ray.io/v1", name: "RayJob" };
    pub const RAY_CRON_JOB: Self = Self { api_version: "ray.io/v1", name: "RayCronJob" };
    pub const RAY_SERVICE: Self = Self { api_version: "ray.io/v1", name: "RayService" };
    pub const POD: Self = Self { api_version: "v1", name: "Pod" };
    pub const SERVICE: Self = Self { api_version: "v1", name: "Service" };
    pub const SECRET: Self = Self { api_version: "v1", name: "Secret" };
    pub const EVENT: Self = Self { api_version: "v1", name: "Event" };
    pub const QUOTA: Self = Self { api_version: "v1", name: "ResourceQuota" };
    pub const CONFIG_MAP: Self = Self { api_version: "v1", name: "ConfigMap" };
    pub const SERVICE_ACCOUNT: Self = Self { api_version: "v1", name: "ServiceAccount" };
    pub const JOB: Self = Self { api_version: "batch/v1", name: "Job" };
    pub const LEASE: Self = Self { api_version: "coordination.k8s.io/v1", name: "Lease" };

    pub const RAY_KINDS: [Self; 4] = [Self::RAY_CRON_JOB, Self::RAY_SERVICE, Self::RAY_JOB, Self::RAY_CLUSTER];

    pub fn collection(self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let singular = self.name.to_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) if !stem.ends_with('a') => format!("{stem}ies"),
            _ if singular.ends_with('s') => format!("{singular}es"),
            _ => format!("{singular}s"),
        };
        format!("/{root}/{}/namespaces/{namespace}/{plural}", self.api_version)
    }

    pub fn path(self, namespace: &str, name: &str) -> String {
        format!("{}/{name}", self.collection(namespace))
    }
}

/// A request that was refused, or got no answer (code 0).
#[derive(Debug)]
pub struct ApiError {
    pub code: u16,
    pub message: String,
}

impl ApiError {
    fn unanswered(error: impl fmt::Display) -> Self {
        Self { code: 0, message: error.to_string() }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

pub type Result<T = Value> = std::result::Result<T, ApiError>;

#[derive(Clone)]
pub struct Api(kube::Client);

impl Api {
    pub fn connect() -> Self {
        Self(CLIENT.clone())
    }

    pub async fn get(&self, path: &str) -> Result {
        self.call("GET", path, "application/json", &Value::Null).await
    }

    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut list = self.get(path).await?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result {
        self.call("POST", path, "application/json", body).await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result {
        self.call("PUT", path, "application/json", body).await
    }

    pub async fn patch(&self, path: &str, style: &str, patch: &Value) -> Result {
        self.call("PATCH", path, style, patch).await
    }

    pub async fn delete(&self, path: &str) -> Result {
        self.call("DELETE", path, "application/json", &json!({"propagationPolicy": "Background"})).await
    }

    /// Deletes without a grace period.
    pub async fn delete_now(&self, path: &str) -> Result {
        self.call("DELETE", path, "application/json", &json!({"gracePeriodSeconds": 0})).await
    }

    pub async fn call(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Result {
        let response = self.send(method, path, content_type, body).await?;
        let status = response.status();
        let bytes = response.into_body().collect_bytes().await.map_err(ApiError::unanswered)?;
        let reply =
            serde_json::from_slice(&bytes).unwrap_or_else(|_| json!({"message": String::from_utf8_lossy(&bytes)}));
        if status.is_success() {
            return Ok(reply);
        }
        Err(ApiError { code: status.as_u16(), message: format!("{method} {path}: {}", reply.text("/message")) })
    }

    /// Reports each change after `version`, with true for a deletion. Returns only if the server has lost track.
    pub async fn watch(&self, collection: &str, mut version: String, mut report: impl FnMut(Value, bool)) {
        loop {
            let path = format!("{collection}?watch=true&allowWatchBookmarks=true&resourceVersion={version}");
            if let Ok(response) = self.send("GET", &path, "application/json", &Value::Null).await {
                let mut body = response.into_body();
                let mut unread = Vec::new();
                while let Some(Ok(frame)) = body.frame().await {
                    unread.extend_from_slice(&frame.into_data().unwrap_or_default());
                    while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                        let mut event: Value = serde_json::from_slice(&unread[..end]).unwrap_or_else(|_| json!({}));
                        unread.drain(..=end);
                        version = event.text("/object/metadata/resourceVersion").to_owned();
                        match event.text("/type") {
                            "ADDED" | "MODIFIED" => report(event["object"].take(), false),
                            "DELETED" => report(event["object"].take(), true),
                            "BOOKMARK" => {}
                            _ => return,
                        }
                    }
                }
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Result<http::Response<Body>> {
        let bytes = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let request = request.body(Body::from(bytes)).map_err(ApiError::unanswered)?;
        self.0.send(request).await.map_err(ApiError::unanswered)
    }
}

/// Waits for a request that has to succeed.
#[track_caller]
pub fn must<T>(request: impl Future<Output = Result<T>>) -> T {
    match block_on(request) {
        Ok(reply) => reply,
        Err(error) => panic!("{error}"),
    }
}
