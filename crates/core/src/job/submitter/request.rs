//! The job as Ray's Jobs API takes it.

use rayward_api::{RayJobSpec, yaml};
use serde_json::{Map, Value, json};

use crate::Cause;
use crate::job::Job;

pub fn invalid(field: &str, error: impl std::fmt::Display) -> Cause {
    Cause::classify("InvalidRayJobSpec", format!("spec.{field}: {error}"))
}

/// `None` if there is none, or it is empty.
pub fn runtime_env(spec: &RayJobSpec) -> Result<Option<Value>, Cause> {
    let value = yaml::to_json(&spec.runtime_env_yaml).map_err(|error| invalid("runtimeEnvYAML", error))?;
    Ok(Some(value).filter(|value| value.as_object().is_some_and(|fields| !fields.is_empty())))
}

pub fn readable_spec<'a>(job: &Job<'a>) -> Result<&'a RayJobSpec, Cause> {
    job.spec.ok_or_else(|| job.invalid.clone().unwrap_or_else(|| invalid("submissionMode", "cannot be read")))
}

/// The body of the POST. Nothing in it passes through a shell on its way to Ray.
pub fn request_body(job: &Job) -> Result<String, Cause> {
    submission(readable_spec(job)?, &job.stored.job_id).map(|body| body.to_string())
}

pub fn submission(spec: &RayJobSpec, id: &str) -> Result<Value, Cause> {
    let resources = Some(&spec.entrypoint_resources).filter(|text| !text.is_empty());
    let resources = resources.map(|text| serde_json::from_str::<Value>(text)).transpose();
    let positive = |amount: Option<f64>| amount.filter(|amount| *amount > 0.0).map(Value::from);
    let fields = [
        ("entrypoint", Some(json!(spec.entrypoint))),
        ("submission_id", Some(json!(id))),
        ("runtime_env", runtime_env(spec)?),
        ("metadata", (!spec.metadata.is_empty()).then(|| json!(spec.metadata))),
        ("entrypoint_num_cpus", positive(spec.entrypoint_num_cpus)),
        ("entrypoint_num_gpus", positive(spec.entrypoint_num_gpus)),
        ("entrypoint_resources", resources.map_err(|error| invalid("entrypointResources", error))?),
    ];
    let body: Map<_, _> = fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    Ok(Value::Object(body))
}
