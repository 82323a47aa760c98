//! Runs the operator's own engine and planners over the live objects, with the clock stopped.
//!
//! Each plan is taken from the engine before it can act, so it has no write to send. What it reads, it really reads.

mod outlook;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use rayward_core::pass::Question;
use rayward_core::ray::{RayError, RayRequest};
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind, Object};
use rayward_engine::{ApiRequest, Feed, RequestId, Target, WatchEvent};

pub use self::outlook::Outlook;
pub use self::world::World;
use crate::doctor::report::Subject;
use crate::doctor::source::{self, Source, Unread};
use crate::stopped::{Plans, Round, StoppedEngine};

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

struct Run<'a, S> {
    source: &'a S,
    world: &'a mut World,
    scope: Scope<'a>,
    stopped: StoppedEngine,
    result: DryRun,
    /// Later than every listed object's.
    version: u64,
}

pub async fn run(source: &impl Source, world: &mut World, scope: Scope<'_>) -> DryRun {
    let stopped = StoppedEngine::new(scope.config, scope.namespaces, scope.now, only_reads);
    let mut run = Run { source, world, scope, stopped, result: DryRun::default(), version: u64::MAX / 2 };
    let mut rounds = 0;
    while rounds < ROUNDS {
        let Round { plans, feeds, lookups, mut calls } = run.stopped.plan_all();
        calls.retain(|(_, request)| source::only_reads(&request.call));
        let has_news = run.look_up(lookups).await | run.ask_ray(calls).await;
        if !feeds.is_empty() {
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

fn only_reads(question: &Question) -> bool {
    question.query.as_ref().and_then(outlook::change_in_ray).is_none()
}

impl<S: Source> Run<'_, S> {
    async fn list(&mut self, feed: Feed) {
        let (kind, now) = (feed.kind, self.scope.now);
        let mut objects = match self.world.list(self.source, &feed).await {
            Ok(objects) => objects,
            Err(Unread::Absent) if kind.is_resource() => Vec::new(),
            Err(Unread::Absent) => {
                let why = format!("the API server has no {} in {}", kind.api().plural, kind.api().version);
                return self.stopped.engine.handle_unavailable(&feed, why, now);
            }
            Err(_) => return self.stopped.engine.handle_unavailable(&feed, UNSEEN.into(), now),
        };
        for resource in objects.iter_mut().filter(|_| kind.is_resource()) {
            outlook::invite_conditions(resource);
        }
        let _ = self.stopped.engine.handle_list(&feed, objects, self.version, now);
    }

    /// Returns whether anything was answered. What could not be read is not: the operator may well be able to.
    async fn look_up(&mut self, mut lookups: Vec<(RequestId, ApiRequest)>) -> bool {
        let has_news = !lookups.is_empty();
        // The rest ask whether KubeRay still runs. The dry run shows what follows once it has stopped.
        let is_planners = |it: &ApiRequest| matches!(it.target, Target::Object { .. } | Target::WarningsAbout { .. });
        for (id, _) in lookups.extract_if(.., |(_, request)| !is_planners(request)) {
            self.stopped.engine.handle_response(id, Ok((403, String::new())), self.scope.now);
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
                _ => self.stopped.engine.handle_response(*id, response, self.scope.now),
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
                reply => self.stopped.engine.handle_ray_reply(id, reply, self.scope.now),
            }
        }
        !calls.is_empty()
    }

    fn absorb(&mut self, mut plans: Plans) {
        self.result.restless.clear();
        // As in the engine: a plan that could not see the pods, say, takes them all for missing.
        let is_unread = |kind: Kind| {
            let mut lists = self.world.lists.iter().filter(|(feed, _)| feed.kind == kind);
            (kind.is_essential() || kind.is_resource())
                && lists.any(|(_, list)| list.as_ref().is_err_and(|why| *why != Unread::Absent))
        };
        plans.retain(|_, plan| !plan.reads.iter().any(|read| is_unread(read.kind())));
        for ((kind, namespace, name), plan) in plans {
            let subject = Subject::new(kind.name(), &namespace, &name);
            let Some(resource) = self.resource(&subject) else { continue };
            let new = Outlook::new(resource);
            let outlook = self.result.outlooks.entry(subject.clone()).or_insert(new);
            if outlook.absorb(plan) {
                self.version += 1;
                outlook.after.meta.version = self.version;
                let namespace = (!self.scope.namespaces.is_empty()).then(|| subject.namespace.clone());
                let feed = Feed { kind: outlook.after.kind, namespace };
                self.stopped.engine.handle_event(&feed, WatchEvent::Changed(outlook.after.clone()), self.scope.now);
                self.result.restless.insert(subject);
            }
        }
    }

    fn resource(&self, subject: &Subject) -> Option<&Object> {
        let kind = Kind::RESOURCES.into_iter().find(|kind| kind.name() == subject.kind)?;
        self.stopped.engine.index().get(&subject.namespace, kind, &subject.name)
    }
}
