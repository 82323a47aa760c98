//! What the checkers remember of each resource's past. Specs are judged by the product's own validation.

mod cluster;
mod job;
mod service;
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rayward_api::validate::Metadata;
use rayward_core::options::Options;
use rayward_core::{Kind, keys};
use serde::de::DeserializeOwned;

pub use self::cluster::{ClusterHistory, wanted_pods};
pub use self::job::JobHistory;
pub use self::service::{ServiceHistory, image_of};
pub use self::workers::{PodHistory, is_up};
use crate::actors::ray::Driver;
use crate::api::{Author, Change, Stored, Uid};
use crate::clock::{self, Millis};
use crate::json::Json;
use crate::world::World;

#[derive(Default)]
pub struct Ledger {
    /// Also those that are gone.
    pub jobs: BTreeMap<Uid, JobHistory>,
    pub clusters: BTreeMap<Uid, ClusterHistory>,
    pub services: BTreeMap<Uid, ServiceHistory>,
    /// By cluster.
    pub pods: BTreeMap<Uid, PodHistory>,
    pub made_by_users: BTreeSet<Uid>,
    /// The batch Jobs whose create landed after their owner had gone.
    pub posthumous: BTreeSet<Uid>,
    /// The resource for which KubeRay has left something that is still to wait.
    pub waiting: Option<Uid>,
    /// By RayCronJob.
    pub scheduled: BTreeMap<Uid, Vec<ScheduledJob>>,
}

pub struct ScheduledJob {
    pub uid: Uid,
    pub tick: Millis,
    /// When it was created, unless that write may have been held up, or it was adopted.
    pub created: Option<Millis>,
}

impl Ledger {
    pub fn record(&mut self, world: &World, change: &Change) {
        let object = &change.object;
        let predecessor = world.lineage.predecessor(object.uid).map(|it| it.uid);
        let was_users = predecessor.is_some_and(|it| self.made_by_users.contains(&it));
        if change.old.is_none() && (change.author == Author::User || was_users) {
            self.made_by_users.insert(object.uid);
        }
        match object.kind {
            Kind::RayJob => {
                if change.old.is_none() {
                    let mut history = JobHistory::new(object, world.now, predecessor.map(|it| &self.jobs[&it]));
                    history.inherited = self.inheritance(world, object);
                    self.jobs.insert(object.uid, history);
                }
                self.jobs.entry(object.uid).and_modify(|job| job.record(world, change));
            }
            Kind::RayCluster => {
                if change.old.is_none() {
                    let mut orphans = world.api.all(Kind::Pod).filter(|pod| world.lineage.belongs_to(pod, object));
                    let predecessor = predecessor.or_else(|| world.lineage.last_owner(orphans.next()?));
                    let history = ClusterHistory::new(object, world.now, predecessor.map(|it| &self.clusters[&it]));
                    self.clusters.insert(object.uid, history);
                }
                self.clusters.entry(object.uid).and_modify(|cluster| cluster.record(world, change));
                // An adoption by an earlier job of that name may land late. The cluster then goes with that job.
                for job in self.jobs.values_mut().filter(|job| object.owner.is_some_and(|it| it < job.object.uid)) {
                    job.inherited.retain(|name| *name != object.name);
                }
            }
            Kind::RayService => {
                if change.old.is_none() {
                    let history =
                        ServiceHistory::new(object, self.services.values().rfind(|it| it.object.name == object.name));
                    self.services.insert(object.uid, history);
                }
                self.services.entry(object.uid).and_modify(|service| service.record(change));
            }
            Kind::Pod => {
                let heir = world.lineage.heir(&world.api, object).map(|heir| heir.uid);
                heir.or(world.lineage.last_owner(object))
                    .and_then(|it| self.clusters.get_mut(&it))
                    .into_iter()
                    .for_each(|it| it.record_pod(world, change));
            }
            Kind::Job if change.old.is_none() && object.owner.is_some_and(|it| world.api.find(it).is_none()) => {
                self.posthumous.insert(object.uid);
            }
            _ => {}
        }
        let cluster = if object.kind == Kind::Pod { object.owner } else { Some(object.uid) };
        if let Some(cluster) = cluster.filter(|cluster| self.clusters.contains_key(cluster)) {
            self.pods.entry(cluster).or_default().record(world, change);
        }
        if let Some((cron, tick)) = tick_of(object).filter(|_| change.old.as_ref().is_none_or(|it| it.owner.is_none()))
        {
            let created = Some(world.now).filter(|now| change.old.is_none() && *now > world.operator.healthy_from());
            self.scheduled.entry(cron).or_default().push(ScheduledJob { uid: object.uid, tick, created });
        }
    }

    /// The names of the clusters that a new job finds there, of those that the operator can know of.
    fn inheritance(&self, world: &World, job: &Stored) -> Vec<String> {
        let is_known = |cluster: &Stored| {
            let seen = self.clusters[&cluster.uid].created + world.faults.longest_lag(world.now);
            world.now > seen.max(world.operator.healthy_from()) || job.annotation(keys::RECORD).contains(&cluster.name)
        };
        let orphans =
            world.api.all(Kind::RayCluster).filter(|it| it.deleted.is_none() && world.lineage.belongs_to(it, job));
        orphans.filter(|cluster| is_known(cluster)).map(|cluster| cluster.name.clone()).collect()
    }

    pub fn record_start(&mut self, driver: &Driver) {
        self.jobs.entry(driver.job).and_modify(|job| job.record_start(driver));
    }

    /// Notes what no write shows.
    pub fn observe(&mut self, world: &World) {
        self.waiting = world.inheritance.waiting;
        self.jobs.values_mut().for_each(|job| job.observe(world));
        self.clusters.values_mut().for_each(|cluster| cluster.observe(world));
        self.services.values_mut().for_each(|service| service.observe(world));
    }

    /// Notes what may last for one step only.
    pub fn follow(&mut self, world: &World) {
        self.services.values_mut().for_each(|service| service.follow(world));
    }

    pub fn tended_services(&self) -> impl Iterator<Item = &ServiceHistory> {
        self.services.values().filter(|service| !service.is_gone && is_tended(&service.object))
    }

    /// The jobs that the operator is to act on now.
    pub fn tended_jobs(&self) -> impl Iterator<Item = &JobHistory> {
        self.jobs.values().filter(|job| !job.is_gone && is_tended(&job.object) && self.waiting != Some(job.object.uid))
    }

    pub fn tended_clusters(&self) -> impl Iterator<Item = &ClusterHistory> {
        self.clusters.values().filter(|cluster| !cluster.is_gone && is_tended(&cluster.object))
    }
}

/// The RayCronJob and the tick, if this is a scheduled job.
pub fn tick_of(object: &Stored) -> Option<(Uid, Millis)> {
    let job = Some(object).filter(|it| it.kind == Kind::RayJob)?;
    job.owner.zip(clock::parse(job.annotation("ray.io/cronjob-scheduled-timestamp")))
}

pub fn has_ended(job: &Stored) -> bool {
    matches!(job.status()["jobDeploymentStatus"].text(), "Complete" | "Failed")
}

/// The text of what the operator has recorded in a resource's status.
pub fn record_of(resource: &Stored) -> &str {
    let status = resource.status();
    let holder = if resource.kind == Kind::RayJob { &status["rayClusterStatus"] } else { status };
    holder["conditions"].item_with("type", keys::RECORD)["message"].text()
}

/// What a resource's status tells a person.
pub fn messages(resource: &Stored) -> impl Iterator<Item = &str> {
    let status = resource.status();
    let parts = if resource.kind == Kind::RayJob { std::slice::from_ref(status) } else { status["conditions"].items() };
    parts.iter().filter(|part| part["type"] != keys::RECORD).map(|part| part["message"].text())
}

pub fn is_managed_elsewhere(resource: &Stored) -> bool {
    resource.spec()["managedBy"].text().starts_with("kueue")
}

pub fn is_tended(resource: &Stored) -> bool {
    !is_managed_elsewhere(resource) && (resource.annotation("rayward/paused") != "true" || resource.deleted.is_some())
}

fn has_new_spec(change: &Change) -> bool {
    let generation = |object: &Rc<Stored>| object.metadata()["generation"].count();
    change.old.as_ref().is_none_or(|old| generation(old) != generation(&change.object))
}

fn strings(resource: &Stored, field: &str) -> BTreeMap<String, String> {
    serde_json::from_value(resource.metadata()[field].clone()).unwrap_or_default()
}

/// The options that the operator gives every resource.
pub fn defaults(world: &World) -> Options {
    Options::read(&world.operator.config.default_options, &BTreeMap::new()).0
}

fn options(resource: &Stored) -> Options {
    Options::read(&BTreeMap::new(), &strings(resource, "annotations")).0
}

/// The spec, if it can be decoded and `is_valid` accepts it.
fn valid_spec<S: DeserializeOwned>(resource: &Stored, is_valid: impl Fn(&Metadata, &S) -> bool) -> Option<S> {
    let (labels, annotations) = (&strings(resource, "labels"), &strings(resource, "annotations"));
    S::deserialize(resource.spec())
        .ok()
        .filter(|spec| is_valid(&Metadata { name: &resource.name, labels, annotations }, spec))
}
