//! What the chart makes of its values.

use rayward_testkit::*;

use crate::{helm, manifests};

const POD: &str = "/spec/template/spec";
const CONTAINER: &str = "/spec/template/spec/containers/0";

fn template(mut values: Value) -> Output {
    for (key, default) in [("image", json!({"repository": "r", "tag": "t"})), ("crds", json!({"enabled": false}))] {
        values.as_object_mut().unwrap().entry(key).or_insert(default);
    }
    helm("ops", &["template", "rayward", CHART], &values)
}

fn render(values: Value) -> Vec<Value> {
    objects_in(&template(values).ok())
}

#[track_caller]
fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found: Vec<_> = objects.iter().filter(|object| object["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "{kind}");
    found[0]
}

fn args(objects: &[Value]) -> Vec<&str> {
    only(objects, "Deployment").at(CONTAINER).items("/args").iter().filter_map(Value::as_str).collect()
}

fn gates(settings: &[(&str, bool)]) -> Value {
    settings.iter().map(|(name, is_on)| json!({"name": name, "enabled": is_on})).collect()
}

/// Without what only Helm adds, the users' roles, the CRDs' guard and the flags.
fn comparable(mut objects: Vec<Value>) -> Vec<Value> {
    objects.retain(|object| !object.name().ends_with("-role") && object.name() != "rayward-keep-crds");
    for object in &mut objects {
        if let Some(Value::Object(labels)) = object.pointer_mut("/metadata/labels") {
            labels.retain(|key, _| !["helm.sh/chart", "app.kubernetes.io/managed-by"].contains(&key.as_str()));
        }
        object.pointer_mut(&format!("{CONTAINER}/args")).map(Value::take);
    }
    objects
        .sort_by_key(|object| ["/kind", "/metadata/namespace", "/metadata/name"].map(|at| object.text(at).to_owned()));
    objects
}

#[test]
fn the_chart_and_the_manifests_agree_given_the_same_flags() {
    let switched = [("RayCronJob", false), ("RayClusterMTLS", true), ("RayClusterNetworkPolicy", true)];
    let others =
        [("RayServiceIncrementalUpgrade", false), ("GCSFaultToleranceEmbeddedStorage", true), ("KubernetesWAS", true)];
    for mut values in [
        json!({"crds": {"enabled": true}}),
        json!({"singleNamespaceInstall": true, "useKubernetesProxy": true, "batchScheduler": {"enabled": true}}),
        json!({"singleNamespaceInstall": true, "watchNamespace": ["a", "b", "a"], "batchScheduler": {"name": "volcano"}}),
        json!({"featureGates": gates(&switched), "batchScheduler": {"name": "scheduler-plugins"}}),
        json!({"featureGates": gates(&others), "leaderElectionEnabled": false, "kubeClient": {"burst": 2_000_000}}),
    ] {
        values["fullnameOverride"] = "rayward".into();
        values["serviceAccount"] = json!({"name": "rayward"});
        let of_chart = render(values.clone());
        let mut options = vec!["--image=r:t", "--namespace=ops"];
        options.extend(values["crds"].is_null().then_some("--no-crds"));
        let printed = objects_in(&manifests(&[options, vec!["--"], args(&of_chart)].concat()));

        let (of_chart, printed) = (comparable(of_chart), comparable(printed));
        assert_eq!(of_chart.len(), printed.len(), "{values}");
        for (ours, theirs) in of_chart.iter().zip(&printed) {
            assert_eq!(ours, theirs, "{values}");
        }
    }
}

#[test]
fn the_roles_grant_little_that_kuberays_do_not() {
    let all =
        gates(&["RayClusterMTLS", "RayClusterNetworkPolicy", "GCSFaultToleranceEmbeddedStorage"].map(|it| (it, true)));
    let ours = render(json!({"featureGates": all, "useKubernetesProxy": true}));
    let theirs = kuberay_rules();

    let mut beyond = Vec::new();
    for rule in ours.iter().flat_map(|object| object.items("/rules")) {
        let (group, resource) = (rule.at("/apiGroups/0"), rule.at("/resources/0"));
        for verb in rule.items("/verbs") {
            let wanted = [("/apiGroups", group), ("/resources", resource), ("/verbs", verb)];
            if !theirs.iter().any(|it| wanted.iter().all(|(list, word)| it.items(list).contains(word))) {
                beyond.push(format!("{} {}", verb.text(""), resource.text("")));
            }
        }
    }
    beyond.retain(|grant| !grant.ends_with(" poddisruptionbudgets"));
    let to_adopt_orphans = ["update rolebindings", "update serviceaccounts", "update issuers"];
    beyond.retain(|grant| !to_adopt_orphans.contains(&grant.as_str()));
    assert_eq!(beyond, ["list events", "get configmaps", "list nodes", "watch nodes", "create pods/proxy"]);
}

#[test]
fn kuberays_values_reach_their_fields() {
    let values = json!({
        "nameOverride": "n", "fullnameOverride": "", "componentOverride": "c", "replicas": 2,
        "image": {"repository": "host:5000/r", "tag": 7, "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "pull"}], "nodeSelector": {"pool": "system"}, "priorityClassName": "high",
        "affinity": {"podAntiAffinity": {}}, "tolerations": [{"operator": "Exists"}],
        "labels": {"team": "ml"}, "annotations": {"note": "on"},
        "serviceAccount": {"create": false, "name": "mine"}, "rbacEnable": false,
        "logging": {"stdoutEncoder": "console", "baseDir": "/logs", "fileName": "a.log", "sizeLimit": "1Gi"},
        "metrics": {"enabled": false, "serviceMonitor": {"enabled": true, "namespace": "m", "additionalLabels": {"a": "b"}}},
        "operatorCommand": "/other", "reconcileConcurrency": "64", "kubeClient": {"qps": "2.5", "burst": 0},
        "watchNamespace": ["a", "b"], "env": [{"name": "CLUSTER_DOMAIN", "value": "corp"}],
        "resources": {"limits": {"cpu": "2"}}, "livenessProbe": {"periodSeconds": 9},
        "podSecurityContext": {"fsGroup": 1}, "securityContext": {"runAsUser": 2},
        "service": {"type": "NodePort", "port": 80},
        "leaderElectionId": "canary", "defaultOptions": {"rayward/protect-head": true}, "extraArgs": ["--zap-log-level=debug"],
    });
    let objects = render(values.clone());

    assert_eq!(objects.len(), 3);
    let (deployment, service, monitor) =
        ["Deployment", "Service", "ServiceMonitor"].map(|kind| only(&objects, kind)).into();
    let (template, pod, container) = ["/spec/template", POD, CONTAINER].map(|path| deployment.at(path)).into();
    assert_eq!((deployment.name(), deployment.number("/spec/replicas")), ("rayward-n", 2));
    let selector = json!({"app.kubernetes.io/name": "n", "app.kubernetes.io/instance": "rayward"});
    assert_eq!([deployment.at("/spec/selector/matchLabels"), service.at("/spec/selector")], [&selector; 2]);
    assert_eq!([deployment.label("team"), template.label("team"), template.annotation("note")], ["ml", "ml", "on"]);
    assert_eq!(template.label("app.kubernetes.io/component"), "c");
    for field in ["imagePullSecrets", "nodeSelector", "priorityClassName", "affinity", "tolerations"] {
        assert_eq!(pod[field], values[field], "{field}");
    }
    assert_eq!((pod.text("/serviceAccountName"), &pod["securityContext"]), ("mine", &values["podSecurityContext"]));
    assert_eq!(pod.text("/volumes/0/emptyDir/sizeLimit"), "1Gi");
    for (path, value) in [
        ("/image", json!("host:5000/r:7")),
        ("/imagePullPolicy", json!("Always")),
        ("/command", json!(["/other"])),
        ("/env", values["env"].clone()),
        ("/resources/limits", json!({"cpu": "2", "memory": "512Mi"})),
        ("/livenessProbe/periodSeconds", json!(9)),
        ("/securityContext/runAsUser", json!(2)),
        ("/volumeMounts/0/mountPath", json!("/logs")),
    ] {
        assert_eq!(*container.at(path), value, "{path}");
    }
    assert_eq!(
        args(&objects).join(" "),
        "--burst=0 --enable-leader-election=true --enable-metrics=false --log-file-path=/logs/a.log \
         --log-file-encoder=json --log-stdout-encoder=console --qps=2.5 --reconcile-concurrency=64 \
         --watch-namespace=a,b --leader-election-id=canary --default-option=rayward/protect-head=true \
         --zap-log-level=debug"
    );
    assert_eq!((service.text("/spec/type"), service.number("/spec/ports/0/port")), ("NodePort", 80));
    assert_eq!((monitor.text("/metadata/namespace"), monitor.label("a")), ("m", "b"));
    assert_eq!(
        *monitor.at("/spec/endpoints"),
        json!([{"port": "http", "path": "/metrics", "interval": "30s", "honorLabels": true}])
    );
}

#[test]
fn cert_manager_is_asked_for_the_certificate_that_the_webhooks_use() {
    let objects = render(json!({"webhooks": {"enabled": true}, "watchNamespace": ["ml"]}));

    let (certificate, hooks) = (only(&objects, "Certificate"), only(&objects, "ValidatingWebhookConfiguration"));
    let volume = only(&objects, "Deployment").at(POD).at("/volumes/0");
    assert_eq!(volume.text("/secret/secretName"), certificate.text("/spec/secretName"));
    assert_eq!(certificate.text("/spec/issuerRef/name"), only(&objects, "Issuer").name());
    assert_eq!(hooks.annotation("cert-manager.io/inject-ca-from"), format!("ops/{}", certificate.name()));
    assert_eq!(hooks.items("/webhooks").len(), 4);
    for hook in hooks.items("/webhooks") {
        assert_eq!(
            certificate.text("/spec/dnsNames/0"),
            format!("{}.ops.svc", hook.text("/clientConfig/service/name"))
        );
        assert_eq!(*hook.at("/namespaceSelector/matchExpressions/0/values"), json!(["ml"]));
    }
}

#[test]
fn a_lone_pod_gets_the_webhooks_calls_even_while_it_is_unready() {
    for (replicas, strategy, expected) in [(1, "Recreate", true), (2, "Recreate", false), (1, "RollingUpdate", false)] {
        let objects =
            render(json!({"webhooks": {"enabled": true}, "replicas": replicas, "strategy": {"type": strategy}}));
        let service = objects.iter().find(|it| it["kind"] == "Service" && it.name().ends_with("-webhook")).unwrap();
        assert_eq!(service["spec"]["publishNotReadyAddresses"] == true, expected, "{replicas} {strategy}");
    }
}

#[test]
fn a_rolling_update_sets_all_that_a_return_to_recreate_must_remove() {
    for (given, bounds) in [
        (json!({}), json!({"maxSurge": "25%", "maxUnavailable": "25%"})),
        (json!({"maxUnavailable": 0}), json!({"maxSurge": "25%", "maxUnavailable": 0})),
    ] {
        let objects = render(json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": given}}));
        assert_eq!(only(&objects, "Deployment")["spec"]["strategy"]["rollingUpdate"], bounds);
    }
}

#[test]
fn a_tag_of_digits_stays_as_it_was_written() {
    let objects = render(json!({"image": {"repository": "r", "tag": 20_260_101}}));
    assert_eq!(only(&objects, "Deployment").at(CONTAINER).text("/image"), "r:20260101");
}

#[test]
fn values_with_which_it_could_not_run_are_refused_by_name() {
    for (values, words) in [
        (json!({"image": {}}), "no published image"),
        (json!({"image": {"repository": "mirror/kuberay/operator"}}), "KubeRay's image"),
        (json!({"image": {"repository": "mine", "tag": "v1.7.0"}}), "image.tag"),
        (json!({"featureGates": gates(&[("Typo", true)])}), "no gate \"Typo\""),
        (json!({"batchScheduler": {"name": "slurm"}}), "batchScheduler"),
        (json!({"batchScheduler": {"name": "volcano", "enabled": true}}), "only one of"),
        (json!({"replicas": 2, "leaderElectionEnabled": false}), "leaderElectionEnabled"),
        (json!({"watchNamespace": [""]}), "watchNamespace"),
        (json!({"kubeClient": {"qps": "fast"}}), "qps"),
        (json!({"crds": {"install": false}}), "install"),
        (json!({"webhooks": {"enabled": true, "secretName": "tls"}}), "webhooks.caBundle"),
    ] {
        let error = template(values).error();
        assert!(error.contains(words), "{error}");
    }
}
