//! A RayJob's past.

use std::rc::Rc;

use rayward_api::{DeletionPolicy, DeploymentStatus, JobStatus, RayJobSpec, validate};
use rayward_core::options::Options;
use rayward_core::{Kind, keys};
use serde_json::Value;

use crate::actors::kubelet::Pod;
use crate::actors::ray::{Driver, Sender};
use crate::api::{Author, Change, ORPHAN_FINALIZER, Stored};
use crate::clock::{self, Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const FINALIZER_PATIENCE: Millis = 20 * SECOND;
/// A request to stop a driver has timed out, and been repeated, by then.
const LAST_TRY: Millis = 5 * SECOND;

pub struct JobHistory {
    /// Its latest state.
    pub object: Rc<Stored>,
    created: Millis,
    pub is_gone: bool,
    /// It is being deleted, or has been, and its children are to stay.
    pub leaves_orphans: bool,
    /// The clusters that its predecessor has left to it, by name.
    pub inherited: Vec<String>,
    /// As created. Scenarios edit none of the limits and policies that promises depend on.
    pub spec: RayJobSpec,
    pub options: Options,
    pub is_valid: bool,
    is_readable: bool,
    /// How often it has been asked to suspend.
    pub suspensions: usize,
    /// How many starts its record had authorised when its previous driver started.
    authorised_at_last_start: u64,
    /// How many of its drivers belong to earlier attempts.
    pub earlier_drivers: usize,
    /// When Ray was last unable to answer about its driver.
    pub ray_troubled_at: Option<Millis>,
    /// It has had the operator's finalizer.
    pub was_held: bool,
    /// A user removed the finalizer, or Ray was still silent when the finalizer had waited for long enough.
    pub left_without_a_chance: bool,
    /// A user's own submitter command has started the driver again, which no promise covers.
    pub was_rerun_by_user: bool,
}

impl JobHistory {
    pub(super) fn new(object: &Rc<Stored>, created: Millis, predecessor: Option<&Self>) -> Self {
        Self {
            object: object.clone(),
            created,
            is_gone: false,
            inherited: Vec::new(),
            leaves_orphans: false,
            spec: predecessor
                .map(|it| it.spec.clone())
                .or_else(|| super::valid_spec(object, |_, _| true))
                .unwrap_or_default(),
            options: super::options(object),
            is_valid: true,
            is_readable: true,
            suspensions: 0,
            authorised_at_last_start: 0,
            earlier_drivers: 0,
            ray_troubled_at: None,
            was_held: false,
            left_without_a_chance: false,
            was_rerun_by_user: false,
        }
    }

    pub(super) fn record(&mut self, world: &World, change: &Change) {
        self.observe(world);
        let (old, new) = (std::mem::replace(&mut self.object, change.object.clone()), &change.object);
        self.is_gone = change.removed;
        self.leaves_orphans |= new.has_finalizer(ORPHAN_FINALIZER);
        self.was_held |= new.has_finalizer(keys::JOB_FINALIZER);
        if super::has_new_spec(change) {
            let gates = &world.operator.config.gates;
            self.is_valid = super::valid_spec(new, |meta, spec| validate::job(meta, spec, gates).is_ok()).is_some();
            self.is_readable = self.is_valid || super::valid_spec::<RayJobSpec>(new, |_, _| true).is_some();
            self.suspensions += usize::from(new.spec()["suspend"].is_true() && !old.spec()["suspend"].is_true());
        }
        let is_retried =
            [&old, new].map(|it| it.status()["jobDeploymentStatus"].text()) == ["Retrying", "Initializing"];
        if is_retried || old.status()["rayClusterName"] != new.status()["rayClusterName"] {
            self.earlier_drivers = world.ray.drivers_of(new.uid).count();
        }
        if let Some(deleted) = new.deleted
            && change.author == Author::Operator
            && (change.removed || !new.has_finalizer(keys::JOB_FINALIZER))
        {
            let is_troubled = self
                .ray_troubled_at
                .is_some_and(|time| world.now <= time.max(world.operator.healthy_from()) + LAST_TRY);
            self.left_without_a_chance |= is_troubled && deleted + FINALIZER_PATIENCE <= world.now;
        }
        let is_unheld = change.removed || (new.deleted.is_some() && !new.has_finalizer(keys::JOB_FINALIZER));
        self.left_without_a_chance |= is_unheld && change.author == Author::User;
    }

    pub(super) fn record_start(&mut self, driver: &Driver) {
        self.was_rerun_by_user |= driver.sender == Sender::UsersCommand && !self.has_unused_start();
        self.authorised_at_last_start = self.stored_record()["starts"].count();
    }

    fn stored_record(&self) -> Value {
        serde_json::from_str(super::record_of(&self.object)).unwrap_or_default()
    }

    /// Whether its record authorises a start that has not been made.
    pub fn has_unused_start(&self) -> bool {
        self.stored_record()["starts"].count() > self.authorised_at_last_start
    }

    /// Whether it has recorded the loss of its driver, and waits to start it again on the same cluster.
    pub fn awaits_restart(&self) -> bool {
        self.phase() == DeploymentStatus::Running && !self.stored_record()["attempt"]["loss"].is_null()
    }

    /// Whether a submitter Job was made for the start that is going on, and has had no failure.
    pub fn needs_submitter(&self, world: &World, submitter: &Stored) -> bool {
        let mut pods = world.pods.values().filter(|pod| pod.object.owner == Some(submitter.uid));
        let record = self.stored_record();
        self.phase() == DeploymentStatus::Running
            && self.object.deleted.is_none()
            && !self.is_gone
            // An adopted one was made for an earlier job.
            && submitter.uid > self.object.uid
            && submitter.label(keys::RESTORE).is_empty()
            && submitter.annotation(keys::START).parse() == Ok(record["starts"].count())
            && record["attempt"]["loss"].is_null()
            && submitter.status()["conditions"].item_with("type", "Failed").is_null()
            && pods.all(Pod::is_viable)
    }

    pub(super) fn observe(&mut self, world: &World) {
        if world.ray.drivers_of(self.object.uid).next_back().is_some_and(|driver| !self.can_ask_about(world, driver)) {
            self.ray_troubled_at = Some(world.now);
        }
    }

    /// Whether a question from the operator about that driver would be answered now.
    pub fn can_ask_about(&self, world: &World, driver: &Driver) -> bool {
        // Only a RayCluster tells how to reach its head.
        self.shared_cluster().is_none_or(|name| world.api.get(Kind::RayCluster, name).is_some())
            && world.now > world.faults.ray.until + 2 * SECOND
            && crate::actors::dashboard::is_open(world, driver.session)
    }

    /// The latest driver of the current attempt, or on a shared cluster an earlier one that has the attempt's ID.
    pub fn driver<'a>(&self, world: &'a World) -> Option<&'a Driver> {
        let has_its_id =
            |driver: &Driver| self.shared_cluster().is_some() && self.object.status()["jobId"] == *driver.id;
        let drivers = world.ray.drivers_of(self.object.uid).enumerate();
        drivers
            .filter(|(at, driver)| *at >= self.earlier_drivers || has_its_id(driver))
            .last()
            .map(|(_, driver)| driver)
    }

    pub fn shared_cluster(&self) -> Option<&str> {
        self.spec.cluster_selector.get(keys::CLUSTER).map(String::as_str)
    }

    /// Its shared cluster, or the ones that it owns.
    pub fn clusters<'a>(&self, world: &'a World) -> impl Iterator<Item = &'a Rc<Stored>> + use<'a> {
        let shared = self.shared_cluster().and_then(|name| world.api.get(Kind::RayCluster, name));
        world.api.children(self.object.uid, Kind::RayCluster).chain(shared)
    }

    /// Whether a pod was made for it, or belongs to a cluster that it has inherited.
    pub fn has(&self, world: &World, pod: &Pod) -> bool {
        // A cache that was behind may not have shown a restored pod.
        let is_known = pod.object.owner.is_some() || world.operator.healthy_from() < self.created;
        let is_inherited = self.inherited.iter().any(|name| name == pod.object.label(keys::CLUSTER));
        pod.job == Some(self.object.uid) || (is_inherited && is_known)
    }

    /// What its status claims.
    pub fn phase(&self) -> DeploymentStatus {
        serde::Deserialize::deserialize(&self.object.status()["jobDeploymentStatus"]).unwrap_or_default()
    }

    pub fn has_ended(&self) -> bool {
        super::has_ended(&self.object)
    }

    pub fn wants_suspension(&self) -> bool {
        let may_suspend = self.spec.shutdown_after_job_finishes || self.shared_cluster().is_some();
        self.is_readable && may_suspend && self.object.spec()["suspend"].is_true()
    }

    /// That many seconds after a time in its status. The API defines deadlines and delays that way.
    pub fn time_after(&self, field: &str, seconds: Option<i32>) -> Option<Millis> {
        Some(clock::parse(self.object.status()[field].as_str()?)? + u64::try_from(seconds?).ok()? * SECOND)
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.time_after("startTime", self.spec.active_deadline_seconds)
    }

    /// The strongest deletion that is due at that time.
    pub fn clean_up_due(&self, world: &World, time: Millis) -> DeletionPolicy {
        let due =
            |(policy, delay)| self.time_after("endTime", Some(delay)).is_some_and(|due| due <= time).then_some(policy);
        let after =
            |has_failed| self.clean_ups(world, has_failed).into_iter().filter_map(due).max().unwrap_or_default();
        match self.phase() {
            DeploymentStatus::Failed => after(true),
            DeploymentStatus::Complete if self.object.status()["jobStatus"] == "SUCCEEDED" => after(false),
            // A job that a user stopped gets what both outcomes would.
            DeploymentStatus::Complete => after(true).min(after(false)),
            _ => DeletionPolicy::DeleteNone,
        }
    }

    /// The deletions that the user asked for after an outcome, with their delays in seconds.
    fn clean_ups(&self, world: &World, has_failed: bool) -> Vec<(DeletionPolicy, i32)> {
        let ttl = self.spec.ttl_seconds_after_finished;
        let mut asked = Vec::new();
        match &self.spec.deletion_strategy {
            _ if self.shared_cluster().is_some() && self.spec.deletion_strategy.is_none() => {}
            Some(strategy) => {
                for rule in &strategy.deletion_rules {
                    let is_on_success = rule.condition.job_status == Some(JobStatus::Succeeded);
                    asked.extend((is_on_success != has_failed).then_some((rule.policy, rule.condition.ttl_seconds)));
                }
                let outcome = if has_failed { &strategy.on_failure } else { &strategy.on_success };
                asked.extend(outcome.as_ref().and_then(|outcome| outcome.policy).map(|policy| (policy, ttl)));
            }
            None if !self.spec.shutdown_after_job_finishes => {}
            None if world.operator.config.delete_finished_jobs => asked.push((DeletionPolicy::DeleteSelf, ttl)),
            None => asked.push((DeletionPolicy::DeleteCluster, ttl)),
        }
        asked.extend(self.options.retention.map(|kept| (DeletionPolicy::DeleteSelf, kept.as_secs() as i32)));
        asked
    }
}
