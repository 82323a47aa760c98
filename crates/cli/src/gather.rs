//! Reads a resource and what belongs to it, or a whole namespace, into a [`Snapshot`].

use anyhow::{Context, Result, bail};
use rayward_client::escape;
use rayward_core::time::Timestamp;
use rayward_core::{Kind, keys, pool_request};
use rayward_engine::collection;
use serde_json::Value;
use tokio::task::JoinSet;

use crate::snapshot::{Item, Snapshot};
use crate::status::pool::is_pool;
use crate::target::KINDS;
use crate::{ApiError, Client};

/// Beside the heads, whose events are always read.
const PODS_WITH_EVENTS: usize = 8;

/// The resource as it is now, or `None` if it has been deleted.
pub async fn refresh(client: &Client, item: &Item) -> Result<Option<Item>, ApiError> {
    let json = client.get(&Client::path(item.kind(), &client.namespace, item.name())).await?;
    Ok(json.and_then(|json| Item::new(item.kind(), json)).filter(|now| now.meta().uid == item.meta().uid))
}

/// One resource and its descendants. What the user may not read is noted, and left out.
pub async fn family(client: &Client, root: &Item) -> Result<Snapshot, ApiError> {
    let mut reader = Reader { client, namespace: Some(&client.namespace), snapshot: Snapshot::at(Timestamp::now()) };
    reader.snapshot.add(root.clone());
    let mut job = Some(root.clone()).filter(|_| root.kind() == Kind::RayJob);
    match root.kind() {
        Kind::RayCronJob => {
            reader.list(Kind::RayJob, &[], |job| job.meta().is_owned_by(root.meta())).await?;
            job = newest_job(&reader.snapshot, root).cloned();
        }
        Kind::RayService => {
            let selector = format!("{}={},{}=RayService", keys::ORIGIN_NAME, root.name(), keys::ORIGIN_KIND);
            reader.list(Kind::RayCluster, &[("labelSelector", &selector)], |_| true).await?;
        }
        _ if is_pool(root) => {
            let selector = format!("{}={},{}=RayCluster", keys::ORIGIN_NAME, root.name(), keys::ORIGIN_KIND);
            reader.list(Kind::RayCluster, &[("labelSelector", &selector)], |_| true).await?;
            reader
                .list(Kind::RayJob, &[], |job| pool_request(job.meta()).is_some_and(|it| it.pool == root.name()))
                .await?;
        }
        _ => {}
    }
    if let Some(job) = job {
        reader.get(Kind::RayCluster, job.text("/status/rayClusterName")).await?;
        if matches!(job.text("/spec/submissionMode"), "" | "K8sJobMode") {
            reader.get(Kind::Job, job.name()).await?;
            reader
                .list(Kind::SubmitterPod, &[("labelSelector", &format!("job-name={}", job.name()))], |_| true)
                .await?;
        }
    }
    let clusters = reader.snapshot.items().filter(|item| item.kind() == Kind::RayCluster);
    let selectors: Vec<_> = clusters.map(|it| format!("{},{}={}", keys::NODE_TYPE, keys::CLUSTER, it.name())).collect();
    for selector in selectors {
        reader.list(Kind::Pod, &[("labelSelector", &selector)], |_| true).await?;
    }
    Ok(reader.snapshot)
}

pub fn newest_job<'a>(snapshot: &'a Snapshot, cron: &Item) -> Option<&'a Item> {
    snapshot.children(cron, Kind::RayJob).into_iter().max_by_key(|job| job.meta().created)
}

/// The cluster that a resource runs on. For a cron job, that of its newest job.
pub fn cluster_of<'a>(snapshot: &'a Snapshot, root: &'a Item) -> Result<&'a Item> {
    let job = newest_job(snapshot, root).unwrap_or(root);
    let gaps: String = snapshot.gaps.iter().map(|gap| format!("; {gap}")).collect();
    snapshot.cluster_behind(job).with_context(|| format!("{} has no cluster now{gaps}", root.reference()))
}

/// Adds the events that may explain something. A job's head may be gone, and its events not yet.
pub async fn events(client: &Client, snapshot: &mut Snapshot, root: &Item) {
    let is_down = |item: &&Item| item.ray_pod().is_some_and(|pod| pod.is_live() && !pod.is_up());
    let mut down: Vec<_> = snapshot.items().filter(is_down).collect();
    down.sort_by_key(|item| item.ray_pod().map(|pod| pod.telling_order()));
    let parents = snapshot.items().filter(|item| matches!(item.kind(), Kind::RayCluster | Kind::Job));
    let heads = parents.clone().filter_map(|cluster| snapshot.head(cluster));
    let subjects = parents.chain([root]).chain(heads).chain(down.into_iter().take(PODS_WITH_EVENTS));
    let mut names: Vec<_> = subjects.map(Item::name).collect();
    names.extend([root.text("/status/rayClusterName"), root.text("/status/rayClusterStatus/head/podName")]);
    let names: std::collections::BTreeSet<_> = names.into_iter().filter(|name| !name.is_empty()).collect();
    let mut reads = JoinSet::new();
    for name in names {
        let (client, selector) = (client.clone(), format!("involvedObject.name={name}"));
        reads.spawn(async move { client.list(&events_path(&client), &[("fieldSelector", &selector)]).await });
    }
    for read in reads.join_all().await {
        match read {
            Ok(events) => snapshot.events.extend(events),
            Err(error) => note_gap(snapshot, "events", &error),
        }
    }
}

pub fn events_path(client: &Client) -> String {
    format!("/api/v1/namespaces/{}/events", escape(&client.namespace))
}

/// Every Ray resource of a namespace, or of all.
pub async fn resources(client: &Client, namespace: Option<&str>) -> Result<Snapshot> {
    let mut reader = Reader { client, namespace, snapshot: Snapshot::at(Timestamp::now()) };
    let mut refusals = Vec::new();
    for kind in KINDS {
        refusals.extend(reader.list(kind, &[], |_| true).await?);
    }
    if refusals.len() == KINDS.len() {
        match refusals.into_iter().find(|refusal| refusal.code == Some(403)) {
            Some(refusal) => return Err(refusal.into()),
            None => bail!("this cluster has no ray.io resource types: install Rayward, or check --context"),
        }
    }
    Ok(reader.snapshot)
}

/// The same, with their pods.
pub async fn everything(client: &Client, namespace: Option<&str>) -> Result<Snapshot> {
    let mut reader = Reader { client, namespace, snapshot: resources(client, namespace).await? };
    for kind in [Kind::Pod, Kind::SubmitterPod, Kind::Job] {
        reader.list(kind, &[("labelSelector", kind.selector().unwrap_or_default())], |_| true).await?;
    }
    Ok(reader.snapshot)
}

struct Reader<'a> {
    client: &'a Client,
    namespace: Option<&'a str>,
    snapshot: Snapshot,
}

impl Reader<'_> {
    async fn get(&mut self, kind: Kind, name: &str) -> Result<(), ApiError> {
        if name.is_empty() {
            return Ok(());
        }
        match self.client.get(&Client::path(kind, &self.client.namespace, name)).await {
            Ok(json) => json.and_then(|json| Item::new(kind, json)).into_iter().for_each(|it| self.snapshot.add(it)),
            Err(error) if error.code == Some(403) => note_gap(&mut self.snapshot, kind.api().plural, &error),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Returns the refusal if the kind is forbidden or not installed.
    async fn list(
        &mut self,
        kind: Kind,
        query: &[(&str, &str)],
        is_wanted: impl Fn(&Item) -> bool,
    ) -> Result<Option<ApiError>, ApiError> {
        // A table may cover tens of thousands of pods, and needs only the operator's small record of each.
        let is_slim = !kind.is_resource() && query.iter().any(|(_, selector)| Some(*selector) == kind.selector());
        let add = |json| {
            if let Some(item) = Item::new(kind, json).filter(&is_wanted) {
                self.snapshot.add(if is_slim { Item { json: Value::Null, ..item } } else { item });
            }
        };
        match self.client.visit(&collection(kind, self.namespace), query, add).await {
            Ok(()) => Ok(None),
            Err(error) if error.code == Some(404) => Ok(Some(error)),
            Err(error) if error.code == Some(403) => {
                note_gap(&mut self.snapshot, kind.api().plural, &error);
                Ok(Some(error))
            }
            Err(error) => Err(error),
        }
    }
}

fn note_gap(snapshot: &mut Snapshot, plural: &'static str, error: &ApiError) {
    let gap = match error.code {
        Some(403) => format!("you may not read {plural}"),
        _ => format!("{plural} cannot be read: {error}"),
    };
    if !snapshot.gaps.contains(&gap) {
        snapshot.gaps.push(gap);
        snapshot.unread.push(plural);
    }
}
