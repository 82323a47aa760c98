//! Which pod runs a node, and what it uses. Each pod gives Ray its name as `RAY_CLOUD_INSTANCE_ID`,
//! which the state API does not list.

use std::collections::BTreeMap;
use std::time::Duration;

use rayward_core::ray::RayError;
use rayward_core::ray_state::NodeUsage;
use serde::Deserialize;

use crate::exchange::{Head, LISTING};

const SUMMARY: &str = "/nodes?view=summary";
/// Ray answers from a cache of any age, and only then renews it.
const RENEWAL: Duration = Duration::from_secs(1);
const LONGEST_NAME: usize = 253;

#[derive(Deserialize)]
struct Envelope<T> {
    data: Data<T>,
}

#[derive(Deserialize)]
struct Data<T> {
    summary: Vec<T>,
}

#[derive(Deserialize)]
struct Summary {
    raylet: Raylet,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Raylet {
    node_id: String,
    instance_id: String,
    state: String,
}

#[derive(Deserialize)]
struct Measured {
    raylet: Raylet,
    /// In percent of the first of `cpus`.
    cpu: Option<f64>,
    cpus: Option<Vec<Option<f64>>>,
    /// Total, available, percent and used.
    mem: Option<Vec<Option<f64>>>,
    gpus: Option<Vec<Gpu>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Gpu {
    utilization_gpu: Option<f64>,
}

impl Head<'_> {
    pub async fn pod_of(self, node: &str) -> Result<String, RayError> {
        match self.pods_by_node(&[node]).await {
            Err(RayError::Refused { status: 404, .. }) => Ok(String::new()),
            Ok(pods) if pods.is_empty() => Err(RayError::Unreachable("the dashboard lists no node yet".into())),
            pods => Ok(pods?.remove(node).unwrap_or_default()),
        }
    }

    /// A name is empty if the pod gave none.
    pub async fn pods_by_node(self, wanted: &[&str]) -> Result<BTreeMap<String, String>, RayError> {
        let pods = self.summary().await?;
        if wanted.iter().all(|node| pods.contains_key(*node)) {
            return Ok(pods);
        }
        tokio::time::sleep(RENEWAL).await;
        self.summary().await
    }

    pub async fn usage(self) -> Result<Vec<NodeUsage>, RayError> {
        self.summary().await?;
        tokio::time::sleep(RENEWAL).await;
        let nodes = self.get::<Envelope<Measured>>(SUMMARY, LISTING).await?.data.summary;
        let item = |list: &Option<Vec<Option<f64>>>, at: usize| *list.as_ref()?.get(at)?;
        let usage = nodes.into_iter().filter(|node| node.raylet.state == "ALIVE").map(|node| NodeUsage {
            cpus: node.cpu.zip(item(&node.cpus, 0)).map(|(percent, cpus)| percent / 100.0 * cpus),
            memory: item(&node.mem, 3),
            gpus: node.gpus.iter().flatten().filter_map(|gpu| Some(gpu.utilization_gpu? / 100.0)).collect(),
            pod: rayward_core::text::head(&node.raylet.instance_id, LONGEST_NAME),
        });
        Ok(usage.collect())
    }

    async fn summary(self) -> Result<BTreeMap<String, String>, RayError> {
        let nodes = self.get::<Envelope<Summary>>(SUMMARY, LISTING).await?.data.summary;
        let nodes = nodes.into_iter().map(|node| node.raylet).filter(|it| it.instance_id.len() <= LONGEST_NAME);
        Ok(nodes.map(|it| (it.node_id, it.instance_id)).collect())
    }
}
