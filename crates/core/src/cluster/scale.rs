//! Brings each worker group to its size.

use std::collections::BTreeSet;
use std::time::Duration;

use rayward_api::{RayClusterStatus, WorkerGroupSpec};
use serde_json::Value;

use super::inheritance::{self, Inheritance};
use super::replica::{Replica, Target};
use super::status::{REPLICA_FAILURE, Report};
use super::{Pods, backoff, launch, roll, victims};
use crate::blueprint::Blueprint;
use crate::member::Member;
use crate::pass::Pass;
use crate::{Role, json, keys, pod, time};

/// A pass makes about this many pods per group, and then lets other resources have their turn.
const CREATES_PER_PASS: usize = 64;
/// Time for the kubelet to report a worker that it has killed. After that the worker holds up nothing.
const REPLACE_AFTER: Duration = Duration::from_secs(5);
/// How long a new replica may lack hosts before that counts as a loss.
const ASSEMBLY_TIME: Duration = Duration::from_secs(60);

pub fn plan(
    pass: &mut Pass,
    cluster: Blueprint,
    stored: &RayClusterStatus,
    pods: &Pods,
    head: Option<Member>,
    may_create: bool,
    report: &mut Report,
) {
    let specs = &cluster.spec.worker_group_specs;
    let is_specified = |pod: &Member| specs.iter().any(|spec| *spec.group_name == *pod.group);
    for pod in pods.with_role(Role::Worker).filter(|pod| !is_specified(pod)) {
        if pods.inherited.is_left_over(cluster, &pod) && !pod.is_dead() {
            report.advise(inheritance::left_undone(&format!(
                "the pods of group {}, which is not in the spec",
                pod.group
            )));
        } else {
            launch::delete(pass, pod, &format!("group {} is no longer in the spec", pod.group), report);
        }
    }
    let listed = listed_workers(pass, cluster, pods);
    // A roll waits while the head is down, or the autoscaler is removing a worker.
    let rolls = roll::is_enabled(cluster, report) && head.is_some_and(|head| head.is_up()) && listed.is_empty();
    for spec in specs {
        let group = Group { cluster, spec, target: Target::of(spec, cluster.config), head, inherited: &pods.inherited };
        let members = pods.with_role(Role::Worker).filter(|pod| *pod.group == *spec.group_name);
        let present: Vec<Member> = members.filter(|pod| !pod.is_overdue(pass, REPLACE_AFTER)).collect();
        let replicas = Replica::gather(present.into_iter(), group.target.hosts);
        let was_refused = launch::is_refused(pass, &spec.group_name) || stored.conditions.is_true(REPLICA_FAILURE);
        let kept: Vec<&Replica> =
            replicas.iter().filter(|replica| group.keep(pass, replica, &listed, was_refused, report)).collect();
        if kept.len() > group.target.replicas && group.picks_victims() {
            victims::remove_surplus(pass, &group, &kept, report);
        } else if may_create {
            group.grow(pass, &replicas, &kept, report);
            if rolls {
                roll::plan(pass, &group, &kept, report);
            }
        }
    }
}

/// The cluster's own workers that are named in any `workersToDelete`.
fn listed_workers<'a>(pass: &mut Pass, cluster: Blueprint, pods: &Pods<'a>) -> BTreeSet<&'a str> {
    let strategies = cluster.spec.worker_group_specs.iter().filter_map(|spec| spec.scale_strategy.as_ref());
    let mut listed = BTreeSet::new();
    let mut strangers = Vec::new();
    for name in strategies.flat_map(|strategy| &strategy.workers_to_delete) {
        match pods.with_role(Role::Worker).find(|pod| pod.name() == name) {
            Some(worker) if worker.is_overdue(pass, REPLACE_AFTER) => {}
            Some(worker) => drop(listed.insert(worker.name())),
            // The autoscaler leaves the names of deleted workers in the list for a while.
            None if was_worker(pass, cluster, name) => {}
            None => strangers.push(name.as_str()),
        }
    }
    if !strangers.is_empty() {
        let note =
            format!("workersToDelete names {}: not a worker of this cluster, so left alone", strangers.join(", "));
        pass.warn("WorkerToDeleteNotOwned", note);
    }
    listed
}

fn was_worker(pass: &mut Pass, cluster: Blueprint, name: &str) -> bool {
    let prefix = |spec: &WorkerGroupSpec| crate::names::worker_pod_prefix(&cluster.meta.name, &spec.group_name);
    cluster.spec.worker_group_specs.iter().any(|spec| name.starts_with(&prefix(spec)))
        && pass.get(crate::Kind::Pod, name).is_none()
}

pub struct Group<'a> {
    pub cluster: Blueprint<'a>,
    pub spec: &'a WorkerGroupSpec,
    pub target: Target,
    pub head: Option<Member<'a>>,
    pub inherited: &'a Inheritance,
}

impl Group<'_> {
    /// Ray's autoscaler names its own victims, because only it can drain them.
    fn picks_victims(&self) -> bool {
        !self.cluster.is_autoscaling() || self.cluster.config.delete_surplus_when_autoscaling || self.spec.suspend
    }

    /// Whether a replica stays. One that does not is deleted whole.
    fn keep(
        &self,
        pass: &mut Pass,
        replica: &Replica,
        listed: &BTreeSet<&str>,
        was_refused: bool,
        report: &mut Report,
    ) -> bool {
        let why = if replica.pods.iter().any(|pod| listed.contains(pod.name())) {
            "workersToDelete asks for it"
        } else if !replica.pods.iter().all(Member::is_live) || self.has_lost_a_host(pass, replica, was_refused) {
            "its replica has lost a host"
        } else if replica.pods.len() > self.target.hosts {
            "numOfHosts has changed"
        } else {
            return true;
        };
        for pod in &replica.pods {
            if pod.is_dead() {
                launch::bury(pass, *pod, report);
            } else {
                launch::delete(pass, *pod, why, report);
            }
        }
        false
    }

    /// A replica whose missing hosts were never made is completed instead.
    fn has_lost_a_host(&self, pass: &mut Pass, replica: &Replica, was_refused: bool) -> bool {
        if replica.pods.len() >= self.target.hosts {
            return false;
        }
        let mut departed = pass.departed(&self.cluster.meta.name).iter().filter_map(|gone| gone.pod.pod());
        replica.name().is_none()
            || departed.any(|gone| gone.replica_name.as_deref() == replica.name())
            || (!was_refused && time::between(replica.created(), pass.now()) > ASSEMBLY_TIME)
    }

    /// Terminating replicas still count and keep their index, so a group never has more pods than its size.
    fn grow(&self, pass: &mut Pass, present: &[Replica], kept: &[&Replica], report: &mut Report) {
        let incomplete: Vec<_> = kept.iter().filter(|replica| replica.pods.len() < self.target.hosts).collect();
        let missing = self.target.replicas.saturating_sub(present.len());
        if missing == 0 && incomplete.is_empty() {
            return;
        }
        let mut template = pod::worker(self.cluster, self.spec);
        if self.head.is_some_and(|head| head.ip.is_some()) {
            pod::skip_head_start(&mut template);
        }
        for replica in &incomplete {
            let hosts = (0..self.target.hosts)
                .filter(|host| replica.pods.iter().all(|pod| pod.host_index != u32::try_from(*host).ok()));
            for host in hosts.take(CREATES_PER_PASS) {
                self.launch(pass, &template, (replica.index().unwrap_or(0), replica.name(), host), 0, report);
            }
        }
        // Under a tight quota, more half-made replicas would only starve each other.
        let room = if incomplete.is_empty() { (CREATES_PER_PASS / self.target.hosts).max(1) } else { 0 };
        let taken: BTreeSet<u32> = present.iter().filter_map(Replica::index).collect();
        let (group, indexed) = (&self.spec.group_name, self.cluster.config.gates.ray_multi_host_indexing);
        let current = pod::TemplateHash::of_group(self.cluster.spec, self.spec);
        let mut made = 0;
        for index in (0..u32::MAX).filter(|index| !taken.contains(index)).take(missing) {
            if made == room {
                break;
            }
            let in_slot = |pod: &crate::Pod| *pod.group == **group && pod.replica_index == indexed.then_some(index);
            let crashes = match backoff::admit(pass, in_slot, &current, report) {
                Some(crashes) => crashes,
                None if indexed => continue,
                // Without indices, the whole group is one slot.
                None => break,
            };
            let name =
                (self.target.hosts > 1).then(|| format!("{group}-{}", pass.name_suffix(&format!("{group}/{index}"))));
            for host in 0..self.target.hosts.min(CREATES_PER_PASS) {
                self.launch(pass, &template, (index, name.as_deref(), host), crashes, report);
            }
            made += 1;
        }
    }

    fn launch(
        &self,
        pass: &mut Pass,
        template: &Value,
        place: (u32, Option<&str>, usize),
        crashes: u32,
        report: &mut Report,
    ) {
        let (index, replica, host) = place;
        let mut pod = template.clone();
        let labels = json::object_at(&mut pod, &["metadata", "labels"]);
        if self.cluster.config.gates.ray_multi_host_indexing {
            labels.insert(keys::REPLICA_INDEX.into(), index.to_string().into());
        }
        if let Some(replica) = replica {
            labels.insert(keys::REPLICA_NAME.into(), replica.into());
            labels.insert(keys::HOST_INDEX.into(), host.to_string().into());
        }
        launch::create(pass, pod, Role::Worker, &format!("{index}/{host}"), crashes, report);
    }
}
