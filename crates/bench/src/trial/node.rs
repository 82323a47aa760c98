//! The cheapest stand-in for a node: one write makes a pod ready. The test kit's also binds pods and plays out their
//! containers' lives, which would take the processors from the API server.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use rayward_testkit::{Api, Head, Json, Kind, MERGE_PATCH, Ray, Task, Value, json, lock, pod};
use tokio::sync::mpsc;

use super::Trial;

/// The local cluster routes 10.245.0.0/16 to loopback.
const FIRST_IP: Ipv4Addr = Ipv4Addr::new(10, 245, 0, 1);
const WRITES_AT_ONCE: usize = 32;

pub struct Node {
    heads: Arc<Mutex<HashMap<String, (Ipv4Addr, Head)>>>,
    ready: Arc<AtomicUsize>,
    _tasks: [Task; 2],
}

impl Node {
    pub fn start(trial: &Trial, ray: &Ray) -> Result<Self> {
        let (heads, ready) = (Arc::new(Mutex::new(HashMap::new())), Arc::new(AtomicUsize::new(0)));
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let (ray, running, mut known) = (ray.clone(), heads.clone(), HashSet::new());
        // Only a cluster without a kubelet has those addresses.
        let has_dashboards = !trial.order.workload.needs_kubelet();
        let watch = trial.follow(Kind::POD, &trial.prefix, "status.phase=Pending", move |pod| {
            if !known.insert(pod.uid().to_owned()) {
                return;
            }
            let ip = Ipv4Addr::from_bits(FIRST_IP.to_bits() + known.len() as u32);
            let (namespace, cluster) = (pod.text("/metadata/namespace"), pod.label("ray.io/cluster"));
            if pod::is_head(pod) && has_dashboards {
                lock(&running).insert(cluster.to_owned(), (ip, ray.start_head(cluster, (ip, 8265).into(), None)));
            }
            let path = Kind::POD.path(namespace, pod.name()) + "/status";
            let _ = sender.send((path, ready_status(pod, ip)));
        })?;
        let (api, count) = (trial.api.clone(), ready.clone());
        let writes = stream::poll_fn(move |context| receiver.poll_recv(context))
            .for_each_concurrent(WRITES_AT_ONCE, move |(path, status)| write(api.clone(), path, status, count.clone()));
        Ok(Self { heads, ready, _tasks: [watch, Task::spawn(writes)] })
    }

    pub fn ready_pods(&self) -> usize {
        self.ready.load(Ordering::Relaxed)
    }

    pub fn head_ip(&self, cluster: &str) -> Result<Ipv4Addr> {
        lock(&self.heads).get(cluster).map(|(ip, _)| *ip).with_context(|| format!("{cluster} has no head"))
    }
}

async fn write(api: Api, path: String, status: Value, ready: Arc<AtomicUsize>) {
    while let Err(error) = api.patch(&path, MERGE_PATCH, &status).await {
        if error.code == 404 {
            return;
        }
        eprintln!("bench: the stand-in node tries again: {error}");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    ready.fetch_add(1, Ordering::Relaxed);
}

fn ready_status(pod: &Value, ip: Ipv4Addr) -> Value {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let statuses = |list: &str, state: Value| {
        let status = |container: &Value| {
            let (name, image) = (&container["name"], &container["image"]);
            json!({"name": name, "image": image, "imageID": "", "ready": true, "restartCount": 0, "state": state})
        };
        pod.items(list).iter().map(status).collect::<Value>()
    };
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
    let completed = json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}});
    json!({"status": {
        "phase": "Running", "startTime": now, "podIP": ip, "podIPs": [{"ip": ip}], "conditions": conditions,
        "initContainerStatuses": statuses("/spec/initContainers", completed),
        "containerStatuses": statuses("/spec/containers", json!({"running": {"startedAt": now}})),
    }})
}
