//! Durations, sizes, lists and commands, as people read and type them.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use rayward_core::Kind;
use rayward_core::time::{self, Timestamp};

use crate::Connection;

const NAMES_SHOWN: usize = 5;

pub fn duration(duration: Duration) -> String {
    let pair = |large: u64, unit: &str, small: u64, next: &str| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit}{small}{next}"),
    };
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..600 => pair(seconds / 60, "m", seconds % 60, "s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86400 => pair(seconds / 3600, "h", seconds / 60 % 60, "m"),
        seconds => pair(seconds / 86400, "d", seconds / 3600 % 24, "h"),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..1_048_576 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}

/// With enough digits that a short run does not show as nothing.
pub fn hours(hours: f64) -> String {
    match hours {
        0.0 => "0".into(),
        ..1.0 => format!("{hours:.3}"),
        _ => format!("{hours:.1}"),
    }
}

/// `1 pod`, `2 pods`.
pub fn count<N: PartialEq + From<u8> + std::fmt::Display>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", if number == N::from(1) { "" } else { "s" })
}

/// `a, b, c, d, e and 7 more`.
pub fn some<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(NAMES_SHOWN).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A list of namespaces that is empty for all.
pub fn scope(namespaces: &[String]) -> String {
    match namespaces {
        [] => "all namespaces".into(),
        [only] => format!("namespace {only}"),
        _ => format!("namespaces {}", some(namespaces)),
    }
}

pub fn ago(then: Timestamp, now: Timestamp) -> String {
    match time::between(then, now).as_secs() {
        seconds @ ..120 => format!("{seconds} s ago"),
        seconds @ ..7200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// The words of a message that could be the names of objects.
pub fn names(message: &str) -> impl Iterator<Item = &str> {
    message.split([' ', ':', ',', ';', '(', ')']).filter(|word| word.contains('-'))
}

/// As kubectl prints it, such as `rayjob/train`.
pub fn reference(kind: Kind, name: &str) -> String {
    format!("{}/{name}", kind.name().to_lowercase())
}

/// A line that a POSIX shell splits into exactly these words.
pub fn shell_line(words: &[impl AsRef<str>]) -> String {
    let quote = |word: &str| {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_./:=@%+,".contains(it);
        match !word.is_empty() && word.chars().all(is_plain) {
            true => word.to_owned(),
            false => format!("'{}'", word.replace('\'', r"'\''")),
        }
    };
    words.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Whether this is the name that makes the binary a kubectl plugin.
pub fn is_plugin(program: &OsStr) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == "kubectl-rayward")
}

/// Writes commands that reach the same cluster and namespace as the one that is running.
#[derive(Clone, Debug)]
pub struct Hints {
    program: &'static str,
    flags: String,
}

impl Default for Hints {
    fn default() -> Self {
        Self { program: "rayward", flags: String::new() }
    }
}

impl Hints {
    pub fn new(connection: &Connection) -> Self {
        let kubeconfig = connection.kubeconfig.as_ref().map(|path| path.to_string_lossy());
        let flags = [
            ("-n", connection.chosen_namespace()),
            ("--context", connection.context.as_deref()),
            ("--kubeconfig", kubeconfig.as_deref()),
        ];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!(" {}", shell_line(&[flag, value?]))));
        let is_plugin = std::env::args_os().next().is_some_and(|program| is_plugin(&program));
        Self { program: if is_plugin { "kubectl rayward" } else { "rayward" }, flags: flags.collect() }
    }

    pub fn rayward(&self, arguments: &str) -> String {
        format!("{} {arguments}{}", self.program, self.flags)
    }

    pub fn kubectl(&self, arguments: &str) -> String {
        format!("kubectl {arguments}{}", self.flags)
    }

    pub fn status(&self, kind: Kind, name: &str) -> String {
        self.rayward(&format!("status {}", reference(kind, name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_two_units_at_most() {
        let shown = [0, 59, 60, 125, 725, 3660, 90_000].map(|seconds| duration(Duration::from_secs(seconds)));
        assert_eq!(shown, ["0s", "59s", "1m", "2m5s", "12m", "1h1m", "1d1h"]);
    }

    #[test]
    fn a_shell_reads_back_the_words_that_were_typed() {
        let words = ["", "a b", "it's", "\"", "$HOME", "`id`", "*", "a;b", "&&", "~", "{a,b}", "#", "\\", "x\ny", "é"];
        let script = shell_line(&[&["printf", "%s\\0"], &words[..]].concat());
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("\0") + "\0");
    }
}
