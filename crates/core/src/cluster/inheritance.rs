//! A cluster whose pods KubeRay made.
//!
//! They carry no hash that we can compare, so they are taken to run the spec as we first saw it. What KubeRay had left
//! undone by then waits for an edit of the spec, or for `rayward/adopt: Now`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::member::Member;
use crate::pass::Pass;
use crate::pod::{self, TemplateHash};
use crate::time::Timestamp;
use crate::{Blueprint, Cause, Meta, Role, record};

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
}

impl Inheritance {
    /// Empty for a cluster that has only ever had our own pods.
    pub fn of(cluster: &Meta) -> Self {
        record::read(cluster).unwrap_or_default()
    }

    /// Records the spec when inherited pods are first seen. Returns whether that is under way.
    pub fn take_stock(pass: &mut Pass, cluster: Blueprint, pods: &[Member]) -> bool {
        let newest = pods.iter().filter(|pod| pod.template_hash.is_none()).map(|pod| pod.meta().created).max();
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
        };
        record::write(pass, &inheritance, "its pods were inherited, and count as current");
        true
    }

    /// Whether children that KubeRay made must stay as they are.
    pub fn is_untouched(&self, cluster: Blueprint) -> bool {
        !cluster.options.adopt && self.spec.as_ref().is_some_and(|spec| *spec == pod::recreate_hash(cluster.spec))
    }

    /// Whether a worker's group was removed under KubeRay, which left its pods running.
    pub fn is_left_over(&self, cluster: Blueprint, worker: &Member) -> bool {
        !cluster.options.adopt && worker.template_hash.is_none() && !self.groups.contains_key(&*worker.group)
    }

    /// The parts in which a pod differs from its template.
    pub fn differences(&self, pod: &Member, current: &TemplateHash) -> Vec<&'static str> {
        let assumed = if pod.role == Role::Head { self.head.as_ref() } else { self.groups.get(&*pod.group) };
        let stamp = pod.template_hash.as_deref().or(assumed.map(String::as_str));
        stamp.map(|stamp| current.differences(stamp)).unwrap_or_default()
    }

    /// The hash of the whole spec that a head runs.
    pub fn recreate_hash<'a>(&'a self, head: &Member<'a>) -> Option<&'a str> {
        head.pod().recreate_hash.as_deref().or(self.spec.as_deref())
    }
}

pub fn left_undone(what: &str) -> Cause {
    Cause::new(
        "LeftByKubeRay",
        format!("KubeRay left {what}; the annotation rayward/adopt: Now lets Rayward act on it"),
    )
}
