//! A cluster's own certificate authority, and the two certificates that its head and its workers use.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::addons::Outcome;
use crate::{Cause, CauseKind, Child, ClusterConfig, Kind, Object, OnChange, Pass, Presence, Role, json, keys};

pub(super) fn leaf_secret(cluster: ClusterConfig, role: Role) -> String {
    format!("ray-{}-secret-{}", node_type(role), cluster.meta.name)
}

pub(super) fn ensure(pass: &mut Pass, cluster: ClusterConfig, pods: &[&Object], outcome: &mut Outcome) {
    if let Err(missing) = pass.require(Kind::Issuer).and(pass.require(Kind::Certificate)) {
        return outcome
            .block(Cause::new(CauseKind::FeatureUnavailable, format!("tlsOptions needs cert-manager: {missing}")));
    }
    let cluster_name = &cluster.meta.name;
    let (root, authority) = (format!("ray-selfsigned-issuer-{cluster_name}"), format!("ray-ca-issuer-{cluster_name}"));
    let secret = format!("{cluster_name}-ca-secret-{}", cluster.meta.uid.chars().take(8).collect::<String>());
    let mut pki = Pki { pass, cluster, outcome };
    pki.ensure(Kind::Issuer, &root, "selfsigned-issuer", json!({"selfSigned": {}}), OnChange::Keep);
    pki.ensure(Kind::Issuer, &authority, "ca-issuer", json!({"ca": {"secretName": secret}}), OnChange::Keep);
    let spec = json!({
        "secretName": secret,
        "isCA": true,
        "commonName": format!("ray-ca-{cluster_name}"),
        "privateKey": {"algorithm": "RSA", "size": 4096},
        "duration": "87600h0m0s",
        "renewBefore": "720h0m0s",
        "usages": ["cert sign", "crl sign"],
        "issuerRef": issuer_reference(&root),
    });
    pki.certificate(&format!("ray-ca-certificate-{cluster_name}"), "ca-certificate", spec, OnChange::Keep);
    for role in [Role::Head, Role::Worker] {
        pki.leaf(role, &authority, pods);
    }
}

struct Pki<'a, 'p, 'b> {
    pass: &'a mut Pass<'p>,
    cluster: ClusterConfig<'b>,
    outcome: &'a mut Outcome,
}

impl<'p> Pki<'_, 'p, '_> {
    fn leaf(&mut self, role: Role, authority: &str, pods: &[&Object]) {
        let name = format!("ray-{}-cert-{}", node_type(role), self.cluster.meta.name);
        let mut hosts = BTreeSet::from(["localhost".to_owned()]);
        hosts.extend((role == Role::Head).then(|| self.cluster.head_fqdn()));
        let spec = json!({
            "secretName": leaf_secret(self.cluster, role),
            "duration": "2160h0m0s",
            "renewBefore": "360h0m0s",
            "dnsNames": hosts,
            "ipAddresses": addresses(self.pass.get(Kind::Certificate, &name), role, pods),
            "usages": ["digital signature", "key encipherment", "server auth", "client auth"],
            "issuerRef": issuer_reference(authority),
        });
        self.certificate(&name, &format!("{}-certificate", node_type(role)), spec, OnChange::Update);
    }

    fn certificate(&mut self, name: &str, component: &str, spec: Value, on_change: OnChange) {
        if self.pass.get(Kind::Certificate, name).is_none() && !self.has_secret(json::text(&spec, "/secretName")) {
            return;
        }
        let Some(certificate) = self.ensure(Kind::Certificate, name, component, spec, on_change) else { return };
        let status = certificate.status();
        let ready = json::items(&status, "/conditions").iter().find(|condition| condition["type"] == "Ready");
        let ready = ready.unwrap_or(&Value::Null);
        // Every new pod has the certificate reissued and waits for that itself, so only the first issue holds pods.
        self.outcome.hold_pods |= ready["status"] != "True" && status["revision"].is_null();
        if ready["status"] != "True" || ready["observedGeneration"] != certificate.meta.generation {
            let words = ready["message"].as_str().filter(|_| ready["status"] != "True");
            let message = format!("Certificate {name}: {}", words.unwrap_or("cert-manager has not issued it yet"));
            self.outcome.problems.push(Cause::new(CauseKind::CertificatesNotReady, message));
        }
    }

    /// cert-manager leaves its Secrets behind, but also fills one that exists. So the cluster makes and owns them. It is
    /// not their controller: there can be only one, and under `enableCertificateOwnerRef` that is the Certificate.
    fn has_secret(&mut self, name: &str) -> bool {
        let cluster = self.pass.resource;
        let mut owner = cluster.as_controller();
        json::object_at(&mut owner, &[]).remove("controller");
        let object = json!({
            "metadata": {
                "name": name,
                "labels": {keys::CLUSTER: cluster.meta.name},
                "annotations": {keys::OWNER: cluster.meta.uid},
                "ownerReferences": [owner],
            },
            "type": "kubernetes.io/tls",
            "data": {"tls.crt": "", "tls.key": ""},
        });
        let presence = match self.pass.ensure(Child::new(Kind::Secret, object, OnChange::Keep)) {
            Presence::Foreign(secret) if secret.meta.annotation(keys::OWNER) == Some(&cluster.meta.uid) => {
                if secret.meta.deleted.is_some() { Presence::Pending } else { Presence::Present(secret) }
            }
            other => other,
        };
        self.outcome.wait_for(&presence).is_some()
    }

    /// Holds the pods until the child is there, and then returns it.
    fn ensure(&mut self, kind: Kind, name: &str, part: &str, spec: Value, on_change: OnChange) -> Option<&'p Object> {
        let labels = self.cluster.labels(&[("app.kubernetes.io/component", part)]);
        let object = json!({"metadata": {"name": name, "labels": labels}, "spec": spec});
        self.outcome.wait_for(&self.pass.ensure(Child::new(kind, object, on_change)))
    }
}

/// The addresses of a role's pods. Those of departed pods stay until a new one has the certificate reissued anyway.
fn addresses(certificate: Option<&Object>, role: Role, pods: &[&Object]) -> BTreeSet<String> {
    let pods = pods.iter().filter_map(|object| object.pod()).filter(|pod| pod.role == role && !pod.is_finished());
    let needed: BTreeSet<String> =
        pods.flat_map(|pod| pod.ips()).map(|ip| ip.to_string()).chain(["127.0.0.1".into()]).collect();
    let spec = certificate.map(Object::spec).unwrap_or_default();
    let named: BTreeSet<String> = serde_json::from_value(spec["ipAddresses"].clone()).unwrap_or_default();
    if needed.is_subset(&named) { named } else { needed }
}

fn issuer_reference(name: &str) -> Value {
    json!({"name": name, "kind": "Issuer", "group": "cert-manager.io"})
}

fn node_type(role: Role) -> &'static str {
    if role == Role::Head { "head" } else { "worker" }
}
