//! Rules for mutual TLS.

use super::faults::Checked;
use super::scope::{Cluster, List};

pub(super) fn check(cluster: &Cluster) -> Checked {
    let Some(tls) = &cluster.spec.tls_options else { return Ok(()) };
    cluster.path.needs_gate("tlsOptions", "RayClusterMTLS", cluster.gates.ray_cluster_mtls)?;
    if !tls.enabled {
        return Ok(());
    }
    for group in cluster.groups() {
        no_own_tls(&group.ray_env(), &group.ray_mounts())?;
    }
    let Some(autoscaler) = &cluster.spec.autoscaler_options else { return Ok(()) };
    let mounts =
        List { parent: cluster.path, field: "autoscalerOptions.volumeMounts", items: &autoscaler.volume_mounts };
    no_own_tls(&cluster.autoscaler_env(), &mounts)
}

fn no_own_tls(env: &List, mounts: &List) -> Checked {
    let why = "with tlsOptions, for which the operator sets it";
    env.forbid_names(&["RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT"], why)?;
    mounts.forbid_mount("ray-tls", "/etc/ray/tls", why)
}
