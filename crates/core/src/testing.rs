//! Plain values in, a plan out: the harness of planner tests.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::pass::store::{Change, Store};
use crate::pass::{
    Action, Answer, Departed, Facts, Found, Lookup, Notes, Pass, Plan, Query, Refusal, StatusWrite, Verb, Write,
};
use crate::time::{self, Timestamp};
use crate::{Config, Kind, Object, json};

/// One namespace, whose objects a test writes as JSON.
pub struct World {
    pub config: Config,
    pub now: Timestamp,
    /// When the operator started.
    pub started: Timestamp,
    pub departed: Vec<Departed>,
    pub unavailable: Vec<Kind>,
    pub refusals: Vec<(Verb, Kind, String, String)>,
    pub answers: BTreeMap<String, (Query, Answer)>,
    pub notes: Vec<(String, Notes)>,
    last_replies: BTreeMap<String, Timestamp>,
    store: Store,
}

impl Default for World {
    fn default() -> Self {
        Self {
            config: Config::default(),
            now: "2026-01-01T00:00:00Z".parse().unwrap(),
            started: Timestamp::UNIX_EPOCH,
            departed: Vec::new(),
            unavailable: Vec::new(),
            refusals: Vec::new(),
            answers: BTreeMap::new(),
            notes: Vec::new(),
            last_replies: BTreeMap::new(),
            store: Store::default(),
        }
    }
}

impl World {
    /// Stores an object, with the metadata that the API server would give it.
    pub fn put(&mut self, kind: Kind, mut value: Value) {
        json::object_at(&mut value, &["metadata"]).entry("namespace").or_insert("ml".into());
        self.store.put(kind, value, self.now).unwrap();
    }

    /// Applies a JSON merge patch.
    pub fn patch(&mut self, kind: Kind, name: &str, patch: Value) {
        let mut value = self.json(kind, name).clone();
        json::merge(&mut value, patch);
        self.put(kind, value);
    }

    pub fn record(&self, kind: Kind, name: &str) -> Option<Value> {
        serde_json::from_str(self.object(kind, name)?.meta.record.as_ref()?).ok()
    }

    pub fn set_record(&mut self, kind: Kind, name: &str, record: Option<&Value>) {
        let resource = self.object(kind, name).unwrap();
        let status = resource.status_with(resource.field("status").unwrap(), record.map(Value::to_string).as_deref());
        self.store.apply(kind, name, Write::Status(status), self.now).unwrap();
    }

    /// Brings every object back as Velero does.
    pub fn restore(&mut self, name: &str) {
        self.answers.clear();
        for ((kind, _), (mut value, _)) in std::mem::take(&mut self.store.objects) {
            let lost = json!({"uid": null, "ownerReferences": null, "creationTimestamp": null, "generation": null});
            json::merge(&mut value, json!({"metadata": lost, "status": null}));
            json::set(&mut value, &["metadata", "labels", crate::keys::RESTORE], name.into());
            self.put(kind, value);
        }
    }

    /// Answers a read of an object, or of a key that a planner has stored.
    pub fn look_up(&self, lookup: &Lookup) -> Option<Answer> {
        let found = match lookup {
            Lookup::Object { kind, name } => {
                self.object(*kind, name).map_or(Found::Nothing, |it| Found::Object(it.clone().into()))
            }
            Lookup::Text(key) => Found::Text(self.json(key.kind, &key.object)["stringData"][&key.key].as_str()?.into()),
            _ => return None,
        };
        Some(Answer::Kubernetes(found))
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        let (_, object) = self.store.objects.remove(&(kind, name.to_owned())).unwrap();
        self.note(Change::Deleted(object));
    }

    fn note(&mut self, change: Change) {
        if let Change::Deleted(object) = change
            && let Some(pod) = object.pod()
        {
            self.departed.retain(|earlier| earlier.pod.pod().unwrap().slot() != pod.slot());
            self.departed.push(Departed { pod: object, time: self.now });
        }
    }

    pub fn json(&self, kind: Kind, name: &str) -> &Value {
        &self.store.get(kind, name).unwrap_or_else(|| panic!("there is no {kind} {name}")).0
    }

    pub fn all(&self, kind: Kind) -> Vec<&Object> {
        self.store.all(kind).collect()
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now = time::after(self.now, time::seconds(seconds));
    }

    /// Runs part of a planner on a resource.
    pub fn pass<T>(&self, kind: Kind, name: &str, planner: impl FnOnce(&mut Pass) -> T) -> (T, Plan) {
        let mut pass = Pass::new(self.object(kind, name).unwrap(), self, &self.config, self.now);
        (planner(&mut pass), pass.finish())
    }

    pub fn plan(&self, kind: Kind, name: &str) -> Plan {
        crate::plan(Pass::new(self.object(kind, name).unwrap(), self, &self.config, self.now))
    }

    /// Carries out a resource's plans until it has no more to write, and returns their actions. Deleted objects go at
    /// once, and actions that the test has set to be refused have no effect.
    pub fn settle(&mut self, kind: Kind, name: &str) -> Vec<Action> {
        let mut done = Vec::new();
        for _ in 0..100 {
            if self.object(kind, name).is_none() {
                return done;
            }
            let Plan { mut actions, status, notes, .. } = self.plan(kind, name);
            self.keep(notes);
            let refusals = self.refusals(kind, name);
            actions.retain(|action| {
                let subject = (action.write.verb(), action.kind, action.subject.as_str());
                refusals.iter().all(|it| (it.verb, it.kind, it.subject) != subject)
            });
            if actions.is_empty() && status.is_none() {
                return done;
            }
            done.extend(actions.clone());
            self.apply_plan(kind, name, actions, status);
        }
        panic!("{kind} {name} does not settle: {:#?}", self.plan(kind, name));
    }

    fn keep(&mut self, notes: Vec<(String, Notes)>) {
        self.notes.retain(|(topic, _)| notes.iter().all(|(newer, _)| newer != topic));
        self.notes.extend(notes);
    }

    pub fn apply(&mut self, action: &Action) {
        self.apply_plan(action.kind, &action.name, vec![action.clone()], None);
    }

    pub fn apply_plan(&mut self, kind: Kind, name: &str, actions: Vec<Action>, status: Option<StatusWrite>) {
        let is_created = |target: &Action| {
            actions.iter().any(|it| (it.kind, &it.name, it.write.verb()) == (target.kind, &target.name, Verb::Create))
        };
        for action in actions.iter().filter(|it| self.store.get(it.kind, &it.name).is_none()) {
            assert!(is_created(action), "there is no {} {}", action.kind, action.name);
        }
        for change in self.store.apply_plan((kind, name), actions, status, self.now).unwrap() {
            self.note(change);
        }
    }

    /// Answers those of a resource's questions for which `oracle` has an answer.
    pub fn answer(&mut self, kind: Kind, name: &str, mut oracle: impl FnMut(&Query) -> Option<Answer>) {
        for question in self.plan(kind, name).questions {
            if let Some((answer, query)) = question.query.and_then(|query| Some((oracle(&query)?, query))) {
                if matches!(answer, Answer::Ray(Ok(_))) {
                    self.last_replies.insert(question.topic.clone(), self.now);
                }
                self.answers.insert(question.topic, (query, answer));
            }
        }
    }
}

impl Facts for World {
    fn object(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.store.get(kind, name).map(|(_, object)| object)
    }

    fn children(&self, kind: Kind, parent_kind: Kind, parent: &str) -> Vec<&Object> {
        self.all(kind).into_iter().filter(|object| object.parent() == Some((parent_kind, parent))).collect()
    }

    fn departed(&self, _: &str) -> &[Departed] {
        &self.departed
    }

    fn unavailable(&self, kind: Kind) -> Option<&str> {
        self.unavailable.contains(&kind).then_some("its CRD is not installed")
    }

    fn is_writing(&self, _: Kind, _: &str) -> bool {
        false
    }

    fn refusals(&self, _: Kind, _: &str) -> Vec<Refusal<'_>> {
        self.refusals
            .iter()
            .map(|(verb, kind, subject, words)| Refusal {
                verb: *verb,
                kind: *kind,
                subject,
                is_name: !subject.contains(' '),
                words,
            })
            .collect()
    }

    fn answer(&self, topic: &str) -> Option<(&Query, &Answer)> {
        self.answers.get(topic).map(|(query, answer)| (query, answer))
    }

    fn is_asking(&self, _: &str) -> bool {
        false
    }

    fn last_reply_before_failure(&self) -> Option<Timestamp> {
        let failing = self.answers.iter().filter(|(_, (_, answer))| matches!(answer, Answer::Ray(Err(_))));
        failing.filter_map(|(topic, _)| self.last_replies.get(topic).copied()).max()
    }

    fn notes(&self, topic: &str) -> Option<&Notes> {
        self.notes.iter().find(|(own, _)| own == topic).map(|(_, notes)| notes)
    }

    fn known_since(&self) -> Timestamp {
        self.started
    }

    fn name_seed(&self) -> u64 {
        self.store.version
    }
}
