//! What only a pass can tell about a pod, because it needs the time or the pod's events.

use std::time::Duration;

use super::{Found, Lookup, Pass};
use crate::time::Timestamp;
use crate::{Cause, Kind, Meta, RayPod};

/// How long after its grace period a pod that is still there is given up. Its node is then taken to be dead.
const GIVE_UP_AFTER: Duration = Duration::from_secs(30);
/// How long a pod may sit on its node without a word before its events are read.
const EVENTS_AFTER: Duration = Duration::from_secs(4);
const EVENTS_EVERY: Duration = Duration::from_secs(4);
/// How long until it is asked whether the pod pulls an image. A pull can take many minutes, and what goes wrong from then on
/// shows in the pod's status.
const PULL_AFTER: Duration = Duration::from_secs(12);
const EVENTS_DURING_PULL: Duration = Duration::from_secs(60);

impl<'a> Pass<'a> {
    /// The heads, workers and clean-up pods that have a cluster's label, whoever owns them.
    pub fn pods_of(&mut self, cluster: &str) -> Vec<RayPod<'a>> {
        RayPod::all(self.children_of(Kind::Pod, Kind::RayCluster, cluster))
    }

    /// Each with the time when it left. See [`Facts::departed`](super::Facts::departed).
    pub fn departed(&self, cluster: &str) -> impl Iterator<Item = (RayPod<'a>, Timestamp)> + use<'a> {
        self.facts.departed(cluster).iter().filter_map(|gone| Some((RayPod::of(&gone.pod)?, gone.time)))
    }

    pub fn head_of(&mut self, cluster: &Meta) -> Option<RayPod<'a>> {
        RayPod::head(self.pods_of(&cluster.name).into_iter().filter(|pod| pod.meta().is_owned_by(cluster)))
    }
}

impl RayPod<'_> {
    /// Whether it has outstayed its grace period by `margin`.
    pub fn is_overdue(&self, pass: &mut Pass, margin: Duration) -> bool {
        self.meta().deleted.is_some_and(|grace_end| pass.elapsed(grace_end, margin))
    }

    pub fn is_given_up(&self, pass: &mut Pass) -> bool {
        self.is_overdue(pass, GIVE_UP_AFTER)
    }

    /// Why it is not up, naming the pod. The reason is `Starting` if nothing is known to be wrong.
    pub fn explain(&self, pass: &mut Pass) -> Cause {
        self.explain_with(|| latest_warning(pass, self.meta()).cloned())
    }
}

/// The latest warning event about an object that has been silent for a few seconds, if events may be read.
pub fn latest_warning<'a>(pass: &mut Pass<'a>, about: &Meta) -> Option<&'a Cause> {
    if !pass.elapsed(about.created, EVENTS_AFTER) {
        return None;
    }
    let pulling = pass.elapsed(about.created, PULL_AFTER).then(|| {
        let every = |found: Option<&Found>| matches!(found, None | Some(Found::Nothing)).then_some(EVENTS_DURING_PULL);
        pass.look_up(&format!("pull {}", about.uid), Lookup::Pulling { uid: about.uid.clone() }, every)
    });
    let pause = if matches!(pulling, Some(Some(Found::Text(_)))) { EVENTS_DURING_PULL } else { EVENTS_EVERY };
    let every = |found: Option<&Found>| (!matches!(found, Some(Found::Forbidden(_)))).then_some(pause);
    match pass.look_up(&format!("events {}", about.uid), Lookup::Warning { uid: about.uid.clone() }, every)? {
        Found::Warning(warning) => Some(warning),
        _ => None,
    }
}
