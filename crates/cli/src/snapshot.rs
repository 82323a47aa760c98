//! What was read from the cluster at one moment. The views are pure functions of it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rayward_core::ray::JobInfo;
use rayward_core::time::Timestamp;
use rayward_core::{Cause, Kind, Meta, Object, RayPod, json};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::words::reference;

/// An object, as the API server has it and as the operator sees it.
#[derive(Clone, Debug)]
pub struct Item {
    pub object: Object,
    pub json: Value,
}

#[derive(Debug, Default)]
pub struct Snapshot {
    pub now: Timestamp,
    pub events: Vec<Value>,
    /// Ray's own word on the job that was asked about.
    pub driver: Option<JobInfo>,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
    /// The same, as the plurals of the kinds.
    pub unread: Vec<&'static str>,
    /// By namespace, kind and name.
    items: BTreeMap<(String, Kind, String), Item>,
    /// By the namespace, kind and name of the parent.
    children: BTreeMap<(String, Kind, String), Vec<(Kind, String)>>,
}

impl Item {
    pub fn new(kind: Kind, json: Value) -> Option<Self> {
        Some(Self { object: Object::decode(kind, &json.to_string()).ok()?, json })
    }

    pub fn kind(&self) -> Kind {
        self.object.kind
    }

    pub fn meta(&self) -> &Meta {
        &self.object.meta
    }

    pub fn name(&self) -> &str {
        &self.meta().name
    }

    pub fn reference(&self) -> String {
        reference(self.kind(), self.name())
    }

    pub fn text(&self, pointer: &str) -> &str {
        json::text(&self.json, pointer)
    }

    /// An unreadable one is empty: the operator reports it.
    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        self.object.field("status").unwrap_or_default()
    }

    pub fn ray_pod(&self) -> Option<RayPod<'_>> {
        RayPod::of(&self.object)
    }
}

impl Snapshot {
    pub fn at(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

    pub fn add(&mut self, item: Item) {
        let (namespace, kind, name) = (item.meta().namespace.clone(), item.kind(), item.name().to_owned());
        let parent = item.object.parent().map(|(kind, name)| (namespace.clone(), kind, name.to_owned()));
        if self.items.insert((namespace, kind, name.clone()), item).is_none()
            && let Some(parent) = parent
        {
            self.children.entry(parent).or_default().push((kind, name));
        }
    }

    pub fn remove(&mut self, namespace: &str, kind: Kind, name: &str) -> Option<Item> {
        let item = self.items.remove(&(namespace.to_owned(), kind, name.to_owned()))?;
        if let Some((of, parent)) = item.object.parent()
            && let Entry::Occupied(mut siblings) = self.children.entry((namespace.to_owned(), of, parent.to_owned()))
        {
            siblings.get_mut().retain(|sibling| (sibling.0, &*sibling.1) != (kind, name));
            if siblings.get().is_empty() {
                siblings.remove();
            }
        }
        Some(item)
    }

    pub fn find(&self, namespace: &str, kind: Kind, name: &str) -> Option<&Item> {
        self.items.get(&(namespace.to_owned(), kind, name.to_owned()))
    }

    pub fn parent(&self, item: &Item) -> Option<&Item> {
        item.object.parent().and_then(|(kind, name)| self.get(item, kind, name))
    }

    /// Whether it has a row in a list of all kinds. The cluster of a job or a service is part of that one's row.
    pub fn is_listed(&self, item: &Item) -> bool {
        item.kind().is_resource() && !(item.kind() == Kind::RayCluster && self.parent(item).is_some())
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> + Clone {
        self.items.values()
    }

    /// An object in the namespace of `beside`.
    pub fn get(&self, beside: &Item, kind: Kind, name: &str) -> Option<&Item> {
        self.find(&beside.meta().namespace, kind, name)
    }

    pub fn children(&self, parent: &Item, kind: Kind) -> Vec<&Item> {
        let names = self.children.get(&(parent.meta().namespace.clone(), parent.kind(), parent.name().to_owned()));
        let children = names.into_iter().flatten().filter(|(of, _)| *of == kind);
        let children = children.filter_map(|(_, name)| self.get(parent, kind, name));
        children.filter(|child| child.meta().is_owned_by(parent.meta())).collect()
    }

    pub fn cluster_of(&self, job: &Item) -> Option<&Item> {
        self.get(job, Kind::RayCluster, job.text("/status/rayClusterName"))
    }

    /// The cluster that a job or a service runs on, or that is the item.
    pub fn cluster_behind<'a>(&'a self, item: &'a Item) -> Option<&'a Item> {
        let named = |pointer| self.get(item, Kind::RayCluster, item.text(pointer));
        match item.kind() {
            Kind::RayCluster => Some(item),
            Kind::RayJob => self.cluster_of(item),
            _ => named("/status/activeServiceStatus/rayClusterName")
                .or(named("/status/pendingServiceStatus/rayClusterName")),
        }
    }

    pub fn head(&self, cluster: &Item) -> Option<&Item> {
        let pods = self.children(cluster, Kind::Pod);
        let head = RayPod::head(pods.iter().filter_map(|pod| pod.ray_pod()))?;
        pods.into_iter().find(|pod| pod.meta().uid == head.meta().uid)
    }

    /// Oldest first.
    pub fn submitters(&self, job: &Item) -> Vec<&Item> {
        let batches = self.children(job, Kind::Job).into_iter();
        let mut pods: Vec<_> = batches.flat_map(|batch| self.children(batch, Kind::SubmitterPod)).collect();
        pods.sort_by_key(|pod| pod.meta().created);
        pods
    }

    /// The latest warning event about an object, and its time.
    pub fn warning(&self, about: &Meta) -> Option<(Cause, Timestamp)> {
        let is_about = |event: &&Value| event["type"] == "Warning" && event["involvedObject"]["uid"] == about.uid;
        let event = self.events.iter().filter(is_about).max_by_key(|event| event_time(event))?;
        Some((Cause::classify(json::text(event, "/reason"), json::text(event, "/message")), event_time(event)?))
    }

    /// Why a pod is not up, in the operator's words.
    pub fn explain(&self, pod: RayPod) -> Cause {
        pod.explain_with(|| self.warning(pod.meta()).map(|(cause, _)| cause))
    }
}

/// When it last happened.
pub fn event_time(event: &Value) -> Option<Timestamp> {
    let fields = ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"];
    fields.into_iter().find_map(|field| time_at(event, field))
}

pub fn time_at(object: &Value, pointer: &str) -> Option<Timestamp> {
    json::text(object, pointer).parse().ok()
}
