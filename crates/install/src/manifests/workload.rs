//! The operator's Deployment and Service, as the chart makes them by default.

use serde_json::{Value, json};

use super::Installation;

pub(super) fn deployment(installation: &Installation) -> Value {
    let mut pod_labels = installation.selector();
    pod_labels["app.kubernetes.io/component"] = "kuberay-operator".into();
    pod_labels["app.kubernetes.io/part-of"] = "rayward".into();
    let mut pod = json!({"serviceAccountName": installation.name, "containers": [container(installation)]});
    if !installation.pull_secrets.is_empty() {
        pod["imagePullSecrets"] = installation.pull_secrets.iter().map(|name| json!({"name": name})).collect();
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": installation.own_metadata(),
        "spec": {
            "replicas": installation.replicas,
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": installation.selector()},
            "template": {"metadata": {"labels": pod_labels}, "spec": pod},
        },
    })
}

fn container(installation: &Installation) -> Value {
    let mut container = json!({
        "name": "kuberay-operator",
        "image": installation.image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["/manager"],
        "args": installation.args,
        "ports": [
            {"name": "http", "containerPort": 8080, "protocol": "TCP"},
            {"name": "health", "containerPort": 8082, "protocol": "TCP"},
        ],
        "livenessProbe": probe("/healthz", 10),
        "readinessProbe": probe("/readyz", 0),
        "resources": {
            "requests": {"cpu": installation.cpu.unwrap_or("100m")},
            "limits": {"cpu": installation.cpu.unwrap_or("1"), "memory": installation.memory},
        },
        "securityContext": {
            "runAsNonRoot": true,
            "readOnlyRootFilesystem": true,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    if !installation.env.is_empty() {
        container["env"] = installation.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    }
    container
}

fn probe(path: &str, delay_seconds: u32) -> Value {
    json!({
        "httpGet": {"path": path, "port": "health"},
        "initialDelaySeconds": delay_seconds,
        "periodSeconds": 5,
        "failureThreshold": 5,
        // The operator itself gives its main loop 5 s to answer.
        "timeoutSeconds": 6,
    })
}

pub(super) fn service(installation: &Installation) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": installation.own_metadata(),
        "spec": {
            "type": "ClusterIP",
            "selector": installation.selector(),
            "ports": [{"name": "http", "port": 8080, "targetPort": "http", "protocol": "TCP"}],
        },
    })
}
