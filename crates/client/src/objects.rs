//! Reads and writes Kubernetes objects as JSON, for the commands.

use rayward_core::{Kind, json};
use rayward_engine::{ApiResponse, Method, collection};
use serde_json::Value;

use crate::{Api, JSON, PodProxy, complaint, escape};

const PAGE: usize = 500;

#[derive(Clone)]
pub struct Client {
    pub api: Api,
    /// From `-n`, or else the context.
    pub namespace: String,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// `None` if the API server did not answer.
    pub code: Option<u16>,
    pub message: String,
}

impl Client {
    pub fn path(kind: Kind, namespace: &str, name: &str) -> String {
        format!("{}/{}", collection(kind, Some(namespace)), escape(name))
    }

    /// Ray, through the API server's proxy.
    pub fn ray(&self) -> rayward_ray::Client {
        rayward_ray::Client::new(PodProxy(self.api.clone()))
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        parse(&accepted(self.api.call(method, path, body).await)?)
    }

    /// `None` if there is no such object.
    pub async fn get(&self, path: &str) -> Result<Option<Value>, ApiError> {
        match self.call(Method::Get, path, None).await {
            Err(error) if error.code == Some(404) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// A reply that is not JSON, such as a pod's log.
    pub async fn text(&self, path: &str) -> Result<String, ApiError> {
        accepted(self.api.get(path, "*/*").await)
    }

    /// Every page of a collection, with `apiVersion` and `kind` on each item. `query` is such as `labelSelector`.
    pub async fn list(&self, collection: &str, query: &[(&str, &str)]) -> Result<Vec<Value>, ApiError> {
        let mut all = Vec::new();
        self.visit(collection, query, |item| all.push(item)).await.map(|()| all)
    }

    /// As [`Client::list`], with only one page in memory.
    pub async fn visit(
        &self,
        collection: &str,
        query: &[(&str, &str)],
        mut each: impl FnMut(Value),
    ) -> Result<(), ApiError> {
        let query: String = query.iter().map(|(key, value)| format!("&{key}={}", escape(value))).collect();
        let mut next = String::new();
        loop {
            let path = format!("{collection}?limit={PAGE}&continue={}{query}", escape(&next));
            let mut page = parse(&accepted(self.api.get(&path, JSON).await)?)?;
            let kind = json::text(&page, "/kind").trim_end_matches("List").to_owned();
            let version = json::text(&page, "/apiVersion").to_owned();
            for mut item in std::mem::take(json::array_at(&mut page, &["items"])) {
                json::set(&mut item, &["kind"], kind.as_str().into());
                json::set(&mut item, &["apiVersion"], version.as_str().into());
                each(item);
            }
            next = json::text(&page, "/metadata/continue").to_owned();
            if next.is_empty() {
                return Ok(());
            }
        }
    }
}

fn accepted(response: ApiResponse) -> Result<String, ApiError> {
    match response {
        Ok((200..300, body)) => Ok(body),
        Ok((code, ref body)) => {
            let message = match json::text(&serde_json::from_str(body).unwrap_or_default(), "/message") {
                _ if code == 401 => "the API server does not accept your credentials; log in again".to_owned(),
                "" => complaint(&response),
                message => message.to_owned(),
            };
            Err(ApiError { code: Some(code), message })
        }
        Err(message) => Err(ApiError { code: None, message }),
    }
}

fn parse(body: &str) -> Result<Value, ApiError> {
    let unreadable = |error| ApiError { code: None, message: format!("the API server's reply is not JSON: {error}") };
    serde_json::from_str(body).map_err(unreadable)
}

impl ApiError {
    /// Whether asking again may help.
    pub fn is_passing(&self) -> bool {
        matches!(self.code, None | Some(408 | 410 | 429 | 500..))
    }
}
