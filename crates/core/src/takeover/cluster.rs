//! A cluster whose pods KubeRay made.
//!
//! They have no hash that we can compare, so we assume that they run the spec as we first saw it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::leftover;
use crate::build::pod::{self, Group, TemplateHash};
use crate::model::template::fingerprint::TemplateFields;
use crate::pass::record;
use crate::{Cause, ClusterConfig, Kind, Meta, Pass, RayPod, Role, Timestamp, keys};

/// The spec at the take-over. It is empty for a cluster that KubeRay never ran. This is a stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct FirstSeen {
    /// When the newest of KubeRay's pods was made. A later one means that KubeRay has run the cluster again.
    newest: Option<Timestamp>,
    /// The whole spec's [`pod::recreate_hash`].
    spec: Option<String>,
    head: Option<String>,
    groups: BTreeMap<String, String>,
    /// The hash of each of the [`parts`].
    parts: BTreeMap<String, String>,
}

pub struct ClusterTakeover {
    first_seen: FirstSeen,
    /// With `rayward/adopt: Now`: by pod, the parts of its template that KubeRay did not apply.
    adopted_edits: BTreeMap<String, Vec<&'static str>>,
}

/// Why the spec has no place for some running pods, where KubeRay keeps them.
#[derive(Clone, Copy)]
pub enum Surplus<'a> {
    Head {
        kept: Option<RayPod<'a>>,
    },
    RemovedGroup,
    /// Their replica has more than `numOfHosts`.
    Hosts,
}

impl ClusterTakeover {
    pub fn of(cluster: &Meta) -> Self {
        Self { first_seen: record::read(cluster).unwrap_or_default(), adopted_edits: BTreeMap::new() }
    }

    /// Records the spec when KubeRay's pods are first seen. Returns whether the pass must wait for that write.
    pub fn record_spec(&self, pass: &mut Pass, cluster: ClusterConfig, pods: &[RayPod]) -> bool {
        if record::needs_moving(cluster.meta) {
            record::write(pass, &self.first_seen, "move its record to its status");
            return true;
        }
        record::drop_annotation(pass);
        let newest = pods.iter().filter(|pod| pod.is_inherited()).map(|pod| pod.meta().created).max();
        if newest <= self.first_seen.newest {
            return false;
        }
        let spec = cluster.spec;
        let groups = spec.worker_group_specs.iter();
        let first_seen = FirstSeen {
            newest,
            spec: Some(pod::recreate_hash(spec)),
            head: Some(TemplateHash::of_head(spec).to_string()),
            groups: groups.map(|it| (it.group_name.clone(), TemplateHash::of_group(spec, it).to_string())).collect(),
            parts: parts(cluster).into_iter().map(|(name, hash, _)| (name.to_owned(), hash)).collect(),
        };
        record::merge(pass, &first_seen, "its pods were inherited, and count as current");
        true
    }

    /// Finds the edits of a template that KubeRay did not apply. Returns those that wait.
    pub fn find_edits(&mut self, cluster: ClusterConfig, pods: &[RayPod]) -> Vec<Cause> {
        let (spec, mut waiting) = (cluster.spec, Vec::new());
        for workers in [None].into_iter().chain(spec.worker_group_specs.iter().map(Some)) {
            let (group, mut wanted) = (workers.map_or(Group::head(spec), Group::workers), None);
            for pod in pods.iter().filter(|pod| pod.role == group.role && *pod.group == *group.name && pod.is_live()) {
                let Some(fingerprint) = &pod.fingerprint else { continue };
                let parts = fingerprint.lacks(wanted.get_or_insert_with(|| TemplateFields::of(group)));
                if parts.is_empty() {
                    continue;
                }
                let now = workers.map_or_else(|| TemplateHash::of_head(spec), |it| TemplateHash::of_group(spec, it));
                if leftover::waits(cluster.options, self.assumed_hash(pod), &now.to_string()) {
                    let what =
                        format!("pods of group {} that differ from its template ({})", group.name, parts.join(", "));
                    waiting.push(leftover::cause(&what));
                } else if cluster.options.adopt {
                    self.adopted_edits.insert(pod.name().to_owned(), parts);
                }
            }
        }
        waiting
    }

    /// Holds back the plan's changes to the Services and other children whose part of the spec has not been edited.
    pub fn hold_children(&self, pass: &mut Pass, cluster: ClusterConfig) -> Option<Cause> {
        self.first_seen.spec.as_ref()?;
        let waits = |name: &str, hash: &str| leftover::waits(cluster.options, self.first_seen.parts.get(name), hash);
        let unedited = parts(cluster).into_iter().filter(|(name, hash, _)| waits(name, hash));
        leftover::hold_back(pass, &Vec::from_iter(unedited.flat_map(|(_, _, kinds)| kinds).copied()))
    }

    /// What to report in place of deleting these pods, if that waits.
    pub fn hold_deletion(&self, cluster: ClusterConfig, pods: &[RayPod], surplus: Surplus) -> Option<Cause> {
        let is_kuberays = pods.iter().all(|pod| pod.is_inherited() && pod.is_live());
        let pod = pods.first().filter(|_| is_kuberays && !cluster.options.adopt)?;
        let group = &*pod.group;
        let (waits, what) = match surplus {
            Surplus::Head { kept } => (kept?.is_inherited(), format!("a second head, pod {}", pod.name())),
            Surplus::RemovedGroup => (
                !self.first_seen.groups.contains_key(group),
                format!("the pods of group {group}, which is not in the spec"),
            ),
            Surplus::Hosts => (
                leftover::waits(cluster.options, self.first_seen.spec.as_ref(), &pod::recreate_hash(cluster.spec)),
                format!("replicas of group {group} with more hosts than numOfHosts"),
            ),
        };
        waits.then(|| leftover::cause(&what))
    }

    /// The parts in which any pod differs from its template, leaving out the edits that wait.
    pub fn differences(&self, pod: &RayPod, current: &TemplateHash) -> Vec<&'static str> {
        let stamp = pod.template_hash.as_deref().or(self.assumed_hash(pod));
        let mut parts = stamp.map(|stamp| current.differences(stamp)).unwrap_or_default();
        let adopted = self.adopted_edits.get(pod.name()).into_iter().flatten();
        parts.extend(Vec::from_iter(adopted.filter(|part| !parts.contains(part)).copied()));
        parts
    }

    /// The same for a head and the whole spec, whose [`pod::recreate_hash`] is `wanted`.
    pub fn is_outdated(&self, head: &RayPod, wanted: &str) -> bool {
        let runs = head.recreate_hash.as_deref().or(self.first_seen.spec.as_deref());
        runs.is_some_and(|runs| runs != wanted) || self.adopted_edits.contains_key(head.name())
    }

    fn assumed_hash(&self, pod: &RayPod) -> Option<&str> {
        let FirstSeen { head, groups, .. } = &self.first_seen;
        if pod.role == Role::Head { head.as_deref() } else { groups.get(&*pod.group).map(String::as_str) }
    }
}

/// The parts of a spec that children other than pods come from: a stored name, a hash, and the kinds of those children.
fn parts(cluster: ClusterConfig) -> [(&'static str, String, &'static [Kind]); 3] {
    let (spec, head) = (cluster.spec, &cluster.spec.head_group_spec);
    let services = json!({
        "type": head.service_type,
        "service": head.head_service,
        "annotations": spec.head_service_annotations,
        "ports": pod::ray_container(&head.template)["ports"],
        "serve": cluster.meta.annotation(keys::ENABLE_SERVE_SERVICE),
    });
    let ingress = json!({
        "enabled": head.enable_ingress,
        "ingress": head.ingress_options,
        "annotations": cluster.inheritable_annotations(),
        "services": services,
    });
    let access = json!([spec.enable_in_tree_autoscaling, head.template["spec"]["serviceAccountName"]]);
    [
        ("services", pod::canonical_hash(&services), &[Kind::Service]),
        ("ingress", pod::canonical_hash(&ingress), &[Kind::Ingress, Kind::Route]),
        ("access", pod::canonical_hash(&access), &[Kind::Role, Kind::RoleBinding]),
    ]
}
