//! The cluster as it was read. Everything is read once, so that two dry runs differ only in their settings.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use rayward_core::ray::{RayError, RayReply, RayRequest};
use rayward_core::{Kind, Object, json, keys};
use rayward_engine::{ApiResponse, WatchKey};
use serde_json::Value;

use crate::doctor::report::Subject;
use crate::doctor::source::{self, Source, Unread};

const REQUESTS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Cache {
    pub lists: BTreeMap<WatchKey, Result<Vec<Object>, Unread>>,
    /// Objects that the operator would skip.
    pub undecodable: Vec<(Subject, String)>,
    /// The whole JSON of each resource, by its UID.
    resources: BTreeMap<String, Box<str>>,
    /// By the pod's UID. A pod's record leaves it out, because no planner needs it.
    kuberay_versions: BTreeMap<String, String>,
    lookups: BTreeMap<String, ApiResponse>,
    replies: BTreeMap<String, Result<RayReply, RayError>>,
}

impl Cache {
    pub async fn list(&mut self, source: &impl Source, watch: &WatchKey) -> Result<Vec<Object>, Unread> {
        if let Some(known) = self.lists.get(watch) {
            return known.clone();
        }
        let (url, accept, mut objects) = (watch.url(), watch.list_format(), Vec::new());
        let listed = source.each(&url, accept, |item| objects.extend(self.take(watch.kind, item))).await;
        self.lists.entry(watch.clone()).or_insert(listed.map(|()| objects)).clone()
    }

    fn take(&mut self, kind: Kind, text: &str) -> Option<Object> {
        let whole = || serde_json::from_str::<Value>(text).unwrap_or_default();
        let decoded = Object::decode(kind, text).inspect_err(|error| {
            let whole = whole();
            let [namespace, name] = ["/metadata/namespace", "/metadata/name"].map(|at| json::text(&whole, at));
            self.undecodable.push((Subject::new(kind.name(), namespace, name), error.to_string()));
        });
        let object = decoded.ok().filter(Object::is_rays)?;
        if kind.is_resource() {
            self.resources.insert(object.meta.uid.clone(), text.into());
        } else if kind == Kind::Pod {
            let version = whole()["metadata"]["annotations"][keys::KUBERAY_VERSION].as_str().map(str::to_owned);
            self.kuberay_versions.insert(object.meta.uid.clone(), version.unwrap_or_default());
        }
        Some(object)
    }

    pub async fn look_up(&mut self, source: &impl Source, paths: &[String]) -> Vec<ApiResponse> {
        let wanted = paths.iter().map(|path| (path.clone(), path)).collect();
        fetch(&mut self.lookups, wanted, |path| source.get(path, source::JSON)).await
    }

    pub async fn ask_ray(&mut self, source: &impl Source, calls: &[RayRequest]) -> Vec<Result<RayReply, RayError>> {
        let wanted = calls.iter().map(|call| (format!("{call:?}"), call)).collect();
        fetch(&mut self.replies, wanted, |call| source.ask_ray(call)).await
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.lists.iter().filter(move |(watch, _)| watch.kind == kind).flat_map(|(_, list)| list.iter().flatten())
    }

    pub fn json_of(&self, resource: &Object) -> Option<Value> {
        serde_json::from_str(self.resources.get(&resource.meta.uid)?).ok()
    }

    /// Why a kind could not be listed, for each namespace where it could not.
    pub fn errors(&self, kind: Kind) -> impl Iterator<Item = &Unread> {
        self.lists.iter().filter(move |(watch, _)| watch.kind == kind).filter_map(|(_, list)| list.as_ref().err())
    }

    pub fn kuberay_version(&self, pod: &Object) -> &str {
        self.kuberay_versions.get(&pod.meta.uid).map_or("", String::as_str)
    }
}

/// The answer to each request, in order. One with a key that has been seen is not sent.
async fn fetch<R: Copy, A: Clone, F: Future<Output = A>>(
    known: &mut BTreeMap<String, A>,
    wanted: Vec<(String, R)>,
    send: impl Fn(R) -> F,
) -> Vec<A> {
    let new: BTreeMap<_, _> = wanted.iter().filter(|(key, _)| !known.contains_key(key)).cloned().collect();
    let sent = stream::iter(new).map(|(key, request)| {
        let answer = send(request);
        async { (key, answer.await) }
    });
    known.extend(sent.buffer_unordered(REQUESTS_AT_ONCE).collect::<Vec<_>>().await);
    wanted.iter().filter_map(|(key, _)| known.get(key).cloned()).collect()
}
