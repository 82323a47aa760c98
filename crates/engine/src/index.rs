//! The cache of Ray's objects, by name and by parent.
//!
//! It is fed by watches and by the replies to our own writes, so a pass never acts on a cache that has not shown them.
//! Resource versions put the two in order.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use rayward_core::pass::Departed;
use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Object};

/// How long a departed pod is remembered: longer than the longest delay before a replacement.
const DEPARTED_FOR: Duration = Duration::from_secs(900);

#[derive(Default)]
pub struct Index {
    namespaces: BTreeMap<String, Namespace>,
}

#[derive(Default)]
struct Namespace {
    kinds: BTreeMap<Kind, Table>,
    departed: BTreeMap<String, Vec<Departed>>,
}

#[derive(Default)]
struct Table {
    objects: BTreeMap<Box<str>, Box<Object>>,
    /// Names by the parent's name. The parent's kind is checked on reading.
    by_parent: BTreeMap<Box<str>, BTreeSet<Box<str>>>,
}

/// What a change looked like, for finding the resources that care.
pub(crate) struct Change {
    pub old: Option<Box<Object>>,
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Index {
    pub fn get(&self, namespace: &str, kind: Kind, name: &str) -> Option<&Object> {
        self.table(namespace, kind)?.objects.get(name).map(Box::as_ref)
    }

    /// Every cached object of a kind, in order of namespace and name.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        let tables = self.namespaces.values().filter_map(move |namespace| namespace.kinds.get(&kind));
        tables.flat_map(|table| table.objects.values().map(Box::as_ref))
    }

    pub fn children(&self, namespace: &str, kind: Kind, parent_kind: Kind, parent: &str) -> Vec<&Object> {
        let Some(table) = self.table(namespace, kind) else { return Vec::new() };
        let names = table.by_parent.get(parent).into_iter().flatten();
        let children = names.filter_map(|name| table.objects.get(name).map(Box::as_ref));
        children.filter(|child| child.parent() == Some((parent_kind, parent))).collect()
    }

    pub(crate) fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.contains_key(namespace)
    }

    pub(crate) fn departed(&self, namespace: &str, cluster: &str) -> &[Departed] {
        self.namespaces.get(namespace).and_then(|it| it.departed.get(cluster)).map_or(&[], Vec::as_slice)
    }

    /// Stores an object unless a later state of it is known. Returns the change, if a planner could see one.
    pub(crate) fn put(&mut self, mut object: Object, now: Timestamp) -> Option<Change> {
        let (kind, namespace, name) = (object.kind, object.meta.namespace.clone(), object.meta.name.clone());
        let known = self.get(&namespace, kind, &name);
        if known.is_some_and(|known| known.meta.version > object.meta.version) {
            return None;
        }
        if !object.is_rays() {
            return self.take(&namespace, kind, &name, now);
        }
        if let Some(known) = known.filter(|known| known.meta.uid == object.meta.uid) {
            object.inherit(known);
        }
        let table = self.namespaces.entry(namespace.clone()).or_default().kinds.entry(kind).or_default();
        let old = table.remove(&name);
        let unchanged = old.as_deref().is_some_and(|old| looks_the_same(old, &mut object));
        table.insert(object);
        (!unchanged).then_some(Change { old, kind, namespace, name })
    }

    /// Removes an object that the watch shows deleted, unless a later one has taken its name.
    pub(crate) fn remove(&mut self, last: Object, now: Timestamp) -> Option<Change> {
        let (kind, meta) = (last.kind, &last.meta);
        self.get(&meta.namespace, kind, &meta.name).filter(|known| known.meta.version <= meta.version)?;
        let (namespace, name) = (meta.namespace.clone(), meta.name.clone());
        let was = self.put(last, now);
        let removed = self.take(&namespace, kind, &name, now);
        was.or(removed)
    }

    /// Notes that the API server has accepted a deletion. The object stays until the watch shows it gone.
    pub(crate) fn mark_deleted(
        &mut self,
        (namespace, kind, name): (&str, Kind, &str),
        uid: &str,
        now: Timestamp,
    ) -> Option<Change> {
        let mut object = self.get(namespace, kind, name).filter(|known| known.meta.uid == uid)?.clone();
        object.meta.deleted.get_or_insert(now);
        self.put(object, now)
    }

    /// Makes the index agree with a list that was taken at `version`. Our own later writes stay.
    pub(crate) fn replace(
        &mut self,
        kind: Kind,
        namespace: Option<&str>,
        objects: Vec<Object>,
        version: u64,
        now: Timestamp,
    ) -> Vec<Change> {
        let listed: HashSet<&str> = objects.iter().map(|object| object.meta.uid.as_str()).collect();
        let vanished: Vec<(String, String)> = self
            .all(kind)
            .map(|known| &known.meta)
            .filter(|meta| namespace.is_none_or(|only| meta.namespace == only))
            .filter(|meta| meta.version <= version && !listed.contains(meta.uid.as_str()))
            .map(|meta| (meta.namespace.clone(), meta.name.clone()))
            .collect();
        let mut changes: Vec<Change> =
            vanished.iter().filter_map(|(namespace, name)| self.take(namespace, kind, name, now)).collect();
        changes.extend(objects.into_iter().filter_map(|object| self.put(object, now)));
        changes
    }

    fn take(&mut self, namespace: &str, kind: Kind, name: &str, now: Timestamp) -> Option<Change> {
        let scope = self.namespaces.get_mut(namespace)?;
        let old = scope.kinds.get_mut(&kind)?.remove(name)?;
        match old.pod() {
            Some(pod) if kind == Kind::Pod && scope.has_cluster(&pod.cluster) => {
                let departed = scope.departed.entry(pod.cluster.to_string()).or_default();
                departed.retain(|earlier| {
                    time::between(earlier.time, now) < DEPARTED_FOR
                        && earlier.pod.pod().is_some_and(|earlier| earlier.slot() != pod.slot())
                });
                departed.push(Departed { pod: (*old).clone(), time: now });
            }
            _ if kind == Kind::RayCluster => drop(scope.departed.remove(name)),
            _ => {}
        }
        if scope.kinds.values().all(|table| table.objects.is_empty()) {
            self.namespaces.remove(namespace);
        }
        Some(Change { old: Some(old), kind, namespace: namespace.to_owned(), name: name.to_owned() })
    }

    fn table(&self, namespace: &str, kind: Kind) -> Option<&Table> {
        self.namespaces.get(namespace)?.kinds.get(&kind)
    }
}

impl Namespace {
    fn has_cluster(&self, name: &str) -> bool {
        self.kinds.get(&Kind::RayCluster).is_some_and(|clusters| clusters.objects.contains_key(name))
    }
}

impl Table {
    fn insert(&mut self, object: Object) {
        let name: Box<str> = object.meta.name.as_str().into();
        if let Some((_, parent)) = object.parent() {
            self.by_parent.entry(parent.into()).or_default().insert(name.clone());
        }
        self.objects.insert(name, Box::new(object));
    }

    fn remove(&mut self, name: &str) -> Option<Box<Object>> {
        let old = self.objects.remove(name)?;
        if let Some((_, parent)) = old.parent()
            && let Some(siblings) = self.by_parent.get_mut(parent)
        {
            siblings.remove(name);
            if siblings.is_empty() {
                self.by_parent.remove(parent);
            }
        }
        Some(old)
    }
}

/// Most pod updates touch nothing that a record holds.
fn looks_the_same(old: &Object, new: &mut Object) -> bool {
    // Only its version shows that a Secret's data has changed.
    if new.kind == Kind::Secret {
        return old == new;
    }
    let version = std::mem::replace(&mut new.meta.version, old.meta.version);
    let same = old == new;
    new.meta.version = version;
    same
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn pod(uid: &str, version: u64) -> Object {
        let labels = json!({"ray.io/cluster": "demo", "ray.io/node-type": "head"});
        let metadata = json!({"name": "head", "namespace": "ml", "uid": uid, "resourceVersion": version.to_string(), "labels": labels});
        Object::decode(Kind::Pod, &json!({"metadata": metadata}).to_string()).unwrap()
    }

    fn cached(index: &Index) -> Vec<(&str, bool)> {
        let pods = index.children("ml", Kind::Pod, Kind::RayCluster, "demo");
        pods.into_iter().map(|pod| (pod.meta.uid.as_str(), pod.meta.deleted.is_some())).collect()
    }

    #[test]
    fn late_news_of_an_earlier_pod_does_not_displace_its_namesake() {
        let mut index = Index::default();
        index.put(pod("new", 9), NOW);
        assert!(index.put(pod("old", 5), NOW).is_none());
        assert!(index.remove(pod("old", 6), NOW).is_none());
        assert!(index.replace(Kind::Pod, None, Vec::new(), 8, NOW).is_empty());
        assert_eq!(cached(&index), [("new", false)]);
    }

    #[test]
    fn our_own_deletion_shows_at_once_and_stays() {
        let mut index = Index::default();
        index.put(pod("a", 1), NOW);
        assert!(index.mark_deleted(("ml", Kind::Pod, "head"), "another", NOW).is_none());
        index.mark_deleted(("ml", Kind::Pod, "head"), "a", NOW);
        index.put(pod("a", 2), NOW);
        assert_eq!(cached(&index), [("a", true)]);
    }

    #[test]
    fn a_list_shows_what_vanished_and_leaves_no_memory_behind() {
        let mut index = Index::default();
        index.put(pod("a", 1), NOW);
        assert!(index.put(pod("a", 2), NOW).is_none(), "a new version alone is no change");
        assert_eq!(index.replace(Kind::Pod, None, Vec::new(), 3, NOW).len(), 1);
        assert!(index.namespaces.is_empty());
    }

    #[test]
    fn a_service_that_is_not_rays_is_not_kept() {
        let mut index = Index::default();
        let service = json!({"metadata": {"name": "web", "namespace": "ml", "resourceVersion": "1"}});
        index.put(Object::decode(Kind::Service, &service.to_string()).unwrap(), NOW);
        assert!(index.namespaces.is_empty());
    }
}
