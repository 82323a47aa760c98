//! What an add-on implements, and the helpers that add-ons share.

use std::time::Duration;

use crate::build::pod::PodBuilder;
use crate::pass::HEAD_POD;
use crate::{Cause, Child, ClusterConfig, Found, Kind, Lookup, Object, Pass, Presence, Verb, json};

/// How often to look again for an object that is missing and cannot be watched.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

/// Every hook is called for every cluster, so that a feature can also clean up after it is switched off.
pub(super) trait Addon {
    /// Edits a head or worker pod before its `ray start` command is written.
    fn decorate(&self, _: ClusterConfig, _: &mut PodBuilder) {}

    /// Keeps the feature's children in step with the spec. The objects are the cluster's own pods.
    fn reconcile(&self, _: &mut Pass, _: ClusterConfig, _: &[&Object], _: &mut Outcome) {}

    /// Runs while the cluster is being deleted. The config is `None` if its spec cannot be read. Returns what the
    /// deletion waits for.
    fn finalize(&self, _: &mut Pass, _: Option<ClusterConfig>, _: &[&Object]) -> Option<Cause> {
        None
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// No pod may be created yet. Those that exist stay.
    pub hold_pods: bool,
    pub problems: Vec<Cause>,
}

impl Outcome {
    /// For a child that pods can do without.
    pub(super) fn report(&mut self, presence: &Presence) {
        self.problems.extend(presence.problem());
    }

    /// For a child that must be there, and be the resource's own, before any pod. Returns it once it is.
    pub(super) fn wait_for<'a>(&mut self, presence: &Presence<'a>) -> Option<&'a Object> {
        self.report(presence);
        let Presence::Present(child) = presence else {
            self.hold_pods = true;
            return None;
        };
        Some(child)
    }

    /// The same for a child that may also be anybody's, as long as nothing controls it.
    pub(super) fn wait_unless_provided(&mut self, pass: &mut Pass, child: Child) {
        match ensure_unless_provided(pass, child) {
            Presence::Foreign(provided) if provided.meta.owner.is_none() => {}
            presence => drop(self.wait_for(&presence)),
        }
    }

    pub(super) fn block(&mut self, cause: Cause) {
        self.hold_pods = true;
        self.problems.push(cause);
    }
}

/// Reads an object that is not cached because it lacks our label. No watch would show its deletion, so it is read again
/// for each new head, and while Kubernetes refuses to create the head.
pub(super) fn look_for<'a>(pass: &mut Pass<'a>, kind: Kind, name: &str) -> Option<&'a Found> {
    let topic = format!("{kind:?} {}", pass.head_of(&pass.resource.meta).map_or("", |head| &head.meta().uid));
    let is_refused = pass.refusal(Verb::Create, Kind::Pod, HEAD_POD).is_some();
    let again = |found: Option<&Found>| match found {
        Some(Found::Object(object)) => (is_refused || object.meta.deleted.is_some()).then_some(LOOK_AGAIN),
        Some(Found::Forbidden(_)) => None,
        _ => Some(LOOK_AGAIN),
    };
    pass.look_up(&topic, Lookup::Object { kind, name: name.to_owned() }, again)
}

/// Like [`Pass::ensure`], for a child that somebody else may have provided without our label.
pub(super) fn ensure_unless_provided<'a>(pass: &mut Pass<'a>, child: Child) -> Presence<'a> {
    let name = json::text(&child.object, "/metadata/name");
    if pass.get(child.kind, name).is_none() && pass.require(child.kind).is_ok() {
        match look_for(pass, child.kind, name) {
            None => return Presence::Pending,
            Some(Found::Object(provided)) if provided.meta.deleted.is_some() => return Presence::Pending,
            Some(Found::Object(provided)) if provided.meta.owner.is_none() => return Presence::Foreign(provided),
            Some(_) => {}
        }
    }
    pass.ensure(child)
}
