//! Feature gates, under KubeRay's names.

use std::str::FromStr;

use crate::error::quoted;

macro_rules! feature_gates {
    ($($field:ident: $name:literal = $default:literal,)+) => {
        /// Which optional features are switched on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct FeatureGates {
            $(#[doc = concat!("`", $name, "`")] pub $field: bool,)+
        }

        impl Default for FeatureGates {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl FeatureGates {
            /// The name of every gate.
            pub const NAMES: &[&str] = &[$($name),+];

            fn gate(&mut self, name: &str) -> Option<&mut bool> {
                match name {
                    $($name => Some(&mut self.$field),)+
                    _ => None,
                }
            }
        }
    };
}

feature_gates! {
    ray_cluster_status_conditions: "RayClusterStatusConditions" = true,
    ray_job_deletion_policy: "RayJobDeletionPolicy" = true,
    ray_multi_host_indexing: "RayMultiHostIndexing" = true,
    ray_service_incremental_upgrade: "RayServiceIncrementalUpgrade" = true,
    ray_cron_job: "RayCronJob" = true,
    sidecar_submitter_restart: "SidecarSubmitterRestart" = false,
    ray_cluster_network_policy: "RayClusterNetworkPolicy" = false,
    gcs_fault_tolerance_embedded_storage: "GCSFaultToleranceEmbeddedStorage" = false,
    ray_cluster_mtls: "RayClusterMTLS" = false,
    ray_cluster_history_server: "RayClusterHistoryServer" = false,
    kubernetes_was: "KubernetesWAS" = false,
}

/// Why a list of feature gates could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FeatureGateError {
    #[error("unknown feature gate {}; the gates are {}", quoted(.0), FeatureGates::NAMES.join(", "))]
    Unknown(String),
    #[error("feature gate {0} needs a value: {0}=true or {0}=false")]
    BadValue(String),
}

/// Reads `A=true,B=false`. Gates that are not named keep their defaults.
impl FromStr for FeatureGates {
    type Err = FeatureGateError;

    fn from_str(list: &str) -> Result<Self, FeatureGateError> {
        let mut gates = Self::default();
        for setting in list.split(',').filter(|setting| !setting.trim().is_empty()) {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            let name = name.trim();
            let gate = gates.gate(name).ok_or_else(|| FeatureGateError::Unknown(name.into()))?;
            *gate = parse_bool(value.trim()).ok_or_else(|| FeatureGateError::BadValue(name.into()))?;
        }
        Ok(gates)
    }
}

/// As Go reads a boolean flag.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
