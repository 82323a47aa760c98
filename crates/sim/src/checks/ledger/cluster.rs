//! A RayCluster's past.

use std::collections::BTreeSet;
use std::rc::Rc;

use rayward_api::validate;
use rayward_core::{Kind, keys};
use serde_json::Value;

use crate::actors::tools::as_go_writes;
use crate::api::{Author, Change, ORPHAN_FINALIZER, Stored};
use crate::clock::Millis;
use crate::json::{self, Json};
use crate::world::World;

const UPDATE_STRATEGY: &str = "rayward/update-strategy";

pub struct ClusterHistory {
    /// Its latest state.
    pub object: Rc<Stored>,
    pub created: Millis,
    pub is_gone: bool,
    /// It is being deleted, or has been, and its pods are to stay.
    pub leaves_orphans: bool,
    pub is_valid: bool,
    /// What has ever given the operator leave to delete healthy pods. Leave never expires, because a cache may lag
    /// for any time.
    pub may_lose_all: bool,
    /// Names of groups, and of single pods.
    pub may_lose: BTreeSet<String>,
    /// Kubernetes has taken one of its pods away.
    pub was_disrupted: bool,
    pub has_lost_a_head: bool,
    /// When Ray first ran in every pod that its spec asks for.
    pub first_whole: Option<Millis>,
}

/// How many pods a worker group's spec asks for.
pub fn wanted_pods(group: &Value) -> usize {
    let replicas = group["replicas"].count().max(group["minReplicas"].count()).min(group["maxReplicas"].count());
    if group["suspend"].is_true() { 0 } else { (replicas * group["numOfHosts"].count()) as usize }
}

/// The meaning of a cluster's spec, leaving out how many workers it has.
fn shape(cluster: &Stored) -> Value {
    let mut spec = as_go_writes(cluster.spec());
    for group in spec.get_mut("workerGroupSpecs").and_then(Value::as_array_mut).into_iter().flatten() {
        for field in ["replicas", "minReplicas", "maxReplicas", "scaleStrategy"] {
            json::take(group, field);
        }
    }
    spec
}

impl ClusterHistory {
    /// What its predecessor had leave to do, and had yet to do, is left to it.
    pub(super) fn new(object: &Rc<Stored>, created: Millis, predecessor: Option<&Self>) -> Self {
        let mut history = Self {
            object: object.clone(),
            created,
            is_gone: false,
            is_valid: true,
            leaves_orphans: false,
            may_lose_all: predecessor.is_some_and(|it| it.may_lose_all),
            may_lose: predecessor.map(|it| it.may_lose.clone()).unwrap_or_default(),
            was_disrupted: false,
            has_lost_a_head: false,
            first_whole: None,
        };
        predecessor.into_iter().for_each(|it| history.compare_groups(&it.object));
        history
    }

    pub fn groups(&self) -> &[Value] {
        self.object.spec()["workerGroupSpecs"].items()
    }

    pub fn is_suspended(&self) -> bool {
        ["suspend", "idleSuspend"].into_iter().any(|field| self.object.spec()[field].is_true())
    }

    pub fn rolls(&self) -> bool {
        self.object.annotation(UPDATE_STRATEGY) == "RollingUpdate"
    }

    pub fn has_head_service(&self, world: &World) -> bool {
        world.api.get(Kind::Service, &format!("{}-head-svc", self.object.name)).is_some()
    }

    /// Its pods in one group that nobody has asked to delete.
    pub fn pods<'a>(&self, world: &'a World, group: &'a str) -> impl Iterator<Item = &'a Rc<Stored>> + use<'a> {
        let pods = world.api.children(self.object.uid, Kind::Pod);
        pods.filter(move |pod| pod.deleted.is_none() && pod.label(keys::GROUP) == group)
    }

    pub(super) fn record(&mut self, world: &World, change: &Change) {
        let old = std::mem::replace(&mut self.object, change.object.clone());
        self.is_gone = change.removed;
        self.leaves_orphans |= self.object.has_finalizer(ORPHAN_FINALIZER);
        if self.rolls()
            && old.annotation(UPDATE_STRATEGY) != self.object.annotation(UPDATE_STRATEGY)
            && old.metadata()["generation"] != 1
        {
            self.may_lose
                .extend(old.spec()["workerGroupSpecs"].items().iter().map(|it| it["groupName"].text().to_owned()));
        }
        if !super::has_new_spec(change) {
            return;
        }
        let gates = &world.operator.config.gates;
        self.is_valid =
            super::valid_spec(&self.object, |meta, spec| validate::cluster(meta, spec, gates).is_ok()).is_some();
        let is_recreated =
            self.object.spec()["upgradeStrategy"]["type"] == "Recreate" && shape(&old) != shape(&self.object);
        let is_deleted = self.object.deleted.is_some() && !self.leaves_orphans;
        self.may_lose_all |= self.is_suspended() || is_deleted || is_recreated;
        self.compare_groups(&old);
    }

    /// Notes the leave that its spec gives, compared with an earlier one.
    fn compare_groups(&mut self, old: &Stored) {
        let object = self.object.clone();
        let groups = &object.spec()["workerGroupSpecs"];
        for before in old.spec()["workerGroupSpecs"].items() {
            let name = before["groupName"].text();
            let group = groups.item_with("groupName", name);
            let is_rolled = self.rolls() && as_go_writes(&group["template"]) != as_go_writes(&before["template"]);
            if wanted_pods(group) < wanted_pods(before) || is_rolled {
                self.may_lose.insert(name.to_owned());
            }
            self.may_lose
                .extend(group["scaleStrategy"]["workersToDelete"].items().iter().map(|it| it.text().to_owned()));
        }
    }

    pub(super) fn observe(&mut self, world: &World) {
        let is_full = |group: &Value| self.pods(world, group["groupName"].text()).count() >= wanted_pods(group);
        if self.first_whole.is_none()
            && world.is_whole(self.object.uid)
            && self.has_head_service(world)
            && self.groups().iter().all(is_full)
        {
            self.first_whole = Some(world.now);
        }
    }

    pub(super) fn record_pod(&mut self, world: &World, change: &Change) {
        let (pod, name) = (&change.object, change.object.label(keys::GROUP));
        let group = self.object.spec()["workerGroupSpecs"].item_with("groupName", name);
        let wanted = if name == keys::HEAD_GROUP { 1 } else { wanted_pods(group) };
        self.was_disrupted |= !pod.status()["conditions"].item_with("type", "DisruptionTarget").is_null();
        let with_orphans = world.api.all(Kind::Pod).filter(|it| world.lineage.belongs_to(it, &self.object));
        let in_group = with_orphans.filter(|it| it.deleted.is_none() && it.label(keys::GROUP) == name);
        let replicas: Vec<&str> = in_group.map(|it| it.label(keys::REPLICA_NAME)).collect();
        // A create that lands after a crash can overfill one replica of a group that is still short.
        let hosts = replicas.iter().filter(|it| !it.is_empty() && **it == pod.label(keys::REPLICA_NAME)).count();
        let is_surplus =
            change.old.is_none() && (replicas.len() > wanted || hosts as u64 > group["numOfHosts"].count().max(1));
        let is_lost = pod.deleted.is_some() || world.pods.get(&pod.uid).is_some_and(|pod| !pod.is_viable());
        self.has_lost_a_head |= is_lost && name == keys::HEAD_GROUP;
        let breaks_replica = group["numOfHosts"].count() > 1 && is_lost && change.author != Author::Operator;
        if is_surplus || breaks_replica {
            self.may_lose.insert(name.to_owned());
        }
    }
}
