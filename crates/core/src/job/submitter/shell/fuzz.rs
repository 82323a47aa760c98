use std::process::Command;

use super::is_compound;
use crate::properties::{for_all, words};

/// Each operator brings its own command, so that bash runs it. No word can name a program or a file.
const WORDS: [&str; 13] = ["a", " ", " ", "'", "\"", "\\", "${V}", "#", " #", ";b", "&&b", "|b", "\nb"];
const PRELUDE: &str = r#"V=a; ray() { echo "$*" >&2; }; command_not_found_handle() { echo ANOTHER >&2; }"#;

#[test]
fn the_scan_finds_what_bash_does() {
    for_all(200, words(&WORDS, 7), |entrypoint| {
        let script = format!("PATH=/nowhere; {PRELUDE}\nray -- {}\n\nwait; echo PARSED >&2", entrypoint.trim());
        let output = Command::new("bash").args(["--norc", "-c", &script]).env_remove("BASH_ENV").output().unwrap();
        let output = String::from_utf8_lossy(&output.stderr);
        // An open quote is an error that the submitter reports.
        if output.ends_with("PARSED\n") {
            assert_eq!(is_compound(&entrypoint), output.contains("ANOTHER"), "{entrypoint:?}");
        }
    });
}
