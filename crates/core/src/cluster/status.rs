//! A cluster's status: what holds now, and why the cluster is not ready if it is not.

use rayward_api::{ClusterState, Condition, GroupStatus, HeadInfo, RayClusterStatus};
use serde_json::Value;

use super::findings::{PROVISIONED, REPLICA_FAILURE, SUSPENDED, SUSPENDING};
use super::head::runs_job;
use super::{Pods, Report, Suspension, head, termination, totals};
use crate::pass::report::READY;
use crate::{Cause, CauseKind, CauseTopic, ClusterConfig, Kind, Milestone, Pass, Prunable, RayPod, Role, Urgency};
use crate::{json, pool, report, text};

pub const HEAD_POD_READY: &str = "HeadPodReady";
const OUTDATED: &str = "PodsOutdated";
const DRAINING: &str = "Draining";
const DEGRADED: &str = "Degraded";

impl Report {
    /// `cluster` is `None` if the spec is invalid. The fields that come from the spec then keep their values.
    pub fn write(mut self, pass: &mut Pass, cluster: Option<ClusterConfig>, all: &Pods) {
        let (pods, stored) = (&all.own, &std::mem::take(&mut self.stored));
        let head = RayPod::head(pods.iter().copied());
        totals::count_workers(&mut self.status, pods);
        self.status.added.worker_groups = cluster.map(|cluster| totals::groups(cluster, all)).unwrap_or_default();
        if let Some(cluster) = cluster {
            totals::sum_spec(&mut self.status, cluster);
            self.locate_head(pass, cluster, head);
        }
        let mut obstacle = self.deletion.clone().or_else(|| self.obstacle(pass, head, pods));
        if cluster.is_none() {
            // Without a spec there is no telling whether pods are missing, so a cluster can only stay ready.
            obstacle = obstacle.or(self.problems.first().filter(|_| !stored.conditions.is_true(READY)).cloned());
            let refusal = stored.conditions.get(REPLICA_FAILURE).filter(|_| self.suspension == Suspension::Active);
            let past = |it: &Condition| Cause::classify(&it.reason, "a pod was refused before the spec became invalid");
            self.replica_failure = self.replica_failure.or(refusal.map(past));
        }
        self.set_state(pass, obstacle.is_none());
        self.set_conditions(pass, head, obstacle.as_ref());
        let mut status = self.status;
        status.added.last_termination = termination::latest(pass, pods, stored.added.last_termination.as_ref());
        status.observed_generation = Some(pass.resource.meta.generation);
        note_progress(pass, stored, &status);
        if stored.is_changed_by(&status) || pass.next_record.is_some() {
            status.last_update_time = Some(pass.now());
            let (urgency, summary) = (urgency(pass, stored, &status), summary(stored, &status));
            report::write(pass, &status, urgency, summary, Vec::new());
        }
    }

    /// Why the cluster is not ready.
    fn obstacle(&self, pass: &mut Pass, head: Option<RayPod>, pods: &[RayPod]) -> Option<Cause> {
        match self.suspension {
            Suspension::Suspended => return Some(Cause::new(CauseKind::ClusterSuspended, "the cluster is suspended")),
            Suspension::Suspending => {
                let waiting =
                    pods.first().map(|pod| format!(", and waits for {} to go", pod.title())).unwrap_or_default();
                return Some(Cause::classify(SUSPENDING, format!("the cluster is being suspended{waiting}")));
            }
            Suspension::Active | Suspension::Resuming => {}
        }
        let short = self.status.added.worker_groups.iter().find(|group| group.ready < group.desired);
        let mut down: Vec<RayPod> = pods.iter().copied().filter(|pod| pod.is_live() && !pod.is_up()).collect();
        if head.is_some_and(|head| head.is_up()) && short.is_none() && down.is_empty() && !self.lacks_head_service {
            return None;
        }
        if let Some(problem) = self.replica_failure.as_ref().or(self.problems.first()) {
            return Some(problem.clone());
        }
        down.extend(pods.iter().filter(|pod| !pod.is_live() && (pod.role == Role::Head || short.is_some())));
        down.sort_by_key(RayPod::telling_order);
        let creating = if self.lacks_head_service { "creating the head Service" } else { "creating pods" };
        let cause = down.first().map_or_else(|| Cause::starting(creating), |pod| pod.explain(pass));
        Some(if head.is_some_and(|head| head.is_up()) { cause } else { with_earlier_head(pass, cause) })
    }

    /// `ready` stays until suspension, as in KubeRay: Kueue frees the cluster's quota on any other state.
    fn set_state(&mut self, pass: &Pass, ready: bool) {
        let state = match self.suspension {
            Suspension::Suspended => ClusterState::Suspended,
            _ if ready => ClusterState::Ready,
            _ => return,
        };
        if std::mem::replace(&mut self.status.state, state) != state {
            self.status.state_transition_times.insert(state.to_string(), pass.now());
        }
    }

    fn set_conditions(&mut self, pass: &mut Pass, head: Option<RayPod>, obstacle: Option<&Cause>) {
        let outdated = outdated(&self.status.added.worker_groups);
        let degraded = self.problems.iter().filter(|_| obstacle.is_none()).chain(&self.advice).find(|cause| {
            // These have conditions of their own.
            !matches!(cause.kind, CauseKind::Paused | CauseKind::InvalidSpec)
        });
        // A refused write has had its event.
        if let Some(cause) = degraded.filter(|cause| cause.kind.row().topic != CauseTopic::Refusal) {
            pass.warn_of(cause);
        }
        let (head_ready, head_cause) = head_readiness(pass, head);
        let conditions = &mut self.status.conditions;
        report::set(pass, conditions, HEAD_POD_READY, head_ready, &head_cause);
        let suspended = self.suspension == Suspension::Suspended;
        let provisioned = !suspended && (obstacle.is_none() || conditions.is_true(PROVISIONED));
        let provisioning = match provisioned {
            true => Cause::plain("AllPodRunningAndReadyFirstTime", "all pods have been ready at once"),
            false => Cause::plain("RayClusterPodsProvisioning", "not all pods have been ready yet"),
        };
        report::set(pass, conditions, PROVISIONED, provisioned, &provisioning);
        report::set(pass, conditions, SUSPENDED, suspended, &Cause::plain(SUSPENDED, ""));
        let suspending = self.suspension == Suspension::Suspending;
        report::set(pass, conditions, SUSPENDING, suspending, &Cause::plain(SUSPENDING, ""));
        let all_ready = Cause::plain("AllPodsReady", "the head and every worker are ready");
        report::set(pass, conditions, READY, obstacle.is_none(), obstacle.unwrap_or(&all_ready));
        report::flag(pass, conditions, REPLICA_FAILURE, self.replica_failure.as_ref());
        report::flag(pass, conditions, DEGRADED, degraded);
        report::flag(pass, conditions, OUTDATED, outdated.as_ref());
        report::flag(pass, conditions, DRAINING, self.draining.as_ref());
        match &self.pool {
            Some((is_full, cause)) => report::set(pass, conditions, pool::FULL, *is_full, cause),
            None => conditions.remove(pool::FULL),
        }
        // It is never empty, so that a status without it shows that the CRD prunes.
        let trouble = self.pool.as_ref().map(|(_, cause)| cause).or(obstacle).or(self.problems.first()).or(degraded);
        let headline = trouble.or(self.draining.as_ref()).or(outdated.as_ref()).unwrap_or(&all_ready);
        self.status.added.message = text::head(&headline.text(), report::MESSAGE_LIMIT);
    }

    fn locate_head(&mut self, pass: &mut Pass, cluster: ClusterConfig, head: Option<RayPod>) {
        let service = pass.get(Kind::Service, &cluster.head_service_name());
        let spec: Value = service.and_then(|service| service.field("spec").ok()).unwrap_or_default();
        let pod_ip = head.and_then(|head| head.ip).map(|ip| ip.to_string()).unwrap_or_default();
        let stored = std::mem::take(&mut self.status.head.pod_name);
        let earlier = runs_job(cluster.meta).then(|| head::departed(pass).map_or(stored, str::to_owned));
        self.status.head = HeadInfo {
            pod_name: head.map(|head| head.name().to_owned()).or(earlier).unwrap_or_default(),
            service_name: service.map(|service| service.meta.name.clone()).unwrap_or_default(),
            service_ip: match json::text(&spec, "/clusterIP") {
                "None" => pod_ip.clone(),
                ip => ip.to_owned(),
            },
            pod_ip,
        };
        let endpoint = |port: &Value| {
            let number = ["nodePort", "targetPort", "port"].into_iter().find_map(|field| port.get(field))?;
            let number = number.as_str().map_or_else(|| number.to_string(), Into::into);
            Some((port.get("name")?.as_str()?.to_owned(), number))
        };
        self.status.endpoints = json::items(&spec, "/ports").iter().filter_map(endpoint).collect();
    }
}

fn note_progress(pass: &mut Pass, stored: &RayClusterStatus, status: &RayClusterStatus) {
    let conditions = &status.conditions;
    let is_fault =
        |reason: &str| ![CauseKind::Starting.reason(), SUSPENDED, CauseKind::Terminating.reason()].contains(&reason);
    if !report::note_blockage(pass, conditions, &[])
        && let Some(ready) = conditions.get(READY).filter(|it| !conditions.is_true(READY) && is_fault(&it.reason))
    {
        pass.note_blocked(&ready.reason);
    }
    if conditions.is_true(PROVISIONED) && !stored.conditions.is_true(PROVISIONED) {
        let resumption = conditions.get(SUSPENDED).filter(|_| status.state_transition_times.contains_key("suspended"));
        let since = resumption.map_or(pass.resource.meta.created, |it| it.last_transition_time);
        pass.note_milestone(Milestone::Ready { since });
    }
}

fn head_readiness(pass: &Pass, head: Option<RayPod>) -> (bool, Cause) {
    let cause = match head {
        Some(head) if head.is_up() => return (true, Cause::plain("HeadPodRunningAndReady", "")),
        Some(head) => {
            let cause = head.disruption.as_deref().or(head.trouble.as_deref()).cloned();
            cause.unwrap_or_else(|| {
                Cause::classify("ContainersNotReady", format!("{} is not ready", head.title())).about(head.name())
            })
        }
        None => Cause::new(CauseKind::HeadPodNotFound, "there is no head pod"),
    };
    (false, with_earlier_head(pass, cause))
}

fn with_earlier_head(pass: &Pass, cause: Cause) -> Cause {
    let Some(end) = termination::of_earlier_head(pass).filter(|end| *cause.object != end.pod) else { return cause };
    cause.reword(|now| format!("{now}; the previous head, {}, ended with {}", end.pod, Cause::from(&end)))
}

fn outdated(groups: &[GroupStatus]) -> Option<Cause> {
    let describe = |group: &GroupStatus| {
        format!("{} in group {} ({})", group.outdated, group.name, group.outdated_fields.join(", "))
    };
    let groups: Vec<String> = groups.iter().filter(|group| group.outdated > 0).map(describe).collect();
    (!groups.is_empty()).then(|| {
        Cause::new(CauseKind::TemplateChanged, format!("pods differ from their template: {}", groups.join("; ")))
    })
}

/// Nobody waits for the steps of a start-up, so those writes may be delayed and merged.
fn urgency(pass: &Pass, stored: &RayClusterStatus, status: &RayClusterStatus) -> Urgency {
    let changed = |kind| stored.conditions.is_true(kind) != status.conditions.is_true(kind);
    let is_starting = status.conditions.get(READY).is_some_and(|ready| ready.reason == CauseKind::Starting.reason());
    let is_resuming = changed(SUSPENDED) || changed(SUSPENDING);
    let marks_head = runs_job(&pass.resource.meta) && stored.head.pod_name != status.head.pod_name;
    if is_starting && !changed(READY) && !is_resuming && !marks_head { Urgency::Soon } else { Urgency::Now }
}

fn summary(stored: &RayClusterStatus, status: &RayClusterStatus) -> Option<String> {
    let ready = status.conditions.get(READY)?;
    let is_news = stored.conditions.get(READY).is_none_or(|before| before.reason != ready.reason);
    // The message may quote a container's last words, or a value that was refused.
    is_news.then(|| ready.reason.clone())
}
