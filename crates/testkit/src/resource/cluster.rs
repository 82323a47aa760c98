//! What a handle on a RayCluster can do.

use serde_json::Value;

use super::Resource;
use crate::api::Kind;
use crate::json::Json;
use crate::pod;
use crate::ray::DashboardClient;

impl<'t> Resource<'t> {
    /// The cluster's pods, terminating ones included.
    pub fn pods(&self) -> Vec<Value> {
        self.test.select(Kind::POD, &format!("ray.io/cluster={}", self.name))
    }

    pub fn workers(&self) -> Vec<Value> {
        self.pods().into_iter().filter(pod::is_worker).collect()
    }

    /// Waits for a head pod that is not being deleted.
    #[track_caller]
    pub fn head(&self) -> Resource<'t> {
        let is_live_head = |pod: &Value| pod::is_head(pod) && !pod.is_terminating();
        let head = self.test.wait(&format!("{self} has a head"), || self.pods().into_iter().find(is_live_head));
        self.test.resource(Kind::POD, head.name())
    }

    /// Waits for a ready head pod other than `old`.
    #[track_caller]
    pub fn head_after(&self, old: &Resource) -> Resource<'t> {
        let is_new = |pod: &Value| pod::is_head(pod) && pod::is_ready(pod) && pod.name() != old.name;
        let head = self.test.wait(&format!("{self} has a new head"), || self.pods().into_iter().find(is_new));
        self.test.resource(Kind::POD, head.name())
    }

    /// Waits until exactly `count` worker pods exist and none is being deleted.
    #[track_caller]
    pub fn wait_for_workers(&self, count: usize) -> Vec<Resource<'t>> {
        let workers = self.test.wait(&format!("{self} has {count} workers"), || {
            Some(self.workers()).filter(|workers| workers.len() == count && !workers.iter().any(Json::is_terminating))
        });
        workers.iter().map(|worker| self.test.resource(Kind::POD, worker.name())).collect()
    }

    /// Waits until `state` and the live `Ready` condition both say that the present spec is running.
    #[track_caller]
    pub fn wait_ready(&self) -> Value {
        self.wait("is ready", |cluster| {
            cluster["status"]["state"] == "ready"
                && cluster.condition("Ready")["status"] == "True"
                && cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"]
        })
    }

    /// A client for the present head, with the cluster's own token if it has one.
    #[track_caller]
    pub fn dashboard(&self) -> DashboardClient {
        let head = self.head();
        let client = DashboardClient::new(&head.wait_for_text("/status/podIP"));
        let default = head.field("/metadata/annotations/state.rayward~1token-secret");
        match self.test.resource(Kind::SECRET, default.as_str().unwrap_or(&self.name)).try_get() {
            Some(secret) => client.with_token(&pod::secret_value(&secret, "auth_token").expect("a token")),
            None => client,
        }
    }
}
