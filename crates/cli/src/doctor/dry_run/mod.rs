//! Runs the operator's own engine and planners over the live objects, with the clock stopped.
//!
//! Each plan is taken from the engine before it can act, so it has no write to send. What it reads, it really reads.

mod cache;
mod prediction;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use rayward_core::pass::Question;
use rayward_core::ray::{RayError, RayRequest};
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind};
use rayward_engine::{ApiRequest, RequestId, Target, WatchEvent, WatchKey};

pub use self::cache::Cache;
pub use self::prediction::Prediction;
use crate::doctor::report::Subject;
use crate::doctor::source::{self, Source, Unread};
use crate::dry_engine::{DryEngine, Plans, Round};

/// Several times the passes that any planner needs to reach a decision.
const ROUNDS: usize = 40;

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
    pub predictions: BTreeMap<Subject, Prediction>,
    /// The head pods whose Ray did not answer, as `namespace/name`, and why.
    pub silent_heads: BTreeMap<String, String>,
    pub unread: BTreeMap<Subject, Unread>,
    /// The resources that were still changing in the last round.
    pub restless: BTreeSet<Subject>,
}

struct Run<'a, S> {
    source: &'a S,
    cache: &'a mut Cache,
    scope: Scope<'a>,
    dry: DryEngine,
    result: DryRun,
    /// Later than every listed object's.
    version: u64,
}

pub async fn run(source: &impl Source, cache: &mut Cache, scope: Scope<'_>) -> DryRun {
    let dry = DryEngine::new(scope.config, scope.namespaces, scope.now, only_reads);
    let mut run = Run { source, cache, scope, dry, result: DryRun::default(), version: u64::MAX / 2 };
    let mut rounds = 0;
    while rounds < ROUNDS {
        let Round { plans, watches, lookups, mut calls } = run.dry.plan_all();
        calls.retain(|(_, request)| source::only_reads(&request.call));
        let has_news = run.look_up(lookups).await | run.ask_ray(calls).await;
        if !watches.is_empty() {
            for watch in watches {
                run.list(watch).await;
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
    question.query.as_ref().and_then(prediction::change_in_ray).is_none()
}

impl<S: Source> Run<'_, S> {
    async fn list(&mut self, watch: WatchKey) {
        let (kind, now) = (watch.kind, self.scope.now);
        let mut objects = match self.cache.list(self.source, &watch).await {
            Ok(objects) => objects,
            Err(Unread::Absent) if kind.is_resource() => Vec::new(),
            Err(Unread::Absent) => {
                let why = format!("the API server has no {} in {}", kind.api().plural, kind.api().version);
                return self.dry.engine.handle_unavailable(&watch, why, now);
            }
            Err(_) => return self.dry.engine.handle_unavailable(&watch, "rayward doctor may not read it".into(), now),
        };
        for resource in objects.iter_mut().filter(|_| kind.is_resource()) {
            prediction::invite_conditions(resource);
        }
        let _ = self.dry.engine.handle_list(&watch, objects, self.version, now);
    }

    /// Returns whether there were lookups. One that fails stays unanswered, since the operator may have more rights.
    async fn look_up(&mut self, mut lookups: Vec<(RequestId, ApiRequest)>) -> bool {
        let has_news = !lookups.is_empty();
        // Other lookups ask whether KubeRay still runs. Refuse them: the dry run assumes that it has stopped.
        let is_planners = |it: &ApiRequest| matches!(it.target, Target::Object { .. } | Target::EventsAbout { .. });
        for (id, _) in lookups.extract_if(.., |(_, request)| !is_planners(request)) {
            self.dry.engine.handle_response(id, Ok((403, String::new())), self.scope.now);
        }
        let is_secret = |request: &ApiRequest| matches!(request.target, Target::Object { kind: Kind::Secret, .. });
        lookups.retain(|(_, request)| self.scope.asks_ray || !is_secret(request));
        let paths: Vec<String> = lookups.iter().map(|(_, request)| request.path_and_query()).collect();
        let responses = self.cache.look_up(self.source, &paths).await;
        for ((id, request), response) in lookups.iter().zip(responses) {
            match (&request.target, source::body(response.clone())) {
                (Target::Object { kind, name }, Err(why)) if why != Unread::Absent => {
                    self.result.unread.insert(Subject::new(kind.name(), &request.namespace, name), why);
                }
                _ => self.dry.engine.handle_response(*id, response, self.scope.now),
            }
        }
        has_news
    }

    async fn ask_ray(&mut self, calls: Vec<(RequestId, RayRequest)>) -> bool {
        let (ids, calls): (Vec<_>, Vec<_>) = calls.into_iter().filter(|_| self.scope.asks_ray).unzip();
        let replies = self.cache.ask_ray(self.source, &calls).await;
        for ((id, call), reply) in ids.into_iter().zip(&calls).zip(replies) {
            match reply {
                Err(RayError::Unreachable(why)) => {
                    let head = format!("{}/{}", call.endpoint.namespace, call.endpoint.pod);
                    self.result.silent_heads.insert(head, why);
                }
                reply => self.dry.engine.handle_ray_reply(id, reply, self.scope.now),
            }
        }
        !calls.is_empty()
    }

    fn absorb(&mut self, mut plans: Plans) {
        self.result.restless.clear();
        // Drop a plan that read a kind which could not be listed, as the engine does. It takes those for missing.
        let is_unread = |kind: Kind| {
            (kind.is_essential() || kind.is_resource()) && self.cache.errors(kind).any(|why| *why != Unread::Absent)
        };
        plans.retain(|_, plan| !plan.reads.iter().any(|read| is_unread(read.kind)));
        for ((kind, namespace, name), plan) in plans {
            let subject = Subject::new(kind.name(), &namespace, &name);
            let prediction = match self.result.predictions.entry(subject.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let resource = self.dry.engine.index().get(&namespace, kind, &name);
                    let new = resource.and_then(|it| Prediction::new(it, self.cache.json_of(it)?, self.scope.now));
                    let Some(new) = new else { continue };
                    place.insert(new)
                }
            };
            if prediction.absorb(plan, self.scope.now) {
                self.version += 1;
                prediction.after.meta.version = self.version;
                let namespace = (!self.scope.namespaces.is_empty()).then(|| subject.namespace.clone());
                let watch = WatchKey { kind: prediction.after.kind, namespace };
                self.dry.engine.handle_event(&watch, WatchEvent::Changed(prediction.after.clone()), self.scope.now);
                self.result.restless.insert(subject);
            }
        }
    }
}
