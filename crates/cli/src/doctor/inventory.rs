//! The objects as they are stored, arranged for the checks.

use std::collections::BTreeMap;

use rayward_api::{DeploymentStatus, RayJobStatus};
use rayward_core::time::Timestamp;
use rayward_core::{Kind, Object, RayPod, Role};

use crate::doctor::dry_run::{Cache, DryRun, Prediction};
use crate::doctor::source::Unread;

const KINDS: [Kind; 6] = [Kind::RayCluster, Kind::RayJob, Kind::RayService, Kind::RayCronJob, Kind::Pod, Kind::Job];

pub struct Inventory<'a> {
    pub cache: &'a Cache,
    pub run: &'a DryRun,
    pub now: Timestamp,
    by_name: BTreeMap<(&'a str, Kind, &'a str), &'a Object>,
    /// Heads and workers, by the namespace and the cluster that their label names.
    pub pods: BTreeMap<(&'a str, &'a str), Vec<&'a Object>>,
}

impl<'a> Inventory<'a> {
    pub fn new(cache: &'a Cache, run: &'a DryRun, now: Timestamp) -> Self {
        let objects = KINDS.into_iter().flat_map(|kind| cache.all(kind));
        let by_name = objects.map(|it| ((it.meta.namespace.as_str(), it.kind, it.meta.name.as_str()), it)).collect();
        let mut pods = BTreeMap::<_, Vec<_>>::new();
        for object in cache.all(Kind::Pod) {
            if let Some(pod) = object.pod().filter(|pod| pod.role != Role::Other) {
                pods.entry((object.meta.namespace.as_str(), &*pod.cluster)).or_default().push(object);
            }
        }
        Self { cache, run, now, by_name, pods }
    }

    /// Each resource that is this operator's to run, and what its planner made of it.
    pub fn resources(&self) -> impl Iterator<Item = (&'a Object, &'a Prediction)> {
        let all = Kind::RESOURCES.into_iter().flat_map(|kind| self.cache.all(kind));
        all.filter(|it| !it.is_managed_elsewhere()).filter_map(|it| Some((it, self.run.predictions.get(&it.into())?)))
    }

    /// An object in the namespace of `neighbour`.
    pub fn beside(&self, neighbour: &Object, kind: Kind, name: &str) -> Option<&'a Object> {
        self.by_name.get(&(neighbour.meta.namespace.as_str(), kind, name)).copied()
    }

    /// The resource that controls an object.
    pub fn owner(&self, object: &Object) -> Option<&'a Object> {
        let owner = object.meta.owner.as_ref()?;
        self.beside(object, owner.kind?, &owner.name).filter(|it| it.meta.uid == owner.uid)
    }

    /// Whether a condition or warning is only there because the person who runs doctor cannot list a kind. The operator
    /// may well be able to, so that is no finding. `type_` is empty for a warning.
    pub fn is_due_to_denial(&self, resource: &Object, type_: &str, reason: &str) -> bool {
        let is_denied = |object: &Object| {
            let needs = self.run.predictions.get(&object.into()).into_iter().flat_map(|it| &it.needs);
            let errors: Vec<_> = needs.flat_map(|kind| self.cache.errors(*kind)).collect();
            !errors.is_empty() && !errors.contains(&&Unread::Absent)
        };
        let is_cluster_denied = || {
            let selected = self.beside(resource, Kind::RayCluster, &job_status(resource).ray_cluster_name);
            let own = self.cache.all(Kind::RayCluster).filter(|it| it.meta.is_owned_by(&resource.meta));
            own.chain(selected).any(is_denied)
        };
        // A service's `Ready` repeats its cluster's message under a reason of its own.
        match reason {
            "FeatureUnavailable" => is_denied(resource) || is_cluster_denied(),
            _ => type_ == "Ready" && is_cluster_denied(),
        }
    }

    /// The pods with a cluster's label, whoever owns them.
    pub fn labelled_pods(&self, cluster: &'a Object) -> &[&'a Object] {
        self.pods.get(&(cluster.meta.namespace.as_str(), cluster.meta.name.as_str())).map_or(&[], Vec::as_slice)
    }

    pub fn own_pods(&self, cluster: &'a Object) -> impl Iterator<Item = &'a Object> {
        self.labelled_pods(cluster).iter().copied().filter(|pod| pod.meta.is_owned_by(&cluster.meta))
    }

    pub fn head(&self, cluster: &'a Object) -> Option<&'a Object> {
        RayPod::head(self.own_pods(cluster).filter_map(RayPod::of)).map(|head| head.object)
    }
}

pub fn job_status(job: &Object) -> RayJobStatus {
    job.field("status").unwrap_or_default()
}

pub fn has_ended(status: &RayJobStatus) -> bool {
    matches!(status.job_deployment_status, DeploymentStatus::Complete | DeploymentStatus::Failed)
}
