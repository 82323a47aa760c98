//! The size of a job on its way to the driver, where it passes through single arguments and variables.

use serde_json::{Value, json};

use super::faults::{Checked, Place};
use super::limits::{ARGUMENT_BYTES, json_bytes};
use crate::{RayJobSpec, Violation};

/// The rest of an argument is for our script, the job's id, and what Ray adds.
const JOB_BYTES: usize = 124 << 10;

/// Ray gives the driver all but the entrypoint in one variable. Our submitter gets the whole job in one.
pub(super) fn size(path: &Place, spec: &RayJobSpec, runtime_env: &Value, has_submitter: bool) -> Checked {
    let (metadata, resources) = (json!(spec.metadata), json!(spec.entrypoint_resources));
    let data = [(runtime_env, "runtimeEnvYAML"), (&metadata, "metadata"), (&resources, "entrypointResources")];
    let sizes = |size: fn(&Value) -> usize| Vec::from(data.map(|(value, field)| (size(value), field)));
    let total = |parts: &[(usize, &str)]| parts.iter().map(|(bytes, _)| bytes).sum::<usize>();
    let (mut parts, mut what) = (sizes(bytes_in_python), "the driver's configuration");
    // An entrypoint that is too long by itself has been reported.
    if has_submitter && total(&parts) <= JOB_BYTES && spec.entrypoint.len() <= ARGUMENT_BYTES {
        (parts, what) = (sizes(bytes_in_script), "the submitter's command");
        parts.push((bytes_of_entrypoint(&spec.entrypoint), "entrypoint"));
    }
    let (bytes, (_, longest)) = (total(&parts), parts.into_iter().max().unwrap_or_default());
    if bytes > JOB_BYTES {
        let message = format!("brings {what} to {bytes} bytes with escapes, and the limit is {JOB_BYTES}");
        path.fault(longest, Violation::OverLimit, message)?;
    }
    Ok(())
}

/// As `json.dumps` writes it: with spaces, and in ASCII.
fn bytes_in_python(value: &Value) -> usize {
    let escapes =
        |text: &str| text.chars().filter(|c| *c > '~').map(|c| 6 * c.len_utf16() - c.len_utf8()).sum::<usize>();
    let string = |text: &str| json_bytes(&text) + escapes(text);
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => 2 + items.iter().map(|item| bytes_in_python(item) + 2).sum::<usize>(),
        Value::Object(fields) => {
            2 + fields.iter().map(|(key, it)| string(key) + bytes_in_python(it) + 4).sum::<usize>()
        }
        other => json_bytes(other),
    }
}

/// As JSON in the shell's double quotes, or with its dollar signs hidden from the kubelet.
fn bytes_in_script(value: &Value) -> usize {
    let size = |byte| match byte {
        b'$' => 6,
        b'"' | b'\\' => 2,
        _ => 1,
    };
    value.to_string().bytes().map(size).sum()
}

/// The most that any `rayward/entrypoint` makes of it. Which one holds may change with the operator's defaults.
fn bytes_of_entrypoint(text: &str) -> usize {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(&byte);
    let growth = |word: &str| {
        let repeated = if word.contains(r"\$") { word.len() } else { 0 };
        2 + 5 * word.matches('$').count() + 6 * word.matches('\'').count() + repeated
    };
    let words = text.split_ascii_whitespace().filter(|word| !word.bytes().all(is_plain));
    json_bytes(&text) + words.map(growth).sum::<usize>()
}
