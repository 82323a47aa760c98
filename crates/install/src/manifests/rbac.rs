//! The operator's account, and the roles that its settings call for.

use serde_json::{Value, json};

use super::Installation;
use crate::permissions::{self, Rule, Scope};

const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) fn objects(installation: &Installation) -> Vec<Value> {
    let name = installation.name;
    let mut objects =
        vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": installation.own_metadata()})];
    if installation.watched.is_empty() {
        objects.extend(grant(installation, name, None, &[Scope::WatchedNamespaces, Scope::Cluster]));
    }
    for namespace in installation.watched {
        objects.extend(grant(installation, name, Some(namespace), &[Scope::WatchedNamespaces]));
    }
    if installation.needs.leader_election {
        let namespace = installation.lease_namespace.unwrap_or(installation.namespace);
        let name = format!("{name}-leader-election");
        objects.extend(grant(installation, &name, Some(namespace), &[Scope::LeaseNamespace]));
    }
    objects
}

/// A role and its binding, for the whole cluster if there is no namespace.
fn grant(installation: &Installation, name: &str, namespace: Option<&str>, scopes: &[Scope]) -> [Value; 2] {
    let (version, kind) = (format!("{GROUP}/v1"), if namespace.is_some() { "Role" } else { "ClusterRole" });
    let metadata = installation.metadata(name, namespace);
    let needed = permissions::needed(installation.needs).filter(|rule| scopes.contains(&rule.feature.scope()));
    let rules: Vec<Value> = needed.map(Rule::to_json).collect();
    [
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": installation.name, "namespace": installation.namespace}],
        }),
    ]
}
