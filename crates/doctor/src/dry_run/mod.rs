//! Runs the operator's own engine and planners over the live objects, with the clock stopped.
//!
//! Each plan is taken from the engine before it can act, so it has no write to send. What it reads, it really reads.

mod outlook;
mod world;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rayward_core::pass::{Pass, Plan};
use rayward_core::ray::{RayError, RayRequest};
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind, Object};
use rayward_engine::{ApiRequest, Engine, Feed, Method, Output, RequestId, Settings, Target, WatchEvent};

pub use self::outlook::Outlook;
pub use self::world::World;
use crate::report::Subject;
use crate::source::{self, Source, Unread};

/// Several times the longest chain of records, statuses and answers that leads to a decision.
const ROUNDS: usize = 40;
/// Marks, in a planner's words, a kind that only the person who runs the check-up cannot read.
pub const UNSEEN: &str = "rayward doctor may not read it";

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Empty for all.
    pub namespaces: &'a [String],
    pub config: &'a Config,
    pub asks_ray: bool,
    pub now: Timestamp,
}

#[derive(Default)]
pub struct DryRun {
    pub outlooks: BTreeMap<Subject, Outlook>,
    /// The head pods whose Ray did not answer, as `namespace/name`, and why.
    pub silent_heads: BTreeMap<String, String>,
    pub unread: BTreeMap<Subject, Unread>,
    /// The resources that were still changing in the last round.
    pub restless: BTreeSet<Subject>,
}

type Plans = Rc<RefCell<BTreeMap<Subject, Plan>>>;

struct Run<'a, S> {
    source: &'a S,
    world: &'a mut World,
    scope: Scope<'a>,
    engine: Engine,
    result: DryRun,
    /// Later than every listed object's.
    version: u64,
}

pub async fn run(source: &impl Source, world: &mut World, scope: Scope<'_>) -> DryRun {
    let plans = Plans::default();
    let engine = Engine::new(settings(scope, plans.clone()));
    let mut run = Run { source, world, scope, engine, result: DryRun::default(), version: u64::MAX / 2 };
    let mut rounds = 0;
    while rounds < ROUNDS {
        let (feeds, lookups, calls) = run.plan_all();
        let has_news = run.look_up(lookups).await | run.ask_ray(calls).await;
        let plans = plans.take();
        if !feeds.is_empty() {
            // The engine, too, drops a plan that has read a kind before its list came.
            for feed in feeds {
                run.list(feed).await;
            }
            continue;
        }
        run.absorb(plans);
        if !has_news && run.result.restless.is_empty() {
            break;
        }
        rounds += 1;
    }
    run.result
}

fn settings(scope: Scope, plans: Plans) -> Settings {
    let planner = move |pass: Pass| {
        let subject = Subject::from(pass.resource);
        let plan = rayward_core::plan(pass);
        let mut questions = plan.questions.clone();
        questions.retain(|question| question.query.as_ref().and_then(outlook::change_in_ray).is_none());
        let harmless = Plan { questions, reads: plan.reads.clone(), needs: plan.needs.clone(), ..Plan::default() };
        plans.borrow_mut().insert(subject, plan);
        harmless
    };
    Settings {
        config: scope.config.clone(),
        namespaces: scope.namespaces.to_vec(),
        qps: 0.0,
        burst: 0,
        // A request that may not be made stays unanswered, and must not hold up the rest.
        concurrency: usize::MAX,
        instance: String::new(),
        new_token: Box::new(String::new),
        planner: Box::new(planner),
    }
}

type Wanted = (Vec<Feed>, Vec<(RequestId, ApiRequest)>, Vec<(RequestId, RayRequest)>);

impl<S: Source> Run<'_, S> {
    /// One pass over every resource. Returns what the engine wants read.
    fn plan_all(&mut self) -> Wanted {
        let (mut wanted, now) = (Wanted::default(), self.scope.now);
        self.engine.lead();
        loop {
            match self.engine.poll(now) {
                Some(Output::Watch(feed)) => wanted.0.push(feed),
                Some(Output::Api(id, request)) if request.method == Method::Get => wanted.1.push((id, request)),
                Some(Output::Ray(id, request)) if source::only_reads(&request.call) => wanted.2.push((id, request)),
                None if self.engine.next_wake().is_none_or(|wake| wake > now) => return wanted,
                _ => {}
            }
        }
    }

    async fn list(&mut self, feed: Feed) {
        let (kind, now) = (feed.kind, self.scope.now);
        let mut objects = match self.world.list(self.source, &feed).await {
            Ok(objects) => objects,
            Err(Unread::Absent) if kind.is_resource() => Vec::new(),
            Err(Unread::Absent) => {
                let why = format!("the API server has no {} in {}", kind.api().plural, kind.api().version);
                return self.engine.handle_unavailable(&feed, why, now);
            }
            Err(_) => return self.engine.handle_unavailable(&feed, UNSEEN.into(), now),
        };
        for resource in objects.iter_mut().filter(|_| kind.is_resource()) {
            outlook::invite_conditions(resource);
        }
        let _ = self.engine.handle_list(&feed, objects, self.version, now);
    }

    /// Returns whether anything was answered. What could not be read is not: the operator may well be able to.
    async fn look_up(&mut self, mut lookups: Vec<(RequestId, ApiRequest)>) -> bool {
        let has_news = !lookups.is_empty();
        // The rest ask whether KubeRay still runs. The dry run shows what follows once it has stopped.
        let is_planners = |it: &ApiRequest| matches!(it.target, Target::Object { .. } | Target::WarningsAbout { .. });
        for (id, _) in lookups.extract_if(.., |(_, request)| !is_planners(request)) {
            self.engine.handle_response(id, Ok((403, String::new())), self.scope.now);
        }
        let is_secret = |request: &ApiRequest| matches!(request.target, Target::Object { kind: Kind::Secret, .. });
        lookups.retain(|(_, request)| self.scope.asks_ray || !is_secret(request));
        let paths: Vec<String> = lookups.iter().map(|(_, request)| request.path_and_query()).collect();
        let responses = self.world.look_up(self.source, &paths).await;
        for ((id, request), response) in lookups.iter().zip(responses) {
            match (&request.target, source::body(response.clone())) {
                (Target::Object { kind, name }, Err(why)) if why != Unread::Absent => {
                    self.result.unread.insert(Subject::new(kind.name(), &request.namespace, name), why);
                }
                _ => self.engine.handle_response(*id, response, self.scope.now),
            }
        }
        has_news
    }

    async fn ask_ray(&mut self, calls: Vec<(RequestId, RayRequest)>) -> bool {
        let (ids, calls): (Vec<_>, Vec<_>) = calls.into_iter().filter(|_| self.scope.asks_ray).unzip();
        let replies = self.world.ask_ray(self.source, &calls).await;
        for ((id, call), reply) in ids.into_iter().zip(&calls).zip(replies) {
            match reply {
                Err(RayError::Unreachable(why)) => {
                    let head = format!("{}/{}", call.endpoint.namespace, call.endpoint.pod);
                    self.result.silent_heads.insert(head, why);
                }
                reply => self.engine.handle_ray_reply(id, reply, self.scope.now),
            }
        }
        !calls.is_empty()
    }

    fn absorb(&mut self, plans: BTreeMap<Subject, Plan>) {
        self.result.restless.clear();
        for (subject, plan) in plans {
            let Some(resource) = self.resource(&subject) else { continue };
            let new = Outlook::new(resource);
            let outlook = self.result.outlooks.entry(subject.clone()).or_insert(new);
            if outlook.absorb(plan) {
                self.version += 1;
                outlook.after.meta.version = self.version;
                let namespace = (!self.scope.namespaces.is_empty()).then(|| subject.namespace.clone());
                let feed = Feed { kind: outlook.after.kind, namespace };
                self.engine.handle_event(&feed, WatchEvent::Changed(outlook.after.clone()), self.scope.now);
                self.result.restless.insert(subject);
            }
        }
    }

    fn resource(&self, subject: &Subject) -> Option<&Object> {
        let kind = Kind::RESOURCES.into_iter().find(|kind| kind.name() == subject.kind)?;
        self.engine.index().get(&subject.namespace, kind, &subject.name)
    }
}
