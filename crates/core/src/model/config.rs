//! The operator's settings, as far as planners read them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;
use rayward_api::FeatureGates;
use serde_json::Value;

/// Flags, environment and configuration file, resolved. The defaults are KubeRay's.
#[derive(Clone, Debug)]
pub struct Config {
    pub gates: FeatureGates,
    /// `CLUSTER_DOMAIN`
    pub cluster_domain: String,
    /// `ENABLE_INIT_CONTAINER_INJECTION`
    pub inject_init_container: bool,
    /// `ENABLE_PROBES_INJECTION`
    pub inject_probes: bool,
    /// `ENABLE_GCS_FT_REDIS_CLEANUP`
    pub redis_cleanup: bool,
    /// `ENABLE_ZERO_DOWNTIME`
    pub zero_downtime: bool,
    /// `ENABLE_RANDOM_POD_DELETE`
    pub delete_surplus_when_autoscaling: bool,
    /// `ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE`
    pub head_cluster_ip: bool,
    /// `ENABLE_LOGIN_SHELL`
    pub login_shell: bool,
    /// `ENABLE_DETERMINISTIC_HEAD_POD_NAME`
    pub deterministic_head_name: bool,
    /// Whether `enableIngress` makes a Route: on OpenShift, unless `USE_INGRESS_ON_OPENSHIFT` is set.
    pub use_routes: bool,
    /// `DELETE_RAYJOB_CR_AFTER_JOB_FINISHES`
    pub delete_finished_jobs: bool,
    /// `RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS`: how long a job's dashboard may stay unreachable.
    pub status_check_timeout: Duration,
    /// `RAYJOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_SECONDS`: the longest wait for a user's own submitter
    /// command to exit after the driver has ended.
    pub transition_grace: Duration,
    /// False in a dry run, whose clock stands still: a stall takes time to tell from a wait.
    pub watch_stalls: bool,
    /// Whether there is a history store.
    pub history: bool,
    pub batch_scheduler: Option<BatchScheduler>,
    pub head_sidecars: Vec<Value>,
    pub worker_sidecars: Vec<Value>,
    pub default_container_env: Vec<Value>,
    pub default_pod_labels: BTreeMap<String, String>,
    pub default_pod_annotations: BTreeMap<String, String>,
    /// `rayward/…` annotations that hold for every resource that does not set its own.
    pub default_options: BTreeMap<String, String>,
    /// For cron jobs without a `timeZone`.
    pub time_zone: TimeZone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchScheduler {
    Volcano,
    YuniKorn,
    Kai,
    SchedulerPlugins,
    Workload,
}

/// The Lease by which replicas of the operator elect a leader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Election {
    pub lease: String,
    /// `None` for the operator's own.
    pub namespace: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            gates: FeatureGates::default(),
            cluster_domain: "cluster.local".into(),
            inject_init_container: true,
            inject_probes: true,
            redis_cleanup: true,
            zero_downtime: true,
            delete_surplus_when_autoscaling: false,
            head_cluster_ip: false,
            login_shell: false,
            deterministic_head_name: false,
            use_routes: false,
            delete_finished_jobs: false,
            status_check_timeout: Duration::from_secs(300),
            transition_grace: Duration::from_secs(300),
            watch_stalls: true,
            history: false,
            batch_scheduler: None,
            head_sidecars: Vec::new(),
            worker_sidecars: Vec::new(),
            default_container_env: Vec::new(),
            default_pod_labels: BTreeMap::new(),
            default_pod_annotations: BTreeMap::new(),
            default_options: BTreeMap::new(),
            time_zone: TimeZone::UTC,
        }
    }
}
