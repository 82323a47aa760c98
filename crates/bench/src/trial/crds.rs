//! Installs the CRDs that a contender runs under.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rayward_testkit::{Json, Kind};

use super::{Trial, request};
use crate::contender::Crds;

pub fn install(trial: &Trial, crds: &Crds) -> Result<()> {
    let source = match crds {
        Crds::In(folder) => folder.clone(),
        Crds::PrintedBy(rayward) => {
            let file = trial.folder.join("crds.yaml");
            run(Command::new(rayward).arg("crds").stdout(std::fs::File::create(&file)?))?;
            file
        }
    };
    // KubeRay's are too large for the annotation that a client-side apply writes.
    let mut apply = Command::new("kubectl");
    run(apply.args(["apply", "--server-side", "--force-conflicts", "-f"]).arg(source).stdout(Stdio::null()))?;
    trial.wait("the CRDs to be served", 1, || {
        let served = request(trial.api.get("/apis/ray.io/v1")).ok()?;
        let is_served = |kind: &Kind| served.items("/resources").iter().any(|resource| resource["kind"] == kind.name);
        [Kind::RAY_CLUSTER, Kind::RAY_JOB, Kind::RAY_SERVICE].iter().all(is_served).then_some(())
    })
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?}: {status}");
    Ok(())
}
