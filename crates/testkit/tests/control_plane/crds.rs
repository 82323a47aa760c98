//! What the API server does with our CRDs, before the operator has a say.

use rayward_testkit::*;

#[track_caller]
fn refusal(t: &Test, manifest: Manifest) -> String {
    t.kubectl_with_input(&["apply", "-f", "-"], &manifest.json().to_string()).error()
}

#[test]
fn plain_kubectl_apply_installs_all_four_kinds() {
    let t = Test::control_plane();
    for plural in ["rayclusters", "rayjobs", "raycronjobs", "rayservices"] {
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.ray.io");
        let crd = t.request("GET", &path, &Value::Null).unwrap();
        assert_eq!(crd.condition("Established")["status"], "True");
        assert_ne!(crd.annotation("kubectl.kubernetes.io/last-applied-configuration"), "");
        assert_eq!(crd.named("/spec/versions", "v1")["storage"], true);
    }
}

#[test]
fn a_misspelt_pod_field_is_rejected_at_apply() {
    let t = Test::control_plane();
    let typo = "/containers/0/resoruces";
    for manifest in [
        cluster("demo").in_head(typo, json!({})),
        cluster("demo").workers("small", 1).in_group(&format!("/template/spec{typo}"), json!({})),
        job("demo").in_head(typo, json!({})),
        job("demo").in_submitter(typo, json!({})),
        cron_job("demo", "@daily").in_head(typo, json!({})),
        object(Kind::RAY_SERVICE, "demo")
            .in_cluster("", cluster("demo").json()["spec"].clone())
            .in_head(typo, json!({})),
    ] {
        let error = refusal(&t, manifest);
        assert!(error.contains("unknown field") && error.contains("resoruces"), "{error}");
    }
}

#[test]
fn defaults_are_kuberays() {
    let t = Test::control_plane();
    let group = json!({"groupName": "small", "template": pod_template()});
    let job = t.create(job("demo").in_cluster("/workerGroupSpecs/-", group)).get();

    assert_eq!(job["spec"]["submissionMode"], "K8sJobMode");
    assert_eq!(job["spec"]["backoffLimit"], 0);
    assert_eq!(job["spec"]["ttlSecondsAfterFinished"], 0);
    let group = job.at("/spec/rayClusterSpec/workerGroupSpecs/0");
    for (field, default) in
        [("replicas", 0), ("minReplicas", 0), ("maxReplicas", i32::MAX), ("numOfHosts", 1), ("priority", 0)]
    {
        assert_eq!(group[field], default, "{field}");
    }
}

#[test]
fn a_cluster_has_the_fields_that_rays_autoscaler_takes_for_granted() {
    let t = Test::control_plane();
    let group = json!({"groupName": "small", "template": pod_template()});
    let cluster = t.create(cluster("demo").set("/spec", json!({"headGroupSpec": {"template": pod_template()}})));
    assert_eq!(cluster.field("/spec/workerGroupSpecs"), json!([]));
    cluster.set("/spec/workerGroupSpecs/-", group);
    for group in ["headGroupSpec", "workerGroupSpecs/0"] {
        assert_eq!(cluster.field(&format!("/spec/{group}/rayStartParams")), json!({}), "{group}");
    }
}

#[test]
fn rules_reject_contradictions() {
    let t = Test::control_plane();
    let policy = json!({"policy": "DeleteCluster"});
    let strategy = |strategy: Value| job("demo").set("/spec/deletionStrategy", strategy);
    let rules = |condition: Value| json!([{"policy": "DeleteSelf", "condition": condition}]);
    let both_styles =
        json!({"onSuccess": policy, "onFailure": policy, "deletionRules": rules(json!({"jobStatus": "FAILED"}))});
    for (manifest, field) in [
        (cluster("demo").set("/spec/managedBy", "example.com/other"), "spec.managedBy"),
        (job("demo").set("/spec/managedBy", "example.com/other"), "spec.managedBy"),
        (cluster("demo").without("/spec/headGroupSpec"), "spec.headGroupSpec"),
        (cluster("demo").set("/spec/authOptions/mode", "password"), "spec.authOptions.mode"),
        (strategy(json!({"onSuccess": policy})), "spec.deletionStrategy"),
        (strategy(both_styles), "spec.deletionStrategy"),
        (strategy(json!({"deletionRules": rules(json!({}))})), "deletionRules[0].condition"),
        (
            strategy(json!({"deletionRules": rules(json!({"jobStatus": "FAILED", "jobDeploymentStatus": "Failed"}))})),
            "deletionRules[0].condition",
        ),
    ] {
        let error = refusal(&t, manifest);
        assert!(error.contains(field), "{error}");
    }
}

#[test]
fn immutable_fields_cannot_change() {
    let t = Test::control_plane();
    let elsewhere = |manifest: Manifest| t.create(manifest.set("/spec/managedBy", "kueue.x-k8s.io/multikueue"));
    let cluster = elsewhere(cluster("demo").set("/spec/gcsFaultToleranceOptions/backend", "redis"));
    let job = elsewhere(job("demo"));
    for (resource, change) in [
        (&cluster, json!({"managedBy": "ray.io/kuberay-operator"})),
        (&job, json!({"managedBy": "ray.io/kuberay-operator"})),
        (&cluster, json!({"gcsFaultToleranceOptions": {"backend": "rocksdb"}})),
    ] {
        let error = resource.try_merge(json!({"spec": change})).unwrap_err();
        assert!(error.message.contains("immutable"), "{error}");
    }
}

#[test]
fn kubectl_explains_our_fields() {
    let t = Test::control_plane();
    for field in ["rayjob.spec.entrypoint", "raycluster.spec.workerGroupSpecs.replicas", "raycronjob.spec.schedule"] {
        // The API server publishes a new CRD's schema a little later.
        let text =
            t.wait("the schema is published", || Some(t.kubectl(&["explain", field])).filter(|o| o.succeeded)).stdout;
        let (_, description) = text.split_once("DESCRIPTION:").unwrap();
        assert!(!description.contains("<empty>") && description.split_whitespace().count() > 2, "{text}");
    }
}

#[test]
fn kubectl_get_shows_kuberays_columns() {
    let t = Test::control_plane();
    t.create(job("demo").mode("HTTPMode")).wait_running();
    for (kind, columns, cell) in [
        ("rayjob", "NAME JOB STATUS DEPLOYMENT STATUS RAY CLUSTER NAME START TIME END TIME AGE", "RUNNING"),
        ("raycluster", "NAME DESIRED WORKERS AVAILABLE WORKERS CPUS MEMORY GPUS STATUS AGE", "ready"),
    ] {
        let table = t.kubectl(&["get", kind]).ok();
        let (header, row) = table.split_once('\n').unwrap();
        assert_eq!(header.split_whitespace().collect::<Vec<_>>().join(" "), columns);
        assert!(row.contains(cell), "{row}");
    }
}

#[test]
fn a_job_made_through_v1alpha1_runs_and_reads_back_whole() {
    let t = Test::control_plane();
    let old_jobs = Kind { api_version: "ray.io/v1alpha1", name: "RayJob" };
    let manifest = job("demo").set("/apiVersion", old_jobs.api_version);
    t.request("POST", &old_jobs.collection(t.namespace()), manifest.json()).unwrap();

    t.driver(1).succeed();

    let job = t.resource(old_jobs, "demo").wait_succeeded();
    assert_eq!(job.text("/spec/rayClusterSpec/headGroupSpec/template/spec/containers/0/image"), ray_image());
    assert_eq!(t.list(Kind { name: "RayCluster", ..old_jobs }).len(), 1);
    assert_eq!(t.list(Kind { name: "RayService", ..old_jobs }).len(), 0);
}
