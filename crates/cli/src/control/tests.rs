use super::*;

fn outcome(change: Change, kind: Kind, mut object: Value) -> String {
    object["metadata"]["name"] = "a".into();
    match change.step(&Item::new(kind, object).unwrap()) {
        Ok(Step::Patch(patch)) => patch.to_string(),
        Ok(Step::Delete) => "delete".into(),
        Ok(Step::Nothing(words)) => words.into(),
        Err(error) => format!("error: {error}"),
    }
}

#[test]
fn a_change_that_would_do_harm_or_be_undone_is_refused() {
    let queued = |suspend| json!({"metadata": {"labels": {keys::QUEUE: "gpus"}}, "spec": {"suspend": suspend}});
    let ended = json!({"status": {"jobDeploymentStatus": "Failed"}});
    let owner = json!([{"kind": "RayService", "name": "api", "uid": "1", "controller": true}]);
    for (change, kind, object, expected) in [
        (Change::Resume, Kind::RayJob, queued(true), "error: Kueue holds rayjob/a"),
        (Change::Resume, Kind::RayCluster, queued(true), "error: Kueue holds raycluster/a"),
        (Change::Suspend, Kind::RayJob, queued(false), "error: Kueue has admitted"),
        (Change::Stop, Kind::RayJob, queued(true), r#"{"metadata":{"annotations":{"rayward/stop":"true"}}}"#),
        (Change::Resume, Kind::RayCronJob, queued(true), r#"{"spec":"#),
        (Change::Suspend, Kind::RayJob, json!({}), "error: spec.shutdownAfterJobFinishes"),
        (Change::Stop, Kind::RayJob, ended.clone(), "has ended already"),
        (Change::Resume, Kind::RayJob, ended, "error: rayjob/a has ended"),
        (Change::Stop, Kind::RayService, json!({}), "error: only a job"),
        (Change::Resume, Kind::RayCluster, json!({"spec": {"idleSuspend": true}}), r#"{"spec":{"idleSuspend":null"#),
        (
            Change::Delete,
            Kind::RayCluster,
            json!({"metadata": {"ownerReferences": owner}}),
            "error: raycluster/a belongs to rayservice/api",
        ),
    ] {
        let outcome = outcome(change, kind, object);
        assert!(outcome.starts_with(expected), "{change:?} of a {kind}: {outcome}");
    }
}
