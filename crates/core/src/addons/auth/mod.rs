//! Token authentication. `authOptions` asks for one shared token in a Secret, or for each pod's service account token.
//! Without it the user's own variables count, and without those a default token.

mod default_token;
mod source;
mod variables;

use rayward_api::{AuthMode, AuthOptions};
use serde_json::{Value, json};

pub use self::default_token::{is_objected_to, provide_secret, secret_for_new_head};
pub use self::source::find_token;
use self::variables::{K8S_TOKEN_FOLDER, K8S_TOKENS, MODE, TOKEN, edit_containers, mode};
pub use self::variables::{TOKEN_KEY, TOKEN_PLACEHOLDER};
use super::addon::{Addon, Outcome};
use crate::build::pod::container::{default_env, literal, mount};
use crate::build::pod::{self, Group, PodBuilder};
use crate::{Cause, CauseKind, Child, ClusterConfig, Kind, Object, OnChange, Pass, RayPod, Role, json, keys, names};

const TOKEN_VOLUME: &str = "ray-token";

pub(super) struct TokenAuth;

impl Addon for TokenAuth {
    fn decorate(&self, cluster: ClusterConfig, builder: &mut PodBuilder) {
        if mode(cluster).is_some() {
            builder.edit_ray_clients(|container| wire_container(cluster, container));
            add_token_volume(cluster, &mut builder.pod);
        }
    }

    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, pods: &[&Object], outcome: &mut Outcome) {
        let is_generated = options(cluster).is_some_and(|options| options.secret_name.is_empty());
        let Some(name) = token_secret(cluster).filter(|_| is_generated) else { return };
        let object = json!({
            "metadata": {"name": name, "labels": {keys::CLUSTER: cluster.meta.name}},
            "stringData": {TOKEN_KEY: TOKEN_PLACEHOLDER},
        });
        let presence = pass.ensure(Child::new(Kind::Secret, object, OnChange::Keep));
        // Whoever made a Secret of that name would know the token, so only the user can choose to trust it.
        if let Some(problem) = presence.problem() {
            let advice = "to use a Secret of your own, name it in authOptions.secretName";
            outcome.problems.push(problem.reword(|message| format!("{message}; {advice}")));
            // Pods from KubeRay trust it already, and scaling never waits for a take-over.
            outcome.hold_pods |= pods.iter().filter_map(|pod| pod.pod()).all(|pod| pod.template_hash.is_some());
        } else if let Some(secret) = outcome.wait_for(&presence)
            && let Some(head) = pods.iter().find(|pod| is_head_older_than(pod, secret))
        {
            let message = format!("head pod {} is older than Secret {name} and lacks its token", head.meta.name);
            let message = format!("{message}; delete the cluster's pods");
            outcome.problems.push(Cause::new(CauseKind::TokenOutdated, message));
        }
    }
}

/// The name of the Secret whose token the operator needs to talk to this cluster.
///
/// With Kubernetes tokens, the user provides it. We never send the operator's own token: whoever controls the head
/// could steal it.
pub fn operators_secret(cluster: ClusterConfig) -> Option<String> {
    let options = options(cluster)?;
    Some(if options.secret_name.is_empty() { names::clip(&cluster.meta.name) } else { options.secret_name.clone() })
}

pub fn uses_kubernetes_tokens(cluster: ClusterConfig) -> bool {
    options(cluster).is_some_and(|options| options.enable_k8s_token_auth)
}

/// The name of the Secret whose token the pods share.
fn token_secret(cluster: ClusterConfig) -> Option<String> {
    operators_secret(cluster).filter(|_| !uses_kubernetes_tokens(cluster))
}

/// Gives the first container of a pod template what `authOptions` asks for.
pub fn wire_client(cluster: ClusterConfig, pod_template: &mut Value) {
    if mode(cluster).is_some() {
        wire_container(cluster, pod::ray_container_mut(pod_template));
        add_token_volume(cluster, pod_template);
    }
}

/// Finishes a head or worker of a cluster without `authOptions`. `secret` has the default token, if the head uses one.
pub(crate) fn complete_pod(cluster: ClusterConfig, group: Group, pod: &mut Value, secret: Option<&str>) {
    if mode(cluster).is_some() {
        return;
    }
    let (ray, volumes) = (pod::ray_container(pod).clone(), variables::volumes(pod).to_vec());
    let lists = ["/spec/initContainers", "/spec/containers"];
    let is_users =
        |name: &Value| lists.iter().flat_map(|it| json::items(group.template, it)).any(|it| it["name"] == *name);
    let is_sidecar = |name: &Value| {
        cluster.config.head_sidecars.iter().chain(&cluster.config.worker_sidecars).any(|it| it["name"] == *name)
    };
    edit_containers(pod, |container| {
        let name = &container["name"];
        if name == keys::SUBMITTER_CONTAINER || !(is_users(name) || is_sidecar(name)) {
            variables::follow(&ray, &volumes, container);
        }
    });
    if let Some(secret) = secret {
        default_token::supply(pod, secret);
        if group.is_head() {
            json::set(pod, &["metadata", "annotations", keys::TOKEN_SECRET], secret.into());
        }
    }
}

/// Lets a submitter's pod template authenticate as the head does, however that was chosen.
pub fn complete_submitter(pass: &mut Pass, cluster: ClusterConfig, head: Option<RayPod>, template: &mut Value) {
    if mode(cluster).is_some() {
        return wire_client(cluster, template);
    }
    let chosen = variables::head_template(cluster);
    let volumes: Vec<_> =
        variables::volumes(&chosen).iter().filter(|it| variables::is_shareable(it)).cloned().collect();
    for volume in variables::follow(pod::ray_container(&chosen), &volumes, pod::ray_container_mut(template)) {
        pod::add_volume(template, volume);
    }
    let secret =
        head.map_or_else(|| secret_for_new_head(pass, cluster), |head| head.token_secret.as_deref().map(Into::into));
    if let Some(secret) = secret {
        default_token::supply(template, &secret);
        if pod::ray_image(template) != pod::ray_image(&chosen) {
            default_token::supply_as_variable(pod::ray_container_mut(template), &secret);
        }
    }
}

/// The head's template as far as [`find_token`] reads it.
pub fn head_template(cluster: ClusterConfig, default_secret: Option<&str>) -> Value {
    let mut template = variables::head_template(cluster);
    if let Some(secret) = default_secret {
        default_token::supply(&mut template, secret);
    }
    template
}

fn options(cluster: ClusterConfig<'_>) -> Option<&AuthOptions> {
    cluster.spec.auth_options.as_ref().filter(|options| options.mode == Some(AuthMode::Token))
}

fn wire_container(cluster: ClusterConfig, container: &mut Value) {
    if options(cluster).is_none() {
        // Ray 2.61 and later must be told.
        return default_env(container, [literal(MODE, "disabled")]);
    }
    default_env(container, [literal(MODE, "token")]);
    if let Some(secret) = token_secret(cluster) {
        let source = json!({"secretKeyRef": {"name": secret, "key": TOKEN_KEY}});
        default_env(container, [json!({"name": TOKEN, "valueFrom": source})]);
    } else {
        default_env(container, [literal(K8S_TOKENS, "true")]);
        mount(container, json!({"name": TOKEN_VOLUME, "mountPath": K8S_TOKEN_FOLDER, "readOnly": true}));
    }
}

fn add_token_volume(cluster: ClusterConfig, pod: &mut Value) {
    if uses_kubernetes_tokens(cluster) {
        let sources = json!([{"serviceAccountToken": {"path": "token"}}]);
        pod::add_volume(pod, json!({"name": TOKEN_VOLUME, "projected": {"sources": sources}}));
    }
}

/// A container reads its token when it starts. The start time is by the node's clock, so the pod's age is checked too.
fn is_head_older_than(object: &Object, secret: &Object) -> bool {
    let started = object.pod().filter(|pod| pod.role == Role::Head).and_then(|head| head.main.running_since);
    started.is_some_and(|started| started.max(object.meta.created) < secret.meta.created)
}
