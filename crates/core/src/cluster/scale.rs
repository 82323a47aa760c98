//! Brings each worker group to its size.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rayward_api::WorkerGroupSpec;
use serde_json::Value;

use super::findings::REPLICA_FAILURE;
use super::{Group, Pods, Replica, Report, Target, backoff, launch, roll, victims};
use crate::build::pod;
use crate::takeover::Surplus;
use crate::{CauseKind, ClusterConfig, Pass, RayPod, Role, addons, json, keys, text, time};

/// A pass makes about this many pods per group, and then lets other resources have their turn.
const CREATES_PER_PASS: usize = 64;
/// It makes fewer where they would add up to more JSON than this, since each is a whole copy of its template.
const BYTES_PER_PASS: usize = 4 << 20;
/// About what the operator adds to a template.
const ADDED_BYTES_PER_POD: usize = 4 << 10;
/// Time for the kubelet to report a worker that it has killed. After that, it is replaced even if it still exists.
const REPLACE_AFTER: Duration = Duration::from_secs(5);
/// How long a new replica may lack hosts before that counts as a loss.
const ASSEMBLY_TIME: Duration = Duration::from_secs(60);

/// A replica's index, its name if it has several hosts, and the index of the host.
type Place<'a> = (u32, Option<&'a str>, usize);

pub fn plan(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods, may_create: bool, report: &mut Report) {
    let (specs, head) = (&cluster.spec.worker_group_specs, pods.live_head());
    let mut members: BTreeMap<&str, Vec<RayPod>> = specs.iter().map(|spec| (&*spec.group_name, Vec::new())).collect();
    for pod in pods.with_role(Role::Worker) {
        if let Some(group) = members.get_mut(&*pod.group) {
            group.push(pod);
        } else {
            let why = format!("group {} is no longer in the spec", pod.group);
            pods.delete_surplus(pass, cluster, &[pod], (Surplus::RemovedGroup, &why), report);
        }
    }
    let listed = listed_workers(pass, cluster, pods);
    // A roll waits while the head is down, or the autoscaler is removing a worker.
    let rolls = roll::is_enabled(cluster, report) && head.is_some_and(|head| head.is_up()) && listed.is_empty();
    for spec in specs {
        let group = Group { cluster, spec, target: Target::of(spec, cluster.config), head, pods, listed: &listed };
        let members = members.remove(&*spec.group_name).into_iter().flatten();
        let present: Vec<RayPod> = members.filter(|pod| !pod.is_overdue(pass, REPLACE_AFTER)).collect();
        let replicas = Replica::gather(present.into_iter(), group.target.hosts, &listed);
        let was_refused =
            launch::is_refused(pass, &spec.group_name) || report.stored.conditions.is_true(REPLICA_FAILURE);
        let mut kept: Vec<&Replica> =
            replicas.iter().filter(|replica| group.keep(pass, replica, was_refused, report)).collect();
        kept.retain(|replica| !group.is_draining(replica));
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
fn listed_workers<'a>(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods<'a>) -> BTreeSet<&'a str> {
    let strategies = cluster.spec.worker_group_specs.iter().filter_map(|spec| spec.scale_strategy.as_ref());
    let mut names = strategies.flat_map(|strategy| &strategy.workers_to_delete).peekable();
    let (mut listed, mut strangers) = (BTreeSet::new(), Vec::new());
    if names.peek().is_none() {
        return listed;
    }
    let workers: BTreeMap<&str, RayPod> = pods.with_role(Role::Worker).map(|pod| (pod.name(), pod)).collect();
    let prefix = |spec: &WorkerGroupSpec| crate::names::worker_pod_prefix(&cluster.meta.name, &spec.group_name);
    let prefixes: Vec<String> = cluster.spec.worker_group_specs.iter().map(prefix).collect();
    for name in names {
        match workers.get(name.as_str()) {
            Some(worker) if worker.is_overdue(pass, REPLACE_AFTER) => {}
            Some(worker) => drop(listed.insert(worker.name())),
            // The autoscaler leaves the names of deleted workers in the list for a while.
            None if was_worker(pass, &prefixes, name) => {}
            None => strangers.push(name.as_str()),
        }
    }
    if !strangers.is_empty() {
        let names = text::head(&strangers.join(", "), 900);
        let note = format!("workersToDelete names {names}: not a worker of this cluster, so left alone");
        pass.warn(CauseKind::WorkerToDeleteNotOwned, note);
    }
    listed
}

fn was_worker(pass: &mut Pass, prefixes: &[String], name: &str) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix)) && pass.get(crate::Kind::Pod, name).is_none()
}

impl Group<'_> {
    /// Ray's autoscaler names its own victims, because only it can drain them.
    fn picks_victims(&self) -> bool {
        !self.cluster.is_autoscaling() || self.cluster.config.delete_surplus_when_autoscaling || self.spec.suspend
    }

    /// Whether a replica stays. One that does not is deleted whole. An unlabelled one loses only its dead and its listed
    /// hosts, and stays while any host does.
    fn keep(&self, pass: &mut Pass, replica: &Replica, was_refused: bool, report: &mut Report) -> bool {
        let is_listed = |pod: &RayPod| self.listed.contains(pod.name());
        let why = if replica.is_unlabelled || replica.pods.iter().any(is_listed) {
            "workersToDelete asks for it"
        } else if !replica.pods.iter().all(RayPod::is_live) || self.has_lost_a_host(pass, replica, was_refused) {
            "its replica has lost a host"
        } else {
            let surplus = (Surplus::Hosts, "its replica has more pods than numOfHosts");
            return replica.pods.len() <= self.target.hosts
                || !self.pods.delete_surplus(pass, self.cluster, &replica.pods, surplus, report);
        };
        for pod in &replica.pods {
            if pod.is_dead() {
                launch::delete_dead(pass, *pod, report);
            } else if !replica.is_unlabelled || is_listed(pod) {
                launch::delete(pass, *pod, why, report);
            }
        }
        replica.is_unlabelled && replica.pods.iter().any(|pod| pod.is_live() && !is_listed(pod))
    }

    /// A replica whose missing hosts were never made is completed instead.
    fn has_lost_a_host(&self, pass: &mut Pass, replica: &Replica, was_refused: bool) -> bool {
        if replica.pods.len() >= self.target.hosts {
            return false;
        }
        replica.name().is_none()
            || pass.departed(&self.cluster.meta.name).any(|(gone, _)| gone.replica_name.as_deref() == replica.name())
            || (!was_refused && time::between(replica.created(), pass.now()) > ASSEMBLY_TIME)
    }

    /// Terminating replicas still count and keep their index, unless they drain and there is room beside them.
    fn grow(&self, pass: &mut Pass, present: &[Replica], kept: &[&Replica], report: &mut Report) {
        let is_wanted = |replica: &Replica| !replica.is_unlabelled || present.len() <= self.target.replicas;
        let incomplete: Vec<_> = kept.iter().filter(|it| it.pods.len() < self.target.hosts && is_wanted(it)).collect();
        let staying: Vec<&Replica> = present.iter().filter(|replica| !self.is_draining(replica)).collect();
        let due = self.target.replicas.saturating_sub(present.len());
        let allowed = self.most_replicas().saturating_sub(present.len());
        let missing = self.target.replicas.saturating_sub(staying.len()).min(allowed);
        if missing == 0 && incomplete.is_empty() {
            return;
        }
        let creates = self.creates_per_pass(pass);
        let mut template = addons::worker_pod(self.cluster, self.spec);
        // A head from KubeRay or an earlier release has no default token, so its workers get none.
        let secret = self.head.and_then(|head| head.pod().token_secret.as_deref());
        launch::authenticate(pass, self.cluster, pod::Group::workers(self.spec), &mut template, secret);
        if self.head.is_some_and(|head| head.ip.is_some()) {
            pod::skip_head_start(&mut template);
        }
        for replica in &incomplete {
            let hosts = (0..self.target.hosts)
                .filter(|host| replica.pods.iter().all(|pod| pod.host_index != u32::try_from(*host).ok()));
            for host in hosts.take(creates.min(self.target.hosts - replica.pods.len())) {
                let (pod, slot) = self.pod(&template, (replica.index().unwrap_or(0), replica.name(), host));
                launch::create(pass, pod, Role::Worker, &slot, 0, report);
            }
        }
        // Under a tight quota, more half-made replicas would only starve each other.
        let room = if incomplete.is_empty() { (creates / self.target.hosts).max(1) } else { 0 };
        // An early replacement takes over its predecessor's index, so that the indices keep no gap.
        let holds_index = |replica: &&Replica| missing == due || !self.is_draining(replica);
        let taken: BTreeSet<u32> = present.iter().filter(holds_index).filter_map(Replica::index).collect();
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
            for host in 0..self.target.hosts.min(creates) {
                let (pod, slot) = self.pod(&template, (index, name.as_deref(), host));
                match made < due {
                    true => launch::create(pass, pod, Role::Worker, &slot, crashes, report),
                    false => launch::create_early(pass, pod, &slot, crashes, report),
                }
            }
            made += 1;
        }
    }

    fn creates_per_pass(&self, pass: &Pass) -> usize {
        let added = self.cluster.spec.worker_group_specs.len() * ADDED_BYTES_PER_POD;
        let one_pod_of_each_group = pass.resource.raw("spec").map_or(0, str::len) + added;
        (BYTES_PER_PASS / one_pod_of_each_group.max(1)).clamp(1, CREATES_PER_PASS)
    }

    /// The pod for a place, and its slot.
    fn pod(&self, template: &Value, place: Place) -> (Value, String) {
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
        (pod, format!("{index}/{host}"))
    }
}
