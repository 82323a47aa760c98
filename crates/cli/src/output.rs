//! `-o json` and `-o yaml`.

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use crate::terminal::Stream;
use crate::text::is_control;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    /// As [`Stream::write`]. In a stream, more values follow.
    pub fn print(self, value: &impl Serialize, is_stream: bool) -> Result<bool> {
        let separator = if is_stream && self == Self::Yaml { "---\n" } else { "" };
        Stream::Out.write(format!("{separator}{}", self.render(value)?))
    }

    /// The value, whole, with every control code written as an escape.
    pub fn render(self, value: &impl Serialize) -> Result<String> {
        let is_raw = |it: char| it != '\n' && is_control(it);
        if self == Self::Yaml {
            let yaml = serde_saphyr::to_string(value).context("cannot write YAML")?;
            // Otherwise JSON, which is YAML too, and in which such a character can only be inside quotes.
            if !yaml.contains(|it| it != '\t' && is_raw(it)) {
                return Ok(yaml);
            }
        }
        let json = serde_json::to_string_pretty(value).context("cannot write JSON")? + "\n";
        let escape = |it: char| if is_raw(it) { format!("\\u{:04x}", u32::from(it)) } else { it.into() };
        Ok(json.chars().map(escape).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn control_codes_are_escaped_and_nothing_is_lost() {
        for text in ["a\x1b[2Jb", "a\u{9b}2J\u{7f}", "left\u{202e}right", "two\nlines\r\n", "yes", "1e3", "010"] {
            for format in [Format::Json, Format::Yaml] {
                let written = format.render(&json!({"text": text})).unwrap();
                assert!(!written.contains(|it| it != '\n' && is_control(it)), "{written:?}");
                assert_eq!(rayward_api::yaml::to_json(&written).unwrap(), json!({"text": text}));
            }
        }
    }
}
