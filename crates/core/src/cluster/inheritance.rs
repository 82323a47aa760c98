//! A cluster whose pods KubeRay made.
//!
//! They carry no hash that we can compare, so they are taken to run the spec as we first saw it. What KubeRay had left
//! undone by then is reported, and waits for an edit of that part of the spec, or for `rayward/adopt: Now`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::findings::Report;
use crate::RayPod;
use crate::build::ClusterConfig;
use crate::build::pod;
use crate::build::pod::{Group, TemplateHash};
use crate::model::template::fingerprint::TemplateFields;
use crate::pass::Pass;
use crate::pass::record;
use crate::takeover::leftover;
use crate::time::Timestamp;
use crate::{Kind, Meta, Role, keys};

/// The cluster's [record](record). This is a stored format.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inheritance {
    /// When the newest of those pods was made. A later one means that KubeRay has run the cluster again.
    newest: Option<Timestamp>,
    /// The whole spec's [`pod::recreate_hash`].
    spec: Option<String>,
    head: Option<String>,
    groups: BTreeMap<String, String>,
    /// The hash of each of the [`parts`]. An older record has only `spec`.
    parts: BTreeMap<String, String>,
    /// For each of those pods that does not follow its template, the parts in which it does not.
    #[serde(skip)]
    behind: BTreeMap<String, Vec<&'static str>>,
    #[serde(skip)]
    is_adopted: bool,
}

impl Inheritance {
    /// Empty for a cluster that has only ever had our own pods.
    pub fn of(cluster: &Meta) -> Self {
        record::read(cluster).unwrap_or_default()
    }

    /// Records the spec when inherited pods are first seen. Returns whether that is under way.
    pub fn take_stock(pass: &mut Pass, cluster: ClusterConfig, pods: &[RayPod]) -> bool {
        let newest = pods.iter().filter(|pod| pod.is_inherited()).map(|pod| pod.meta().created).max();
        if record::needs_moving(cluster.meta) {
            record::write(pass, &Self::of(cluster.meta), "move its record to its status");
            return true;
        }
        record::drop_annotation(pass);
        if newest <= Self::of(cluster.meta).newest {
            return false;
        }
        let spec = cluster.spec;
        let groups = spec.worker_group_specs.iter();
        let inheritance = Self {
            newest,
            spec: Some(pod::recreate_hash(spec)),
            head: Some(TemplateHash::of_head(spec).to_string()),
            groups: groups.map(|it| (it.group_name.clone(), TemplateHash::of_group(spec, it).to_string())).collect(),
            parts: parts(cluster).into_iter().map(|(name, hash, _)| (name.to_owned(), hash)).collect(),
            ..Self::default()
        };
        record::merge(pass, &inheritance, "its pods were inherited, and count as current");
        true
    }

    /// Finds the edits of a template that KubeRay ignored, or that came after it had stopped.
    pub fn survey(&mut self, cluster: ClusterConfig, pods: &[RayPod], report: &mut Report) {
        self.is_adopted = cluster.options.adopt;
        if self.parts.is_empty() {
            // An earlier Rayward took these pods as current, and its upgrade must not replace them.
            return;
        }
        let spec = cluster.spec;
        for group in [Group::head(spec)].into_iter().chain(spec.worker_group_specs.iter().map(Group::workers)) {
            let mut wanted = None;
            for pod in pods.iter().filter(|pod| pod.role == group.role && *pod.group == *group.name && pod.is_live()) {
                let Some(fingerprint) = &pod.fingerprint else { continue };
                let parts = fingerprint.lacks(wanted.get_or_insert_with(|| TemplateFields::of(group)));
                if parts.is_empty() {
                    continue;
                }
                if !self.is_adopted && self.is_template_untouched(cluster, pod) {
                    let what =
                        format!("pods of group {} that differ from its template ({})", group.name, parts.join(", "));
                    report.advise(leftover::cause(&what));
                }
                self.behind.insert(pod.name().to_owned(), parts);
            }
        }
    }

    fn is_template_untouched(&self, cluster: ClusterConfig, pod: &RayPod) -> bool {
        let spec = cluster.spec;
        let workers = spec.worker_group_specs.iter().find(|it| pod.role != Role::Head && *it.group_name == *pod.group);
        let current = workers.map_or_else(|| TemplateHash::of_head(spec), |it| TemplateHash::of_group(spec, it));
        self.assumed(pod).is_some_and(|assumed| current.differences(assumed).is_empty())
    }

    /// The kinds of children that must stay as KubeRay made them.
    pub fn spared_kinds(&self, cluster: ClusterConfig) -> Vec<Kind> {
        let Some(whole) = self.spec.as_ref().filter(|_| !cluster.options.adopt) else { return Vec::new() };
        let is_untouched = |name: &str, hash: &String| match self.parts.get(name) {
            Some(first_seen) => first_seen == hash,
            None => *whole == pod::recreate_hash(cluster.spec),
        };
        let untouched = parts(cluster).into_iter().filter(|(name, hash, _)| is_untouched(name, hash));
        untouched.flat_map(|(_, _, kinds)| kinds).copied().collect()
    }

    /// Whether a pod stays although Rayward would have removed it, and KubeRay did not.
    pub fn spares(&self, pod: &RayPod) -> bool {
        !self.is_adopted && pod.is_inherited() && pod.is_live()
    }

    /// Whether a worker's group was removed under KubeRay, which left its pods running.
    pub fn is_left_over(&self, worker: &RayPod) -> bool {
        self.spares(worker) && !self.groups.contains_key(&*worker.group)
    }

    /// Whether the spec, its size aside, is as it was at the take-over.
    pub fn is_untouched(&self, cluster: ClusterConfig) -> bool {
        self.spec.as_ref().is_some_and(|spec| *spec == pod::recreate_hash(cluster.spec))
    }

    /// The parts in which a pod differs from its template. An edit from before the take-over counts once it is adopted.
    pub fn differences(&self, pod: &RayPod, current: &TemplateHash) -> Vec<&'static str> {
        let stamp = pod.template_hash.as_deref().or(self.assumed(pod));
        let mut parts = stamp.map(|stamp| current.differences(stamp)).unwrap_or_default();
        let earlier: Vec<_> = self.adopted_edits(pod).iter().filter(|part| !parts.contains(part)).copied().collect();
        parts.extend(earlier);
        parts
    }

    /// Whether a head does not run the spec whose [`pod::recreate_hash`] is `wanted`.
    pub fn is_outdated(&self, head: &RayPod, wanted: &str) -> bool {
        let runs = head.recreate_hash.as_deref().or(self.spec.as_deref());
        runs.is_some_and(|runs| runs != wanted) || !self.adopted_edits(head).is_empty()
    }

    fn adopted_edits(&self, pod: &RayPod) -> &[&'static str] {
        self.behind.get(pod.name()).filter(|_| self.is_adopted).map_or(&[], Vec::as_slice)
    }

    fn assumed(&self, pod: &RayPod) -> Option<&str> {
        if pod.role == Role::Head { self.head.as_deref() } else { self.groups.get(&*pod.group).map(String::as_str) }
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
