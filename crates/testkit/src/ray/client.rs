//! A test's own line to a dashboard, real or stand-in.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;

use super::Reply;
use crate::runtime::block_on;

#[derive(Clone)]
pub struct DashboardClient {
    ip: String,
    port: u16,
    header: Option<(&'static str, String)>,
    timeout: Duration,
}

impl DashboardClient {
    pub fn new(ip: &str) -> Self {
        Self { ip: ip.to_owned(), port: 8265, header: None, timeout: Duration::from_secs(60) }
    }

    pub fn on_port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_token_in("authorization", token)
    }

    pub fn with_token_in(&self, header: &'static str, token: &str) -> Self {
        Self { header: Some((header, format!("Bearer {token}"))), ..self.clone() }
    }

    pub fn without_token(&self) -> Self {
        Self { header: None, ..self.clone() }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, &Value::Null).expect("the dashboard answers")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.call("POST", path, body).expect("the dashboard answers")
    }

    /// Ray's record of a job, or null.
    #[track_caller]
    pub fn job(&self, id: &str) -> Value {
        self.get(&format!("/api/jobs/{id}")).json()
    }

    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Reply, Box<dyn Error>> {
        let mut request =
            http::Request::builder().method(method).uri(format!("http://{}:{}{path}", self.ip, self.port));
        if let Some((name, value)) = &self.header {
            request = request.header(*name, value);
        }
        let body = Full::new(if body.is_null() { Bytes::new() } else { body.to_string().into() });
        let request = request.header("content-type", "application/json").header("user-agent", "testkit").body(body)?;
        let exchange = async {
            let response = Client::builder(TokioExecutor::new()).build_http().request(request).await?;
            let code = response.status().as_u16();
            let body = response.into_body().collect().await?.to_bytes();
            Ok(Reply { code, body: String::from_utf8_lossy(&body).into_owned() })
        };
        block_on(async { tokio::time::timeout(self.timeout, exchange).await })?
    }
}
