//! One entry of the log. Its JSON has the keys of KubeRay's, so that existing log pipelines keep working.

use std::fmt::{self, Write};
use std::str::FromStr;

use rayward_core::time::Timestamp;
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoder {
    #[default]
    Json,
    Console,
}

impl FromStr for Encoder {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "json" | "" => Ok(Self::Json),
            "console" => Ok(Self::Console),
            _ => Err("expected json or console"),
        }
    }
}

pub(super) struct Line {
    time: Timestamp,
    level: Level,
    message: String,
    fields: Vec<(&'static str, Value)>,
}

impl Line {
    pub fn of(event: &Event<'_>, time: Timestamp) -> Self {
        let mut line = Self { time, level: *event.metadata().level(), message: String::new(), fields: Vec::new() };
        event.record(&mut line);
        line
    }

    /// Always one line, whatever a user or Ray put into the message.
    pub fn encode(&self, encoder: Encoder) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = match encoder {
            Encoder::Json => self.write_json(&mut text),
            Encoder::Console => self.write_console(&mut text),
        };
        text
    }

    fn write_json(&self, text: &mut String) -> fmt::Result {
        let (level, message) = (self.level.as_str().to_lowercase(), Value::from(self.message.as_str()));
        write!(text, r#"{{"level":"{level}","ts":"{:.3}","msg":{message}"#, self.time)?;
        for (name, value) in &self.fields {
            write!(text, r#","{name}":{value}"#)?;
        }
        writeln!(text, "}}")
    }

    fn write_console(&self, text: &mut String) -> fmt::Result {
        write!(text, "{:.3} {:<5} ", self.time, self.level.as_str())?;
        for character in self.message.chars() {
            match character.is_control() {
                true => text.extend(character.escape_default()),
                false => text.push(character),
            }
        }
        for (name, value) in &self.fields {
            write!(text, " {name}={value}")?;
        }
        writeln!(text)
    }

    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        match (field.name(), value.into()) {
            ("message", Value::String(message)) => self.message = message,
            named => self.fields.push(named),
        }
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_one_line_in_each_encoding() {
        let (message, fields) = ("say \"hi\"\n\u{1b}[0m".into(), vec![("resource", "a\nb".into()), ("pods", 3.into())]);
        let line = Line { time: Timestamp::UNIX_EPOCH, level: Level::WARN, message, fields };
        let json = concat!(
            r#"{"level":"warn","ts":"1970-01-01T00:00:00.000Z","#,
            r#""msg":"say \"hi\"\n\u001b[0m","resource":"a\nb","pods":3}"#
        );
        assert_eq!(line.encode(Encoder::Json), format!("{json}\n"));
        let console = r#"1970-01-01T00:00:00.000Z WARN  say "hi"\n\u{1b}[0m resource="a\nb" pods=3"#;
        assert_eq!(line.encode(Encoder::Console), format!("{console}\n"));
    }
}
