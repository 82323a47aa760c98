//! A pod as planners handle it, and the words for what is wrong with it.

use std::ops::Deref;

use rayward_api::Termination;

use crate::ray::Host;
use crate::time::Timestamp;
use crate::{Cause, CauseKind, Meta, Object, Phase, Pod, Role, time};

#[derive(Clone, Copy, Debug)]
pub struct RayPod<'a> {
    pub object: &'a Object,
    pod: &'a Pod,
}

impl Deref for RayPod<'_> {
    type Target = Pod;

    fn deref(&self) -> &Pod {
        self.pod
    }
}

impl<'a> RayPod<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        Some(Self { object, pod: object.pod()? })
    }

    pub fn all(objects: impl IntoIterator<Item = &'a Object>) -> Vec<Self> {
        objects.into_iter().filter_map(Self::of).collect()
    }

    /// Which of a cluster's own pods is its head. Of several, a live one wins, then a ready one, then the oldest.
    pub fn head(pods: impl IntoIterator<Item = Self>) -> Option<Self> {
        let heads = pods.into_iter().filter(|pod| pod.role == Role::Head);
        heads.min_by_key(|head| (!head.is_live(), !(head.is_live() && head.ready), head.meta().created))
    }

    pub fn pod(&self) -> &'a Pod {
        self.pod
    }

    pub fn meta(&self) -> &'a Meta {
        &self.object.meta
    }

    pub fn name(&self) -> &'a str {
        &self.object.meta.name
    }

    pub fn is(&self, host: &Host) -> bool {
        match host {
            Host::Pod(name) => self.name() == name,
            Host::Address(address) => self.ips().any(|ip| ip == *address),
        }
    }

    /// Such as "head pod demo-head-x7k2p".
    pub fn title(&self) -> String {
        let role = match self.role {
            Role::Head => "head ",
            Role::Worker => "worker ",
            Role::Other if self.object.kind == crate::Kind::SubmitterPod => "submitter ",
            Role::Other => "",
        };
        format!("{role}pod {}", self.name())
    }

    pub fn is_terminating(&self) -> bool {
        self.meta().deleted.is_some()
    }

    /// Whether KubeRay made it.
    pub fn is_inherited(&self) -> bool {
        self.template_hash.is_none()
    }

    /// Neither dead nor on its way out.
    pub fn is_live(&self) -> bool {
        !self.is_terminating() && !self.is_dead()
    }

    /// Whether it takes no new work, and finishes what it has. On a lost node nothing runs, whatever the status says.
    pub fn is_draining(&self) -> bool {
        let is_lost = [&self.disruption, &self.trouble].into_iter().flatten().any(|it| it.kind == CauseKind::NodeLost);
        (self.draining_since.is_some() || (self.is_live() && self.is_drained_in_place())) && !is_lost
    }

    /// Whether its Ray node is up. A submitter sidecar that has exited makes the pod unready, but not the node.
    pub fn is_up(&self) -> bool {
        let submitter_exited = self.submitter.as_ref().is_some_and(|submitter| submitter.exit.is_some());
        self.is_live() && self.phase == Phase::Running && (self.ready || (submitter_exited && self.main.ready))
    }

    /// How its main container last ended without being asked to. `seen` stands in for a time that is not known.
    pub fn termination(&self, seen: Timestamp) -> Option<Termination> {
        let cause = self.end()?;
        let exit = if self.disruption.is_some() { self.main.exit.as_deref() } else { self.last_exit() };
        Some(Termination {
            pod: self.name().to_owned(),
            reason: cause.reason,
            message: cause.message,
            exit_code: exit.map(|exit| exit.code),
            time: time::whole_seconds(exit.and_then(|exit| exit.time).unwrap_or(seen)),
        })
    }

    /// The cause of its [termination](RayPod::termination), with its last words.
    pub fn end(&self) -> Option<Cause> {
        let cause = match (&self.disruption, self.last_exit()) {
            (Some(disruption), _) => (**disruption).clone(),
            (None, Some(exit)) => {
                Cause::classify(&exit.reason, format!("exit code {}\n{}", exit.code, exit.last_words))
            }
            (None, None) if self.died => {
                self.trouble.as_deref().cloned().unwrap_or_else(|| Cause::new(CauseKind::Ended, ""))
            }
            (None, None) => return None,
        };
        Some(cause.about(self.name()))
    }

    fn last_exit(&self) -> Option<&crate::Exit> {
        let crash = self.main.exit.as_deref().filter(|_| self.died || !self.is_terminating());
        crash.or(self.main.previous_exit.as_deref())
    }

    /// As [`RayPod::explain`], for a caller that reads the pod's latest warning event itself.
    pub fn explain_with(&self, latest_warning: impl FnOnce() -> Option<Cause>) -> Cause {
        let cause = self.disruption.as_deref().or(self.trouble.as_deref()).cloned();
        let cause = cause.or_else(|| self.warning(latest_warning)).unwrap_or_else(|| self.progress());
        let detail = if cause.is_starting() { cause.message.clone() } else { cause.to_string() };
        Cause { message: format!("{}: {detail}", self.title()), ..cause }.about(self.name())
    }

    /// Whether [`RayPod::explain`] may find a cause that only events tell of, such as a missing ConfigMap.
    pub fn awaits_sandbox(&self) -> bool {
        self.phase == Phase::Pending && self.node.is_some() && self.ip.is_none()
    }

    /// Of the pods that are not up, the one that sorts first has the most to tell.
    pub fn telling_order(&self) -> (bool, bool, Role) {
        (self.trouble.is_none() && self.disruption.is_none(), !self.awaits_sandbox(), self.role)
    }

    fn warning(&self, latest: impl FnOnce() -> Option<Cause>) -> Option<Cause> {
        // It has a node now.
        self.awaits_sandbox().then(latest)?.filter(|it| it.reason != "FailedScheduling")
    }

    fn progress(&self) -> Cause {
        let doing = match self.phase {
            _ if self.is_terminating() => return Cause::new(CauseKind::Terminating, "it is being deleted"),
            _ if self.is_dead() => return Cause::new(CauseKind::Ended, "its main container has exited"),
            Phase::Pending if self.gated_with.is_some() => "its RayJob has not let it start",
            Phase::Pending if self.node.is_none() => "waiting to be scheduled",
            Phase::Pending if self.ip.is_none() => "mounting its volumes and pulling its images",
            Phase::Pending => "running its init containers",
            _ => "running, and not ready",
        };
        Cause::starting(doing)
    }
}
