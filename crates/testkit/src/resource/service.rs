//! What a handle on a RayService can do.

use super::Resource;
use crate::api::Kind;
use crate::json::Json;

const ACTIVE: &str = "/status/activeServiceStatus/rayClusterName";
const PENDING: &str = "/status/pendingServiceStatus/rayClusterName";

impl<'t> Resource<'t> {
    /// Waits until the service is ready with no upgrade under way, and returns its cluster.
    #[track_caller]
    pub fn wait_serving(&self) -> Resource<'t> {
        self.wait_serving_from(|_| true)
    }

    /// As [`Self::wait_serving`], from another cluster than `old`.
    #[track_caller]
    pub fn wait_upgraded(&self, old: &Resource) -> Resource<'t> {
        self.wait_serving_from(|active| active != old.name)
    }

    /// Waits until a pending cluster is named. It may not exist yet.
    #[track_caller]
    pub fn pending_cluster(&self) -> Resource<'t> {
        self.test.resource(Kind::RAY_CLUSTER, &self.wait_for_text(PENDING))
    }

    #[track_caller]
    fn wait_serving_from(&self, is_wanted: impl Fn(&str) -> bool) -> Resource<'t> {
        let service = self.wait("serves", |service| {
            service.condition("Ready")["status"] == "True"
                && service["status"]["observedGeneration"] == service["metadata"]["generation"]
                && service.text(PENDING).is_empty()
                && is_wanted(service.text(ACTIVE))
        });
        self.test.resource(Kind::RAY_CLUSTER, service.text(ACTIVE))
    }
}
