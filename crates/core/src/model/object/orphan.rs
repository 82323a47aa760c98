//! Recognises a child that has lost its owner, to a restore or to `kubectl delete --cascade=orphan`.

use super::meta::{Meta, Orphan, Wire};
use crate::time::Timestamp;
use crate::{Kind, hash, keys, names};

impl Wire {
    pub fn into_meta(self, kind: Kind) -> Meta {
        Meta { orphan: Orphan::of(kind, &self), ..self.into() }
    }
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
        || [keys::KUBERAY_FIELD_MANAGER, keys::FIELD_MANAGER].into_iter().any(|it| meta.is_written_by(it))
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
    let is = |name: String| meta.name == name;
    let is_generated = |prefix: String| meta.name.strip_prefix(&prefix).is_some_and(hash::is_suffix);
    let candidates = match kind {
        Kind::RayCluster => {
            [origin.filter(|(kind, _)| *kind != Kind::RayCluster || meta.annotations.contains_key(keys::COPY)), None]
        }
        Kind::Job | Kind::SubmitterPod => [origin.filter(|(kind, _)| *kind == Kind::RayJob), None],
        Kind::RayJob => [label(keys::CRON_JOB).map(|name| (Kind::RayCronJob, name)), None],
        Kind::Service => [cluster, origin],
        // These have no labels.
        Kind::Gateway => [meta.name.strip_suffix("-gateway").map(|name| (Kind::RayService, name)), None],
        Kind::HttpRoute => [meta.name.strip_suffix("-httproute").map(|name| (Kind::RayService, name)), None],
        _ => [cluster, None],
    };
    candidates.into_iter().flatten().find(|(_, parent)| match kind {
        Kind::Pod => match label(keys::NODE_TYPE) {
            Some("head") => is_generated(names::head_pod_prefix(parent)) || is(format!("{parent}-head")),
            Some("worker") => is_generated(names::worker_pod_prefix(parent, label(keys::GROUP).unwrap_or_default())),
            _ => false,
        },
        Kind::Secret => {
            let is_tls = ["head", "worker"].into_iter().any(|role| is(format!("ray-{role}-secret-{parent}")));
            let has_tail = |infix: &str| {
                let tail = meta.name.strip_prefix(&format!("{parent}-{infix}-"));
                tail.is_some_and(|tail| tail.bytes().all(|byte| byte.is_ascii_hexdigit()))
            };
            let is_token = is(names::clip(parent)) || is_generated(format!("{}-token-", names::clip(parent)));
            is_token || is_tls || has_tail("ca-secret") || has_tail("serve-config")
        }
        Kind::ServiceAccount | Kind::Role | Kind::RoleBinding | Kind::Job => meta.name == *parent,
        Kind::PodDisruptionBudget => is(format!("{parent}-head")) || is(format!("{parent}-workers")),
        Kind::Service if meta.annotations.get(keys::MADE_AS) == Some(&meta.name) => true,
        Kind::Service => ["head-svc", "serve-svc", "headless"].into_iter().any(|it| is(format!("{parent}-{it}"))),
        Kind::RayCluster if let Some(pool) = meta.annotations.get(keys::MADE_BY_POOL) => {
            is_generated(format!("{pool}-"))
        }
        Kind::RayCluster | Kind::SubmitterPod => is_generated(format!("{parent}-")),
        Kind::RayJob => {
            let tick = meta.annotations.get(keys::CRON_TICK).and_then(|tick| tick.parse::<Timestamp>().ok());
            tick.is_some_and(|tick| [1, 60].into_iter().any(|unit| is(format!("{parent}-{}", tick.as_second() / unit))))
        }
        Kind::Gateway | Kind::HttpRoute => true,
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Kind, Object, keys};

    #[test]
    fn a_users_copy_of_a_child_has_no_parent() {
        let labels = json!({
            keys::CLUSTER: "demo", keys::NODE_TYPE: "head", keys::CREATED_BY: keys::CREATED_BY_VALUE,
            keys::ORIGIN_KIND: "RayJob", keys::ORIGIN_NAME: "demo", keys::CRON_JOB: "demo",
        });
        let annotations =
            json!({keys::CONTENT_HASH: "0", keys::MADE_AS: "front", keys::CRON_TICK: "1970-01-01T01:00:00Z"});
        for (kind, child, copy) in [
            (Kind::Pod, "demo-head-x7k2p", "demo-head-debug"),
            (Kind::SubmitterPod, "demo-x7k2p", "demo-debug"),
            (Kind::Secret, "demo-token-x7k2p", "my-token"),
            (Kind::Secret, "demo-serve-config-00245548852b7335", "demo-serve-config-backup"),
            (Kind::Service, "demo-head-svc", "demo-public"),
            (Kind::Service, "front", "front-copy"),
            (Kind::RayCluster, "demo-x7k2p", "demo-debug"),
            (Kind::RayJob, "demo-60", "demo-2"),
        ] {
            let has_parent = |name: &str| {
                let object = json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}});
                Object::decode(kind, &object.to_string()).unwrap().meta.orphan.is_some_and(|it| it.parent.is_some())
            };
            assert!(has_parent(child) && !has_parent(copy), "{child}");
        }
    }
}
