//! Every option. Parsing, `lint`, `doctor` and the reference page all come from this table.

use std::sync::LazyLock;
use std::time::Duration;

use super::values::{Amount, ConcurrencyPolicy, Entrypoint, OnHeadLoss, RetryCluster, UpdateStrategy};
use super::values::{amount, boolean, count, duration, exit_codes, folder, now, or_none, text};
use crate::Kind;

pub struct Definition {
    /// After `rayward/`.
    pub name: &'static str,
    /// As a user would write it.
    pub default: &'static str,
    pub description: &'static str,
    /// The kinds on which it has an effect. Parents pass it on, so every kind accepts it.
    pub kinds: &'static [Kind],
    /// What `doctor` says would happen after a move back to KubeRay. Empty if nothing is lost.
    pub under_kuberay: &'static str,
    /// What a malformed value counts as, where the default could delete or rerun what the user meant to keep.
    pub if_malformed: Option<&'static str>,
    pub(super) set: fn(&mut Options, &str) -> Result<(), String>,
}

macro_rules! options {
    ($(
        $(#[doc = $doc:literal])+
        $field:ident: $type:ty {
            name: $name:literal, values: $parse:expr, default: $default:literal, kinds: $kinds:expr,
            under_kuberay: $loss:literal $(, if_malformed: $safe:literal)?
        }
    )+) => {
        /// A resource's options: its own annotations over the operator's defaults.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Options {
            $($(#[doc = $doc])+ pub $field: $type,)+
        }

        static DEFAULTS: LazyLock<Options> = LazyLock::new(|| Options { $($field: $parse($default).unwrap_or_default(),)+ });

        pub const OPTIONS: &[Definition] = &[$(Definition {
            name: $name,
            default: $default,
            description: concat!($($doc),+),
            kinds: $kinds,
            under_kuberay: $loss,
            if_malformed: [$(Some($safe),)? None][0],
            set: |options, text| $parse(text).map(|value| options.$field = value),
        },)+];
    };
}

impl Default for Options {
    fn default() -> Self {
        DEFAULTS.clone()
    }
}

const ALL: &[Kind] = &Kind::RESOURCES;
const JOBS: &[Kind] = &[Kind::RayJob, Kind::RayCronJob];
const JOB: &[Kind] = &[Kind::RayJob];
const CRON: &[Kind] = &[Kind::RayCronJob];
const SERVICE: &[Kind] = &[Kind::RayService];

options! {
    /// The operator takes no action on this resource until the option is removed or the resource is deleted. Its children are not paused.
    paused: bool {
        name: "paused", values: boolean, default: "false", kinds: ALL,
        under_kuberay: "KubeRay would act on the resource at once"
    }

    /// Acts on what KubeRay had left undone before a take-over, and runs a restored job whose end is not known.
    adopt: bool {
        name: "adopt", values: now, default: "", kinds: ALL,
        under_kuberay: ""
    }

    /// Ends the job as `STOPPED`, with no retry. `rayward stop` sets it.
    stop: bool {
        name: "stop", values: boolean, default: "false", kinds: JOB,
        under_kuberay: ""
    }

    /// Who submitted it, for `--mine` and `usage`. `rayward submit` sets it. It grants nothing, and is not checked.
    user: String {
        name: "user", values: text, default: "", kinds: ALL,
        under_kuberay: ""
    }

    /// A folder in the history store, which each head gets before the driver starts. `rayward submit --working-dir`
    /// sets it.
    working_dir: Option<String> {
        name: "working-dir", values: or_none(folder), default: "None", kinds: JOBS,
        under_kuberay: "no later start would find its working folder"
    }

    /// The pool in this namespace from which the job takes a ready cluster, if one is the same as its own would be.
    pool: Option<String> {
        name: "pool", values: or_none(text), default: "None", kinds: JOBS,
        under_kuberay: ""
    }

    /// Makes a RayCluster with `suspend: true` a pool, with so many ready copies. It has no default for a fleet.
    pool_size: Option<usize> {
        name: "pool-size", values: or_none(count), default: "None", kinds: &[Kind::RayCluster],
        under_kuberay: "the copies would run on, and no job would take one"
    }

    /// Whether the driver starts again on the next head, or a lost head fails the attempt.
    on_head_loss: OnHeadLoss {
        name: "on-head-loss", values: OnHeadLoss::parse, default: "Resubmit", kinds: JOBS,
        under_kuberay: "after a lost head, the driver may run again without a trace", if_malformed: "Fail"
    }

    /// Who reads the entrypoint in K8sJobMode and SidecarMode. `Auto` runs all of it in Ray, after the submitter has
    /// filled in its own variables. `Verbatim` fills in none. `Shell` hands it to the submitter's shell, as KubeRay
    /// does.
    entrypoint: Entrypoint {
        name: "entrypoint", values: Entrypoint::parse, default: "Auto", kinds: JOBS,
        under_kuberay: "the submitter's shell would read the entrypoint of any later start"
    }

    /// Whether a retry gets a new cluster, or the one that the failed driver had if that is healthy. `Same` does not
    /// apply in SidecarMode, or with `spec.jobId`.
    retry_cluster: RetryCluster {
        name: "retry-cluster", values: RetryCluster::parse, default: "New", kinds: JOBS,
        under_kuberay: "every retry would get a new cluster"
    }

    /// The wait before the first retry, once the old pods are gone or, in place, once the driver has ended. It
    /// doubles with each failure.
    retry_delay: Duration {
        name: "retry-delay", values: duration, default: "0s", kinds: JOBS,
        under_kuberay: "a retry would start at once"
    }

    /// The longest wait before a retry.
    retry_delay_max: Duration {
        name: "retry-delay-max", values: duration, default: "10m", kinds: JOBS,
        under_kuberay: "a retry would start at once"
    }

    /// Exit codes of the driver that end the job at once.
    no_retry_exit_codes: Vec<i32> {
        name: "no-retry-exit-codes", values: exit_codes, default: "", kinds: JOBS,
        under_kuberay: "every failure would be retried, up to backoffLimit"
    }

    /// How often the job starts over on a new cluster after an eviction, a preemption or a lost node, without spending
    /// `backoffLimit` or showing `Retrying`. The disruption must have taken the head, or a worker at most 2 min before
    /// the driver failed.
    disruption_retries: u32 {
        name: "disruption-retries", values: count, default: "0", kinds: JOBS,
        under_kuberay: "an eviction or a lost node would count against backoffLimit"
    }

    /// Fails the attempt once it has been `Stalled` for this long.
    stall_timeout: Option<Duration> {
        name: "stall-timeout", values: or_none(duration), default: "None", kinds: JOBS,
        under_kuberay: "a stalled job would run for ever", if_malformed: "None"
    }

    /// Lines of the driver's log that are kept in `attempts`. With `0`, the log is not read, so no exception leads a
    /// failure's message. Ray's own message still quotes some lines.
    log_tail_lines: usize {
        name: "log-tail-lines", values: count, default: "20", kinds: JOBS,
        under_kuberay: ""
    }

    /// Deletes the RayJob this long after it ends.
    retention: Option<Duration> {
        name: "retention", values: or_none(duration), default: "None", kinds: JOBS,
        under_kuberay: "the RayJob would stay after it ends", if_malformed: "None"
    }

    /// What a tick does while an earlier job runs: it starts beside it, waits for it, or deletes it.
    concurrency_policy: ConcurrencyPolicy {
        name: "concurrency-policy", values: ConcurrencyPolicy::parse, default: "Allow", kinds: CRON,
        under_kuberay: "jobs would overlap", if_malformed: "Forbid"
    }

    /// A tick whose job cannot be created within this time is skipped.
    starting_deadline: Option<Duration> {
        name: "starting-deadline", values: or_none(duration), default: "None", kinds: CRON,
        under_kuberay: "a tick would run however late it is"
    }

    /// Keeps only this many of the newest `Complete` jobs.
    successful_jobs_history_limit: Option<usize> {
        name: "successful-jobs-history-limit", values: or_none(count), default: "None", kinds: CRON,
        under_kuberay: "jobs that succeeded would pile up", if_malformed: "None"
    }

    /// Keeps only this many of the newest `Failed` and `ValidationFailed` jobs.
    failed_jobs_history_limit: Option<usize> {
        name: "failed-jobs-history-limit", values: or_none(count), default: "None", kinds: CRON,
        under_kuberay: "jobs that failed would pile up", if_malformed: "None"
    }

    /// Whether workers that differ from their template stay until they are deleted, or are replaced a few at a time.
    update_strategy: UpdateStrategy {
        name: "update-strategy", values: UpdateStrategy::parse, default: "OnDelete", kinds: ALL,
        under_kuberay: "an edited template would replace no worker", if_malformed: "OnDelete"
    }

    /// Replicas of a group that a rolling update may have down. A percentage is rounded down, to at least 1.
    max_unavailable: Amount {
        name: "max-unavailable", values: amount, default: "1", kinds: ALL,
        under_kuberay: ""
    }

    /// How long new pods prefer other nodes, after workers have died twice on one node within this time while others
    /// lived elsewhere. `0s` turns it off.
    avoid_bad_nodes: Duration {
        name: "avoid-bad-nodes", values: duration, default: "1h", kinds: ALL,
        under_kuberay: ""
    }

    /// A PodDisruptionBudget keeps a drain from evicting the head while it is ready.
    protect_head: bool {
        name: "protect-head", values: boolean, default: "false", kinds: ALL,
        under_kuberay: "nothing would make or remove the head's PodDisruptionBudget"
    }

    /// A worker whose pod is deleted tells Ray, and may finish its work within its grace period. A change affects only
    /// new pods.
    drain_workers: bool {
        name: "drain-workers", values: boolean, default: "true", kinds: ALL,
        under_kuberay: ""
    }

    /// A PodDisruptionBudget refuses the eviction of a worker that holds tasks or actors. A worker on a cordoned node
    /// takes no new work, and is deleted once it is idle.
    protect_workers: bool {
        name: "protect-workers", values: boolean, default: "false", kinds: ALL,
        under_kuberay: "the workers that are protected now would stay so until their PodDisruptionBudget is deleted"
    }

    /// A worker is protected for at most this long after its node is cordoned, even if its cluster is paused.
    protect_workers_limit: Duration {
        name: "protect-workers-limit", values: duration, default: "1h", kinds: ALL,
        under_kuberay: ""
    }

    /// An upgrade that is not done this long after its cluster was made is abandoned: the cluster is deleted, and
    /// `UpgradeAbandoned` keeps the cause. It is tried again after an edit of `rayClusterConfig`, `serveConfigV2` or
    /// the deadline. Each step of an incremental upgrade has the whole time, and an abandoned one is rolled back.
    upgrade_deadline: Option<Duration> {
        name: "upgrade-deadline", values: or_none(duration), default: "None", kinds: SERVICE,
        under_kuberay: "an upgrade that does not get ready would wait for ever"
    }
}
