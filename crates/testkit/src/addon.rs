//! The kinds that a cluster's optional features use, and stand-ins for the CRDs of other projects.

use serde_json::{Value, json};

use crate::api::{Kind, must};
use crate::manifest::object;
use crate::test::Test;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

impl Kind {
    pub const DEPLOYMENT: Self = Self { api_version: "apps/v1", name: "Deployment" };
    pub const ROLE: Self = Self { api_version: "rbac.authorization.k8s.io/v1", name: "Role" };
    pub const ROLE_BINDING: Self = Self { api_version: "rbac.authorization.k8s.io/v1", name: "RoleBinding" };
    pub const CLAIM: Self = Self { api_version: "v1", name: "PersistentVolumeClaim" };
    pub const INGRESS: Self = Self { api_version: "networking.k8s.io/v1", name: "Ingress" };
    pub const NETWORK_POLICY: Self = Self { api_version: "networking.k8s.io/v1", name: "NetworkPolicy" };
    pub const DISRUPTION_BUDGET: Self = Self { api_version: "policy/v1", name: "PodDisruptionBudget" };
    pub const ROUTE: Self = Self { api_version: "route.openshift.io/v1", name: "Route" };
    pub const ISSUER: Self = Self { api_version: "cert-manager.io/v1", name: "Issuer" };
    pub const CERTIFICATE: Self = Self { api_version: "cert-manager.io/v1", name: "Certificate" };
    pub const VOLCANO_GROUP: Self = Self { api_version: "scheduling.volcano.sh/v1beta1", name: "PodGroup" };
    pub const PLUGINS_GROUP: Self = Self { api_version: "scheduling.x-k8s.io/v1alpha1", name: "PodGroup" };

    fn group_version_plural(self) -> (&'static str, &'static str, String) {
        let (group, version) = self.api_version.split_once('/').unwrap_or(("", self.api_version));
        (group, version, self.collection("").rsplit('/').next().unwrap_or_default().to_owned())
    }
}

impl Test {
    /// Installs a CRD that takes any content. It stays for the whole run, so a test that needs a kind to be missing
    /// must be the only one to install it.
    pub fn install_crd(&self, kind: Kind) {
        let (group, version, plural) = kind.group_version_plural();
        let crd = json!({
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind.name, "plural": plural},
                "versions": [{
                    "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }],
            },
        });
        if let Err(error) = self.request("POST", CRDS, &crd) {
            assert_eq!(error.code, 409, "{error}");
        }
        let collection = kind.collection(&self.namespace);
        self.until("the CRD is served", || self.request("GET", &collection, &Value::Null).is_ok());
    }

    /// Lets a ServiceAccount of this namespace use a kind. The operator's is `operator`.
    pub fn grant(&self, account: &str, kind: Kind, verbs: &[&str]) {
        let (group, _, plural) = kind.group_version_plural();
        let name = format!("{account}-{plural}");
        let rule = json!({"apiGroups": [group], "resources": [plural], "verbs": verbs});
        self.create(object(Kind::ROLE, &name).set("/rules/-", rule));
        self.create(
            object(Kind::ROLE_BINDING, &name)
                .set("/roleRef", json!({"kind": "Role", "name": name}))
                .set("/subjects/-", json!({"kind": "ServiceAccount", "name": account})),
        );
        let access = json!({"group": group, "resource": plural, "verb": verbs[0]});
        self.until("the grant is in force", || self.may(account, access.clone()));
    }

    /// Whether a ServiceAccount of this namespace has the access that these `resourceAttributes` describe.
    pub fn may(&self, account: &str, mut access: Value) -> bool {
        access["namespace"] = json!(self.namespace);
        let user = format!("system:serviceaccount:{}:{account}", self.namespace);
        let review = json!({"spec": {"user": user, "resourceAttributes": access}});
        must(self.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review))["status"]["allowed"] == true
    }
}
