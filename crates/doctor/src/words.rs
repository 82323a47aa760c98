//! Small pieces of sentences.

use rayward_core::time::{self, Timestamp};

const NAMES_SHOWN: usize = 5;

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
