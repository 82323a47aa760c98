//! The shell script of the default submitter.
//!
//! Only with `rayward/entrypoint: Shell` are the entrypoint and the JSON arguments part of this script, as in KubeRay.
//! Everything else reaches it through the environment.

use std::fmt::Write;

use rayward_api::RayJobSpec;
use serde_json::json;

use super::request;
use crate::Cause;

/// The Python helper that the script calls. It is in the environment as [`HELPER_VARIABLE`].
pub const HELPER: &str = include_str!("helper.py");
pub const HELPER_VARIABLE: &str = "RAYWARD_SUBMITTER";
/// Fills in the submitter's variables. It is in the environment as [`EXPANDER_VARIABLE`].
pub const EXPANDER: &str = include_str!("expand.py");
pub const EXPANDER_VARIABLE: &str = "RAYWARD_EXPANDER";

/// The helper runs in the background so that the trap can fire: as process 1, bash would ignore SIGTERM. A restored
/// sidecar exits with 0, or the kubelet might restart it for as long as its cluster is kept.
const PRELUDE: &str = r#"trap 'exit 143' TERM
[ -z "$RAYWARD_RESTORE" ] || { echo 'This pod was restored from a backup; leaving the job to the operator.'; exit 0; }
helper() { python -c "$RAYWARD_SUBMITTER" "$@" & wait $!; }
is_new() { helper await && return 1; code=$?; [ $code = 10 ] || exit $code; }
"#;

/// The helper gets the words once the shell has read them. Its own exit codes end the script, whatever follows.
const SUBMIT: &str = r#"run() { helper "$@" && return; code=$?; [ $code = 1 ] || exit $code; return 1; }
"#;

const LAST: &str = r#"exec python -c "$RAYWARD_SUBMITTER""#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Submits, and follows the log. It can be run again, and exits 0 whatever becomes of the driver.
    Detached,
    /// Waits for the driver, and fails if that does, as `ray job submit` would.
    Blocking,
}

pub fn verbatim(style: Style) -> String {
    let command = if style == Style::Blocking { "attend" } else { "follow" };
    format!("{PRELUDE}helper submit\n{LAST} {command}")
}

pub fn expanding(style: Style) -> String {
    format!("RAYWARD_REQUEST=`python -c \"${EXPANDER_VARIABLE}\"`\n{}", verbatim(style))
}

pub fn shell(spec: &RayJobSpec, id: &str, style: Style) -> Result<String, Cause> {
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
    let (waits, follows) = match style {
        Style::Blocking => (" && run attend", String::new()),
        Style::Detached => ("", format!("{LAST} follow")),
    };
    Ok(format!("{PRELUDE}{SUBMIT}submit() {{ run submit \"$@\"{waits}; }}\nif is_new; then\n{submit}fi\n{follows}"))
}

/// The shell still expands `$` and backticks in it.
fn double_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
