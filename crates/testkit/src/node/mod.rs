//! A stand-in for the scheduler and the kubelet in one namespace.
//!
//! Pods become ready at once, unless a test puts a [`Hold`] on them, and run until a [`Fault`] strikes. Submitter
//! containers run as local processes, each start of a head container starts a stand-in Ray, and the rest run nothing.

mod container;
mod kubelet;
mod machines;
mod process;
mod status;

use std::collections::HashMap;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::api::{Api, Kind};
use crate::json::Json;
use crate::pod;
use crate::ray::{Ray, forward_to_head};
use crate::resource::Resource;
use crate::runtime::{Task, block_on, lock};
use kubelet::{Kubelet, Message};
use machines::Machines;

/// Which pods a [`Hold`] applies to, present and future.
#[derive(Clone, Debug)]
pub enum Pods {
    All,
    Heads,
    Workers,
    Submitters,
    Named(String),
}

impl Pods {
    pub fn includes(&self, pod: &Value) -> bool {
        match self {
            Self::All => true,
            Self::Heads => pod::is_head(pod),
            Self::Workers => pod::is_worker(pod),
            Self::Submitters => pod::is_submitter(pod),
            Self::Named(name) => pod.name() == name,
        }
    }
}

/// A lasting trouble. Those that stop a pod from starting leave alone a pod that has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Unschedulable,
    ImagePull,
    /// `CreateContainerConfigError`, for want of ConfigMap `settings`.
    MissingConfigMap,
    /// The first init container keeps exiting with code 1.
    FailingInitContainer,
    /// The first container exits with code 1 whenever it starts.
    Crashing,
    /// The containers run but are not ready.
    NotReady,
    /// A deleted pod runs on and stays until the hold is released.
    Termination,
}

/// Something that happens to a running pod once.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The kubelet evicts the pod for filling an `emptyDir`.
    Evicted,
    /// The first container is killed, and restarts if its policy says so.
    OomKilled,
    /// The container with this index exits, and restarts if its policy says so.
    Exit { container: usize, code: i32 },
    /// The scheduler marks the pod as a `DisruptionTarget` and deletes it.
    Preempted,
    /// The node goes silent. The pod is marked and deleted as when its toleration ends, and stays terminating.
    NodeLost,
}

pub struct Node {
    shared: Arc<Shared>,
    tasks: Mutex<Vec<Task>>,
}

struct Shared {
    api: Api,
    namespace: String,
    folder: PathBuf,
    tools: PathBuf,
    ray: Ray,
    machines: Machines,
    holds: Mutex<Vec<(Pods, Hold)>>,
    kubelets: Mutex<HashMap<String, Mailbox>>,
    services: Mutex<HashMap<String, (Ipv4Addr, Task)>>,
    last_error: Mutex<Option<String>>,
}

struct Mailbox {
    pod_uid: String,
    sender: mpsc::UnboundedSender<Message>,
    _task: Task,
}

impl Node {
    pub(crate) fn start(api: &Api, namespace: &str, folder: &Path, ray: &Ray) -> Self {
        let folder = folder.join("pods");
        fs::create_dir(&folder).expect("the test's folder is writable");
        let shared = Arc::new(Shared {
            api: api.clone(),
            namespace: namespace.to_owned(),
            folder,
            tools: process::tools().to_owned(),
            ray: ray.clone(),
            machines: Machines::new(api, namespace),
            holds: Mutex::default(),
            kubelets: Mutex::default(),
            services: Mutex::default(),
            last_error: Mutex::default(),
        });
        let watch = Task::spawn(shared.clone().follow_pods());
        let heart = shared.clone();
        let heartbeat = Task::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(15)).await;
                heart.machines.heartbeat().await;
            }
        });
        Self { shared, tasks: Mutex::new(vec![watch, heartbeat]) }
    }

    pub fn hold(&self, pods: Pods, hold: Hold) {
        lock(&self.shared.holds).push((pods, hold));
        self.wake_all();
    }

    /// Lifts every hold.
    pub fn release(&self) {
        lock(&self.shared.holds).clear();
        self.wake_all();
    }

    /// Waits until the pod runs, and returns when the API server shows the fault.
    #[track_caller]
    pub fn strike(&self, pod: &Resource, fault: Fault) {
        pod.wait_for("/status/phase", "Running");
        let (done, finished) = oneshot::channel();
        let sent =
            lock(&self.shared.kubelets).get(pod.name()).map(|to| to.sender.send(Message::Fault(fault, done)).is_ok());
        assert_eq!(sent, Some(true), "{pod} is not on the stand-in node");
        // No reply means that the operator has already had the pod removed.
        let _ = block_on(finished);
    }

    /// What a pod's submitter has printed, even if the pod is gone.
    pub fn output(&self, pod_name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.shared.output_file(pod_name)).unwrap_or_default()).into_owned()
    }

    /// The name and output of every pod that has run a submitter.
    pub fn outputs(&self) -> Vec<(String, String)> {
        let files = fs::read_dir(&self.shared.folder).into_iter().flatten().flatten();
        let names = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".log")?.to_owned()));
        names.map(|name| (name.clone(), self.output(&name))).collect()
    }

    /// Requests fail now and then, as when a pod has just gone, and are retried.
    pub(crate) fn last_error(&self) -> Option<String> {
        lock(&self.shared.last_error).clone()
    }

    pub(crate) fn stop(&self) {
        lock(&self.tasks).clear();
        lock(&self.shared.kubelets).clear();
        lock(&self.shared.services).clear();
        block_on(self.shared.machines.remove());
    }

    fn wake_all(&self) {
        for mailbox in lock(&self.shared.kubelets).values() {
            let _ = mailbox.sender.send(Message::HoldsChanged);
        }
    }
}

impl Shared {
    async fn follow_pods(self: Arc<Self>) {
        let collection = Kind::POD.collection(&self.namespace);
        loop {
            if let Ok(list) = self.api.get(&collection).await {
                let pods = list.items("/items");
                lock(&self.kubelets).retain(|name, _| pods.iter().any(|pod| pod.name() == name));
                pods.iter().for_each(|pod| self.observe(pod.clone(), false));
                let version = list.text("/metadata/resourceVersion").to_owned();
                self.api.watch(&collection, version, |pod, deleted| self.observe(pod, deleted)).await;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn observe(self: &Arc<Self>, pod: Value, deleted: bool) {
        let mut kubelets = lock(&self.kubelets);
        match kubelets.get(pod.name()).filter(|mailbox| mailbox.pod_uid == pod.uid()) {
            Some(_) if deleted => _ = kubelets.remove(pod.name()),
            Some(mailbox) => _ = mailbox.sender.send(Message::Changed(pod)),
            None if deleted => {}
            None => {
                let (name, pod_uid) = (pod.name().to_owned(), pod.uid().to_owned());
                let (sender, receiver) = mpsc::unbounded_channel();
                let task = Task::spawn(Kubelet::new(self.clone(), pod, sender.clone()).run(receiver));
                kubelets.insert(name, Mailbox { pod_uid, sender, _task: task });
            }
        }
    }

    fn holds(&self, pod: &Value, hold: Hold) -> bool {
        lock(&self.holds).iter().any(|(pods, held)| *held == hold && pods.includes(pod))
    }

    /// An address that leads to a cluster's dashboard across changes of head, as its Service's DNS name does.
    fn service_ip(&self, cluster: &str, port: u16) -> Ipv4Addr {
        let open = || {
            let ip = next_ip();
            (ip, Task::spawn(forward_to_head(self.ray.clone(), cluster.to_owned(), SocketAddr::from((ip, port)))))
        };
        lock(&self.services).entry(cluster.to_owned()).or_insert_with(open).0
    }

    fn output_file(&self, pod_name: &str) -> PathBuf {
        self.folder.join(format!("{pod_name}.log"))
    }
}

/// The test cluster routes 10.245.0.0/16 to loopback.
fn next_ip() -> Ipv4Addr {
    static NEXT: AtomicU32 = AtomicU32::new(Ipv4Addr::new(10, 245, 0, 2).to_bits());
    Ipv4Addr::from_bits(NEXT.fetch_add(1, Ordering::Relaxed))
}
