//! Sends the same requests to the modelled API server and to a real one, and compares replies and watches.
//!
//! It needs a fresh cluster with no kubelet, which `./dev test control-plane` provides.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rayward_core::{Kind, json as edit, keys};
use rayward_engine::Method::{Delete, Get, JsonPatch, MergePatch, Post, Put};
use rayward_engine::{ApiRequest, Method, Target, WatchKey};
use rayward_sim::api::{Author, Install, NAMESPACE, Server};
use rayward_sim::scenario::manifest;
use serde_json::{Value, json};

#[test]
fn the_model_answers_as_the_real_server_does() {
    kubectl(&["create", "namespace", NAMESPACE], "");
    kubectl(&["wait", "--for=create", "serviceaccount/default", "-n", NAMESPACE, "--timeout=60s"], "");
    let proxy = Proxy::start();
    for install in [Install::Rayward, Install::KubeRay] {
        let crds = json!({"apiVersion": "v1", "kind": "List", "items": install.crds()}).to_string();
        kubectl(&["create", "-f", "-"], &crds);
        Kind::RESOURCES.into_iter().for_each(|kind| proxy.await_kind(kind));
        let mut both = Both::new(&proxy, install);
        resources(&mut both);
        statuses(&mut both);
        finalizers(&mut both);
        both.compare_watches(&[Kind::RayCluster, Kind::RayJob]);
        if install == Install::Rayward {
            pods(&mut both);
            other_children(&mut both);
            both.compare_watches(&[Kind::Pod, Kind::SubmitterPod]);
            quota(&mut both);
        }
        assert!(both.differences.is_empty(), "with {install:?}'s CRDs:\n{}", both.differences.join("\n"));
        kubectl(&["delete", "-f", "-"], &crds);
    }
}

fn resources(both: &mut Both) {
    let (kind, mut cluster) = (Kind::RayCluster, manifest::cluster("c", 1));
    cluster["spec"]["unknown"] = 1.into();
    cluster["status"] = json!({"state": "ready"});
    both.expect(404, Get, (kind, "c"), Value::Null);
    both.expect(404, MergePatch, (kind, "c"), json!({}));
    both.expect(404, Delete, (kind, "c"), json!({}));
    both.expect(422, Post, (kind, "c"), manifest::object(kind, "c", json!({})));
    both.expect(422, Post, (kind, "C"), manifest::cluster("C", 0));
    both.expect(201, Post, (kind, "c"), cluster.clone());
    both.expect(409, Post, (kind, "c"), cluster.clone());
    for _ in 0..2 {
        both.expect(
            200,
            MergePatch,
            (kind, "c"),
            json!({"metadata": {"resourceVersion": "$version", "labels": {"a": "b"}}}),
        );
        both.expect(200, MergePatch, (kind, "c"), json!({"spec": {"suspend": true}, "status": {"state": "ready"}}));
    }
    both.expect(409, MergePatch, (kind, "c"), json!({"metadata": {"resourceVersion": "$stale", "labels": {"a": "b"}}}));
    both.expect(422, MergePatch, (kind, "c"), json!({"metadata": {"uid": "another"}}));
    both.expect(200, MergePatch, (kind, "c"), json!({"metadata": {"labels": {"a": null}}, "spec": {"suspend": null}}));
    let replace = |field: &str, value| {
        let path = format!("/spec/workerGroupSpecs/{field}");
        json!([{"op": "replace", "path": path, "value": value}])
    };
    both.expect(200, JsonPatch, (kind, "c"), replace("0/replicas", json!(2)));
    both.expect(422, JsonPatch, (kind, "c"), replace("1/replicas", json!(2)));
    cluster["metadata"]["resourceVersion"] = "$version".into();
    both.expect(200, Put, (kind, "c"), cluster.clone());
    cluster["metadata"]["resourceVersion"] = "$stale".into();
    both.expect(409, Put, (kind, "c"), cluster);
    both.expect(409, Delete, (kind, "c"), json!({"preconditions": {"uid": "another"}}));
    both.expect(200, Delete, (kind, "c"), json!({"preconditions": {"uid": "$uid"}, "propagationPolicy": "Background"}));
    both.expect(201, Post, (kind, "c"), manifest::cluster("c", 0));
}

fn statuses(both: &mut Both) {
    let job = (Kind::RayJob, "j");
    let condition = |reason| {
        let time = "2027-01-01T00:00:00Z";
        json!([{"type": "Failed", "status": "True", "reason": reason, "message": "", "lastTransitionTime": time}])
    };
    let status = json!({
        "jobDeploymentStatus": "Failed",
        "conditions": condition("AppFailed"),
        "rayClusterStatus": {"state": "ready", "message": "added", "lastUpdateTime": "2027-01-01T00:00:00Z"},
        "unknown": 1,
    });
    both.expect_status(404, job, "1", status.clone());
    both.expect(201, Post, job, manifest::job("j", "HTTPMode", "run"));
    both.expect_status(200, job, "$version", status.clone());
    both.expect_status(200, job, "$version", status.clone());
    both.expect_status(409, job, "$stale", status);
    both.expect_status(409, job, "$stale", json!({"jobDeploymentStatus": "Running"}));
    both.expect_status(200, job, "$version", json!({"jobDeploymentStatus": "Running"}));
    both.expect_status(422, (Kind::RayCluster, "c"), "$version", json!({"conditions": condition("")}));
}

fn finalizers(both: &mut Both) {
    let job = (Kind::RayJob, "j");
    let hold = |names: &[&str]| json!({"metadata": {"resourceVersion": "$version", "finalizers": names}});
    both.expect(200, MergePatch, job, hold(&[keys::JOB_FINALIZER]));
    both.expect(200, Delete, job, json!({"propagationPolicy": "Background"}));
    both.expect(200, Delete, job, json!({"propagationPolicy": "Background"}));
    both.expect(409, Post, job, manifest::job("j", "HTTPMode", "run"));
    both.expect(422, MergePatch, job, hold(&[keys::JOB_FINALIZER, "ray.io/late"]));
    both.expect_status(200, job, "$version", json!({"message": "still writable"}));
    both.expect(200, MergePatch, job, hold(&[]));
    both.expect(404, Get, job, Value::Null);
}

fn pods(both: &mut Both) {
    let pod = |name| (Kind::Pod, name);
    for name in ["running", "finished", "unscheduled"] {
        let mut manifest = manifest::bystander(name, "c");
        if name != "unscheduled" {
            manifest["spec"]["nodeName"] = "node".into();
        }
        both.expect(201, Post, pod(name), manifest);
    }
    both.expect_status(200, pod("finished"), "$version", json!({"phase": "Failed"}));
    for node_type in [Value::Null, "head".into()] {
        let labels = json!({keys::NODE_TYPE: node_type, keys::ORIGIN_KIND: "RayJob"});
        both.expect(200, MergePatch, pod("running"), json!({"metadata": {"labels": labels}}));
    }
    for (name, afterwards) in [("running", 200), ("running", 200), ("finished", 404), ("unscheduled", 404)] {
        both.expect(
            200,
            Delete,
            pod(name),
            json!({"preconditions": {"uid": "$uid"}, "propagationPolicy": "Background"}),
        );
        both.expect(afterwards, Get, pod(name), Value::Null);
    }
    both.expect(200, Delete, pod("running"), json!({"gracePeriodSeconds": 0}));
    both.expect(404, Get, pod("running"), Value::Null);
}

fn other_children(both: &mut Both) {
    let background = json!({"propagationPolicy": "Background"});
    let service = (Kind::Service, "s");
    let mut headless = manifest::object(Kind::Service, "s", json!({"clusterIP": "None", "ports": [{"port": 1}]}));
    both.expect(201, Post, service, headless.clone());
    headless["metadata"]["resourceVersion"] = "$version".into();
    headless["spec"] = json!({"ports": [{"port": 2}]});
    both.expect(200, Put, service, headless);
    both.expect(422, MergePatch, service, json!({"spec": {"clusterIP": "10.96.0.77"}}));
    both.expect(200, Delete, service, background.clone());

    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "t"}, "stringData": {"auth_token": "x"}});
    both.expect(201, Post, (Kind::Secret, "t"), secret);
    both.expect(200, Delete, (Kind::Secret, "t"), background.clone());

    // No controller answers to that name, so none writes to it.
    let mut spec = json!({"managedBy": "ray.io/nobody", "template": manifest::template()});
    spec["template"]["spec"]["restartPolicy"] = "Never".into();
    both.expect(201, Post, (Kind::Job, "b"), manifest::object(Kind::Job, "b", spec));
    both.expect(422, MergePatch, (Kind::Job, "b"), json!({"spec": {"template": {"spec": {"hostname": "h"}}}}));
    both.expect(200, Delete, (Kind::Job, "b"), background);
}

fn quota(both: &mut Both) {
    kubectl(&["create", "quota", "limits", "--hard=count/pods=0", "-n", NAMESPACE], "");
    kubectl(&["wait", "quota/limits", "--for=jsonpath={.status.used}", "-n", NAMESPACE, "--timeout=60s"], "");
    both.model.exhausted_quotas.push(Kind::Pod);
    both.expect(403, Post, (Kind::Pod, "refused"), manifest::bystander("refused", "c"));
}

struct Both<'a> {
    proxy: &'a Proxy,
    model: Server,
    /// The real server's resource version at the start.
    since: String,
    /// For the model and for the real server: each version of an object that a reply has shown.
    seen: [Vec<Value>; 2],
    differences: Vec<String>,
}

impl<'a> Both<'a> {
    fn new(proxy: &'a Proxy, install: Install) -> Self {
        let (_, list) = proxy.send(Get, &key(Kind::Pod).path(), "");
        let since = edit::text(&parse(&list), "/metadata/resourceVersion").to_owned();
        Self { proxy, model: Server::new(install), since, seen: Default::default(), differences: Vec::new() }
    }

    fn expect(&mut self, code: u16, method: Method, (kind, name): (Kind, &str), body: Value) {
        self.exchange(code, method, Target::Object { kind, name: name.into() }, (kind, name), body);
    }

    /// Writes a status as the engine does.
    fn expect_status(&mut self, code: u16, (kind, name): (Kind, &str), version: &str, status: Value) {
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        self.exchange(code, JsonPatch, Target::Status { kind, name: name.into() }, (kind, name), patch);
    }

    /// In the body, `$uid`, `$version` and `$stale` stand for what each server has said of the object.
    fn exchange(&mut self, code: u16, method: Method, target: Target, (kind, name): (Kind, &str), body: Value) {
        let [model, real] = [0, 1].map(|side| {
            let is_it = |it: &&Value| it["kind"] == kind.name() && it["metadata"]["name"] == name;
            let earlier: Vec<&Value> = self.seen[side].iter().rev().filter(is_it).collect();
            let said = |age: usize, pointer| earlier.get(age).map_or("", |it| edit::text(it, pointer)).to_owned();
            let (uid, version) = (said(0, "/metadata/uid"), said(0, "/metadata/resourceVersion"));
            let stale = said(1, "/metadata/resourceVersion");
            let text = body.to_string().replace("$uid", &uid).replace("$version", &version).replace("$stale", &stale);
            let request =
                ApiRequest { method, namespace: NAMESPACE.into(), target: target.clone(), body: Some(parse(&text)) };
            let (code, reply) = match side {
                0 => self.model.serve(Author::Operator, request),
                _ => self.proxy.send(method, &request.path_and_query(), if body.is_null() { "" } else { &text }),
            };
            let reply = parse(&reply);
            let is_new = reply["kind"] != "Status" && reply["metadata"]["resourceVersion"] != *version;
            let essence = json!({"code": code, "isNewVersion": is_new, "object": essence(kind, &reply)});
            self.seen[side].extend(is_new.then_some(reply));
            essence
        });
        if model != real || real["code"] != code {
            self.differences
                .push(format!("{method:?} {target:?} {body}, expecting {code}\n  model {model}\n  real  {real}"));
        }
    }

    fn compare_watches(&mut self, kinds: &[Kind]) {
        for kind in kinds {
            let event = |gone: bool, object: &Value| {
                // The label change that takes an object out of a watch is not shown by the real server.
                let labels = if gone { &Value::Null } else { &object["metadata"]["labels"] };
                json!([gone, object["metadata"]["name"], labels, object["metadata"]["finalizers"], is_deleting(object)])
            };
            let changes = self.model.history().iter().filter_map(|change| change.seen_by(*kind));
            let model: Value = changes.map(|(object, gone)| event(gone, &object.json)).collect();
            let selector = kind.selector().unwrap_or_default().replace('=', "%3D");
            let query = format!("watch=1&timeoutSeconds=1&resourceVersion={}&labelSelector={selector}", self.since);
            let (_, lines) = self.proxy.send(Get, &format!("{}?{query}", key(*kind).path()), "");
            let real: Value =
                lines.lines().map(parse).map(|it| event(it["type"] == "DELETED", &it["object"])).collect();
            if model != real {
                self.differences.push(format!("watch of {kind:?}\n  model {model}\n  real  {real}"));
            }
        }
    }
}

/// What the operator can tell from a reply, less the values that each server chooses for itself.
fn essence(kind: Kind, reply: &Value) -> Value {
    if reply["kind"] == "Status" {
        return if reply["code"] == 403 { reply["message"].clone() } else { reply["status"].clone() };
    }
    let compared: &[&str] = match kind {
        Kind::Pod => &["/spec/restartPolicy", "/spec/terminationGracePeriodSeconds", "/status/phase"],
        Kind::Service => &["/spec/type", "/spec/clusterIP"],
        Kind::Job => &["/spec/backoffLimit"],
        Kind::Secret => &["/data", "/stringData"],
        _ => &["/spec", "/status"],
    };
    let metadata = ["/metadata/name", "/metadata/generation", "/metadata/finalizers"];
    let labels = (kind != Kind::Job).then_some("/metadata/labels");
    let pointers = compared.iter().copied().chain(metadata).chain(labels);
    let mut essence: Value = pointers.map(|pointer| (pointer, reply.pointer(pointer).cloned())).collect();
    essence["isDeleting"] = is_deleting(reply).into();
    essence
}

fn is_deleting(object: &Value) -> bool {
    object["metadata"].get("deletionTimestamp").is_some()
}

fn key(kind: Kind) -> WatchKey {
    WatchKey { kind, namespace: Some(NAMESPACE.into()) }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in: {text}"))
}

fn kubectl(arguments: &[&str], input: &str) {
    let mut child =
        Command::new("kubectl").args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "kubectl {arguments:?} failed");
}

struct Proxy {
    process: Child,
    address: String,
}

impl Proxy {
    fn start() -> Self {
        let mut process = Command::new("kubectl").args(["proxy", "--port=0"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        Self { process, address: greeting.split_whitespace().last().expect("the proxy's address").to_owned() }
    }

    fn await_kind(&self, kind: Kind) {
        let is_served = (0..300).any(|_| {
            std::thread::sleep(Duration::from_millis(200));
            self.send(Get, &key(kind).path(), "").0 == 200
        });
        assert!(is_served, "{kind} is not served");
    }

    /// In HTTP/1.0, whose reply is plain text up to the end of the connection.
    fn send(&self, method: Method, path: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let headers = format!(
            "Host: {}\r\nContent-Type: {}\r\nContent-Length: {}",
            self.address,
            method.content_type(),
            body.len()
        );
        write!(stream, "{} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}", method.http()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
