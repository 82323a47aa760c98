//! Which pod runs a node. Each pod gives Ray its name as `RAY_CLOUD_INSTANCE_ID`, which the state API does not list.

use std::collections::BTreeMap;
use std::time::Duration;

use rayward_core::ray::RayError;
use serde::Deserialize;

use crate::exchange::{Head, LISTING};

/// Ray answers from a cache of any age, and only then renews it.
const RENEWAL: Duration = Duration::from_secs(1);
const LONGEST_NAME: usize = 253;

#[derive(Deserialize)]
struct Envelope {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    summary: Vec<Summary>,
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

    async fn summary(self) -> Result<BTreeMap<String, String>, RayError> {
        let nodes = self.get::<Envelope>("/nodes?view=summary", LISTING).await?.data.summary;
        let nodes = nodes.into_iter().map(|node| node.raylet).filter(|it| it.instance_id.len() <= LONGEST_NAME);
        Ok(nodes.map(|it| (it.node_id, it.instance_id)).collect())
    }
}
