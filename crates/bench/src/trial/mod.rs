//! One trial, on the cluster's node: what every workload needs.

mod audit;
mod crds;
pub mod floor;
mod node;
mod operator;
mod watch;

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use rayward_testkit::{Api, ApiError, Json, Kind, Manifest, Value, block_on, cluster, json};
use serde::{Deserialize, Serialize};

use self::floor::Replica;
pub use self::node::Node;
use self::operator::Operator;
pub use self::operator::cpu_seconds;
use crate::contender::{Contender, Family};
use crate::results::Outcome;
use crate::workload::{Sizes, Workload};

/// Users' resources that are on their way to the API server at once.
const APPLIED_AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(180);
const PATIENCE_PER_OBJECT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub workload: Workload,
    pub contender: Contender,
    pub scale: f64,
    pub log: PathBuf,
    /// Other trials have left their objects there, so the operator watches only this one's namespaces.
    pub shares_cluster: bool,
}

pub struct Trial {
    pub api: Api,
    pub sizes: Sizes,
    pub outcome: Outcome,
    /// The cluster's working folder.
    pub folder: PathBuf,
    order: Order,
    prefix: String,
    /// For the operator, beside the usual ones.
    pub flags: Vec<String>,
    namespaces: Vec<String>,
    operator: Option<Operator>,
}

pub fn carry_out(order: Order) -> Result<Outcome> {
    // Requiring it keeps the benchmarks away from anyone's own cluster.
    let folder = std::env::var_os("RAYWARD_LAB_RUN").context("this runs only through ./dev bench")?.into();
    let (workload, sizes, prefix) = (order.workload, Sizes::at(order.scale), format!("b{:04x}-", fastrand::u16(..)));
    let (api, outcome, namespaces) = (Api::connect(), Outcome::default(), Vec::new());
    let mut trial = Trial { api, sizes, outcome, folder, order, prefix, flags: Vec::new(), namespaces, operator: None };
    crds::install(&trial, &trial.order.contender.crds)?;
    workload.run(&mut trial)?;
    Ok(trial.outcome)
}

/// Seconds since 1970, which a driver in a pod can tell too.
pub fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

pub fn pause(seconds: f64) {
    std::thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
}

pub fn request<T>(request: impl Future<Output = Result<T, ApiError>>) -> Result<T> {
    block_on(request).map_err(|error| anyhow!("{error}"))
}

impl Trial {
    pub fn is_floor(&self) -> bool {
        self.order.contender.family == Family::Floor
    }

    /// Makes a namespace, and waits until it takes pods. Call it before the operator starts.
    pub fn namespace(&mut self, purpose: &str) -> Result<String> {
        let name = format!("{}{purpose}", self.prefix);
        request(self.api.post("/api/v1/namespaces", &json!({"metadata": {"name": name}})))?;
        let account = Kind::SERVICE_ACCOUNT.path(&name, "default");
        self.wait("a namespace's account", 1, || request(self.api.get(&account)).ok())?;
        self.namespaces.push(name.clone());
        Ok(name)
    }

    /// Returns once the operator has shown that it works, on a cluster with no pods.
    pub fn start_operator(&mut self) -> Result<()> {
        let namespace = self.namespace("warm-up")?;
        self.restart_operator()?;
        self.apply([(&*namespace, cluster("warm-up").set("/spec/suspend", true))])?;
        let path = Kind::RAY_CLUSTER.path(&namespace, "warm-up");
        let has_status = |cluster: &Value| cluster.at("/status").is_object();
        self.wait("the operator's first status", 1, || request(self.api.get(&path)).ok().filter(has_status))?;
        self.wait_for_quiet()
    }

    /// Kills the operator if it runs, and returns as soon as a new process exists.
    pub fn restart_operator(&mut self) -> Result<()> {
        self.stop_operator();
        let only = self.order.shares_cluster.then(|| format!("--watch-namespace={}", self.namespaces.join(",")));
        let flags = self.flags.iter().cloned().chain(only).collect();
        self.operator = Some(Operator::start(&self.order, &self.folder, flags)?);
        Ok(())
    }

    /// The contender's command line, with the operator's account, so that the audit log counts its requests.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.order.contender.binary);
        command.args(arguments).env("KUBECONFIG", self.folder.join("operator.kubeconfig"));
        command
    }

    pub fn stop_operator(&mut self) {
        self.operator = None;
    }

    pub fn operator(&self) -> Result<&Operator> {
        self.operator.as_ref().context("no operator runs")
    }

    /// Creates each in its namespace. Returns their UIDs, in order.
    pub fn apply<'a>(&self, manifests: impl IntoIterator<Item = (&'a str, Manifest)>) -> Result<Vec<String>> {
        let create = |(namespace, manifest): (&'a str, Manifest)| async move {
            let created = self.api.post(&manifest.kind().collection(namespace), manifest.json()).await?;
            Ok(created.uid().to_owned())
        };
        request(stream::iter(manifests).map(create).buffered(APPLIED_AT_ONCE).try_collect())
    }

    /// Creates so many in each namespace, under names that are unique across them.
    pub fn apply_many<'a>(
        &self,
        namespaces: &'a [String],
        each: usize,
        manifest: fn(&str) -> Manifest,
    ) -> Result<Vec<Replica<'a>>> {
        let places = (0..each * namespaces.len()).map(|number| (&*namespaces[number / each], format!("r{number}")));
        let uids = self.apply(places.clone().map(|(namespace, name)| (namespace, manifest(&name))))?;
        Ok(places.zip(uids).map(|((namespace, name), uid)| Replica { namespace, name, uid }).collect())
    }

    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Value> {
        request(self.api.get(&kind.path(namespace, name)))
    }

    /// Waits for something that takes work on so many objects. Nothing is timed by when this returns.
    pub fn wait<T>(&self, what: &str, objects: usize, mut look: impl FnMut() -> Option<T>) -> Result<T> {
        let (began, patience) = (Instant::now(), PATIENCE + PATIENCE_PER_OBJECT * u32::try_from(objects)?);
        loop {
            if let Some(found) = look() {
                return Ok(found);
            }
            ensure!(began.elapsed() < patience, "waited {patience:.0?} in vain for {what}");
            self.operator.iter().try_for_each(Operator::ensure_running)?;
            pause(0.02);
        }
    }
}
