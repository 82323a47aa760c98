//! A RayService's past.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rayward_core::Kind;
use serde_json::Value;

use crate::actors::kubelet::{Pod, Role};
use crate::actors::policy::Access;
use crate::actors::{endpoints, gateway, serve};
use crate::api::{Change, ORPHAN_FINALIZER, Stored, Uid};
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

/// A healthy operator has stored what it sees by then.
const NOTED_WITHIN: Millis = 3 * SECOND;
/// Of a write that was refused.
const LONGEST_RETRY: Millis = 8 * SECOND;

pub struct ServiceHistory {
    /// Its latest state.
    pub object: Rc<Stored>,
    pub is_gone: bool,
    /// It is being deleted, or has been, and its clusters are to serve on.
    leaves_orphans: bool,
    /// Each image and application that its spec has ever named together.
    pub versions: BTreeSet<(String, String)>,
    /// The clusters that it had while it was suspended, deleted or timed out.
    pub given_up: BTreeSet<Uid>,
    /// When each cluster last ran its application at each capacity, with a pod to take requests.
    pub ready_at: BTreeMap<(Uid, u64), Millis>,
    /// The same, with or without such a pod.
    running_at: BTreeMap<(Uid, u64), Millis>,
    /// The clusters that nothing names or leads to.
    pub retired: BTreeMap<Uid, Retirement>,
}

pub struct Retirement {
    since: Millis,
    /// By when the operator had had the chance to start its timer.
    pub noted: Option<Millis>,
}

pub fn image_of(cluster_spec: &Value) -> &str {
    cluster_spec["headGroupSpec"]["template"]["spec"]["containers"][0]["image"].text()
}

impl ServiceHistory {
    /// It may adopt clusters from the last service of its name, and from any before that.
    pub(super) fn new(object: &Rc<Stored>, predecessor: Option<&Self>) -> Self {
        Self {
            object: object.clone(),
            is_gone: false,
            leaves_orphans: false,
            versions: predecessor.map(|it| it.versions.clone()).unwrap_or_default(),
            given_up: BTreeSet::new(),
            ready_at: BTreeMap::new(),
            running_at: BTreeMap::new(),
            retired: BTreeMap::new(),
        }
    }

    pub fn image(&self) -> &str {
        image_of(&self.object.spec()["rayClusterConfig"])
    }

    /// The application's `import_path`.
    pub fn path(&self) -> &str {
        self.object.spec()["serveConfigV2"].text().split('\'').nth(1).unwrap_or_default()
    }

    pub fn replaces_clusters(&self) -> bool {
        self.object.spec()["upgradeStrategy"]["type"] != "None"
    }

    /// Whether a cluster is one for its present spec.
    pub fn wants(&self, cluster: &Stored) -> bool {
        image_of(cluster.spec()) == self.image() || !self.replaces_clusters()
    }

    pub fn is_incremental(&self) -> bool {
        self.object.spec()["upgradeStrategy"]["type"] == "NewClusterWithIncrementalUpgrade"
    }

    pub fn condition(&self, kind: &str) -> &Value {
        self.object.status()["conditions"].item_with("type", kind)
    }

    pub fn holds(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    pub fn has_timed_out(&self) -> bool {
        self.condition("Ready")["reason"] == "InitializingTimeout"
    }

    /// Whether it is going, or is meant to stop serving.
    pub fn is_stopping(&self) -> bool {
        self.leaves_orphans || self.gives_up_its_clusters()
    }

    pub fn gives_up_its_clusters(&self) -> bool {
        let is_suspended = self.object.spec()["suspend"].is_true() || self.holds("Suspending");
        let is_deleted = (self.is_gone || self.object.deleted.is_some()) && !self.leaves_orphans;
        is_deleted || is_suspended || self.has_timed_out()
    }

    pub fn clusters<'a>(&self, world: &'a World) -> impl Iterator<Item = &'a Rc<Stored>> + use<'a> {
        world.api.children(self.object.uid, Kind::RayCluster).filter(|cluster| cluster.deleted.is_none())
    }

    pub fn active<'a>(&self, world: &'a World) -> Option<&'a Rc<Stored>> {
        self.clusters(world).find(|it| self.object.status()["activeServiceStatus"]["rayClusterName"] == *it.name)
    }

    pub fn pending<'a>(&self, world: &'a World) -> Option<&'a Rc<Stored>> {
        self.clusters(world).find(|it| self.object.status()["pendingServiceStatus"]["rayClusterName"] == *it.name)
    }

    /// The Services that its clients use.
    pub fn fronts<'a>(&self, world: &'a World) -> impl Iterator<Item = &'a Rc<Stored>> + use<'a> {
        self.with_orphans(world, Kind::Service).filter(|service| endpoints::is_for_serve(service))
    }

    /// Its children of one kind, and the orphans that are to become that.
    pub fn with_orphans<'a>(&self, world: &'a World, kind: Kind) -> impl Iterator<Item = &'a Rc<Stored>> + use<'a> {
        let service = self.object.clone();
        world.api.all(kind).filter(move |it| world.lineage.belongs_to(it, &service))
    }

    /// Whether a request is sent to a cluster now, or will be once endpoints and weights are current.
    pub fn leads_to(&self, world: &World, cluster: &Stored) -> bool {
        let is_its = |pod: Uid| world.pods.get(&pod).is_some_and(|pod| pod.object.owner == Some(cluster.uid));
        let mut routes = self.with_orphans(world, Kind::HttpRoute);
        self.fronts(world)
            .any(|front| endpoints::selected(front) == cluster.name || endpoints::listed(world, front.uid).any(is_its))
            || gateway::share(world, &cluster.name) > 0
            || routes.any(|route| gateway::weight(route, &cluster.name) > 0)
    }

    pub(super) fn record(&mut self, change: &Change) {
        (self.object, self.is_gone) = (change.object.clone(), change.removed);
        self.leaves_orphans |= self.object.has_finalizer(ORPHAN_FINALIZER);
        self.versions.insert((self.image().to_owned(), self.path().to_owned()));
    }

    /// After every step and write.
    pub(super) fn follow(&mut self, world: &World) {
        if self.gives_up_its_clusters() {
            self.given_up.extend(self.clusters(world).map(|cluster| cluster.uid));
        }
        for application in world.serve.applications.values().filter(|it| it.status == "RUNNING") {
            self.running_at.insert((application.deployment.cluster, application.running), world.now);
        }
        // Nobody can see that a node is dead before Kubernetes says so. Nor that a worker's readiness is of a probe
        // from just before its application went.
        let serves = |pod: &Pod| pod.lost || pod.role == Role::Worker || serve::is_proxy_healthy(world, pod.object.uid);
        for (key, time) in &self.running_at {
            if self.ready_at.get(key) != Some(time) && endpoints::ready_pods(world, key.0).any(serves) {
                self.ready_at.insert(*key, *time);
            }
        }
    }

    pub(super) fn observe(&mut self, world: &World) {
        let named = [self.active(world), self.pending(world)].map(|cluster| cluster.map(|cluster| cluster.uid));
        let is_backend = |cluster: &Stored| {
            world.api.all(Kind::HttpRoute).any(|route| gateway::backends(route).any(|(name, _)| name == cluster.name))
        };
        let refused_until = match world.admission.refuses_until(&[(Access::UpdateStatus, Kind::RayService)]) {
            0 => 0,
            until => until + LONGEST_RETRY,
        };
        let mut earlier = std::mem::take(&mut self.retired);
        for cluster in self.clusters(world).filter(|cluster| !named.contains(&Some(cluster.uid))) {
            if super::is_tended(&self.object) && !self.leads_to(world, cluster) && !is_backend(cluster) {
                let mut retirement =
                    earlier.remove(&cluster.uid).unwrap_or(Retirement { since: world.now, noted: None });
                let can_write_from = world.operator.healthy_from().max(world.faults.api.until).max(refused_until);
                if world.now > retirement.since.max(can_write_from) + NOTED_WITHIN {
                    retirement.noted.get_or_insert(world.now);
                }
                self.retired.insert(cluster.uid, retirement);
            }
        }
    }
}
