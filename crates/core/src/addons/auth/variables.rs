//! The variables by which a container chooses Ray's authentication, and how one container follows another's choice.

use rayward_api::AuthMode;
use serde_json::{Value, json};

use crate::build::pod::{self, container};
use crate::{ClusterConfig, json};

/// Stands for the token in a planned Secret. Planners have no randomness, so the executor puts a real one in its place.
pub const TOKEN_PLACEHOLDER: &str = "<generated>";
pub const TOKEN_KEY: &str = "auth_token";

pub(super) const MODE: &str = "RAY_AUTH_MODE";
/// Ray prefers it to [`TOKEN_PATH`].
pub(super) const TOKEN: &str = "RAY_AUTH_TOKEN";
pub(super) const TOKEN_PATH: &str = "RAY_AUTH_TOKEN_PATH";
pub(super) const K8S_TOKENS: &str = "RAY_ENABLE_K8S_TOKEN_AUTH";
pub(super) const K8S_TOKEN_FOLDER: &str = "/var/run/secrets/ray.io/serviceaccount";
const ALL: [&str; 4] = [MODE, TOKEN, TOKEN_PATH, K8S_TOKENS];

/// The entries of `env` that would give a variable the value that it has in a container. The last that resolves counts.
pub(super) fn definitions(container: &Value, name: &str) -> Vec<Value> {
    as_written(container, name).into_iter().flat_map(|variable| expanded(container, variable)).collect()
}

/// The kubelet fills in `$(NAME)` from the same container, which another container could not.
fn expanded(container: &Value, variable: Value) -> Vec<Value> {
    let Some(text) = variable["value"].as_str().filter(|text| text.contains("$(")) else { return vec![variable] };
    if let Some(other) = text.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')')).filter(|it| !it.contains(')'))
    {
        let mut others = as_written(container, other);
        others.iter_mut().for_each(|other| json::set(other, &["name"], variable["name"].clone()));
        return others;
    }
    let literals =
        json::items(container, "/env").iter().filter(|it| it["value"].as_str().is_some_and(|it| !it.contains("$(")));
    let fill = |text: String, it: &Value| {
        text.replacen(&format!("$({})", json::text(it, "/name")), json::text(it, "/value"), 1)
    };
    vec![container::literal(json::text(&variable, "/name"), &literals.fold(text.to_owned(), fill))]
}

fn as_written(container: &Value, name: &str) -> Vec<Value> {
    let own: Vec<_> = json::items(container, "/env").iter().filter(|it| it["name"] == name).cloned().collect();
    let inherited = if own.iter().all(is_optional) { in_env_from(container, name) } else { Vec::new() };
    inherited.into_iter().chain(own).collect()
}

/// What `envFrom` holds is not known before the container starts, so each source becomes an optional reference.
fn in_env_from(container: &Value, name: &str) -> Vec<Value> {
    let reference = |source: &Value| {
        let key = name.strip_prefix(json::text(source, "/prefix")).filter(|key| !key.is_empty())?;
        let fields = [("secretRef", "secretKeyRef"), ("configMapRef", "configMapKeyRef")];
        let (object, field) = fields.into_iter().find_map(|(from, to)| Some((source[from]["name"].as_str()?, to)))?;
        Some(json!({"name": name, "valueFrom": {field: {"name": object, "key": key, "optional": true}}}))
    };
    json::items(container, "/envFrom").iter().filter_map(reference).collect()
}

fn is_optional(variable: &Value) -> bool {
    ["secretKeyRef", "configMapKeyRef"].iter().any(|field| variable["valueFrom"][field]["optional"] == true)
}

fn surely_defines(container: &Value, name: &str) -> bool {
    json::items(container, "/env").iter().any(|variable| variable["name"] == name && !is_optional(variable))
}

/// Whether the user has plainly chosen how a container authenticates.
pub(super) fn has_own_choice(container: &Value, volumes: &[Value]) -> bool {
    // A read-only root needs room to write at `~/.ray`, which says nothing of tokens.
    let is_scratch = |mount: &Value| volumes.iter().any(|it| it["name"] == mount["name"] && !it["emptyDir"].is_null());
    ALL.iter().any(|name| surely_defines(container, name))
        || json::items(container, "/volumeMounts").iter().any(|mount| is_at_default_place(mount) && !is_scratch(mount))
}

/// Where Ray looks for a token when no variable names one.
fn is_at_default_place(mount: &Value) -> bool {
    let path = json::text(mount, "/mountPath").trim_end_matches('/');
    path == K8S_TOKEN_FOLDER || path.ends_with("/.ray") || path.ends_with("/.ray/auth_token")
}

/// Puts `defaults` below whatever the container says of that variable itself, in `envFrom` too.
pub(super) fn define_below(container: &mut Value, name: &str, mut defaults: Vec<Value>) {
    if defaults.is_empty() || surely_defines(container, name) {
        return;
    }
    let own = as_written(container, name);
    defaults.retain(|variable| !own.contains(variable));
    let env = json::array_at(container, &["env"]);
    env.retain(|variable| variable["name"] != name);
    env.extend(defaults.into_iter().chain(own));
}

/// Gives a container the choice that the user made for a Ray container. Returns the volumes that it now needs.
pub(super) fn follow(ray: &Value, volumes: &[Value], client: &mut Value) -> Vec<Value> {
    for name in ALL {
        define_below(client, name, definitions(ray, name));
    }
    let paths = definitions(ray, TOKEN_PATH);
    let mut needed = Vec::new();
    for mount in json::items(ray, "/volumeMounts") {
        let Some(volume) = volumes.iter().find(|volume| volume["name"] == mount["name"]) else { continue };
        let may_hold = |path: &Value| match path["value"].as_str() {
            Some(path) => below(mount, path).is_some(),
            None => !volume["secret"].is_null(),
        };
        if (is_at_default_place(mount) || paths.iter().any(may_hold)) && container::mount(client, mount.clone()) {
            needed.push(volume.clone());
        }
    }
    needed
}

/// The rest of a path that lies in a mount.
pub(super) fn below<'a>(mount: &Value, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(json::text(mount, "/mountPath").trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether a pod on another node gets the same files from it. A claim may not attach there, and would hold that pod.
pub(super) fn is_shareable(volume: &Value) -> bool {
    ["secret", "projected", "configMap", "csi"].iter().any(|kind| !volume[kind].is_null())
}

/// The volumes of a pod or template.
pub(super) fn volumes(pod: &Value) -> &[Value] {
    json::items(pod, "/spec/volumes")
}

/// A head's template, with the variables that the operator's settings add to its Ray container.
pub(super) fn head_template(cluster: ClusterConfig) -> Value {
    let mut template = cluster.spec.head_group_spec.template.clone();
    let defaults = cluster.config.default_container_env.iter().cloned();
    container::default_env(pod::ray_container_mut(&mut template), defaults);
    template
}

pub(super) fn edit_containers(pod: &mut Value, mut edit: impl FnMut(&mut Value)) {
    for list in ["/spec/initContainers", "/spec/containers"] {
        pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten().for_each(&mut edit);
    }
}

pub(super) fn mode(cluster: ClusterConfig) -> Option<AuthMode> {
    cluster.spec.auth_options.as_ref()?.mode
}
