//! Settings that Ray's autoscaler reads.

use k8s_openapi::api::core::v1 as k8s;
use serde_json::Value;

use crate::wire::{apply, choice, object, sparse};

/// Settings of the autoscaler and its container.
#[apply(sparse!)]
pub struct AutoscalerOptions {
    /// Which autoscaler to run. When unset, Ray chooses.
    pub version: Option<AutoscalerVersion>,
    /// How long a worker may idle before it is removed. Ray's default is 60.
    pub idle_timeout_seconds: Option<i32>,
    /// `Conservative` limits pending workers to the cluster's size. `Default` and `Aggressive` set no limit.
    pub upscaling_mode: Option<UpscalingMode>,
    /// The autoscaler's image. Defaults to the head's.
    pub image: String,
    /// When to pull the image.
    pub image_pull_policy: String,
    /// Replaces the container's command.
    pub command: Vec<String>,
    /// Replaces the container's arguments.
    pub args: Vec<String>,
    /// Added to the container's environment.
    #[schemars(with = "Vec<k8s::EnvVar>")]
    pub env: Vec<Value>,
    /// Added to the container's sources of environment variables.
    #[schemars(with = "Vec<k8s::EnvFromSource>")]
    pub env_from: Vec<Value>,
    /// Added to the container's mounts.
    #[schemars(with = "Vec<k8s::VolumeMount>")]
    pub volume_mounts: Vec<Value>,
    /// Replaces the container's default requests and limits.
    #[schemars(with = "Option<k8s::ResourceRequirements>")]
    pub resources: Option<Value>,
    /// The container's security context.
    #[schemars(with = "Option<k8s::SecurityContext>")]
    pub security_context: Option<Value>,
}

#[apply(choice!)]
#[serde(rename_all = "lowercase")]
pub enum AutoscalerVersion {
    V1,
    V2,
}

#[apply(choice!)]
pub enum UpscalingMode {
    Default,
    Aggressive,
    Conservative,
}

/// What Ray's autoscaler does with a cluster that no driver uses.
#[apply(object!)]
pub struct IdleTerminationOptions {
    /// How long the cluster may be without a driver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub timeout_seconds: Option<i32>,
    /// `Suspend` sets `idleSuspend`. `Delete` deletes the RayCluster.
    #[serde(default)]
    pub policy: IdleTerminationPolicy,
}

#[apply(choice!)]
#[derive(Default)]
pub enum IdleTerminationPolicy {
    #[default]
    Suspend,
    Delete,
}
