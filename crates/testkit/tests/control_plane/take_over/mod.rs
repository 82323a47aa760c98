//! Rayward starts on what KubeRay has left. See `tests/recordings/README.md`.

mod clusters;
mod jobs;
mod rival;
mod services;

use rayward_testkit::*;

const LEFT: &str = "LeftByKubeRay";

fn stopped() -> Test {
    // Another test installs OpenShift's CRD, which was not there when KubeRay made its Ingress.
    Setup::control_plane().env("USE_INGRESS_ON_OPENSHIFT", "true").stopped().start()
}

/// Without what only real Ray needs, which keeps recordings small.
fn small(mut manifest: Manifest) -> Manifest {
    let roots = ["/spec", "/spec/rayClusterSpec", "/spec/rayClusterConfig", "/spec/jobTemplate/rayClusterSpec"];
    for group in ["headGroupSpec", "workerGroupSpecs/0", "workerGroupSpecs/1"] {
        for path in roots.map(|root| format!("{root}/{group}")) {
            if !manifest.json().at(&path).is_null() {
                manifest = manifest
                    .without(&format!("{path}/template/spec/containers/0/env"))
                    .set(&format!("{path}/rayStartParams"), json!({"num-cpus": "1"}));
            }
        }
    }
    manifest
}

fn adopt(resource: &Resource) {
    resource.merge(json!({"metadata": {"annotations": {"rayward/adopt": "Now"}}}));
}
