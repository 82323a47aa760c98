//! The only way to the cluster. It has no method that writes.

pub use rayward_client::{JSON, Page, escape};
use rayward_core::ray::{RayCall, RayError, RayReply, RayRequest};
use rayward_core::{json, text};
use rayward_engine::ApiResponse;
use serde_json::Value;

const PAGE_SIZE: usize = 250;

pub trait Source {
    async fn get(&self, path: &str, accept: &'static str) -> ApiResponse;

    /// Only for a call that [`only_reads`].
    async fn ask_ray(&self, request: &RayRequest) -> Result<RayReply, RayError>;

    async fn read(&self, path: &str) -> Result<Value, Unread> {
        serde_json::from_str(&body(self.get(path, JSON).await)?).map_err(Unread::garbled)
    }

    /// Hands over each item of a list, one page at a time. `url` ends in `?` or `&`.
    async fn each(&self, url: &str, accept: &'static str, mut take: impl FnMut(&str)) -> Result<(), Unread> {
        let first = format!("{url}limit={PAGE_SIZE}");
        let mut url = first.clone();
        loop {
            let body = body(self.get(&url, accept).await)?;
            let page: Page = serde_json::from_str(&body).map_err(Unread::garbled)?;
            page.items.into_iter().flatten().for_each(|item| take(item.get()));
            match json::text(&page.metadata, "/continue") {
                "" => return Ok(()),
                next => url = format!("{first}&continue={}", escape(next)),
            }
        }
    }

    /// The items that are wanted.
    async fn list(&self, url: &str, wanted: impl Fn(&Value) -> bool) -> Result<Vec<Value>, Unread> {
        let mut items = Vec::new();
        self.each(&format!("{url}?"), JSON, |item| items.extend(serde_json::from_str(item).ok().filter(&wanted)))
            .await?;
        Ok(items)
    }
}

pub fn only_reads(call: &RayCall) -> bool {
    match call {
        RayCall::Submit { .. } | RayCall::Stop { .. } | RayCall::ServeDeploy { .. } => false,
        RayCall::Job { .. }
        | RayCall::Session
        | RayCall::LogTail { .. }
        | RayCall::IdleNodes
        | RayCall::Workers
        | RayCall::PodOf { .. }
        | RayCall::Activity
        | RayCall::Load
        | RayCall::Usage
        | RayCall::Placement(_)
        | RayCall::WaitingTasks(_)
        | RayCall::Progress { .. }
        | RayCall::Restarted { .. }
        | RayCall::WorkerExit { .. }
        | RayCall::Installing
        | RayCall::ServeStatus
        | RayCall::ServeProxyHealth => true,
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unread {
    #[error("it does not exist")]
    Absent,
    #[error("access is denied")]
    Forbidden,
    #[error("{0}")]
    Failed(String),
}

impl Unread {
    fn garbled(error: serde_json::Error) -> Self {
        Self::Failed(format!("the API server's reply cannot be read: {error}"))
    }
}

pub fn body(response: ApiResponse) -> Result<String, Unread> {
    match response.map_err(Unread::Failed)? {
        (200, body) => Ok(body),
        (401, _) => Err(Unread::Failed("the API server does not accept your credentials; log in again".into())),
        (403, _) => Err(Unread::Forbidden),
        (404, _) => Err(Unread::Absent),
        (code, body) => {
            let status = serde_json::from_str(&body).unwrap_or_default();
            Err(Unread::Failed(format!("HTTP {code}: {}", text::head(json::text(&status, "/message"), 500))))
        }
    }
}
