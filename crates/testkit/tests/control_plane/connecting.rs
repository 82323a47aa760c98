//! The commands and the operator connect where kubectl does, and only there.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rayward_testkit::*;

use crate::user::write;

/// The node's address. It is not loopback, so the proxy variables apply to it.
const NODE: &str = "10.244.0.1";
/// Arguments for `env`, so that this machine's own proxy plays no part.
const UNSET: [&str; 4] = ["-uHTTPS_PROXY", "-uhttps_proxy", "-uNO_PROXY", "-uno_proxy"];
/// The port of the second API server.
const SECOND: u16 = 6444;

/// An HTTP proxy that wants `ann:p@ss`, and leads to one port of the node.
struct Proxy {
    url: String,
    tunnels: Arc<AtomicUsize>,
}

impl Proxy {
    fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Self { url: format!("http://ann:p%40ss@{}", listener.local_addr().unwrap()), tunnels: <_>::default() };
        let tunnels = proxy.tunnels.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let tunnels = tunnels.clone();
                thread::spawn(move || Self::serve(&client, port, &tunnels));
            }
        });
        proxy
    }

    fn serve(mut client: &TcpStream, port: u16, tunnels: &AtomicUsize) -> io::Result<()> {
        let (mut head, mut byte) = (String::new(), [0]);
        while !head.ends_with("\r\n\r\n") {
            client.read_exact(&mut byte)?;
            head.push(byte[0].into());
        }
        if !head.starts_with(&format!("CONNECT {NODE}:{port} ")) || !head.contains(&BASE64_STANDARD.encode("ann:p@ss"))
        {
            return client.write_all(b"HTTP/1.1 407 No\r\n\r\n");
        }
        tunnels.fetch_add(1, Ordering::SeqCst);
        let server = TcpStream::connect((NODE, port))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let relay = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ = io::copy(&mut from, &mut to);
            to.shutdown(Shutdown::Both)
        };
        thread::scope(|scope| {
            scope.spawn(|| relay(&server, client));
            relay(client, &server)
        })
    }

    fn tunnels(&self) -> usize {
        self.tunnels.load(Ordering::SeqCst)
    }

    /// How kubectl and a command fare when `env` runs them with these arguments.
    #[track_caller]
    fn assert_both(&self, t: &Test, env: &[&str], expected: &str) {
        for command in
            [["kubectl", "get", "--raw=/api"], [&rayward_binary(), "status", &format!("-n={}", t.namespace())]]
        {
            let before = self.tunnels();
            let output = run("env", &[&UNSET, env, &command].concat(), "");
            let outcome = match output.succeeded {
                true if self.tunnels() > before => "proxied",
                true => "direct",
                false => "refused",
            };
            assert_eq!(outcome, expected, "{} with {env:?}: {}", command[0], output.stderr);
            assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
        }
    }
}

/// Writes the operator's kubeconfig under `name`, with these fields in its cluster. Returns the variable that names it.
fn kubeconfig(t: &Test, name: &str, fields: &Value) -> String {
    let mut config = operators_kubeconfig(t);
    config["clusters"][0]["cluster"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    write(t, name, config);
    format!("KUBECONFIG={}", t.folder().join(name).display())
}

fn operators_kubeconfig(t: &Test) -> Value {
    serde_json::from_slice(&fs::read(t.folder().join("kubeconfig")).unwrap()).unwrap()
}

#[test]
fn proxies_are_chosen_as_by_kubectl() {
    let (t, proxy) = (Setup::control_plane().stopped().start(), Proxy::to(6443));
    for (cluster, variables, expected) in [
        (json!({}), "HTTPS_PROXY=URL", "proxied"),
        (json!({}), "https_proxy=URL NO_PROXY=10.244.0.1:443,10.96.0.0/16", "proxied"),
        (json!({}), "HTTP_PROXY=URL ALL_PROXY=URL", "direct"),
        (json!({}), "HTTPS_PROXY=URL NO_PROXY=*", "direct"),
        (json!({}), "HTTPS_PROXY=URL no_proxy=10.244.0.0/16", "direct"),
        (json!({}), "HTTPS_PROXY=<> NO_PROXY=10.244.0.1:6443", "direct"),
        (json!({"server": "https://127.0.0.1:6443"}), "HTTPS_PROXY=URL", "direct"),
        (json!({"proxy-url": proxy.url}), "NO_PROXY=*", "proxied"),
        (json!({"proxy-url": proxy.url.replace("p%40ss", "hunter2")}), "HTTPS_PROXY=URL", "refused"),
    ] {
        let (file, variables) = (kubeconfig(&t, "user", &cluster), variables.replace("URL", &proxy.url));
        proxy.assert_both(&t, &Vec::from_iter(variables.split(' ').chain([file.as_str()])), expected);
    }
}

#[test]
fn a_pods_service_account_follows_the_proxy_variables() {
    const IN_A_POD: &str = r#"mount -t tmpfs none /var/run; mkdir -p /var/run/secrets/kubernetes.io
        cp -r "$0" /var/run/secrets/kubernetes.io/serviceaccount; HOME=$0 exec env -u KUBECONFIG "$@""#;
    let (t, proxy) = (Setup::control_plane().stopped().start(), Proxy::to(6443));
    let config = operators_kubeconfig(&t);
    let authority = BASE64_STANDARD.decode(config.text("/clusters/0/cluster/certificate-authority-data")).unwrap();
    write(&t, "account/ca.crt", String::from_utf8(authority).unwrap());
    write(&t, "account/token", config.text("/users/0/user/token"));
    write(&t, "account/namespace", t.namespace());
    let (host, variable) = (format!("KUBERNETES_SERVICE_HOST={NODE}"), format!("HTTPS_PROXY={}", proxy.url));
    let account = t.folder().join("account");
    let pod = ["unshare", "--mount", "bash", "-ec", IN_A_POD, account.to_str().unwrap()];
    for (no_proxy, expected) in [("NO_PROXY=", "proxied"), ("NO_PROXY=10.0.0.0/8", "direct")] {
        proxy.assert_both(
            &t,
            &[&pod[..], &[&host, "KUBERNETES_SERVICE_PORT=6443", &variable, no_proxy]].concat(),
            expected,
        );
    }
}

/// A second kube-apiserver of the same cluster.
struct ApiServer(Child);

impl ApiServer {
    fn start(t: &Test, identity: &str) -> Self {
        let flags = format!(
            "--etcd-servers=http://127.0.0.1:2379 --advertise-address={NODE} --secure-port={SECOND} \
             --endpoint-reconciler-type=none --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16 \
             --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.pub \
             --service-account-signing-key-file=accounts.key"
        );
        let mut command = Command::new("kube-apiserver");
        command.args(flags.split(' ')).current_dir(std::env::var("RAYWARD_LAB_RUN").unwrap() + "/state");
        command.arg("--tls-cert-file").arg(t.folder().join(format!("{identity}.crt")));
        command.arg("--tls-private-key-file").arg(t.folder().join(format!("{identity}.key")));
        Self(command.stderr(File::create(t.folder().join("kube-apiserver.log")).unwrap()).spawn().unwrap())
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Makes a certificate with `CA:TRUE`, and returns it as a kubeconfig holds it.
fn self_signed(t: &Test, name: &str) -> String {
    let request = format!(
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -keyout {name}.key -out {name}.crt \
         -addext basicConstraints=critical,CA:TRUE -addext subjectAltName=IP:{NODE},DNS:kubernetes.default"
    );
    // Without the system's configuration, which may add the same extension again.
    let mut openssl = Command::new("openssl");
    let output = openssl.args(request.split(' ')).env("OPENSSL_CONF", "/dev/null").current_dir(t.folder()).output();
    assert!(output.as_ref().is_ok_and(|it| it.status.success()), "{output:?}");
    BASE64_STANDARD.encode(fs::read(t.folder().join(format!("{name}.crt"))).unwrap())
}

#[test]
#[ignore = "starts a second API server"]
fn an_api_server_whose_certificate_is_its_own_ca_is_trusted_as_by_kubectl() {
    let proxy = Proxy::to(SECOND);
    let t = Setup::control_plane().flag("--use-kubernetes-proxy").env("HTTPS_PROXY", &proxy.url);
    let t = t.env("NO_PROXY", "other.test").stopped().start();
    let (own, other) = (self_signed(&t, "own"), self_signed(&t, "other"));
    let _server = ApiServer::start(&t, "own");
    let cluster = json!({"server": format!("https://{NODE}:{SECOND}"), "certificate-authority-data": own});
    let file = kubeconfig(&t, "kubeconfig", &cluster);
    t.until("the second API server is ready", || run("env", &[&file, "kubectl", "get", "--raw=/readyz"], "").succeeded);

    for (cluster, expected) in [
        (json!({}), "direct"),
        (json!({"proxy-url": proxy.url}), "proxied"),
        (json!({"certificate-authority-data": other}), "refused"),
        (json!({"tls-server-name": "other.test"}), "refused"),
        (json!({"server": format!("https://127.0.0.1:{SECOND}")}), "refused"),
        (json!({"server": format!("https://127.0.0.1:{SECOND}"), "tls-server-name": "kubernetes.default"}), "direct"),
        (json!({"insecure-skip-tls-verify": true}), "refused"),
    ] {
        proxy.assert_both(&t, &[&kubeconfig(&t, "user", &cluster)], expected);
    }

    let before = proxy.tunnels();
    t.operator().start();
    let job = t.create(job("demo"));
    job.wait_running();
    t.driver(1).succeed();
    job.wait_succeeded();
    assert!(proxy.tunnels() > before);
    assert!(!t.operator().log().concat().contains("p%40ss"));
}
