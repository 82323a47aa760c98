//! Volcano. A job and its cluster share one PodGroup, which the job owns.

use rayward_api::RayClusterSpec;
use serde_json::{Value, json};

use super::gang::Gang;
use super::hooks::{Scheduler, annotate, pass_label, set_scheduler};
use crate::addons::Outcome;
use crate::build::pod::Resources;
use crate::{Cause, CauseKind, Child, ClusterConfig, Kind, Object, OnChange, Options, Pass, Verb, json, keys};

const QUEUE: &str = "volcano.sh/queue-name";
const PRIORITY_CLASS: &str = "ray.io/priority-class-name";
const TOPOLOGY_MODE: &str = "volcano.sh/network-topology-mode";
const HIGHEST_TIER: &str = "volcano.sh/network-topology-highest-tier-allowed";

pub(super) struct Volcano;

impl Scheduler for Volcano {
    fn decorate_pod(&self, cluster: ClusterConfig, group: &str, pod: &mut Value) {
        set_scheduler(pod, "volcano");
        pass_label(cluster, QUEUE, pod, QUEUE);
        pass_label(cluster, PRIORITY_CLASS, pod, PRIORITY_CLASS);
        annotate(pod, "scheduling.k8s.io/group-name", &group_name(cluster));
        annotate(pod, "volcano.sh/task-spec", group);
    }

    fn prepare_cluster(&self, pass: &mut Pass, cluster: ClusterConfig, outcome: &mut Outcome) {
        if cluster.origin() != Kind::RayJob {
            reserve(pass, cluster, &running_gang(cluster), outcome);
        }
    }

    fn prepare_job(&self, pass: &mut Pass, job: ClusterConfig, submitter: Option<&Value>) -> Outcome {
        let mut outcome = Outcome::default();
        // The submitter needs room but is no member: it is made only once the members run.
        let mut gang = Gang::of(job);
        gang.resources.add(&submitter.map(Resources::of).unwrap_or_default(), 1);
        reserve(pass, job, &gang, &mut outcome);
        outcome
    }

    fn release_job(&self, pass: &mut Pass) {
        let cluster = pass.owned(Kind::RayCluster).into_iter().find(|cluster| cluster.meta.deleted.is_none());
        let gang = match cluster.map(|cluster| (&cluster.meta, cluster.field::<RayClusterSpec>("spec"))) {
            None => Gang::default(),
            Some((meta, Ok(spec))) => {
                let (options, _) = Options::read(&pass.config.default_options, &meta.annotations);
                running_gang(ClusterConfig { meta, spec: &spec, config: pass.config, options: &options })
            }
            Some((_, Err(_))) => return,
        };
        for group in pass.owned(Kind::VolcanoPodGroup) {
            resize(pass, group, &gang);
        }
    }
}

fn group_name(cluster: ClusterConfig) -> String {
    let job = cluster.meta.label(keys::ORIGIN_NAME).filter(|_| cluster.origin() == Kind::RayJob);
    format!("ray-{}-pg", job.unwrap_or(&cluster.meta.name))
}

/// A PodGroup holds its share of the queue whether its pods exist or not.
fn running_gang(cluster: ClusterConfig) -> Gang {
    if cluster.spec.suspend || cluster.spec.idle_suspend { Gang::default() } else { Gang::of(cluster) }
}

fn reserve(pass: &mut Pass, cluster: ClusterConfig, gang: &Gang, outcome: &mut Outcome) {
    let object = match pod_group(cluster, gang) {
        Ok(object) => object,
        Err(cause) => return outcome.block(cause),
    };
    let presence = pass.ensure(Child::new(Kind::VolcanoPodGroup, object, OnChange::Keep));
    let Some(group) = outcome.wait_for(&presence) else { return };
    if resize(pass, group, gang) {
        // New pods would be admitted against the old size.
        outcome.hold_pods = true;
        outcome.problems.extend(pass.refused(Verb::Update, group.kind, &group.meta.name));
    }
}

fn pod_group(cluster: ClusterConfig, gang: &Gang) -> Result<Value, Cause> {
    let mut spec = json!({"minMember": gang.members, "minResources": gang.resources});
    let fields: [(&str, &[&str]); 3] =
        [(QUEUE, &["queue"]), (PRIORITY_CLASS, &["priorityClassName"]), (TOPOLOGY_MODE, &["networkTopology", "mode"])];
    for (label, path) in fields {
        if let Some(value) = cluster.meta.label(label).filter(|value| !value.is_empty()) {
            json::set(&mut spec, path, value.into());
        }
    }
    if let Some(tier) = cluster.meta.label(TOPOLOGY_MODE).and(cluster.meta.label(HIGHEST_TIER)) {
        let invalid =
            |_| Cause::new(CauseKind::InvalidLabel, format!("label {HIGHEST_TIER}: {tier:?} is not a whole number"));
        json::set(&mut spec, &["networkTopology", "highestTierAllowed"], tier.parse::<u32>().map_err(invalid)?.into());
    }
    Ok(json!({
        "metadata": {"name": group_name(cluster), "annotations": cluster.inheritable_annotations()},
        "spec": spec,
        "status": {"phase": "Pending"},
    }))
}

/// Changes the size alone, and says whether it had to. The rest is Volcano's to edit, and its older releases lose a
/// status that an update leaves out.
fn resize(pass: &mut Pass, group: &Object, gang: &Gang) -> bool {
    let mut spec = group.spec();
    let mut resources: Resources = serde_json::from_value(spec["minResources"].clone()).unwrap_or_default();
    let mut wanted = gang.resources.clone();
    for amounts in [&mut resources, &mut wanted] {
        amounts.0.retain(|_, amount| !amount.is_zero());
    }
    if spec["minMember"].as_i64().unwrap_or(0) == i64::from(gang.members) && resources == wanted {
        return false;
    }
    json::set(&mut spec, &["minMember"], gang.members.into());
    json::set(&mut spec, &["minResources"], json!(wanted));
    let object = json!({"metadata": {"name": group.meta.name}, "spec": spec, "status": group.status()});
    pass.replace(group, object, "the gang's size has changed").event("PodGroup");
    true
}
