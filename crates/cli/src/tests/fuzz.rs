use rayward_core::Config;

use super::*;
use crate::lint::lint;
use crate::properties::{for_all, json_edit, text_edit};
use crate::render::{RenderError, render};

const EXAMPLES: [&str; 4] = ["raycluster", "raycronjob", "rayjob", "rayservice"];

#[test]
fn any_bytes_get_findings_with_advice_and_a_line_of_the_file() {
    let examples = EXAMPLES.map(example);
    for_all(150, (0..examples.len(), text_edit()), |(example, edit)| {
        let bytes = edit.bytes(examples[example].as_bytes());
        let lines = bytes.iter().filter(|byte| b"\r\n".contains(byte)).count() + 2;
        for finding in lint(read(&bytes), &Config::default()).findings {
            assert!(!finding.suggestion.is_empty() && finding.line.is_none_or(|line| line <= lines), "{finding:?}");
        }
    });
}

#[test]
fn whatever_passes_lint_can_be_rendered() {
    let examples = EXAMPLES.map(|name| read(example(name)).pop().unwrap().unwrap().value);
    for_all(150, (0..examples.len(), json_edit()), |(example, edit)| {
        let mut object = examples[example].clone();
        edit.apply(&mut object);
        if let Err(RenderError::Unfinished(_, why)) = render(read(object.to_string()), &Config::default(), "ml") {
            assert!(why.to_string().contains("fewer replicas"), "{why}: {object}");
        }
    });
}
