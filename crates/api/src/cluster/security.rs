//! Authentication, TLS and network isolation.

use k8s_openapi::api::networking::v1::{NetworkPolicyEgressRule, NetworkPolicyIngressRule};
use serde_json::Value;

use crate::wire::{apply, choice, sparse};

/// How clients and nodes prove who they are to Ray.
#[apply(sparse!)]
pub struct AuthOptions {
    /// `token` makes Ray ask for a token, and needs Ray 2.52. Defaults to `disabled`.
    pub mode: Option<AuthMode>,
    /// A Secret that holds the token under the key `auth_token`. When unset, one is generated.
    pub secret_name: String,
    /// Uses service account tokens instead of a shared one. Needs Ray 2.55.
    pub enable_k8s_token_auth: bool,
}

#[apply(choice!)]
#[serde(rename_all = "lowercase")]
pub enum AuthMode {
    Disabled,
    Token,
}

/// Mutual TLS between Ray's processes.
#[apply(sparse!)]
pub struct TlsOptions {
    /// Has cert-manager issue certificates, and makes Ray use them.
    pub enabled: bool,
}

/// NetworkPolicies for the cluster's pods, which can always reach each other.
#[apply(sparse!)]
pub struct NetworkPolicyConfig {
    /// The directions in which other traffic is denied.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub mode: NetworkPolicyMode,
    /// Traffic to allow for the head.
    pub head: Option<NetworkPolicyRules>,
    /// Traffic to allow for workers.
    pub worker: Option<NetworkPolicyRules>,
    /// Traffic to allow for single groups, in place of `worker`.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["groupName"]))]
    pub worker_groups: Vec<WorkerGroupNetworkPolicyRules>,
}

#[apply(choice!)]
#[derive(Default)]
pub enum NetworkPolicyMode {
    #[default]
    DenyAll,
    DenyAllIngress,
    DenyAllEgress,
}

/// Traffic to allow.
#[apply(sparse!)]
pub struct NetworkPolicyRules {
    /// Incoming traffic to allow.
    #[schemars(with = "Vec<NetworkPolicyIngressRule>")]
    pub ingress_rules: Vec<Value>,
    /// Outgoing traffic to allow. DNS is not allowed unless it is listed here.
    #[schemars(with = "Vec<NetworkPolicyEgressRule>")]
    pub egress_rules: Vec<Value>,
}

/// Traffic to allow for one worker group.
#[apply(sparse!)]
pub struct WorkerGroupNetworkPolicyRules {
    /// The name of a worker group.
    #[serde_with(skip_apply)]
    pub group_name: String,
    /// Incoming traffic to allow.
    #[schemars(with = "Vec<NetworkPolicyIngressRule>")]
    pub ingress_rules: Vec<Value>,
    /// Outgoing traffic to allow. DNS is not allowed unless it is listed here.
    #[schemars(with = "Vec<NetworkPolicyEgressRule>")]
    pub egress_rules: Vec<Value>,
}
