//! One test's namespace, operator and stand-ins, from set-up to clean-up.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::api::{self, Api, Kind, MERGE_PATCH, must};
use crate::command::{Output, lab_folder, run};
use crate::history::History;
use crate::install;
use crate::json::Json;
use crate::manifest::Manifest;
use crate::node::Node;
use crate::operator::{Operator, ROLE_BINDINGS};
use crate::ray::Ray;
use crate::release::Release;
use crate::resource::Resource;
use crate::runtime::block_on;

/// How a [`Test`] differs from the usual.
#[must_use]
pub struct Setup {
    stand_ins: bool,
    operator: bool,
    stopped: bool,
    flags: Vec<String>,
    env: Vec<(String, String)>,
    /// Its URL, or an empty one for a store of the test's own.
    history: Option<String>,
}

impl Setup {
    pub fn control_plane() -> Self {
        Self { stand_ins: true, operator: true, stopped: false, flags: Vec::new(), env: Vec::new(), history: None }
    }

    pub fn end_to_end() -> Self {
        Self { stand_ins: false, ..Self::control_plane() }
    }

    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.to_owned());
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The store is the folder `history` of the test's. End to end that is the chart's volume, which users read through
    /// the operator, and only one test in a cluster can have it.
    pub fn history(self) -> Self {
        self.history_in("")
    }

    /// Users get this store too, and the operator's variables.
    pub fn history_in(mut self, url: &str) -> Self {
        self.history = Some(url.to_owned());
        self
    }

    /// The operator is installed, and waits for [`Operator::start`].
    pub fn stopped(mut self) -> Self {
        self.stopped = true;
        self
    }

    /// Needs neither the binary nor its CRDs.
    pub fn without_operator(mut self) -> Self {
        self.operator = false;
        self
    }

    pub fn start(mut self) -> Test {
        let namespace = unique_namespace();
        let folder = lab_folder().join("tests").join(&namespace);
        fs::create_dir_all(&folder).expect("RAYWARD_LAB_RUN is writable");
        if self.operator {
            install::ensure();
        }
        let api = Api::connect();
        must(api.post("/api/v1/namespaces", &json!({"metadata": {"name": namespace}})));
        if !self.stand_ins {
            // A container that requests no CPU gets next to none while another test's Ray is busy.
            let limits = [json!({"type": "Container", "defaultRequest": {"cpu": "500m"}})];
            let range = json!({"metadata": {"name": "fair-share"}, "spec": {"limits": limits}});
            must(api.post(&format!("/api/v1/namespaces/{namespace}/limitranges"), &range));
        }
        // Time-outs only end a failing test. They are long because the machine may be busy.
        let patience = Duration::from_secs(if self.stand_ins { 60 } else { 240 });
        let (store, mut user_env) = (folder.join("history"), Vec::new());
        if let Some(url) = self.history.take_if(|_| self.stand_ins) {
            let url = if url.is_empty() { format!("file://{}", store.display()) } else { url };
            self.env.push(("RAYWARD_HISTORY_STORE".into(), url));
            user_env.clone_from(&self.env);
        }
        let mut test =
            Test { api, namespace, folder, patience, user_env, operator: None, node: None, ray: Ray::default() };

        let account = test.resource(Kind::SERVICE_ACCOUNT, "default");
        test.until("the namespace admits pods", || account.try_get().is_some());
        if self.stand_ins {
            test.node = Some(Node::start(&test.api, &test.namespace, &test.folder, &test.ray));
        }
        if self.operator {
            let operator = if self.stand_ins {
                Operator::prepare(&test.api, &test.namespace, &test.folder, self.flags, self.env)
            } else {
                let volume = self.history.map(|_| store);
                let release = Release::install(&test.api, &test.namespace, &self.flags, &self.env, volume);
                Operator::of_release(&test.folder, release)
            };
            test.until("the operator's role is bound", || may_list_pods(&test, &operator.user()));
            let operator = test.operator.insert(operator);
            if !self.stopped {
                operator.start();
            }
        }
        test
    }
}

fn unique_namespace() -> String {
    let current = thread::current();
    let test_name = current.name().and_then(|name| name.rsplit("::").next()).unwrap_or("test");
    let words: String = test_name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(28).collect();
    format!("rayward-{}-{:05x}", words.to_lowercase(), fastrand::u32(..1 << 20))
}

fn may_list_pods(test: &Test, user: &str) -> bool {
    let access = json!({"namespace": test.namespace, "verb": "list", "resource": "pods"});
    let review = json!({"spec": {"user": user, "resourceAttributes": access}});
    must(test.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review))["status"]["allowed"] == true
}

pub struct Test {
    pub(crate) api: Api,
    pub(crate) namespace: String,
    pub(crate) folder: PathBuf,
    pub(crate) patience: Duration,
    user_env: Vec<(String, String)>,
    pub(crate) operator: Option<Operator>,
    pub(crate) node: Option<Node>,
    pub(crate) ray: Ray,
}

impl Test {
    /// A running operator, with a stand-in node and stand-in Ray.
    pub fn control_plane() -> Self {
        Setup::control_plane().start()
    }

    /// A running operator in a pod of the chart, with the real kubelet and real Ray.
    pub fn end_to_end() -> Self {
        Setup::end_to_end().start()
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// A folder for this test's files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The variables that the test's user has set.
    pub fn user_env(&self) -> &[(String, String)] {
        &self.user_env
    }

    pub fn operator(&self) -> &Operator {
        self.operator.as_ref().expect("this test has an operator")
    }

    pub fn node(&self) -> &Node {
        self.node.as_ref().expect("only control-plane tests have a stand-in node")
    }

    pub fn ray(&self) -> &Ray {
        &self.ray
    }

    /// False when the CRDs have only KubeRay's status fields.
    pub fn has_added_fields(&self) -> bool {
        !install::is_kuberay()
    }

    /// Any request to the API server. The body may be null.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> api::Result {
        let content_type = if method == "PATCH" { MERGE_PATCH } else { "application/json" };
        block_on(self.api.call(method, path, content_type, body))
    }

    #[track_caller]
    pub fn create(&self, manifest: Manifest) -> Resource<'_> {
        match self.try_create(manifest) {
            Ok(resource) => resource,
            Err(error) => panic!("{error}"),
        }
    }

    pub fn try_create(&self, manifest: Manifest) -> api::Result<Resource<'_>> {
        let path = format!("{}?fieldValidation=Strict", manifest.kind().collection(&self.namespace));
        let created = self.request("POST", &path, manifest.json())?;
        Ok(self.resource(manifest.kind(), created.name()))
    }

    /// A handle on an object, which need not exist yet.
    pub fn resource(&self, kind: Kind, name: &str) -> Resource<'_> {
        Resource::new(self, kind, name)
    }

    pub fn list(&self, kind: Kind) -> Vec<Value> {
        self.select(kind, "")
    }

    pub fn select(&self, kind: Kind, labels: &str) -> Vec<Value> {
        must(self.api.list(&format!("{}?labelSelector={labels}", kind.collection(&self.namespace))))
    }

    /// Heads and workers, terminating ones included.
    pub fn ray_pods(&self) -> Vec<Value> {
        self.select(Kind::POD, "ray.io/is-ray-node=yes")
    }

    #[track_caller]
    pub fn wait_for_no_ray_pods(&self) {
        self.until("no Ray pod is left", || self.ray_pods().is_empty());
    }

    /// Records every change to objects of one kind from now on.
    pub fn record(&self, kind: Kind) -> History<'_> {
        History::start(self, kind)
    }

    pub fn kubectl(&self, args: &[&str]) -> Output {
        self.kubectl_with_input(args, "")
    }

    pub fn kubectl_with_input(&self, args: &[&str], input: &str) -> Output {
        run("kubectl", &[&["--namespace", &self.namespace], args].concat(), input)
    }

    /// Errors are ignored: whatever is left goes with the cluster, and a second panic would hide the first.
    async fn clean_up(&self) {
        for namespace in self.operator.iter().map(Operator::namespace).chain([self.namespace.as_str()]) {
            let _ = self.api.delete(&format!("/api/v1/namespaces/{namespace}")).await;
        }
        let _ = self.api.delete(&format!("{ROLE_BINDINGS}/{}", self.namespace)).await;
        for kind in Kind::RAY_KINDS.into_iter().chain([Kind::POD]) {
            for object in self.api.list(&kind.collection(&self.namespace)).await.unwrap_or_default() {
                if !object.items("/metadata/finalizers").is_empty() {
                    let release = json!({"metadata": {"finalizers": null}});
                    let _ = self.api.patch(&kind.path(&self.namespace, object.name()), MERGE_PATCH, &release).await;
                }
            }
        }
        let _ = self.api.delete_now(&Kind::POD.collection(&self.namespace)).await;
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        let crash = self.operator.as_ref().and_then(Operator::crash);
        let panicked = self.operator.iter().flat_map(Operator::log).find(|line| line.contains("panicked at"));
        let trouble = crash.or(panicked);
        if thread::panicking() || trouble.is_some() {
            eprintln!("{}", self.report());
        }
        self.operator.iter().for_each(Operator::kill);
        self.node.iter().for_each(Node::stop);
        block_on(self.clean_up());
        if let Some(trouble) = trouble.filter(|_| !thread::panicking()) {
            panic!("the operator crashed: {trouble}");
        }
    }
}
