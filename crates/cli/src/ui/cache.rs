//! Ray's objects as the watches tell of them, and a row for each resource. All tabs share it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rayward_client::watch::Update;
use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Object, json};
use rayward_engine::WatchEvent;
use rayward_history::redact::Redactor;
use serde_json::{Value, json};

use super::page;
use crate::snapshot::{Item, Snapshot};
use crate::status::summary::{Health, Scene, Summary, Workers};
use crate::status::view;
use crate::target::KINDS;
use crate::words::Hints;

pub const WATCHED: [Kind; 7] =
    [Kind::RayJob, Kind::RayService, Kind::RayCluster, Kind::RayCronJob, Kind::Pod, Kind::SubmitterPod, Kind::Job];
/// Time alone changes a row, as in "Running for 5m".
const ROW_LIFE: Duration = Duration::from_secs(15);
/// So many rows are made anew for their age in one request, which keeps it quick.
const RENEWED_AT_ONCE: usize = 500;
/// No row reads these, and they are most of a resource.
const TEMPLATES: [&str; 6] =
    ["rayClusterSpec", "rayClusterConfig", "headGroupSpec", "workerGroupSpecs", "jobTemplate", "serveConfigV2"];

/// A namespace, a kind and a name.
pub type Key = (String, Kind, String);

#[derive(Default)]
pub struct Cache {
    snapshot: Snapshot,
    /// For each kind that has had its first answer: whether it is watched.
    pub kinds: BTreeMap<Kind, bool>,
    rows: BTreeMap<Key, Row>,
    changed: BTreeSet<Key>,
    /// For each resource: a number that changes with it and with all that belongs to it.
    versions: BTreeMap<Key, u64>,
    changes: u64,
}

pub struct Row {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub user: String,
    pub labels: BTreeMap<String, String>,
    pub created: Timestamp,
    pub state: String,
    pub health: Health,
    pub workers: Option<Workers>,
    pub gist: String,
    made: Timestamp,
}

fn key(item: &Item) -> Key {
    (item.meta().namespace.clone(), item.kind(), item.name().to_owned())
}

impl Cache {
    pub fn take(&mut self, update: Update) {
        match update {
            Update::List { key, objects, accepted, .. } => {
                self.replace(key.kind, objects, true);
                let _ = accepted.send(true);
            }
            Update::Unavailable(key, _) => self.replace(key.kind, Vec::new(), false),
            Update::Event(_, WatchEvent::Changed(object)) if object.is_rays() => self.put(object),
            Update::Event(_, WatchEvent::Changed(object) | WatchEvent::Deleted(object)) => {
                self.remove(&(object.meta.namespace, object.kind, object.meta.name));
            }
            Update::Event(_, WatchEvent::Bookmark(_)) => {}
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.kinds.len() == WATCHED.len()
    }

    pub fn is_forbidden(&self) -> bool {
        KINDS.iter().all(|kind| self.kinds.get(kind) == Some(&false))
    }

    pub fn version(&self, key: &Key) -> u64 {
        self.versions.get(key).copied().unwrap_or(0)
    }

    /// What needs attention first, and then the newest.
    pub fn rows(&mut self, hints: &Hints, now: Timestamp) -> Vec<&Row> {
        self.snapshot.now = now;
        let old = self.rows.iter().filter(|(_, row)| time::between(row.made, now) > ROW_LIFE);
        self.changed.extend(old.take(RENEWED_AT_ONCE).map(|(key, _)| key.clone()));
        for key in std::mem::take(&mut self.changed) {
            match self.snapshot.find(&key.0, key.1, &key.2).filter(|item| self.snapshot.is_listed(item)) {
                Some(item) => self
                    .rows
                    .insert(key, Row::new(item, Scene { snapshot: &self.snapshot, hints }.summarise(item), now)),
                None => self.rows.remove(&key),
            };
        }
        let mut rows: Vec<_> = self.rows.values().collect();
        rows.sort_by_key(|row| (row.health, Reverse(row.created)));
        rows
    }

    fn replace(&mut self, kind: Kind, objects: Vec<Object>, is_watched: bool) {
        let old: Vec<_> = self.snapshot.items().filter(|item| item.kind() == kind).map(key).collect();
        old.iter().for_each(|key| self.remove(key));
        objects.into_iter().for_each(|object| self.put(object));
        self.kinds.insert(kind, is_watched);
        self.snapshot.unread = self.kinds.iter().filter(|(_, it)| !**it).map(|(kind, _)| kind.api().plural).collect();
    }

    fn put(&mut self, object: Object) {
        let mut json = Value::Null;
        if object.kind.is_resource() {
            json = json!({"spec": object.spec(), "status": object.status()});
            json::remove(&mut json, &["spec"], &TEMPLATES);
        }
        let item = Item { object, json };
        self.remove(&key(&item));
        self.touch(&item);
        self.snapshot.add(item);
    }

    fn remove(&mut self, key: &Key) {
        if let Some(item) = self.snapshot.remove(&key.0, key.1, &key.2) {
            self.touch(&item);
            self.versions.remove(key);
        }
    }

    /// A change shows in the rows of all that the object belongs to. A cluster gets a row of its own if its owner goes.
    fn touch(&mut self, item: &Item) {
        self.changes += 1;
        // Owners can be made to go round in a circle, and a real line has no more than a pod, a Job, a job and a cron job.
        let line = std::iter::successors(Some(item), |it| self.snapshot.parent(it)).take(4);
        for resource in line.chain(self.snapshot.children(item, Kind::RayCluster)).filter(|it| it.kind().is_resource())
        {
            self.versions.insert(key(resource), self.changes);
            self.changed.insert(key(resource));
        }
    }
}

impl Row {
    fn new(item: &Item, mut summary: Summary, now: Timestamp) -> Self {
        if summary.health.is_troubled() {
            let mut redactor = Redactor::default();
            redactor.learn(&item.object.spec());
            page::hide_secrets(&mut summary, &redactor);
        }
        let gist = view::gist(&summary).render(false);
        let Summary { kind, namespace, name, user, created, state, health, workers, .. } = summary;
        let workers = workers.filter(|it| it.ready + it.desired > 0);
        Self {
            kind,
            namespace,
            name,
            user,
            labels: item.meta().labels.clone(),
            created,
            state,
            health,
            workers,
            gist,
            made: now,
        }
    }
}
