//! Carries out the planners' writes for one resource on objects in memory, until they have no more to write.

mod fakes;

use std::collections::{BTreeMap, BTreeSet};

use rayward_core::pass::{Action, Plan, Write};
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind, Object, json};
use rayward_engine::{WatchEvent, WatchKey};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::dry_engine::{DryEngine, Round};
use crate::lint::Resource;

/// 2026-01-01T00:00:00Z, when every resource is taken to be created.
pub const START: Timestamp = Timestamp::constant(1_767_225_600, 0);
/// Each is a whole copy of its template.
const MAX_OBJECTS: usize = 5000;
const MAX_MIB: usize = 64;
/// Several times what the most objects take, at the pace of the planners.
const MAX_ROUNDS: usize = 400;

#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    #[error("it has more than {MAX_OBJECTS} children, or {MAX_MIB} MiB of them; render it with fewer replicas")]
    TooLarge,
    #[error("its plans do not settle; this is a bug in Rayward")]
    Restless,
    #[error("the operator could not read its {0}: {1}")]
    Undecodable(Kind, serde_json::Error),
}

type Key = (Kind, String);

struct Simulation {
    dry: DryEngine,
    now: Timestamp,
    stored: BTreeMap<Key, Value>,
    version: u64,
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
        stored: BTreeMap::new(),
        version: 0,
        family: BTreeSet::from([(resource.kind, resource.name().to_owned())]),
        created: Vec::new(),
        created_bytes: 0,
    };
    simulation.insert(resource.kind, resource.value.clone(), START)?;
    if let Some(name) = resource.selected_cluster() {
        simulation.insert(Kind::RayCluster, fakes::shared_cluster(resource.namespace(), name, shared), START)?;
    }
    for _ in 0..MAX_ROUNDS {
        // As on a real cluster, the planners are done with what they can do before any pod is up.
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
        let (before, was_asked) = (self.version, watches.len() + lookups.len() + calls.len() > 0);
        let engine = &mut self.dry.engine;
        for watch in watches {
            let stored = self.stored.iter().filter(|((kind, _), _)| *kind == watch.kind);
            let objects = stored.map(|(_, object)| decode(watch.kind, object)).collect::<Result<_, _>>()?;
            let _ = engine.handle_list(&watch, objects, self.version, self.now);
        }
        for (id, request) in lookups {
            engine.handle_response(id, fakes::look_up(&request.target, self.stored.values()), self.now);
        }
        for (id, request) in calls {
            engine.handle_ray_reply(id, Ok(fakes::ray(&request.call)), self.now);
        }
        plans.into_iter().try_for_each(|((kind, _, name), plan)| self.follow((kind, name), plan))?;
        Ok(was_asked || self.version != before)
    }

    fn follow(&mut self, resource: Key, plan: Plan) -> Result<(), Unfinished> {
        if let Some(write) = plan.status.filter(|_| plan.actions.is_empty()) {
            self.edit(&resource, |object| object["status"] = write.status)?;
        }
        for Action { kind, name, write, .. } in plan.actions {
            let key = (kind, name);
            match write {
                Write::Create(object) => {
                    if self.family.contains(&resource) {
                        self.note_created(key, &object)?;
                    }
                    self.insert(kind, object, self.now)?;
                }
                Write::Patch(patch) | Write::Replace(patch) | Write::Adopt(patch) => {
                    self.edit(&key, |object| json::merge(object, patch))?
                }
                Write::Status(status) => self.edit(&key, |object| object["status"] = status)?,
                // Nothing ends here, and no spec changes. One that is asked for all the same changes no creation.
                Write::Delete { .. } => {}
            }
        }
        Ok(())
    }

    fn note_created(&mut self, key: Key, object: &Value) -> Result<(), Unfinished> {
        self.family.insert(key);
        self.created.push(object.clone());
        self.created_bytes += object.to_string().len();
        let is_too_large = self.created.len() > MAX_OBJECTS || self.created_bytes > MAX_MIB << 20;
        if is_too_large { Err(Unfinished::TooLarge) } else { Ok(()) }
    }

    /// Has pods start and certificates issued. Returns whether any was waiting.
    fn bring_up(&mut self) -> Result<bool, Unfinished> {
        let new = self.stored.iter().filter(|(_, object)| object["status"].is_null());
        let ready = new.filter_map(|(key, object)| Some((key.clone(), fakes::status(key.0, object, self.now)?)));
        let before = self.version;
        for (key, status) in ready.collect::<Vec<_>>() {
            self.edit(&key, |object| object["status"] = status)?;
        }
        Ok(self.version != before)
    }

    fn insert(&mut self, kind: Kind, mut object: Value, created: Timestamp) -> Result<(), Unfinished> {
        let uid = format!("00000000-0000-0000-0000-{:012}", self.stored.len() + 1);
        json::merge(&mut object, json!({"metadata": {"uid": uid, "generation": 1, "creationTimestamp": created}}));
        self.store((kind, json::text(&object, "/metadata/name").to_owned()), object)
    }

    fn edit(&mut self, key: &Key, change: impl FnOnce(&mut Value)) -> Result<(), Unfinished> {
        let Some(mut object) = self.stored.get(key).cloned() else { return Ok(()) };
        change(&mut object);
        if self.stored.get(key) == Some(&object) { Ok(()) } else { self.store(key.clone(), object) }
    }

    fn store(&mut self, key: Key, mut object: Value) -> Result<(), Unfinished> {
        self.version += 1;
        json::set(&mut object, &["metadata", "resourceVersion"], self.version.to_string().into());
        let event = WatchEvent::Changed(decode(key.0, &object)?);
        self.dry.engine.handle_event(&WatchKey { kind: key.0, namespace: None }, event, self.now);
        self.stored.insert(key, object);
        Ok(())
    }
}

fn decode(kind: Kind, object: &Value) -> Result<Object, Unfinished> {
    Object::decode(kind, &object.to_string()).map_err(|error| Unfinished::Undecodable(kind, error))
}
