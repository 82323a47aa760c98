//! The world around a simulation, in which all goes well: pods start, Ray answers, and what a spec refers to exists.

use rayward_api::ApplicationStatus;
use rayward_core::ray::{Activity, RayCall, RayReply, ServeStatus};
use rayward_core::time::Timestamp;
use rayward_core::{Kind, json};
use rayward_engine::{ApiResponse, Target};
use serde_json::{Value, json};

use crate::lint::Resource;

const SESSION: &str = "<session>";
const IMAGE: &str = "<the image of the cluster's head>";

/// A running cluster for a job to select. Only its head matters to the job.
pub fn shared_cluster(namespace: &str, name: &str, given: Option<&Resource>) -> Value {
    let plain = || {
        let head = json!({"template": {"spec": {"containers": [{"name": "ray", "image": IMAGE}]}}});
        json!({"metadata": {"name": name, "namespace": namespace}, "spec": {"headGroupSpec": head}})
    };
    let mut cluster = given.map_or_else(plain, |given| given.at_work().value);
    json::set(&mut cluster, &["metadata", "namespace"], namespace.into());
    cluster
}

/// The status that another controller would give a new object, if a planner waits for one.
pub fn status(kind: Kind, object: &Value, now: Timestamp) -> Option<Value> {
    let holds = |condition| json!({"type": condition, "status": "True", "observedGeneration": 1});
    let running = |it: &Value| json!({"name": it["name"], "ready": true, "state": {"running": {"startedAt": now}}});
    match kind {
        Kind::Pod => Some(json!({
            "phase": "Running",
            "podIP": "192.0.2.1",
            "conditions": [holds("Ready")],
            "containerStatuses": Vec::from_iter(json::items(object, "/spec/containers").iter().map(running)),
        })),
        Kind::Certificate => Some(json!({"conditions": [holds("Ready")]})),
        Kind::Gateway => Some(json!({"conditions": [holds("Accepted"), holds("Programmed")]})),
        _ => None,
    }
}

/// Secrets and accounts that a spec names exist. Nothing else does, so the planners create it.
pub fn look_up<'a>(target: &Target, mut stored: impl Iterator<Item = &'a Value>) -> ApiResponse {
    let account = |cluster| json::text(cluster, "/spec/headGroupSpec/template/spec/serviceAccountName");
    Ok(match target {
        Target::Object { kind: Kind::Secret, .. } => (200, json!({"data": {"auth_token": "dG9rZW4="}}).to_string()),
        Target::Object { kind: Kind::ServiceAccount, name } if stored.any(|it| account(it) == name) => {
            (200, json!({"metadata": {"name": name}}).to_string())
        }
        _ => (404, String::new()),
    })
}

/// A Ray that runs whatever Serve is given, and is still waiting for a job to arrive.
pub fn ray(call: &RayCall) -> RayReply {
    match call {
        RayCall::Session => RayReply::Session(SESSION.into()),
        RayCall::Job { .. } => RayReply::NoJob { session: SESSION.into() },
        RayCall::ServeStatus => {
            let running = ApplicationStatus { status: "RUNNING".into(), ..ApplicationStatus::default() };
            RayReply::Serve(ServeStatus { applications: [(String::new(), running)].into(), target_capacity: None })
        }
        RayCall::Activity => RayReply::Activity(Activity { busy: true, last_active: None }),
        _ => RayReply::Done,
    }
}
