//! Carries out the planners' writes for one resource on objects in memory, until they have no more to write.

mod fakes;

use std::collections::BTreeSet;

use rayward_core::pass::store::{Change, Store, Undecodable};
use rayward_core::pass::{Plan, Verb, Write};
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind, json};
use rayward_engine::{WatchEvent, WatchKey};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::dry_engine::{DryEngine, Round};
use crate::lint::Resource;

/// 2026-01-01T00:00:00Z, when every resource is taken to be created.
pub const START: Timestamp = Timestamp::constant(1_767_225_600, 0);
/// Limits the memory: each pod is a whole copy of its template.
const MAX_OBJECTS: usize = 5000;
const MAX_MIB: usize = 64;
/// Several times the rounds that the planners need to create `MAX_OBJECTS`.
const MAX_ROUNDS: usize = 400;

#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    #[error("it has more than {MAX_OBJECTS} children, or {MAX_MIB} MiB of them; render it with fewer replicas")]
    TooLarge,
    #[error("its plans do not settle; this is a bug in Rayward")]
    Restless,
    #[error(transparent)]
    Undecodable(#[from] Undecodable),
}

type Key = (Kind, String);

struct Simulation {
    dry: DryEngine,
    now: Timestamp,
    store: Store,
    /// The resource and what descends from it. A shared cluster and its pods are no part of it.
    family: BTreeSet<Key>,
    created: Vec<Value>,
    created_bytes: usize,
}

/// What is created for a valid resource, and for its children in turn. `shared` is the cluster that it selects.
pub fn run(resource: &Resource, shared: Option<&Resource>, config: &Config) -> Result<Vec<Value>, Unfinished> {
    let now = first_tick(resource, config).unwrap_or(START);
    let mut simulation = Simulation {
        dry: DryEngine::new(config, &[], now, |_| true),
        now,
        store: Store::default(),
        family: BTreeSet::from([(resource.kind, resource.name().to_owned())]),
        created: Vec::new(),
        created_bytes: 0,
    };
    simulation.insert(resource.kind, resource.value.clone())?;
    if let Some(name) = resource.selected_cluster() {
        simulation.insert(Kind::RayCluster, fakes::shared_cluster(resource.namespace(), name, shared))?;
    }
    for _ in 0..MAX_ROUNDS {
        // Pods start only when the planners have nothing left to write, as on a real cluster.
        if !simulation.round()? && !simulation.bring_up()? {
            return Ok(simulation.created);
        }
    }
    Err(Unfinished::Restless)
}

fn first_tick(resource: &Resource, config: &Config) -> Option<Timestamp> {
    let spec = (resource.kind == Kind::RayCronJob).then(|| Deserialize::deserialize(&resource.value["spec"]))?.ok()?;
    rayward_core::read_schedule(&spec, config, START).ok()?.next(START)
}

impl Simulation {
    /// Returns whether anything happened.
    fn round(&mut self) -> Result<bool, Unfinished> {
        let Round { plans, watches, lookups, calls } = self.dry.plan_all();
        let (before, was_asked) = (self.store.version, watches.len() + lookups.len() + calls.len() > 0);
        let engine = &mut self.dry.engine;
        for watch in watches {
            let objects = self.store.all(watch.kind).cloned().collect();
            let _ = engine.handle_list(&watch, objects, self.store.version, self.now);
        }
        for (id, request) in lookups {
            let response = fakes::look_up(&request.target, self.store.objects.values().map(|(json, _)| json));
            engine.handle_response(id, response, self.now);
        }
        for (id, request) in calls {
            engine.handle_ray_reply(id, Ok(fakes::ray(&request.call)), self.now);
        }
        plans.into_iter().try_for_each(|((kind, _, name), plan)| self.follow((kind, name), plan))?;
        Ok(was_asked || self.store.version != before)
    }

    fn follow(&mut self, resource: Key, Plan { mut actions, status, .. }: Plan) -> Result<(), Unfinished> {
        // Only creations matter here, and a deleted object might be created a second time.
        actions.retain(|action| action.write.verb() != Verb::Delete);
        let mut count = self.store.objects.len();
        for action in &mut actions {
            let Write::Create(object) = &mut action.write else { continue };
            if self.family.contains(&resource) {
                self.note_created((action.kind, action.name.clone()), object)?;
            }
            count += 1;
            json::set(object, &["metadata", "uid"], uid(count).into());
        }
        let changes = self.store.apply_plan((resource.0, &resource.1), actions, status, self.now)?;
        changes.into_iter().for_each(|change| self.tell_engine(change));
        Ok(())
    }

    fn note_created(&mut self, key: Key, object: &Value) -> Result<(), Unfinished> {
        self.family.insert(key);
        self.created.push(object.clone());
        self.created_bytes += object.to_string().len();
        let is_too_large = self.created.len() > MAX_OBJECTS || self.created_bytes > MAX_MIB << 20;
        if is_too_large { Err(Unfinished::TooLarge) } else { Ok(()) }
    }

    /// Starts the pods and issues the certificates. Returns whether any was waiting.
    fn bring_up(&mut self) -> Result<bool, Unfinished> {
        let new = self.store.objects.iter().filter(|(_, (object, _))| object["status"].is_null());
        let ready = new.filter_map(|(key, (object, _))| Some((key.clone(), fakes::status(key.0, object, self.now)?)));
        let before = self.store.version;
        for ((kind, name), status) in ready.collect::<Vec<_>>() {
            if let Some(change) = self.store.apply(kind, &name, Write::Status(status), self.now)? {
                self.tell_engine(change);
            }
        }
        Ok(self.store.version != before)
    }

    /// Stores a resource of the user's. The engine gets it with its first list.
    fn insert(&mut self, kind: Kind, mut object: Value) -> Result<(), Undecodable> {
        let metadata = json!({"uid": uid(self.store.objects.len() + 1), "generation": 1, "creationTimestamp": START});
        json::merge(&mut object, json!({"metadata": metadata}));
        self.store.put(kind, object, START).map(drop)
    }

    fn tell_engine(&mut self, change: Change) {
        if let Change::Stored(object) = change {
            let watch = WatchKey { kind: object.kind, namespace: None };
            self.dry.engine.handle_event(&watch, WatchEvent::Changed(object), self.now);
        }
    }
}

fn uid(number: usize) -> String {
    format!("00000000-0000-0000-0000-{number:012}")
}
