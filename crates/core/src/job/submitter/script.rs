//! The shell script of the default submitter.
//!
//! By default the entrypoint and the JSON arguments are part of this script, as in KubeRay: manifests rely on the
//! shell's reading of them. Everything else reaches it through the environment.

use std::fmt::Write;

use rayward_api::RayJobSpec;
use serde_json::json;

use super::request;
use crate::Cause;

/// The Python helper that the script calls. It is in the environment as [`HELPER_VARIABLE`].
pub const HELPER: &str = include_str!("helper.py");
pub const HELPER_VARIABLE: &str = "RAYWARD_SUBMITTER";

/// The helper runs in the background so that the trap can fire: as process 1, bash would ignore SIGTERM.
const PRELUDE: &str = r#"trap 'exit 143' TERM
helper() { python -c "$RAYWARD_SUBMITTER" "$@" & wait $!; }
is_new() { helper await && return 1; code=$?; [ $code = 10 ] || exit $code; }
"#;

/// The helper gets the words once the shell has read them. Its own exit codes end the script, whatever follows.
const SUBMIT: &str = r#"run() { helper "$@" && return; code=$?; [ $code = 1 ] || exit $code; return 1; }
"#;

const FOLLOW: &str = r#"exec python -c "$RAYWARD_SUBMITTER" follow"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Submits, and follows the log. It can be run again, and exits 0 whatever becomes of the driver.
    Detached,
    /// Waits for the driver, and fails if that does, as `ray job submit` would.
    Blocking,
}

pub fn verbatim() -> String {
    format!("{PRELUDE}helper submit\n{FOLLOW}")
}

pub fn shell(spec: &RayJobSpec, _address: &str, id: &str, style: Style) -> Result<String, Cause> {
    let mut submit = String::from("submit");
    let mut flag = |name: &str, value: &str| _ = write!(submit, " --{name} {value}");
    if let Some(runtime_env) = request::runtime_env(spec)? {
        flag("runtime-env-json", &double_quoted(&runtime_env.to_string()));
    }
    if !spec.metadata.is_empty() {
        flag("metadata-json", &double_quoted(&json!(spec.metadata).to_string()));
    }
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    flag("submission-id", if is_plain { id } else { r#""$RAY_JOB_SUBMISSION_ID""# });
    for (name, amount) in
        [("entrypoint-num-cpus", spec.entrypoint_num_cpus), ("entrypoint-num-gpus", spec.entrypoint_num_gpus)]
    {
        if let Some(amount) = amount.filter(|amount| *amount > 0.0) {
            flag(name, &format!("{amount:.6}"));
        }
    }
    if !spec.entrypoint_resources.is_empty() {
        flag("entrypoint-resources", &double_quoted(&spec.entrypoint_resources));
    }
    // The empty line keeps a trailing backslash or comment in the entrypoint from taking the next line with it.
    let submit = format!("{submit} -- {}\n\n", spec.entrypoint.trim());
    let (waits, follows) = if style == Style::Blocking { (" && run attend", "") } else { ("", FOLLOW) };
    Ok(format!("{PRELUDE}{SUBMIT}submit() {{ run submit \"$@\"{waits}; }}\nif is_new; then\n{submit}fi\n{follows}"))
}

/// The shell still expands `$` and backticks in it.
fn double_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
