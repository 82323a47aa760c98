//! A cluster with `tlsOptions`, and a stand-in for cert-manager.

use std::fs;
use std::process::Command;

use rayward_testkit::*;

pub fn start() -> Test {
    let t = Setup::end_to_end().flag("--feature-gates=RayClusterMTLS=true").start();
    t.install_crd(Kind::ISSUER);
    t.install_crd(Kind::CERTIFICATE);
    openssl(&t, "req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=authority");
    t
}

/// Issues certificates until the cluster is ready.
#[track_caller]
pub fn wait_ready(t: &Test, cluster: &Resource) {
    t.until("the cluster is ready", || {
        t.list(Kind::CERTIFICATE).iter().for_each(|certificate| issue(t, certificate));
        cluster.get().condition("Ready")["status"] == "True"
    });
}

/// Does what cert-manager would for a Certificate whose spec has changed.
fn issue(t: &Test, certificate: &Value) {
    let (name, generation) = (certificate.name(), &certificate["metadata"]["generation"]);
    if certificate.condition("Ready")["observedGeneration"] == *generation {
        return;
    }
    if certificate["spec"]["isCA"] != true {
        let names = |kind, path| certificate.items(path).iter().map(move |name| format!("{kind}:{}", name.text("")));
        let names: Vec<_> = names("DNS", "/spec/dnsNames").chain(names("IP", "/spec/ipAddresses")).collect();
        let key = format!("-newkey rsa:2048 -nodes -keyout {name}.key -out {name}.crt -subj /CN={name}");
        let extensions = format!("-addext basicConstraints=CA:FALSE -addext subjectAltName={}", names.join(","));
        openssl(t, &format!("req -x509 -CA ca.crt -CAkey ca.key {key} {extensions}"));
        let read = |name: &str, ending| fs::read_to_string(t.folder().join(format!("{name}.{ending}"))).unwrap();
        let files = json!({"tls.crt": read(name, "crt"), "tls.key": read(name, "key"), "ca.crt": read("ca", "crt")});
        t.resource(Kind::SECRET, certificate.text("/spec/secretName")).merge(json!({"stringData": files}));
    }
    let ready = json!({"type": "Ready", "status": "True", "observedGeneration": generation});
    t.resource(Kind::CERTIFICATE, name).merge_status(json!({"conditions": [ready], "revision": generation}));
    // The kubelet refreshes a mounted Secret once a minute, or when the pod changes.
    t.kubectl(&["annotate", "pods", "--all", "--overwrite", &format!("{name}={generation}")]);
}

#[track_caller]
pub fn openssl(t: &Test, arguments: &str) -> String {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(t.folder()).output().unwrap();
    assert!(output.status.success(), "openssl {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
