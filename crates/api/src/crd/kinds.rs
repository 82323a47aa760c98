//! What differs between the four CRDs.

use serde_json::{Value, json};

use super::schema::structural;
use crate::{cluster, cron, job, service};

pub(super) struct Kind {
    pub name: &'static str,
    pub description: &'static str,
    pub spec: fn() -> Value,
    pub status: fn() -> Value,
    pub status_additions: fn() -> Value,
    pub has_v1alpha1: bool,
    pub columns: &'static [Column],
}

/// A column of `kubectl get`.
pub(super) struct Column {
    pub name: &'static str,
    pub type_: &'static str,
    pub path: &'static str,
    /// Shown only with `-o wide`.
    pub is_wide: bool,
}

const fn column(name: &'static str, type_: &'static str, path: &'static str) -> Column {
    Column { name, type_, path, is_wide: false }
}

const fn wide(name: &'static str, type_: &'static str, path: &'static str) -> Column {
    Column { name, type_, path, is_wide: true }
}

const AGE: Column = column("age", "date", ".metadata.creationTimestamp");

/// Ray's autoscaler reads the RayCluster, and crashes without `workerGroupSpecs`, or in older releases without a group's
/// `rayStartParams`. The other kinds have no such defaults: a KubeRay that still runs would upgrade a RayService for one.
fn cluster_spec() -> Value {
    let mut spec = structural::<cluster::RayClusterSpec>();
    let fields = &mut spec["properties"];
    fields["headGroupSpec"]["properties"]["rayStartParams"]["default"] = json!({});
    fields["workerGroupSpecs"]["items"]["properties"]["rayStartParams"]["default"] = json!({});
    fields["workerGroupSpecs"]["default"] = json!([]);
    spec
}

pub(super) const KINDS: [Kind; 4] = [
    Kind {
        name: "RayCluster",
        description: "A Ray cluster: one head pod and any number of worker groups.",
        spec: cluster_spec,
        status: structural::<cluster::RayClusterStatus>,
        status_additions: structural::<cluster::RayClusterStatusAdditions>,
        has_v1alpha1: true,
        columns: &[
            column("desired workers", "integer", ".status.desiredWorkerReplicas"),
            column("available workers", "integer", ".status.availableWorkerReplicas"),
            column("cpus", "string", ".status.desiredCPU"),
            column("memory", "string", ".status.desiredMemory"),
            column("gpus", "string", ".status.desiredGPU"),
            wide("tpus", "string", ".status.desiredTPU"),
            column("status", "string", ".status.state"),
            AGE,
            wide("head pod IP", "string", ".status.head.podIP"),
            wide("head service IP", "string", ".status.head.serviceIP"),
        ],
    },
    Kind {
        name: "RayJob",
        description: "One run of a program on Ray, on a cluster of its own or on an existing one.",
        spec: structural::<job::RayJobSpec>,
        status: structural::<job::RayJobStatus>,
        status_additions: structural::<job::RayJobStatusAdditions>,
        has_v1alpha1: true,
        columns: &[
            column("job status", "string", ".status.jobStatus"),
            column("deployment status", "string", ".status.jobDeploymentStatus"),
            column("ray cluster name", "string", ".status.rayClusterName"),
            column("start time", "string", ".status.startTime"),
            column("end time", "string", ".status.endTime"),
            AGE,
        ],
    },
    Kind {
        name: "RayService",
        description: "Ray Serve applications, and the clusters that they run on.",
        spec: structural::<service::RayServiceSpec>,
        status: structural::<service::RayServiceStatus>,
        status_additions: || Value::Null,
        has_v1alpha1: true,
        columns: &[
            column("service status", "string", ".status.serviceStatus"),
            column("num serve endpoints", "string", ".status.numServeEndpoints"),
        ],
    },
    Kind {
        name: "RayCronJob",
        description: "RayJobs on a schedule.",
        spec: structural::<cron::RayCronJobSpec>,
        status: structural::<cron::RayCronJobStatus>,
        status_additions: structural::<cron::RayCronJobStatusAdditions>,
        has_v1alpha1: false,
        columns: &[
            column("schedule", "string", ".spec.schedule"),
            column("timezone", "string", ".spec.timeZone"),
            column("last schedule", "date", ".status.lastScheduleTime"),
            AGE,
            column("suspend", "boolean", ".spec.suspend"),
        ],
    },
];
