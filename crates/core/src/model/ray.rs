//! What planners ask of Ray, and what it answers. The `ray` crate turns these into HTTP.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use rayward_api::{ApplicationStatus, JobStatus};

use crate::exception;
use crate::ray_state::{Listed, Load, NodeUsage, Placement, Progress, Restarted, WaitingTasks, Whose};
use crate::time::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct RayRequest {
    pub endpoint: Endpoint,
    pub call: RayCall,
}

/// One port of one head.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub namespace: String,
    /// For the API server's proxy.
    pub pod: String,
    /// The head Service's DNS name, sent as `Host` so that a service mesh can route the request.
    pub host: String,
    /// What that name resolves to. Going there directly avoids DNS caches, which remember a head's absence.
    pub ip: IpAddr,
    pub port: u16,
    /// Where `port` leads in the pod. The API server's proxy to the pod needs it.
    pub pod_port: u16,
    pub token: Option<Token>,
}

/// A secret that cannot be printed by accident.
#[derive(Clone, PartialEq)]
pub struct Token(Arc<str>);

impl Token {
    pub fn new(secret: &str) -> Self {
        Self(secret.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

/// A *session* names one life of a head's job records: it changes exactly when Ray forgets its jobs. It is
/// `session_name` from `/api/version`, or for Ray before 2.46 the id of the head's node.
#[derive(Clone, Debug, PartialEq)]
pub enum RayCall {
    /// Gives [`RayReply::Job`], or else [`RayReply::NoJob`] with the session, read *after* Ray denied the job.
    Job { id: String },
    /// Gives [`RayReply::Session`] once the dashboard and the GCS are healthy.
    Session,
    /// Posts `body` to the Jobs API, only if the head is still in `session`. A duplicate id counts as done.
    Submit { session: String, body: Arc<str> },
    /// Stops a job; if a `session` is given, only in that one. An unknown job counts as done.
    Stop { id: String, session: Option<String> },
    /// Gives [`RayReply::Text`]: at most the last `bytes` of a job's log.
    LogTail { id: String, bytes: usize },
    /// Gives [`RayReply::IdleNodes`].
    IdleNodes,
    /// Gives [`RayReply::Workers`].
    Workers,
    /// Gives [`RayReply::Text`]: the name of the pod that runs this node, or nothing if Ray does not know it.
    PodOf { node: String },
    /// Gives [`RayReply::Activity`].
    Activity,
    /// Gives [`RayReply::Load`].
    Load,
    /// Gives [`RayReply::Usage`]. It takes a second.
    Usage,
    /// Gives [`RayReply::Placement`].
    Placement(Whose),
    /// Gives [`RayReply::WaitingTasks`]. The head goes through every task that it remembers.
    WaitingTasks(Whose),
    /// Gives [`RayReply::Progress`]. The head goes through every task of the driver.
    Progress { driver: String },
    /// Gives [`RayReply::Restarted`].
    Restarted { driver: String },
    /// Gives [`RayReply::Text`]: why the worker process with this id died, or nothing if Ray does not tell.
    WorkerExit { pid: u32 },
    /// Gives [`RayReply::Installing`]. The head asks every node.
    Installing,
    /// Gives [`RayReply::Serve`].
    ServeStatus,
    /// Puts `body` as the whole Serve configuration.
    ServeDeploy { body: Arc<str> },
    /// Done if the Serve proxy at the endpoint takes requests.
    ServeProxyHealth,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RayReply {
    Done,
    Job(JobInfo),
    NoJob {
        session: String,
    },
    /// Also the reply to a call that was not made because the head is in another session.
    Session(String),
    Text(String),
    /// The hosts whose nodes run no task and hold no actor, sorted.
    IdleNodes(Vec<Host>),
    /// The live nodes other than the head, sorted.
    Workers(Vec<Worker>),
    Activity(Activity),
    Serve(ServeStatus),
    /// `None` from a Ray before 2.47 that runs neither the autoscaler nor its monitor, or has only just started.
    Load(Option<Load>),
    Usage(Vec<NodeUsage>),
    Placement(Listed<Placement>),
    WaitingTasks(Listed<WaitingTasks>),
    Progress(Listed<Progress>),
    /// Those with the most restarts first.
    Restarted(Listed<Vec<Restarted>>),
    /// The fields, such as `pip`, of the runtime environments that are being installed.
    Installing(Listed<Vec<String>>),
}

/// Where a Ray node runs. Its address need not be its pod's, so that counts only if Ray cannot name the pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Pod(String),
    Address(IpAddr),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Worker {
    pub host: Host,
    /// The node's ID.
    pub node: String,
    /// `None` if Ray has more than it can list.
    pub running: Option<Running>,
}

/// What a node runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Running {
    pub tasks: usize,
    pub actors: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobInfo {
    pub status: JobStatus,
    pub message: String,
    pub error_type: String,
    pub start_time: Option<Timestamp>,
    pub end_time: Option<Timestamp>,
    pub exit_code: Option<i32>,
    /// Where the driver runs, once it does.
    pub driver_ip: Option<IpAddr>,
    pub driver_node: Option<String>,
    /// Ray's `job_id`, once the driver has connected to Ray.
    pub driver_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    /// A user's driver runs, or a submitted job has not ended.
    pub busy: bool,
    /// When a driver or job last ended.
    pub last_active: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServeStatus {
    pub applications: BTreeMap<String, ApplicationStatus>,
    pub target_capacity: Option<f64>,
}

/// The texts hold nothing that varies between two failures of one kind, so a lasting fault is one fact.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RayError {
    /// No answer, or one that is not Ray's.
    #[error("{0}")]
    Unreachable(String),
    /// An HTTP error status, with the start and end of its body.
    #[error("HTTP {status}: {message}")]
    Refused { status: u16, message: String },
}

impl RayError {
    /// Ray wants a token, or another one.
    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Refused { status: 401 | 403, .. })
    }
}

/// From Ray's "Job entrypoint command failed with exit code 2, last available logs…".
pub fn exit_code_in(message: &str) -> Option<i32> {
    let (_, rest) = exception::split(message).1.lines().next()?.split_once(exception::EXITED)?;
    rest.split([',', '.', ' ']).next()?.parse().ok()
}

/// What is short, from Serve's "Resources required for each replica: {…}, total resources available: {…}".
pub fn lacking_resources(message: &str) -> Option<String> {
    let amounts = |label: &str| {
        let json = serde_json::Deserializer::from_str(message.split_once(label)?.1);
        json.into_iter::<BTreeMap<String, f64>>().next()?.ok()
    };
    let (needed, free) = (amounts("required for each replica: ")?, amounts("resources available: ")?);
    let all = needed.iter().map(|(name, needed)| (name, *needed, free.get(name).copied().unwrap_or(0.0)));
    let short = all.filter(|(_, needed, free)| needed > free);
    let lacking = short.map(|(name, needed, free)| format!("{needed} {name} ({free} free)"));
    Some(lacking.collect::<Vec<_>>().join(" and ")).filter(|words| !words.is_empty())
}
