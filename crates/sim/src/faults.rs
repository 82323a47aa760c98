//! What can go wrong, and what is wrong at the moment.

use rayward_core::Kind;

use crate::actors::kubelet::{self, Death, Obstacle, Role};
use crate::actors::policy::Policy;
use crate::actors::serve;
use crate::clock::{Millis, SECOND};
use crate::coverage::Rare;
use crate::operator::{self, CacheFault};
use crate::service_marks;
use crate::world::World;

#[derive(Clone, Debug)]
pub enum Fault {
    /// The operator is killed, and is back after that long.
    Crash(Millis),
    /// That share of requests is refused, dropped, slow, unanswered or late.
    BadApi {
        percent: u8,
        span: Millis,
    },
    /// The same for the operator's calls to Ray.
    BadRay {
        percent: u8,
        span: Millis,
    },
    /// Every head's dashboard stops answering anybody.
    HungDashboard(Millis),
    /// Serve's API answers with an error.
    FailingServe(Millis),
    /// Serve answers every configuration with 400, as it does an invalid one.
    RefusingServe(Millis),
    /// A service's active cluster loses its pods, and never gets another.
    StrandedCluster,
    /// Every watch event takes up to a few seconds.
    Lag(Millis),
    Cache(Kind, CacheFault),
    Death(Role, Death),
    /// Ray crashes in every worker on one node.
    BadNode(Millis),
    /// Pods with that role cannot start.
    Obstacle(Role, Obstacle, Millis),
    /// Nothing of that kind can be created.
    Quota(Kind, Millis),
    /// It takes the place of any earlier one.
    Policy(Policy, Millis),
}

#[derive(Default)]
pub struct Faults {
    /// No new fault begins, and users have gone home. Those under way run their course.
    pub stopped: bool,
    /// When the last of those ends.
    pub last_end: Millis,
    /// Something has happened other than crashes of the operator, and users who create resources.
    pub is_eventful: bool,
    /// How many pods have been struck.
    pub deaths: usize,
    pub api: Flakiness,
    pub ray: Flakiness,
    pub lagging_until: Millis,
    obstacles: Vec<(Role, Obstacle, Millis)>,
}

#[derive(Default)]
pub struct Flakiness {
    percent: u8,
    pub until: Millis,
}

impl Flakiness {
    pub fn percent(&self, now: Millis) -> u8 {
        if now < self.until { self.percent } else { 0 }
    }
}

impl Faults {
    pub fn last_until(&mut self, end: Millis) {
        self.last_end = self.last_end.max(end);
    }

    pub fn longest_lag(&self, now: Millis) -> Millis {
        if now < self.lagging_until { 4 * SECOND } else { 40 }
    }

    pub fn obstacles(&self, role: Role, now: Millis) -> impl Iterator<Item = Obstacle> {
        self.obstacles
            .iter()
            .filter(move |(of, _, until)| *of == role && now < *until)
            .map(|(_, obstacle, _)| *obstacle)
    }
}

impl Fault {
    pub fn inject(self, world: &mut World) {
        let until = world.now + self.span();
        world.faults.last_until(until);
        world.faults.is_eventful |= !matches!(self, Fault::Crash(_));
        world.faults.deaths += usize::from(matches!(self, Fault::Death(..)));
        match self {
            Fault::Crash(downtime) => {
                world.reach(Rare::Crash);
                service_marks::note_crash(world);
                operator::crash(world, downtime);
            }
            Fault::BadApi { percent, .. } => world.faults.api = Flakiness { percent, until },
            Fault::BadRay { percent, .. } => world.faults.ray = Flakiness { percent, until },
            Fault::HungDashboard(_) => world.ray.heads.values_mut().for_each(|head| head.hung_until = until),
            Fault::FailingServe(_) => world.serve.failing_until = until,
            Fault::RefusingServe(_) => world.serve.refusing_until = until,
            Fault::Policy(policy, _) => world.admission.0 = Some((policy, until)),
            Fault::StrandedCluster => serve::strand_active(world),
            Fault::Lag(_) => world.faults.lagging_until = until,
            Fault::Cache(kind, fault) => operator::upset_cache(world, kind, fault),
            Fault::Death(role, death) => kubelet::strike(world, role, death),
            Fault::BadNode(_) => kubelet::nodes::go_bad(world, until),
            Fault::Obstacle(role, obstacle, span) => {
                world.faults.obstacles.push((role, obstacle, until));
                world.after(span, kubelet::retry_waiting);
            }
            Fault::Quota(kind, span) => {
                world.api.exhausted_quotas.push(kind);
                world.after(span, move |world| world.api.exhausted_quotas.retain(|other| *other != kind));
            }
        }
    }

    fn span(&self) -> Millis {
        match *self {
            Fault::Crash(span)
            | Fault::BadApi { span, .. }
            | Fault::BadRay { span, .. }
            | Fault::HungDashboard(span)
            | Fault::FailingServe(span)
            | Fault::RefusingServe(span)
            | Fault::Policy(_, span)
            | Fault::Lag(span)
            | Fault::BadNode(span)
            | Fault::Cache(_, CacheFault::Stall(span) | CacheFault::Miss(span))
            | Fault::Obstacle(_, _, span)
            | Fault::Quota(_, span) => span,
            Fault::Cache(..) | Fault::Death(..) | Fault::StrandedCluster => 0,
        }
    }
}
