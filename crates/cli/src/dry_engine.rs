//! The operator's own engine and planners, with the clock stopped.
//!
//! Each plan is taken from the engine before it can act, so it has no write to send, and only asks for things to be read.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rayward_core::pass::{Pass, Plan, Question};
use rayward_core::ray::RayRequest;
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind};
use rayward_engine::{ApiRequest, Engine, Method, Output, RequestId, Settings, WatchKey};

/// The latest plan for each resource, by its kind, namespace and name.
pub type Plans = BTreeMap<(Kind, String, String), Plan>;

pub struct DryEngine {
    /// Takes the lists, events and answers.
    pub engine: Engine,
    now: Timestamp,
    plans: Rc<RefCell<Plans>>,
}

/// One pass over every resource, and what the engine wants for the next.
#[derive(Default)]
pub struct Round {
    /// Empty while there are `watches`: a plan that read a kind before its first list cannot be trusted.
    pub plans: Plans,
    pub watches: Vec<WatchKey>,
    pub lookups: Vec<(RequestId, ApiRequest)>,
    pub calls: Vec<(RequestId, RayRequest)>,
}

impl DryEngine {
    /// No `namespaces` means all. A question for which `may_ask` is false stays in its plan, and is never sent.
    pub fn new(config: &Config, namespaces: &[String], now: Timestamp, may_ask: fn(&Question) -> bool) -> Self {
        let plans = Rc::<RefCell<Plans>>::default();
        let taken = plans.clone();
        let planner = move |pass: Pass| {
            let resource = pass.resource;
            let plan = rayward_core::plan(pass);
            let questions = plan.questions.iter().filter(|question| may_ask(question)).cloned().collect();
            let harmless = Plan { questions, reads: plan.reads.clone(), needs: plan.needs.clone(), ..Plan::default() };
            let key = (resource.kind, resource.meta.namespace.clone(), resource.meta.name.clone());
            taken.borrow_mut().insert(key, plan);
            harmless
        };
        let engine = Engine::new(Settings {
            config: Config { watch_stalls: false, ..config.clone() },
            namespaces: namespaces.to_vec(),
            qps: 0.0,
            burst: 0,
            // Some requests are never answered here, and they must not block the others.
            concurrency: usize::MAX,
            instance: String::new(),
            new_token: Box::new(String::new),
            planner: Box::new(planner),
        });
        Self { engine, now, plans }
    }

    pub fn plan_all(&mut self) -> Round {
        let mut round = Round::default();
        self.engine.lead();
        loop {
            match self.engine.poll(self.now) {
                Some(Output::Watch(watch)) => round.watches.push(watch),
                Some(Output::Api(id, request)) if request.method == Method::Get => round.lookups.push((id, request)),
                Some(Output::Ray(id, request)) => round.calls.push((id, request)),
                None if self.engine.next_wake().is_none_or(|wake| wake > self.now) => break,
                _ => {}
            }
        }
        let plans = self.plans.take();
        if round.watches.is_empty() { Round { plans, ..round } } else { round }
    }
}
