//! Builds the submitter Job, and the submitter sidecar.

use rayward_api::{JobStatus, RayClusterSpec, RayJobSpec};
use serde_json::{Value, json};

use super::request::request_body;
use super::script::Style;
use super::{request, script, shell};
use crate::build::{children, pod};
use crate::job::{Job, JobCluster, Starter, policy};
use crate::options::Entrypoint;
use crate::{Cause, ClusterConfig, Pass, addons, json, keys};

/// How long a submitter waits for a Ray that it cannot reach. A sidecar waits for its own head to start.
const PATIENCE_SECONDS: u32 = 60;
const SIDECAR_PATIENCE_SECONDS: u32 = 900;

/// See [`keys::SCRIPT`].
pub const PLAIN: &str = "plain";

pub fn has_own_command(spec: &RayJobSpec) -> bool {
    spec.submitter_pod_template.as_ref().is_some_and(|it| !json::items(it, "/spec/containers/0/command").is_empty())
}

/// Whether a submitter may put the value of a Secret in the entrypoint, which Ray then logs.
pub fn may_hide_value(spec: &RayJobSpec) -> bool {
    spec.submitter_pod_template.is_some() && spec.entrypoint.contains('$')
}

/// The user's own command for the submitter, as one short line.
pub fn own_command(spec: &RayJobSpec) -> Option<String> {
    let container = pod::ray_container(spec.submitter_pod_template.as_ref().filter(|_| has_own_command(spec))?);
    let words = json::items(container, "/command").iter().chain(json::items(container, "/args"));
    let words: Vec<&str> = words.filter_map(Value::as_str).flat_map(str::split_whitespace).collect();
    Some(crate::text::head(&words.join(" "), 120))
}

pub fn runs_our_script(job: &Job) -> bool {
    job.spec.is_some_and(|spec| !has_own_command(spec))
}

/// The user's template, or the default one. `None` if the user's has no container.
pub fn pod_template(spec: &RayJobSpec, cluster: &RayClusterSpec) -> Option<Value> {
    let template = spec.submitter_pod_template.clone().unwrap_or_else(|| default_template(cluster));
    (!json::items(&template, "/spec/containers").is_empty()).then_some(template)
}

/// Kueue budgets for exactly these requests.
fn default_template(cluster: &RayClusterSpec) -> Value {
    let container = json!({
        "name": keys::SUBMITTER_CONTAINER,
        "image": pod::ray_image(&cluster.head_group_spec.template),
        "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
    });
    let mut spec = json!({"restartPolicy": "Never", "containers": [container]});
    // It needs the head's image, and there may be no node without the head's taints.
    let head = &cluster.head_group_spec.template["spec"];
    pod::container::copy_fields(head, &mut spec, &["tolerations", "imagePullSecrets"]);
    json!({"spec": spec})
}

pub fn batch_job(pass: &mut Pass, job: &Job, cluster: &JobCluster) -> Result<Value, Cause> {
    let spec = request::readable_spec(job)?;
    let mut template = pod_template(spec, &cluster.spec)
        .ok_or_else(|| request::invalid("submitterPodTemplate", "has no container"))?;
    let (attempt, head, cluster) = (cluster.attempt, cluster.head, cluster.config(pass, job));
    let (resource, address) = (pass.resource, &job.stored.dashboard_url);
    let start = attempt.start.clone().unwrap_or_default();
    let mut annotations = json!({keys::START: start.number.to_string()});
    let mut env = common_env(job, address);
    if !has_own_command(spec) {
        // One that is made for a job that Ray has had gets no session to match, and can only reattach.
        let session = start.session.filter(|_| job.status.job_status == JobStatus::New).unwrap_or_default();
        env.push(("RAYWARD_SESSION", session));
        env.push(("RAYWARD_PATIENCE", PATIENCE_SECONDS.to_string()));
        env.extend(install_script(&mut template, job, spec, cluster, address, Style::Detached)?);
        let is_compound = reading(job, spec) == Entrypoint::Shell && shell::is_compound(&spec.entrypoint);
        json::set(&mut annotations, &[keys::SCRIPT], if is_compound { "compound" } else { PLAIN }.into());
    }
    set_env(&mut template, env);
    if !may_hide_value(spec) {
        pod::container::keep_last_words(pod::ray_container_mut(&mut template));
    }
    addons::auth::complete_submitter(pass, cluster, head, &mut template);
    if !attempt.shared {
        addons::scheduler::configured(pass.config)
            .decorate_submitter(ClusterConfig { meta: &resource.meta, ..cluster }, &mut template);
    }
    let mut labels = children::origin_labels(resource);
    labels.insert(keys::CREATED_BY.into(), keys::CREATED_BY_VALUE.into());
    json::object_at(&mut template, &["metadata", "labels"]).extend(labels.clone());
    Ok(json!({
        "metadata": {"name": resource.meta.name, "labels": labels, "annotations": annotations},
        "spec": {"backoffLimit": policy::resubmission_limit(spec), "template": template},
    }))
}

/// The container that joins the head's template. Its pod never restarts Ray, so it needs no session.
pub fn sidecar(job: &Job, cluster: ClusterConfig) -> Result<Value, Cause> {
    let spec = request::readable_spec(job)?;
    let mut template = default_template(cluster.spec);
    let port = cluster.local_dashboard_port();
    let restarts = cluster.config.gates.sidecar_submitter_restart;
    let style = if restarts { Style::Detached } else { Style::Blocking };
    let mut env = common_env(job, "");
    env.push(("RAYWARD_PATIENCE", SIDECAR_PATIENCE_SECONDS.to_string()));
    env.extend(install_script(&mut template, job, spec, cluster, &format!("127.0.0.1:{port}"), style)?);
    set_env(&mut template, env);
    addons::auth::wire_client(cluster, &mut template);
    let mut container = pod::ray_container_mut(&mut template).take();
    // A restored head starts before any RayJob can stop it.
    let restore = pod::container::pod_field("RAYWARD_RESTORE", &format!("metadata.labels['{}']", keys::RESTORE));
    json::array_at(&mut container, &["env"]).push(restore);
    if restarts {
        json::set(&mut container, &["restartPolicy"], "OnFailure".into());
    }
    Ok(container)
}

type Env = Vec<(&'static str, String)>;

fn common_env(job: &Job, address: &str) -> Env {
    // The kubelet expands `$(NAME)`, and turns `$$` into `$`.
    let id = job.stored.job_id.replace('$', "$$");
    vec![("PYTHONUNBUFFERED", "1".into()), ("RAY_DASHBOARD_ADDRESS", address.into()), ("RAY_JOB_SUBMISSION_ID", id)]
}

/// A job that began under the submitter's shell keeps it, unless only `Auto` gives its escapes the meaning they had.
fn reading(job: &Job, spec: &RayJobSpec) -> Entrypoint {
    match job.options.entrypoint {
        Entrypoint::Auto if !job.record.whole_entrypoint && !shell::is_escaped_for_ray(&spec.entrypoint) => {
            Entrypoint::Shell
        }
        chosen => chosen,
    }
}

/// The names that `expand.py` fills in: the user's, and the two that KubeRay documents.
fn own_variables(template: &Value, job: &Job, cluster: &RayClusterSpec) -> String {
    let container = pod::ray_container(template);
    let has_own_image = container["image"] != json!(pod::ray_image(&cluster.head_group_spec.template));
    let has_unseen = has_own_image || !json::items(container, "/envFrom").is_empty();
    let is_apart = job.starter != Starter::Head;
    let listed = json::items(container, "/env").iter().map(|variable| json::text(variable, "/name"));
    let others =
        [Some("RAY_JOB_SUBMISSION_ID"), is_apart.then_some("RAY_DASHBOARD_ADDRESS"), has_unseen.then_some("*")];
    listed.chain(others.into_iter().flatten()).collect::<Vec<_>>().join(" ")
}

/// Sets the command, and returns the environment that it needs.
fn install_script(
    template: &mut Value,
    job: &Job,
    spec: &RayJobSpec,
    cluster: ClusterConfig,
    address: &str,
    style: Style,
) -> Result<Env, Cause> {
    let mut env = vec![("RAYWARD_ADDRESS", address.to_owned()), (script::HELPER_VARIABLE, script::HELPER.to_owned())];
    // In JSON a dollar sign occurs only inside a string, where its escape hides it from the kubelet.
    let request = || request_body(job).map(|body| ("RAYWARD_REQUEST", body.replace('$', "\\u0024")));
    let script = match reading(job, spec) {
        Entrypoint::Auto => {
            let variables = ("RAYWARD_VARIABLES", own_variables(template, job, cluster.spec));
            env.extend([request()?, variables, (script::EXPANDER_VARIABLE, script::EXPANDER.to_owned())]);
            script::expanding(style)
        }
        Entrypoint::Shell => script::shell(spec, &job.stored.job_id, style)?,
        Entrypoint::Verbatim => {
            env.push(request()?);
            script::verbatim(style)
        }
    };
    let container = pod::ray_container_mut(template);
    json::set(container, &["command"], pod::shell(cluster.config, "e"));
    json::set(container, &["args"], json!([script]));
    Ok(env)
}

fn set_env(template: &mut Value, ours: Env) {
    let env = json::array_at(pod::ray_container_mut(template), &["env"]);
    env.retain(|variable| ours.iter().all(|(name, _)| json::text(variable, "/name") != *name));
    env.extend(ours.into_iter().map(|(name, value)| json!({"name": name, "value": value})));
}
