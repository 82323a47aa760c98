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
    command.args(["-n", t.namespace()]).args(line.split(' ')).current_dir(t.folder());
    Session { t, child: command.stdin(Stdio::null()).stdout(file("out")).stderr(file("err")).spawn().unwrap(), stem }
}

pub fn write(t: &Test, name: &str, text: impl ToString) {
    let path = t.folder().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text.to_string()).unwrap();
}

impl Session<'_> {
    pub fn stdout(&self) -> String {
        fs::read_to_string(self.stem.with_extension("out")).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.stem.with_extension("err")).unwrap()
    }

    /// On either stream.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.t.until(&format!("rayward prints {text:?}"), || (self.stdout() + &self.stderr()).contains(text));
    }

    #[track_caller]
    pub fn exits_with(mut self, code: i32) -> Self {
        assert_eq!(self.t.wait("rayward exits", || self.child.try_wait().unwrap()).code(), Some(code));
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
