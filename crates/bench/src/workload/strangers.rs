//! Whether the operator's memory grows with objects that are not Ray's.

use anyhow::Result;
use rayward_testkit::{Kind, Ray, cluster, json, object};

use super::is_ready;
use crate::results::Figure;
use crate::trial::{Node, Trial};

const SECRET_BYTES: usize = 20_000;

pub fn run(trial: &mut Trial) -> Result<()> {
    let namespace = trial.namespace("strangers")?;
    let secret = |name: String| object(Kind::SECRET, &name).set("/stringData/key", "x".repeat(SECRET_BYTES));
    let service = |name: String| object(Kind::SERVICE, &name).set("/spec", json!({"ports": [{"port": 80}]}));
    let names = |count| (0..count).map(|number| format!("other{number}"));
    let strangers = names(trial.sizes.secrets).map(secret).chain(names(trial.sizes.services).map(service));
    trial.apply(strangers.map(|manifest| (&*namespace, manifest)))?;

    let _node = Node::start(trial, &Ray::default())?;
    trial.start_operator()?;
    let ready = trial.sightings(Kind::RAY_CLUSTER, &namespace, is_ready)?;
    // Its token gives the operator a reason to look at Secrets.
    trial.apply([(&*namespace, cluster("guarded").workers("small", 1).token_auth())])?;
    ready.of(trial, "guarded")?;
    trial.wait_for_quiet()?;
    let memory = trial.operator()?.peak_megabytes()?;
    trial.outcome.note(Figure::StrangersMemory, memory);
    Ok(())
}
