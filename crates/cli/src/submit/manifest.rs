//! The RayJob that a command line describes.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use rayward_api::{FeatureGates, FieldError, RayJobSpec, RayVersion, SubmissionMode, Violation, validate, yaml};
use rayward_core::history::folder_name;
use rayward_core::{Config, Kind, json, keys, pool};
use serde_json::{Value, json};

use super::flags::{Flags, Size};
use crate::snapshot::Item;
use crate::words::shell_line;
use crate::{Format, input, lint};

/// Leaves room for the five characters that the API server adds.
const LONGEST_STEM: usize = 30;

pub struct Manifests {
    pub job: Value,
    pub spec: RayJobSpec,
    /// The files' other objects, such as a ConfigMap with the code.
    pub others: Vec<Value>,
    /// Where in the files `lint` expects the API server to object. The cluster's own CRDs have the last word.
    pub objections: Vec<String>,
}

impl Manifests {
    /// `pool` is the RayCluster that `--pool` names.
    pub fn new(flags: &Flags, pool: Option<&Item>) -> Result<Self> {
        let (mut job, others, objections) = match flags.filename.is_empty() {
            true => (from_flags(flags, pool), Vec::new(), Vec::new()),
            false => from_files(flags)?,
        };
        if let Some(name) = &flags.name {
            json::object_at(&mut job, &["metadata"]).remove("generateName");
            json::set(&mut job, &["metadata", "name"], name.as_str().into());
        }
        if !flags.command.is_empty() {
            json::set(&mut job, &["spec", "entrypoint"], shell_line(&flags.command).into());
        }
        let has_shell = matches!(json::text(&job, "/spec/submissionMode"), "" | "K8sJobMode" | "SidecarMode");
        if has_shell && !(flags.command.is_empty() && flags.env.is_empty() && flags.runtime_env.is_none()) {
            json::set(&mut job, &["metadata", "annotations", "rayward/entrypoint"], "Verbatim".into());
        }
        set_runtime_env(flags, &mut job)?;
        let spec = check(&job)?;
        if flags.working_dir.is_some() && spec.entrypoint.is_empty() {
            bail!("--working-dir needs a command: give one after --, or set spec.entrypoint");
        }
        Ok(Self { job, spec, others, objections })
    }

    pub fn of_job(job: Value) -> Result<Self> {
        Ok(Self { spec: check(&job)?, job, others: Vec::new(), objections: Vec::new() })
    }

    /// Whether the operator decides when the driver starts, and so can give its head a folder first.
    pub fn can_use_stored_folder(&self) -> bool {
        !matches!(self.spec.submission_mode, SubmissionMode::Interactive | SubmissionMode::Sidecar)
    }

    pub fn use_stored_folder(&mut self, hash: &str) -> Result<()> {
        let mut environment = yaml::to_json(&self.spec.runtime_env_yaml).context("spec.runtimeEnvYAML")?;
        json::set(&mut environment, &["working_dir"], format!("gcs://{}", folder_name(hash)).into());
        json::set(&mut self.job, &["spec", "runtimeEnvYAML"], Format::Yaml.render(&environment)?.into());
        json::set(&mut self.job, &["metadata", "annotations", keys::WORKING_DIR], hash.into());
        check(&self.job).map(|spec| self.spec = spec)
    }

    /// Without a store the folder can only go to a running head, so the operator must leave the submitting to us.
    pub fn await_upload(&mut self) -> Result<()> {
        json::set(&mut self.job, &["spec", "submissionMode"], SubmissionMode::Interactive.as_str().into());
        self.spec = check(&self.job).map_err(|error| match error.downcast_ref() {
            Some(FieldError { kind: Violation::ForbiddenByMode, .. }) => {
                anyhow!("{error}, which --working-dir needs without a history store")
            }
            _ => error,
        })?;
        Ok(())
    }

    /// Whether it is for us to give the job to Ray.
    pub fn is_ours_to_submit(&self) -> bool {
        self.spec.submission_mode == SubmissionMode::Interactive && !self.spec.entrypoint.is_empty()
    }
}

fn from_files(flags: &Flags) -> Result<(Value, Vec<Value>, Vec<String>)> {
    let documents = input::read(&flags.filename, false);
    let findings = lint::lint(documents.clone(), &Config::default()).findings;
    let objections = findings
        .iter()
        .filter(|it| it.rule == "api-server")
        .map(|it| format!("{}:{}: {}: {}; {}", it.file, it.line.unwrap_or(1), it.field, it.message, it.suggestion));
    let objects = documents.into_iter().map(|document| document.map(|it| it.value)).collect::<Result<Vec<_>, _>>()?;
    let is_job = |it: &Value| it["kind"] == "RayJob" && json::text(it, "/apiVersion").starts_with("ray.io/");
    let (mut jobs, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_job);
    match jobs.len() {
        1 => Ok((jobs.remove(0), others, objections.collect())),
        0 => bail!("-f: there is no RayJob in it; for other kinds use kubectl apply"),
        count => bail!("-f: there are {count} RayJobs in it, and submit follows one; for several use kubectl apply"),
    }
}

fn from_flags(flags: &Flags, pool: Option<&Item>) -> Value {
    let mut metadata = json!({"generateName": format!("{}-", stem(&flags.command))});
    // HTTPMode passes the command to Ray without another shell, under KubeRay too.
    let mut spec = json!({"submissionMode": SubmissionMode::Http.as_str()});
    if let Some(image) = &flags.image {
        spec["rayClusterSpec"] = cluster(image, &flags.size);
        spec["shutdownAfterJobFinishes"] = true.into();
        spec["ttlSecondsAfterFinished"] = flags.size.ttl.into();
    } else if let Some(pool) = pool {
        (spec["rayClusterSpec"], spec["shutdownAfterJobFinishes"]) = (pool.json["spec"].clone(), true.into());
        json::remove(&mut spec, &["rayClusterSpec"], &["suspend", "idleSuspend"]);
        let fixed = pool::FIXED.into_iter().filter_map(|key| Some((key, pool.meta().annotation(key)?)));
        metadata["annotations"] = fixed.chain([(keys::POOL, pool.name())]).collect();
    } else {
        spec["clusterSelector"] = json!({keys::CLUSTER: flags.cluster});
    }
    json!({"apiVersion": Kind::RayJob.api().version, "kind": "RayJob", "metadata": metadata, "spec": spec})
}

fn cluster(image: &str, size: &Size) -> Value {
    let template = |name: &str, cpu: &str, memory: &str, gpus: u16| {
        let mut limits = json!({"cpu": cpu, "memory": memory});
        if gpus > 0 {
            limits["nvidia.com/gpu"] = gpus.to_string().into();
        }
        json!({"spec": {"containers": [{"name": name, "image": image, "resources": {"limits": limits}}]}})
    };
    let (cpu, memory) =
        (size.head_cpu.as_ref().unwrap_or(&size.cpu), size.head_memory.as_ref().unwrap_or(&size.memory));
    let head = template("ray-head", cpu, memory, if size.workers == 0 { size.gpus } else { 0 });
    let mut cluster = json!({"headGroupSpec": {"template": head}});
    if size.workers > 0 {
        cluster["workerGroupSpecs"] = json!([{
            "groupName": "main", "replicas": size.workers, "minReplicas": size.workers, "maxReplicas": size.workers,
            "template": template("ray-worker", &size.cpu, &size.memory, size.gpus),
        }]);
    }
    // Anybody else's tag may be the version of anything.
    let tag = image.rsplit_once(':').filter(|(name, _)| name.contains("rayproject/")).map(|(_, tag)| tag);
    let tag = tag.and_then(|tag| tag.split('-').next()).filter(|tag| RayVersion::parse(tag).is_some());
    if let Some(version) = size.ray_version.as_deref().or(tag) {
        cluster["rayVersion"] = version.into();
    }
    if size.token_auth {
        cluster["authOptions"] = json!({"mode": "token"});
    }
    cluster
}

/// A name from the script's, such as `train` for `python src/train.py`.
fn stem(command: &[String]) -> String {
    let script = command.iter().find(|word| word.ends_with(".py") || word.ends_with(".sh"));
    let stem = script.and_then(|script| Path::new(script).file_stem()?.to_str()).unwrap_or_default().to_lowercase();
    let stem = stem.trim_start_matches(|it: char| !it.is_ascii_alphabetic()).chars().take(LONGEST_STEM);
    let stem: String = stem.map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).collect();
    Some(stem.trim_end_matches('-')).filter(|it| !it.is_empty()).unwrap_or("job").to_owned()
}

fn set_runtime_env(flags: &Flags, job: &mut Value) -> Result<()> {
    if flags.env.is_empty() && flags.runtime_env.is_none() {
        return Ok(());
    }
    let mut environment = match &flags.runtime_env {
        Some(path) => {
            let context = || format!("--runtime-env: cannot use {}", path.display());
            let text = File::open(path).and_then(input::decode).with_context(context)?;
            let environment = yaml::to_json(&text).with_context(context)?;
            if flags.filename.is_empty() {
                refuse_local_paths(flags, &environment).with_context(context)?;
            }
            environment
        }
        None => yaml::to_json(json::text(job, "/spec/runtimeEnvYAML")).context("spec.runtimeEnvYAML")?,
    };
    if !environment.is_object() && !environment.is_null() {
        bail!("the runtime environment must be a map, with keys such as pip and env_vars");
    }
    for variable in &flags.env {
        let (name, value) = match variable.split_once('=') {
            Some(("", _)) => bail!("--env: a variable needs a name, as in NAME=VALUE"),
            Some((name, value)) => (name, value.to_owned()),
            None => (&**variable, std::env::var(variable).map_err(|_| anyhow!("--env: {variable} is not set here"))?),
        };
        json::set(&mut environment, &["env_vars", name], value.into());
    }
    json::set(job, &["spec", "runtimeEnvYAML"], Format::Yaml.render(&environment)?.into());
    Ok(())
}

/// Ray's own CLI uploads local paths. We do not, and Ray would fail only after the cluster is up.
fn refuse_local_paths(flags: &Flags, environment: &Value) -> Result<()> {
    let folder = json::text(environment, "/working_dir");
    if !folder.is_empty() && !folder.contains("://") && flags.working_dir.is_none() {
        bail!("working_dir: {folder:?} is not a URL; to upload a folder, pass --working-dir");
    }
    let is_file = |key: &&str| environment[key].as_str().is_some_and(|it| Path::new(it).is_file());
    match ["pip", "uv", "conda"].into_iter().find(is_file) {
        Some(key) => bail!("{key}: Ray cannot read a file on this machine; write its content in its place"),
        None => Ok(()),
    }
}

/// Validates as the operator does. All feature gates are on, because we do not know the operator's.
fn check(job: &Value) -> Result<RayJobSpec> {
    let mut named = job.clone();
    match (json::text(job, "/metadata/name"), json::text(job, "/metadata/generateName")) {
        ("", "") => bail!("metadata.name: the RayJob needs a name; set one, or pass --name"),
        ("", prefix) => json::set(&mut named, &["metadata", "name"], format!("{prefix}xxxxx").into()),
        _ => {}
    }
    let item = Item::new(Kind::RayJob, named).context("metadata: names, labels and annotations must be text")?;
    let spec = item.object.field("spec")?;
    let gates: Vec<String> = FeatureGates::NAMES.iter().map(|name| format!("{name}=true")).collect();
    validate::job(&item.meta().for_validation(), &spec, &gates.join(",").parse()?)?;
    Ok(spec)
}
