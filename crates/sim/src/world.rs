//! Everything that is true in one run, and the order in which things happen.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use crate::actors::archive::Archive;
use crate::actors::job_controller::JobController;
use crate::actors::kubelet::nodes::Nodes;
use crate::actors::kubelet::{Pod, Role};
use crate::actors::kuberay::Inheritance;
use crate::actors::policy::Admission;
use crate::actors::ray::Ray;
use crate::actors::serve::Serve;
use crate::actors::{endpoints, garbage_collector, gateway, job_controller, kubelet, user};
use crate::api::{Author, Change, Server, Stored, Uid};
use crate::clock::Millis;
use crate::coverage::{Coverage, Rare};
use crate::faults::Faults;
use crate::lineage::Lineage;
use crate::operator::{self, Operator, Planner};
use crate::scenario::{Scenario, Step, When};
use crate::trace::{Trace, note};

type Happening = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub now: Millis,
    pub rng: fastrand::Rng,
    pub api: Server,
    pub operator: Operator,
    pub faults: Faults,
    pub admission: Admission,
    pub lineage: Lineage,
    pub inheritance: Inheritance,
    /// The pods that exist or still run, as they truly are. Their statuses follow with a delay.
    pub pods: BTreeMap<Uid, Pod>,
    pub nodes: Nodes,
    pub job_controller: JobController,
    pub ray: Ray,
    pub archive: Archive,
    /// See [`Scenario::ray_is_secure`].
    pub ray_is_secure: bool,
    pub serve: Serve,
    /// The version of each HTTPRoute that requests follow.
    pub routes: BTreeMap<Uid, Rc<Stored>>,
    pub trace: Trace,
    pub coverage: Coverage,
    /// The steps that wait for something other than a time.
    cues: Vec<(When, Step)>,
    agenda: BTreeMap<(Millis, u64), Happening>,
    scheduled: u64,
    writes: u32,
}

impl World {
    pub fn new(scenario: &Scenario, seed: u64, planner: Planner, tracing: bool) -> Self {
        let mut world = Self {
            now: 0,
            rng: fastrand::Rng::with_seed(!seed),
            api: Server::new(scenario.install),
            operator: Operator::new(scenario.config.clone(), planner, tracing),
            faults: Faults::default(),
            admission: Admission::default(),
            lineage: Lineage::default(),
            inheritance: Inheritance::default(),
            pods: BTreeMap::new(),
            nodes: Nodes::default(),
            job_controller: JobController::default(),
            ray: Ray::default(),
            archive: Archive::default(),
            ray_is_secure: scenario.ray_is_secure,
            serve: Serve::default(),
            routes: BTreeMap::new(),
            trace: Trace::new(tracing),
            coverage: Coverage::default(),
            cues: Vec::new(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            writes: 0,
        };
        world.api.has_mesh = scenario.has_mesh;
        world.after(0, operator::start);
        for (when, step) in scenario.script.iter().cloned() {
            match when {
                When::At(time) => world.after(time, |world| step.perform(world)),
                _ => world.cues.push((when, step)),
            }
        }
        world
    }

    pub fn after(&mut self, delay: Millis, happening: impl FnOnce(&mut World) + 'static) {
        self.scheduled += 1;
        self.agenda.insert((self.now + delay, self.scheduled), Box::new(happening));
    }

    pub fn within(&mut self, delays: RangeInclusive<Millis>, happening: impl FnOnce(&mut World) + 'static) {
        let delay = self.rng.u64(delays);
        self.after(delay, happening);
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn reach(&mut self, situation: Rare) {
        self.coverage.add(situation);
    }

    /// Whether a cluster has a head, and Ray runs in every pod that it has.
    pub fn is_whole(&self, cluster: Uid) -> bool {
        let pods = || self.pods.values().filter(|pod| pod.object.owner == Some(cluster));
        let is_up = |pod: &Pod| pod.is_serving() && !pod.lacks_proxy() && pod.object.deleted.is_none();
        pods().any(|pod| pod.role == Role::Head) && pods().all(is_up)
    }

    /// Whether a resource's planner asks for a write that a policy refuses now.
    pub fn is_refused(&self, resource: Uid) -> bool {
        self.admission.in_force(self.now).is_some_and(|policy| self.operator.plans(resource, policy.refuses))
    }

    /// Runs the next thing that happens no later than `limit`, or moves the clock there. Returns whether one ran.
    pub fn step(&mut self, limit: Millis) -> bool {
        let planned = self.agenda.first_key_value().map(|((time, _), _)| *time);
        let next = planned.into_iter().chain(self.operator.next_wake()).min().filter(|next| *next <= limit);
        self.now = self.now.max(next.unwrap_or(limit));
        self.api.now = self.now;
        if next.is_some() && next == planned {
            self.agenda.pop_first().into_iter().for_each(|(_, happening)| happening(self));
        }
        operator::drive(self);
        next.is_some()
    }

    /// Tells every actor of a write.
    pub fn announce(&mut self, change: &Change) {
        operator::on_change(self, change);
        garbage_collector::on_change(self, change);
        kubelet::on_change(self, change);
        job_controller::on_change(self, change);
        endpoints::on_change(self, change);
        gateway::on_change(self, change);
        user::on_change(self, change);
        if change.author == Author::Operator {
            self.writes += 1;
            for (_, step) in self.take_cues(|when, world| *when == When::Write(world.writes)) {
                step.perform(self);
            }
        }
    }

    /// Starts the steps that wait for this moment. `delay` gives the delay of those that do.
    pub fn cue(&mut self, delay: fn(&When) -> Option<Millis>) {
        for (when, step) in self.take_cues(|when, _| delay(when).is_some()) {
            self.after(delay(&when).unwrap_or(0), |world| step.perform(world));
        }
    }

    pub fn stop_faults(&mut self) {
        note!(self, "script", "the faults stop");
        self.faults.stopped = true;
        self.cues.clear();
        user::stop_schedules(self);
    }

    fn take_cues(&mut self, is_due: impl Fn(&When, &World) -> bool) -> Vec<(When, Step)> {
        let mut cues = std::mem::take(&mut self.cues);
        let due = cues.extract_if(.., |(when, _)| is_due(when, self)).collect();
        self.cues = cues;
        due
    }
}
