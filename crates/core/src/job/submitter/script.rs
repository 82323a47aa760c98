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

/// The helper gets the words of `ray job submit` once the shell has read them, and posts a plain job itself.
const RETRYING: &str = r#"retrying() {
  helper shortcut "$@" && return; code=$?; [ $code = 10 ] || exit $code
  for _ in 1 2 3 4 5; do
    output=`"$@" 2>&1` && { echo "$output"; return; }
    echo "$output" >&2
    case $output in *ConnectionError*|*Timeout*|*"No available agent"*|*"already exists"*) is_new || return 0;; *) break;; esac
  done
  return 1
}
"#;

/// The dashboard answers before the head can take a job. Nothing is repeated once Ray has it.
const BLOCKING: &str = r#"blocking() {
  for _ in 1 2 3; do
    "$@" && return
    failure=$?
    is_new || break
  done
  return $failure
}
"#;

const FOLLOW: &str = r#"exec python -c "$RAYWARD_SUBMITTER" follow"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Submits, and follows the log. It can be run again, and exits 0 whatever becomes of the driver.
    Detached,
    /// Stays in `ray job submit` until the driver ends, and exits as that does.
    Blocking,
}

pub fn verbatim() -> String {
    format!("{PRELUDE}helper submit\n{FOLLOW}")
}

pub fn shell(spec: &RayJobSpec, address: &str, id: &str, style: Style) -> Result<String, Cause> {
    let mut submit = format!("ray job submit --address {address}");
    let mut flag =
        |name: &str, value: &str| _ = write!(submit, " --{name}{}{value}", if value.is_empty() { "" } else { " " });
    if style == Style::Detached {
        flag("no-wait", "");
    }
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
    Ok(match style {
        Style::Detached => format!("{PRELUDE}{RETRYING}if is_new; then\nretrying {submit}fi\n{FOLLOW}"),
        Style::Blocking => format!("{PRELUDE}{BLOCKING}if is_new; then\nblocking {submit}fi"),
    })
}

/// The shell still expands `$` and backticks in it.
fn double_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
