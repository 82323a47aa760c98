//! The `rayward` binary in a user's hands.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayward_testkit::*;

/// A command that may still be running. It is killed when this is dropped.
pub struct Session<'t> {
    t: &'t Test,
    child: Child,
    stem: PathBuf,
}

/// Starts `rayward` in the test's namespace and folder. `line` is split at spaces.
pub fn rayward<'t>(t: &'t Test, line: &str) -> Session<'t> {
    static SESSIONS: AtomicUsize = AtomicUsize::new(0);
    let stem = t.folder().join(format!("session-{}", SESSIONS.fetch_add(1, Ordering::Relaxed)));
    let file = |extension| File::create(stem.with_extension(extension)).unwrap();
    let mut command = Command::new(rayward_binary());
    command
        .args(["-n", t.namespace()])
        .args(line.split(' '))
        .current_dir(t.folder())
        .envs(t.user_env().iter().cloned());
    Session { t, child: command.stdin(Stdio::null()).stdout(file("out")).stderr(file("err")).spawn().unwrap(), stem }
}

pub fn write(t: &Test, name: &str, text: impl ToString) {
    let path = t.folder().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text.to_string()).unwrap();
}

/// Makes `user.kubeconfig`, for an account that may use these verbs on these resources and do nothing else.
pub fn allow_only(t: &Test, rules: &[(&str, &str)]) {
    t.create(object(Kind::SERVICE_ACCOUNT, "user"));
    let account = format!("{}:user", t.namespace());
    for (index, (verbs, resources)) in rules.iter().enumerate() {
        let role = format!("user-{index}");
        t.kubectl(&["create", "role", &role, "--verb", verbs, "--resource", resources]).ok();
        t.kubectl(&["create", "rolebinding", &role, "--role", &role, "--serviceaccount", &account]).ok();
    }
    let config = t.kubectl(&["config", "view", "--minify", "--flatten", "--output=json"]).ok();
    let mut config: Value = serde_json::from_str(&config).unwrap();
    config["users"][0]["user"] = json!({"token": t.kubectl(&["create", "token", "user"]).ok().trim()});
    write(t, "user.kubeconfig", config);
    let user = format!("--as=system:serviceaccount:{account}");
    t.until("the last role is bound", || t.kubectl(&["auth", "can-i", "list", "rayjobs", &user]).succeeded);
}

/// The `items` of a list's JSON.
#[track_caller]
pub fn items(t: &Test, line: &str) -> Vec<Value> {
    rayward(t, &format!("{line} -o json")).exits_with(0).json().items("/items").to_vec()
}

/// Waits until the history has these runs, newest first, each as `NAME ATTEMPT STATE`.
#[track_caller]
pub fn history_has(t: &Test, filter: &str, expected: &[&str]) -> Vec<Value> {
    let gist = |run: &Value| format!("{} {} {}", run.text("/name"), run["attempt"], run.text("/state"));
    t.wait(&format!("history {filter} has {expected:?}"), || {
        Some(items(t, format!("history {filter}").trim_end()))
            .filter(|runs| Vec::from_iter(runs.iter().map(gist)) == expected)
    })
}

impl Session<'_> {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout()).unwrap()
    }

    /// Waits for the first line, which a server's address is.
    pub fn address(&self) -> String {
        self.t.wait("rayward prints an address", || Some(self.stdout().split_once('\n')?.0.to_owned()))
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stem.with_extension("out")).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.stem.with_extension("err")).unwrap()
    }

    /// On either stream.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.t.until(&format!("rayward prints {text:?}"), || (self.stdout() + &self.stderr()).contains(text));
    }

    /// Its exit code.
    #[track_caller]
    pub fn finished(&mut self) -> Option<i32> {
        self.t.wait("rayward exits", || self.child.try_wait().unwrap()).code()
    }

    #[track_caller]
    pub fn exits_with(mut self, code: i32) -> Self {
        assert_eq!(self.finished(), Some(code));
        self
    }

    /// As Ctrl-C.
    #[allow(dead_code, reason = "only the control-plane tests use it")]
    pub fn interrupt(self) -> Self {
        run("bash", &["-c", r#"kill -s INT "$0""#, &self.child.id().to_string()], "").ok();
        self.exits_with(130)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        let output = self.stdout();
        let end = &output[output.ceil_char_boundary(output.len().saturating_sub(20_000))..];
        println!("--- rayward's standard output\n{end}--- and its standard error\n{}", self.stderr());
    }
}
