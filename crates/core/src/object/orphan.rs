//! Recognises a child that has lost its owner, to a restore or to `kubectl delete --cascade=orphan`.

use super::meta::Wire;
use crate::{Kind, hash, keys, rival};

/// An object that an operator made, and that nothing controls.
#[derive(Clone, Debug, PartialEq)]
pub struct Orphan {
    /// The resource that it was made for, if its labels and its name agree on that. Others are found by their name.
    pub parent: Option<(Kind, String)>,
    /// Its parent would delete it as left over.
    pub is_disposable: bool,
}

impl Orphan {
    pub(super) fn of(kind: Kind, meta: &Wire) -> Option<Box<Self>> {
        // A claim that is to be retained has no owner on purpose.
        if meta.has_owner() || kind == Kind::PersistentVolumeClaim {
            return None;
        }
        let parent = parent(kind, meta).map(|(kind, name)| (kind, name.to_owned()));
        let is_operators = match kind {
            _ if kind.is_resource() => parent.is_some(),
            // Whoever made a Secret knows what is in it, so a label that users copy is not enough.
            Kind::Secret => is_stamped(meta),
            Kind::Pod => is_labelled(meta) || meta.annotations.contains_key(keys::TEMPLATE_HASH),
            _ => is_stamped(meta) || is_labelled(meta),
        };
        let is_disposable = matches!(kind, Kind::RayCluster | Kind::SubmitterPod);
        is_operators.then(|| Box::new(Self { parent, is_disposable }))
    }
}

fn is_stamped(meta: &Wire) -> bool {
    meta.annotations.keys().any(|key| key.starts_with(keys::STATE_PREFIX))
        || [rival::FIELD_MANAGER, rival::OWN_FIELD_MANAGER].into_iter().any(|it| meta.is_written_by(it))
}

fn is_labelled(meta: &Wire) -> bool {
    meta.labels.get(keys::CREATED_BY).is_some_and(|creator| creator == keys::CREATED_BY_VALUE)
        || [keys::ORIGIN_KIND, keys::HEADLESS_SERVICE].into_iter().any(|key| meta.labels.contains_key(key))
}

/// The name counts too, because a user's copy of a child has its labels.
fn parent(kind: Kind, meta: &Wire) -> Option<(Kind, &str)> {
    let label = |key: &str| meta.labels.get(key).map(String::as_str);
    let origin_kind = Kind::RESOURCES.into_iter().find(|kind| Some(kind.name()) == label(keys::ORIGIN_KIND));
    let origin = origin_kind.zip(label(keys::ORIGIN_NAME));
    let cluster = label(keys::CLUSTER).or(label(keys::HEADLESS_SERVICE)).map(|name| (Kind::RayCluster, name));
    let named = |parent: &str, fits: fn(&str) -> bool| meta.name.strip_prefix(parent).is_some_and(fits);
    match kind {
        Kind::Pod => cluster.filter(|_| matches!(label(keys::NODE_TYPE), Some("head" | "worker"))),
        Kind::Secret => cluster,
        Kind::ServiceAccount | Kind::Role | Kind::RoleBinding => cluster.filter(|(_, name)| *name == meta.name),
        Kind::PodDisruptionBudget => cluster.filter(|(_, name)| named(name, |rest| rest == "-head")),
        Kind::SubmitterPod => origin,
        Kind::Job => origin.filter(|(kind, name)| *kind == Kind::RayJob && *name == meta.name),
        Kind::Service => {
            let is_usual = |rest: &str| ["-head-svc", "-serve-svc", "-headless"].contains(&rest);
            cluster.into_iter().chain(origin).find(|(_, name)| named(name, is_usual))
        }
        Kind::RayCluster => {
            let is_generated = |rest: &str| rest.strip_prefix('-').is_some_and(hash::is_suffix);
            origin.filter(|(kind, name)| *kind != Kind::RayCluster && named(name, is_generated))
        }
        Kind::RayJob if meta.annotations.contains_key(keys::CRON_TICK) => {
            let is_tick = |rest: &str| rest.strip_prefix('-').is_some_and(|tick| tick.parse::<u64>().is_ok());
            label(keys::CRON_JOB).filter(|name| named(name, is_tick)).map(|name| (Kind::RayCronJob, name))
        }
        _ => None,
    }
}
