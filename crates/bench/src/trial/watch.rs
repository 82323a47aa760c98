//! When objects were first seen in some state.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rayward_testkit::{Json, Kind, Task, Value, lock};

use super::{Trial, now, request};

pub struct Sightings {
    times: Arc<Mutex<HashMap<String, f64>>>,
    _watch: Task,
}

impl Trial {
    /// Shows `see` each state of the objects in namespaces that start with `scope`. If the watch is lost, it catches
    /// up with those that `selector` picks.
    pub(super) fn follow(
        &self,
        kind: Kind,
        scope: &str,
        selector: &'static str,
        mut see: impl FnMut(&Value) + Send + 'static,
    ) -> Result<Task> {
        let (api, scope) = (self.api.clone(), scope.to_owned());
        let collection = kind.collection("").replace("/namespaces/", "");
        let listing = format!("{collection}?fieldSelector={selector}");
        let mut list = request(api.get(&listing))?;
        let mut see = move |object: &Value| {
            if object.text("/metadata/namespace").starts_with(&scope) {
                see(object);
            }
        };
        Ok(Task::spawn(async move {
            loop {
                let version = list.text("/metadata/resourceVersion").to_owned();
                list.take().items("/items").iter().for_each(&mut see);
                if !version.is_empty() {
                    api.watch(&collection, version, |object, _| see(&object)).await;
                }
                list = api.get(&listing).await.unwrap_or_default();
            }
        }))
    }

    /// Notes when each object in the namespaces that start with `scope` first `matches`.
    pub fn sightings(&self, kind: Kind, scope: &str, matches: fn(&Value) -> bool) -> Result<Sightings> {
        let times = Arc::new(Mutex::new(HashMap::new()));
        let noted = times.clone();
        let watch = self.follow(kind, scope, "", move |object| {
            if matches(object) {
                lock(&noted).entry(object.name().to_owned()).or_insert_with(now);
            }
        })?;
        Ok(Sightings { times, _watch: watch })
    }
}

impl Sightings {
    /// Waits until there are so many, and returns the time of the last.
    pub fn of_all(&self, trial: &Trial, what: &str, count: usize) -> Result<f64> {
        let last = || {
            let times = lock(&self.times);
            (times.len() >= count).then(|| times.values().copied().fold(0.0, f64::max))
        };
        trial.wait(what, count, last).map_err(|error| error.context(format!("{} of {count}", lock(&self.times).len())))
    }

    pub fn of(&self, trial: &Trial, name: &str) -> Result<f64> {
        trial.wait(name, trial.sizes.large, || lock(&self.times).get(name).copied())
    }
}
