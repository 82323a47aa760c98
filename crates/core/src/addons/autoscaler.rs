//! Ray's autoscaler: a sidecar of the head, and the permissions that it needs.

use rayward_api::{AutoscalerOptions, AutoscalerVersion, IdleTerminationPolicy};
use serde_json::{Value, json};

use super::addon::{Addon, Outcome, look_for};
use crate::build::cluster_config::AUTOSCALER_V2_VARIABLE;
use crate::build::pod::container::{fixed_resources, literal, pod_field, set_env};
use crate::build::pod::{self, Group, PodBuilder, Port, TemplateHash};
use crate::{CauseKind, Child, ClusterConfig, Found, Kind, Object, OnChange, Pass, Presence, Role, json, keys, names};

const START: &str =
    "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)";
/// Asks the autoscaler to resize pods in place.
const RESIZE_ANNOTATION: &str = "ray.io/ippr";

pub(super) struct Autoscaler;

impl Addon for Autoscaler {
    fn decorate(&self, cluster: ClusterConfig, builder: &mut PodBuilder) {
        if !cluster.is_autoscaling() {
            return;
        }
        let defaults = AutoscalerOptions::default();
        let options = cluster.spec.autoscaler_options.as_ref().unwrap_or(&defaults);
        let is_v2 = options.version.map(|version| version == AutoscalerVersion::V2);
        if is_v2 == Some(true) {
            // V2 takes each pod for one Ray node, and a restarted container would be a second.
            json::set(&mut builder.pod, &["spec", "restartPolicy"], "Never".into());
        }
        if !builder.group.is_head() {
            return;
        }
        set_env(builder.ray(), is_v2.map(|is_v2| literal(AUTOSCALER_V2_VARIABLE, &is_v2.to_string())));
        builder.set_param("no-monitor", "true");
        json::set(&mut builder.pod, &["spec", "serviceAccountName"], account(cluster).into());
        builder.add_sidecar(sidecar(cluster, options));
    }

    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, pods: &[&Object], outcome: &mut Outcome) {
        let name = names::clip(&cluster.meta.name);
        let mut unwanted: &[Kind] = &[Kind::ServiceAccount, Kind::Role, Kind::RoleBinding];
        if cluster.is_autoscaling() {
            let has_head = pods.iter().filter_map(|object| object.pod()).any(|pod| pod.role == Role::Head);
            let own = child_name(pass, cluster, Kind::ServiceAccount, !has_head);
            ensure_account(pass, cluster, &own, outcome);
            ensure_permissions(pass, cluster, users_account(cluster).unwrap_or(&own), pods, outcome);
            unwanted = if account(cluster) == name { &[] } else { &[Kind::ServiceAccount] };
        }
        for &kind in unwanted {
            pass.prune(kind, kind.name(), |_| has_earlier_head(cluster, pods));
        }
    }
}

pub fn moved_gcs(cluster: ClusterConfig) -> Option<u16> {
    Port::GCS.moved_in(Group::head(cluster.spec)).filter(|port| *port != Port::GCS.default)
}

fn sidecar(cluster: ClusterConfig, options: &AutoscalerOptions) -> Value {
    // An option that Ray does not know would crash the sidecar, and keep the head unready.
    let if_known = "$(ray kuberay-autoscaler --help | grep -q -e --gcs-address && echo --gcs-address=127.0.0.1:";
    let start = moved_gcs(cluster).map_or_else(|| START.to_owned(), |port| format!("{START} {if_known}{port})"));
    let mut sidecar = json!({
        "name": "autoscaler",
        "image": pod::ray_image(&cluster.spec.head_group_spec.template),
        "imagePullPolicy": "IfNotPresent",
        "command": pod::shell(cluster.config, ""),
        "args": [start],
        "env": [
            pod_field("RAY_CLUSTER_NAME", &format!("metadata.labels['{}']", keys::CLUSTER)),
            pod_field("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
            pod_field("RAY_HEAD_POD_NAME", "metadata.name"),
            literal("KUBERAY_CRD_VER", "v1"),
            literal("KUBERAY_GEN_AUTOSCALER_START_CMD", START),
        ],
        "resources": fixed_resources("500m", "512Mi"),
    });
    set_env(&mut sidecar, options.env.iter().cloned());
    let replaced =
        ["image", "imagePullPolicy", "command", "args", "envFrom", "volumeMounts", "resources", "securityContext"];
    pod::container::copy_fields(&json!(options), &mut sidecar, &replaced);
    sidecar
}

fn users_account(cluster: ClusterConfig<'_>) -> Option<&str> {
    let spec = &cluster.spec.head_group_spec.template["spec"];
    spec["serviceAccountName"].as_str().filter(|name| !name.is_empty())
}

fn account(cluster: ClusterConfig) -> String {
    users_account(cluster).map_or_else(|| names::clip(&cluster.meta.name), str::to_owned)
}

/// Long names are shortened, so another cluster may own the usual name. The fallback has a dot, which no cluster's name
/// has. Once made, it is kept.
fn child_name(pass: &mut Pass, cluster: ClusterConfig, kind: Kind, may_move: bool) -> String {
    let (usual, second) = (names::clip(&cluster.meta.name), format!("{}.autoscaler", cluster.meta.name));
    let owner = pass.get(kind, &usual).and_then(|object| object.meta.owner.as_ref());
    let is_taken = owner.is_some_and(|it| it.kind == Some(Kind::RayCluster) && it.name != cluster.meta.name);
    let has_moved = pass.get(kind, &second).is_some_and(|object| object.meta.is_owned_by(cluster.meta));
    if has_moved || (is_taken && may_move) { second } else { usual }
}

/// Gives a new head the account that was made for it.
pub fn assign_account(pass: &mut Pass, cluster: ClusterConfig, head: &mut Value) {
    if cluster.is_autoscaling() && users_account(cluster).is_none() {
        let account = child_name(pass, cluster, Kind::ServiceAccount, true);
        json::set(head, &["spec", "serviceAccountName"], account.into());
    }
}

/// Whether a head may still run an autoscaler, or use an account, that the spec no longer asks for.
fn has_earlier_head(cluster: ClusterConfig, pods: &[&Object]) -> bool {
    let mut heads = pods.iter().filter_map(|object| object.pod()).filter(|pod| pod.role == Role::Head);
    heads.any(|head| head.template_hash.as_deref() != Some(&TemplateHash::of_head(cluster.spec).to_string()))
}

fn child(cluster: ClusterConfig, kind: Kind, name: &str, mut object: Value, on_change: OnChange) -> Child {
    let metadata = json!({"name": name, "labels": cluster.labels(&[])});
    json::set(&mut object, &["metadata"], metadata);
    Child::new(kind, object, on_change)
}

fn ensure_account(pass: &mut Pass, cluster: ClusterConfig, own: &str, outcome: &mut Outcome) {
    let Some(name) = users_account(cluster) else {
        // Charts often make an account of the cluster's name, and rely on its being used.
        return outcome
            .wait_unless_provided(pass, child(cluster, Kind::ServiceAccount, own, json!({}), OnChange::Keep));
    };
    // Kubernetes refuses a pod without its account, so there is no need to hold pods until the answer comes.
    if look_for(pass, Kind::ServiceAccount, name) == Some(&Found::Nothing) {
        let message = format!("headGroupSpec.template.spec.serviceAccountName: ServiceAccount {name} does not exist");
        outcome.block(pass.warn(CauseKind::AutoscalerServiceAccountNotFound, message));
    }
}

fn ensure_permissions(pass: &mut Pass, cluster: ClusterConfig, account: &str, pods: &[&Object], outcome: &mut Outcome) {
    let name = child_name(pass, cluster, Kind::Role, true);
    let role = pass.ensure(child(cluster, Kind::Role, &name, json!({"rules": rules(cluster)}), OnChange::Update));
    outcome.report(&role);
    // Binding to somebody else's Role of that name would hand out whatever it allows.
    let Presence::Present(role) = role else { return };

    let subject = json!({"kind": "ServiceAccount", "name": account, "namespace": cluster.meta.namespace});
    let live = pass.get(Kind::RoleBinding, &role.meta.name).filter(|_| has_earlier_head(cluster, pods));
    let mut subjects: Vec<Value> = live.and_then(|live| live.field("subjects").ok()).unwrap_or_default();
    if !subjects.contains(&subject) {
        subjects.push(subject);
    }
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role.meta.name});
    let binding = json!({"subjects": subjects, "roleRef": role});
    outcome.report(&pass.ensure(child(cluster, Kind::RoleBinding, &name, binding, OnChange::Update)));
}

/// RBAC cannot narrow pods down to one cluster's, so they are read-only unless the cluster asks for resizing.
fn rules(cluster: ClusterConfig) -> Vec<Value> {
    let idle_policy = cluster.spec.idle_termination_options.as_ref().map(|options| options.policy);
    let mut verbs = vec!["get", "patch"];
    verbs.extend((idle_policy == Some(IdleTerminationPolicy::Delete)).then_some("delete"));
    let mut rules = vec![
        json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]}),
        json!({
            "apiGroups": ["ray.io"],
            "resources": ["rayclusters"],
            "resourceNames": [cluster.meta.name],
            "verbs": verbs,
        }),
    ];
    if cluster.meta.annotation(RESIZE_ANNOTATION).is_some() {
        rules.push(json!({"apiGroups": [""], "resources": ["pods", "pods/resize"], "verbs": ["patch"]}));
    }
    rules
}
