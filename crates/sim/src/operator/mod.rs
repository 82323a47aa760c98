//! The operator's process: the real engine and planners, with modelled watches and connections.

mod network;
mod watch;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rayward_core::pass::{Action, Pass, Plan, Verb};
use rayward_core::{Config, Kind};
use rayward_engine::{ApiRequest, Engine, Method, Output, Settings, Target};

use self::watch::Watch;
pub use self::watch::{CacheFault, on_change, upset_cache};
use crate::actors::policy::Access;
use crate::api::{self, Uid};
use crate::clock::{self, Millis};
use crate::trace::note;
use crate::world::World;

/// [`rayward_core::plan`], or that with a planted bug.
pub type Planner = fn(Pass) -> Plan;

/// More passes than this with no time passing are an endless loop.
const PASSES_AT_ONCE: u32 = 500;

pub struct Operator {
    pub config: Config,
    /// Counts the starts. A reply to an earlier life is lost.
    pub life: u32,
    /// When it last sent a request to the API server.
    pub last_request: Millis,
    /// What its requests created after it had given up on them, or while it could not see a restored pod.
    pub latecomers: Vec<Uid>,
    /// The lives up to this one were in a cluster that has been lost, and so were their requests.
    lost_lives: u32,
    planner: Planner,
    engine: Option<Engine>,
    watches: Vec<Watch>,
    disturbed_until: Millis,
    passes: Rc<RefCell<Passes>>,
}

/// What is seen of the planners from outside the engine, which hides their panics.
#[derive(Default)]
struct Passes {
    in_a_row: u32,
    unfinished: u32,
    /// The writes in each resource's latest plan, other than its status.
    writes: BTreeMap<Uid, Vec<(Access, Kind)>>,
    /// While tracing: why the latest write to each object was planned.
    reasons: Option<BTreeMap<(Kind, String), String>>,
}

impl Operator {
    pub fn new(config: Config, planner: Planner, tracing: bool) -> Self {
        let passes = Rc::new(RefCell::new(Passes { reasons: tracing.then(BTreeMap::new), ..Passes::default() }));
        Self {
            config,
            life: 0,
            last_request: 0,
            latecomers: Vec::new(),
            lost_lives: 0,
            planner,
            engine: None,
            watches: Vec::new(),
            disturbed_until: 0,
            passes,
        }
    }

    pub fn is_up(&self) -> bool {
        self.engine.is_some()
    }

    /// From when it has been up, with current caches and an API server that answers. That may be in the future.
    pub fn healthy_from(&self) -> Millis {
        self.disturbed_until
    }

    pub fn disturb(&mut self, until: Millis) {
        self.disturbed_until = self.disturbed_until.max(until);
    }

    pub fn next_wake(&self) -> Option<Millis> {
        self.engine.as_ref()?.next_wake().map(clock::millis)
    }

    pub fn plans(&self, resource: Uid, write: (Access, Kind)) -> bool {
        self.passes.borrow().writes.get(&resource).is_some_and(|writes| writes.contains(&write))
    }

    pub fn breakdown(&self) -> Option<&'static str> {
        let passes = self.passes.borrow();
        let looped = (passes.in_a_row > PASSES_AT_ONCE).then_some("the planners run in an endless loop");
        looped.or((passes.unfinished > 0).then_some("a planner panicked"))
    }

    /// The engine, if it is still the one of that life.
    fn engine_of(&mut self, life: u32) -> Option<&mut Engine> {
        self.engine.as_mut().filter(|_| self.life == life)
    }
}

pub fn start(world: &mut World) {
    note!(world, "operator", "starts");
    let operator = &mut world.operator;
    operator.life += 1;
    let (life, planner, passes, mut tokens) = (operator.life, operator.planner, operator.passes.clone(), 0);
    let mut engine = Engine::new(Settings {
        config: operator.config.clone(),
        namespaces: Vec::new(),
        qps: 100.0,
        burst: 200,
        concurrency: world.rng.choice([2, 16, 16]).unwrap_or(1),
        instance: "simulated".into(),
        new_token: Box::new(move || {
            tokens += 1;
            format!("token-{life}-{tokens}")
        }),
        planner: Box::new(move |pass| observe(planner, pass, &passes)),
    });
    engine.lead();
    operator.engine = Some(engine);
}

/// Ends the process as `kill -9` does. Requests that it has sent may still land.
pub fn crash(world: &mut World, downtime: Millis) {
    if world.operator.engine.take().is_some() {
        world.operator.watches.clear();
        world.operator.disturb(world.now + downtime);
        world.after(downtime, start);
    }
}

pub fn lose_cluster(world: &mut World, downtime: Millis) {
    world.operator.lost_lives = world.operator.life;
    crash(world, downtime);
}

/// Starts whatever the engine has to start.
pub fn drive(world: &mut World) {
    if world.operator.breakdown().is_some() {
        return;
    }
    let now = clock::timestamp(world.now);
    world.operator.passes.borrow_mut().in_a_row = 0;
    while let Some(output) = world.operator.engine.as_mut().and_then(|engine| engine.poll(now)) {
        match output {
            Output::Watch(key) => watch::start(world, key),
            Output::Api(id, request) => {
                tell_reason(world, &request);
                network::send_to_api(world, id, request);
            }
            Output::Ray(id, request) => network::send_to_ray(world, id, request),
            Output::History(id, call) => network::send_to_archive(world, id, call),
        }
    }
}

fn tell_reason(world: &mut World, request: &ApiRequest) {
    if let (Some(reasons), Target::Object { kind, name }) = (&world.operator.passes.borrow().reasons, &request.target)
        && let Some(why) = reasons.get(&(*kind, name.clone())).filter(|_| request.method != Method::Get)
    {
        world.trace.add(world.now, "planner", &format!("sends {} for {kind} {name}: {why}", request.method.http()));
    }
}

fn observe(planner: Planner, pass: Pass, passes: &RefCell<Passes>) -> Plan {
    let mut passes = passes.borrow_mut();
    passes.in_a_row += 1;
    if passes.in_a_row > PASSES_AT_ONCE {
        return Plan::default();
    }
    passes.unfinished += 1;
    let resource = Uid::parse(&pass.resource.meta.uid);
    let plan = planner(pass);
    passes.unfinished -= 1;
    passes.writes.extend(resource.map(|uid| (uid, plan.actions.iter().map(access).collect())));
    if let Some(reasons) = &mut passes.reasons {
        reasons.extend(plan.actions.iter().map(|action| ((action.kind, action.name.clone()), action.why.clone())));
    }
    plan
}

fn access(action: &Action) -> (Access, Kind) {
    let access = match action.write.verb() {
        Verb::Create => Access::Create,
        Verb::Update => Access::Update,
        Verb::Delete => Access::Delete,
    };
    (access, api::stored_as(action.kind))
}
