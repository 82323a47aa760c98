//! The token of a cluster whose manifest says nothing of authentication.
//!
//! Ray 2.61 does not start without one. An older Ray ignores it, because `RAY_AUTH_MODE` is never set. It is a file,
//! named by `RAY_AUTH_TOKEN_PATH`, so that a user's own token wins by Ray's and Kubernetes' own order of precedence.

use serde_json::{Value, json};

use super::variables::{self, TOKEN, TOKEN_KEY, TOKEN_PATH, TOKEN_PLACEHOLDER, mode};
use crate::addons::Outcome;
use crate::build::pod::{self, container};
use crate::{Child, ClusterConfig, Kind, OnChange, Pass, RayPod, Role, hash, json, keys, names};

const VOLUME: &str = "rayward-token";
const FOLDER: &str = "/var/run/secrets/rayward";
/// The containers that the operator adds, whatever their image.
const CLIENTS: [&str; 3] = ["autoscaler", "ray-history-collector", keys::SUBMITTER_CONTAINER];

/// The Secret that a new head gets, if the user has made no choice. The UID keeps its name clear of users' Secrets.
pub fn secret_for_new_head(pass: &mut Pass, cluster: ClusterConfig) -> Option<String> {
    let template = &cluster.spec.head_group_spec.template;
    let defaults = json!({"env": cluster.config.default_container_env});
    let has_chosen = |container: &Value| variables::has_own_choice(container, variables::volumes(template));
    if mode(cluster).is_some() || has_chosen(pod::ray_container(template)) || has_chosen(&defaults) {
        return None;
    }
    let named = cluster.spec.auth_options.as_ref().map(|options| options.secret_name.clone());
    Some(named.filter(|name| !name.is_empty()).unwrap_or_else(|| generated_name(pass, cluster)))
}

/// A restored cluster has another UID, and keeps the Secret that its workers have read.
fn generated_name(pass: &mut Pass, cluster: ClusterConfig) -> String {
    let (meta, prefix) = (cluster.meta, format!("{}-token-", names::clip(&cluster.meta.name)));
    let mut secrets = pass.children_of(Kind::Secret, Kind::RayCluster, &meta.name).into_iter().map(|it| &it.meta);
    let made = secrets.find(|it| it.name.starts_with(&prefix) && it.is_owned_by(meta) && it.deleted.is_none());
    made.map_or_else(|| prefix + &hash::suffix(0, &meta.uid), |secret| secret.name.clone())
}

/// Makes the Secret for a head that has not started. A running head has already read its token, or needs none, and a
/// new token would lock its workers out.
pub fn provide_secret(pass: &mut Pass, cluster: ClusterConfig, head: Option<RayPod>, outcome: &mut Outcome) {
    let wanted = match head {
        Some(head) => head.token_secret.as_deref().filter(|_| !head.is_up()).map(str::to_owned),
        None => secret_for_new_head(pass, cluster).filter(|_| !cluster.spec.suspend && !cluster.spec.idle_suspend),
    };
    let Some(name) = wanted.filter(|name| *name == generated_name(pass, cluster)) else { return };
    if pass.get(Kind::Secret, &name).is_some() {
        return;
    }
    let object = json!({
        "metadata": {"name": name, "labels": {keys::CLUSTER: cluster.meta.name}},
        // The kubelet then stops watching it, so running pods keep their file even if the Secret is deleted.
        "immutable": true,
        "stringData": {TOKEN_KEY: TOKEN_PLACEHOLDER},
    });
    let child = Child::new(Kind::Secret, object, OnChange::Keep);
    // If the Secret is refused, start the pods anyway: this Ray may need no token.
    let Some(refusal) = pass.ensure(child).problem() else {
        outcome.hold_pods |= head.is_none();
        return;
    };
    let departed = pass.departed(&cluster.meta.name).map(|(pod, _)| pod);
    let has_crashed = |pod: &RayPod| pod.role == Role::Head && (pod.died || pod.main.previous_exit.is_some());
    if let Some(head) = head.into_iter().chain(departed).find(has_crashed) {
        let exited = format!("{} has exited, as Ray 2.61 and later do without a token", head.title());
        outcome.problems.push(refusal.reword(|refusal| format!("{exited}; {refusal}")).about(head.name()));
    }
}

/// Gives the token to each container of a pod or template that may call Ray.
pub(super) fn supply(pod: &mut Value, secret: &str) {
    let (image, mut is_used) = (pod::ray_image(pod).to_owned(), false);
    let volumes = variables::volumes(pod).to_vec();
    let is_client = |it: &Value| json::text(it, "/image") == image || CLIENTS.contains(&json::text(it, "/name"));
    variables::edit_containers(pod, |client| {
        if is_client(client) && !variables::has_own_choice(client, &volumes) {
            variables::define_below(client, TOKEN_PATH, vec![path_variable()]);
            container::mount(client, json!({"name": VOLUME, "mountPath": FOLDER, "readOnly": true}));
            is_used = true;
        }
    });
    if is_used {
        pod::add_volume(pod, json!({"name": VOLUME, "secret": {"secretName": secret, "optional": true}}));
    }
}

fn path_variable() -> Value {
    container::literal(TOKEN_PATH, &format!("{FOLDER}/{TOKEN_KEY}"))
}

/// For a program that is not Ray, such as KubeRay's light submitter, which reads no file. The variable would win over a
/// user's own token, so it is left out where there may be one.
pub(super) fn supply_as_variable(client: &mut Value, secret: &str) {
    if variables::definitions(client, TOKEN).is_empty()
        && variables::definitions(client, TOKEN_PATH) == [path_variable()]
    {
        let source = json!({"secretKeyRef": {"name": secret, "key": TOKEN_KEY, "optional": true}});
        container::set_env(client, [json!({"name": TOKEN, "valueFrom": source})]);
    }
}

/// Whether the API server refused a pod because of the token, as a policy on volumes or Secrets may.
pub fn is_objected_to(refusal: &str, secret: &str) -> bool {
    let mut names = refusal.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
    names.any(|name| [secret, VOLUME].contains(&name.trim_end_matches('.')))
}
