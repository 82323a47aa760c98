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

/// A column of `kubectl get`: its name, type and path, and whether only `-o wide` shows it.
type Column = (&'static str, &'static str, &'static str, bool);

const AGE: Column = ("age", "date", ".metadata.creationTimestamp", false);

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
            ("desired workers", "integer", ".status.desiredWorkerReplicas", false),
            ("available workers", "integer", ".status.availableWorkerReplicas", false),
            ("cpus", "string", ".status.desiredCPU", false),
            ("memory", "string", ".status.desiredMemory", false),
            ("gpus", "string", ".status.desiredGPU", false),
            ("tpus", "string", ".status.desiredTPU", true),
            ("status", "string", ".status.state", false),
            AGE,
            ("head pod IP", "string", ".status.head.podIP", true),
            ("head service IP", "string", ".status.head.serviceIP", true),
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
            ("job status", "string", ".status.jobStatus", false),
            ("deployment status", "string", ".status.jobDeploymentStatus", false),
            ("ray cluster name", "string", ".status.rayClusterName", false),
            ("start time", "string", ".status.startTime", false),
            ("end time", "string", ".status.endTime", false),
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
            ("service status", "string", ".status.serviceStatus", false),
            ("num serve endpoints", "string", ".status.numServeEndpoints", false),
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
            ("schedule", "string", ".spec.schedule", false),
            ("timezone", "string", ".spec.timeZone", false),
            ("last schedule", "date", ".status.lastScheduleTime", false),
            AGE,
            ("suspend", "boolean", ".spec.suspend", false),
        ],
    },
];
