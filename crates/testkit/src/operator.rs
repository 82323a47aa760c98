//! One test's operator, as a process or a pod, with its log and its requests.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use crate::api::{Api, Kind, must};
use crate::command::{lab_folder, rayward_binary, run, signal};
use crate::install;
use crate::json::Json;
use crate::release::Release;
use crate::runtime::lock;

pub const ROLE_BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";

static CLUSTER: LazyLock<Value> = LazyLock::new(|| {
    let config = run("kubectl", &["config", "view", "--minify", "--flatten", "--output=json"], "").ok();
    serde_json::from_str::<Value>(&config).expect("kubectl prints JSON").at("/clusters/0/cluster").clone()
});

/// A request by the operator, from the API server's audit log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub verb: String,
    pub resource: String,
    pub uri: String,
    pub code: i64,
}

pub struct Operator {
    folder: PathBuf,
    form: Form,
    running: Mutex<Option<Running>>,
    audit: Mutex<Audit>,
}

enum Form {
    Process { namespace: String, flags: Vec<String>, env: Vec<(String, String)> },
    Pod(Release),
}

struct Running {
    pid: u32,
    /// Writes the log, and ends when the operator does. For a process, it is the operator.
    child: Child,
}

struct Audit {
    read_up_to: u64,
    requests: Vec<Request>,
}

impl Operator {
    /// Gives the operator an identity of its own, so that the audit log tells it from other tests' operators.
    pub(crate) fn prepare(
        api: &Api,
        namespace: &str,
        folder: &Path,
        flags: Vec<String>,
        env: Vec<(String, String)>,
    ) -> Self {
        let accounts = Kind::SERVICE_ACCOUNT.collection(namespace);
        must(api.post(&accounts, &json!({"metadata": {"name": "operator"}})));
        let role = install::cluster_role(&flags);
        let binding = json!({
            "metadata": {"name": namespace},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": "operator"}],
        });
        must(api.post(ROLE_BINDINGS, &binding));
        let grant =
            must(api.post(&format!("{accounts}/operator/token"), &json!({"spec": {"expirationSeconds": 86400}})));
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": *CLUSTER}],
            "users": [{"name": "test", "user": {"token": grant.text("/status/token")}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        fs::write(folder.join("kubeconfig"), kubeconfig.to_string()).expect("the test's folder is writable");
        Self::new(folder, Form::Process { namespace: namespace.to_owned(), flags, env })
    }

    pub(crate) fn of_release(folder: &Path, release: Release) -> Self {
        Self::new(folder, Form::Pod(release))
    }

    fn new(folder: &Path, form: Form) -> Self {
        let read_up_to = fs::metadata(lab_folder().join("audit.log")).map_or(0, |file| file.len());
        let audit = Mutex::new(Audit { read_up_to, requests: Vec::new() });
        Self { folder: folder.to_owned(), form, running: Mutex::new(None), audit }
    }

    /// That of its account, and of its pod if it has one.
    pub fn namespace(&self) -> &str {
        let (Form::Process { namespace, .. } | Form::Pod(Release { namespace, .. })) = &self.form;
        namespace
    }

    pub(crate) fn user(&self) -> String {
        format!("system:serviceaccount:{}:operator", self.namespace())
    }

    pub fn start(&self) {
        let mut running = lock(&self.running);
        assert!(running.is_none(), "the operator is already running");
        let (pid, mut command) = match &self.form {
            Form::Pod(release) => {
                let (pid, follow) = release.start();
                (Some(pid), follow)
            }
            Form::Process { namespace, flags, env } => {
                let mut command = Command::new(rayward_binary());
                command
                    .args([
                        "run",
                        "--enable-leader-election=false",
                        "--metrics-addr=0",
                        "--health-probe-bind-address=0",
                    ])
                    .arg(format!("--watch-namespace={namespace}"))
                    .args(flags)
                    .env("KUBECONFIG", self.folder.join("kubeconfig"))
                    .envs(env.iter().cloned());
                (None, command)
            }
        };
        let log = File::options().create(true).append(true).open(self.log_file()).expect("the log can be opened");
        command.stdin(Stdio::null()).stderr(log.try_clone().expect("the log can be shared")).stdout(log);
        let child = command.spawn().expect("RAYWARD_BIN and kubectl can be run");
        *running = Some(Running { pid: pid.unwrap_or(child.id()), child });
    }

    /// As `kill -9`.
    pub fn kill(&self) {
        let Some(Running { pid, mut child }) = lock(&self.running).take() else { return };
        if let Form::Pod(release) = &self.form {
            release.kill(pid);
        }
        child.kill().and_then(|()| child.wait()).expect("the operator can be killed");
    }

    pub fn restart(&self) {
        self.kill();
        self.start();
    }

    /// Stops the process where it is, so that it wakes with a stale view.
    pub fn freeze(&self) {
        signal("STOP", self.pid().into()).ok();
    }

    pub fn thaw(&self) {
        signal("CONT", self.pid().into()).ok();
    }

    pub fn pid(&self) -> u32 {
        lock(&self.running).as_ref().expect("the operator is running").pid
    }

    /// How the process ended, if it did so unasked.
    pub(crate) fn crash(&self) -> Option<String> {
        let status = lock(&self.running).as_mut()?.child.try_wait().ok()??;
        Some(if matches!(self.form, Form::Pod(_)) { "its container stopped".into() } else { status.to_string() })
    }

    /// Every line written so far, across restarts.
    pub fn log(&self) -> Vec<String> {
        let bytes = fs::read(self.log_file()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
    }

    /// Every request so far, across restarts. A watch is listed when it starts.
    pub fn requests(&self) -> Vec<Request> {
        let mut audit = lock(&self.audit);
        let mut unread = Vec::new();
        let mut file = File::open(lab_folder().join("audit.log")).expect("the cluster keeps an audit log");
        file.seek(SeekFrom::Start(audit.read_up_to))
            .and_then(|_| file.read_to_end(&mut unread))
            .expect("a readable log");
        let whole_lines = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        audit.read_up_to += whole_lines as u64;
        let user = self.user();
        for line in String::from_utf8_lossy(&unread[..whole_lines]).lines().filter(|line| line.contains(&user)) {
            let entry: Value = serde_json::from_str(line).unwrap_or_default();
            let stage = if entry["verb"] == "watch" { "ResponseStarted" } else { "ResponseComplete" };
            if entry.text("/user/username") == user && entry["stage"] == stage {
                audit.requests.push(Request {
                    verb: entry.text("/verb").to_owned(),
                    resource: entry.text("/objectRef/resource").to_owned(),
                    uri: entry.text("/requestURI").to_owned(),
                    code: entry.number("/responseStatus/code"),
                });
            }
        }
        audit.requests.clone()
    }

    fn log_file(&self) -> PathBuf {
        self.folder.join("operator.log")
    }
}
