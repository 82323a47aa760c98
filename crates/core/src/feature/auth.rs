//! Token authentication: by one shared token in a Secret, or by each pod's service account token.

use rayward_api::{AuthMode, AuthOptions};
use serde_json::{Value, json};

use super::{Feature, Outcome};
use crate::pass::{Child, Pass, Upkeep};
use crate::pod::container::{default_env, literal, mount};
use crate::pod::{self, Draft};
use crate::{Blueprint, Cause, Kind, Object, Role, keys, names};

/// Stands for the token in a planned Secret. Planners have no randomness, so the executor puts a real one in its place.
pub const TOKEN_PLACEHOLDER: &str = "<generated>";
const TOKEN_KEY: &str = "auth_token";
const TOKEN_VOLUME: &str = "ray-token";

pub(super) struct TokenAuth;

impl Feature for TokenAuth {
    fn decorate(&self, blueprint: Blueprint, draft: &mut Draft) {
        if options(blueprint).is_some() {
            draft.edit_ray_clients(|container| wire_container(blueprint, container));
            add_token_volume(blueprint, &mut draft.pod);
        }
    }

    fn reconcile(&self, pass: &mut Pass, blueprint: Blueprint, pods: &[&Object], outcome: &mut Outcome) {
        let is_generated = options(blueprint).is_some_and(|options| options.secret_name.is_empty());
        let Some(name) = token_secret(blueprint).filter(|_| is_generated) else { return };
        let object = json!({
            "metadata": {"name": name, "labels": {keys::CLUSTER: blueprint.meta.name}},
            "stringData": {TOKEN_KEY: TOKEN_PLACEHOLDER},
        });
        let presence = pass.ensure(Child { kind: Kind::Secret, noun: "Secret", object, upkeep: Upkeep::Keep });
        // Whoever made a Secret of that name would know the token, so only the user can choose to trust it.
        if let Some(Cause { reason, message }) = presence.problem() {
            let advice = "to use a Secret of your own, name it in authOptions.secretName";
            outcome.problems.push(Cause::new(reason, format!("{message}; {advice}")));
            // Pods from KubeRay trust it already, and scaling never waits for a take-over.
            outcome.hold_pods |= pods.iter().filter_map(|pod| pod.pod()).all(|pod| pod.template_hash.is_some());
        } else if let Some(secret) = outcome.wait_for(&presence)
            && let Some(head) = pods.iter().find(|pod| is_head_older_than(pod, secret))
        {
            let message = format!("head pod {} is older than Secret {name} and lacks its token", head.meta.name);
            outcome.problems.push(Cause::new("TokenOutdated", format!("{message}; delete the cluster's pods")));
        }
    }
}

/// The name of the Secret whose token the operator needs to talk to this cluster.
///
/// Under Kubernetes tokens the user provides it. The operator's own token would be a gift to whoever controls the head.
pub fn operators_secret(blueprint: Blueprint) -> Option<String> {
    let options = options(blueprint)?;
    Some(if options.secret_name.is_empty() { names::clip(&blueprint.meta.name) } else { options.secret_name.clone() })
}

pub fn uses_kubernetes_tokens(blueprint: Blueprint) -> bool {
    options(blueprint).is_some_and(|options| options.enable_k8s_token_auth)
}

/// The name of the Secret whose token the pods share.
fn token_secret(blueprint: Blueprint) -> Option<String> {
    operators_secret(blueprint).filter(|_| !uses_kubernetes_tokens(blueprint))
}

/// Lets the first container of a pod template authenticate to the cluster.
pub fn wire_client(blueprint: Blueprint, pod_template: &mut Value) {
    if options(blueprint).is_some() {
        wire_container(blueprint, pod::ray_container_mut(pod_template));
        add_token_volume(blueprint, pod_template);
    }
}

fn options(blueprint: Blueprint<'_>) -> Option<&AuthOptions> {
    blueprint.spec.auth_options.as_ref().filter(|options| options.mode == Some(AuthMode::Token))
}

fn wire_container(blueprint: Blueprint, container: &mut Value) {
    default_env(container, [literal("RAY_AUTH_MODE", "token")]);
    if let Some(secret) = token_secret(blueprint) {
        let source = json!({"secretKeyRef": {"name": secret, "key": TOKEN_KEY}});
        default_env(container, [json!({"name": "RAY_AUTH_TOKEN", "valueFrom": source})]);
    } else {
        default_env(container, [literal("RAY_ENABLE_K8S_TOKEN_AUTH", "true")]);
        let path = "/var/run/secrets/ray.io/serviceaccount";
        mount(container, json!({"name": TOKEN_VOLUME, "mountPath": path, "readOnly": true}));
    }
}

fn add_token_volume(blueprint: Blueprint, pod: &mut Value) {
    if token_secret(blueprint).is_none() {
        let sources = json!([{"serviceAccountToken": {"path": "token"}}]);
        pod::add_volume(pod, json!({"name": TOKEN_VOLUME, "projected": {"sources": sources}}));
    }
}

/// A container reads its token when it starts. Both times count, because one is by the node's clock.
fn is_head_older_than(object: &Object, secret: &Object) -> bool {
    let started = object.pod().filter(|pod| pod.role == Role::Head).and_then(|head| head.main.running_since);
    started.is_some_and(|started| started.max(object.meta.created) < secret.meta.created)
}
