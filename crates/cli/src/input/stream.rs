//! Cuts a text into documents, where kubectl does: after each JSON value, or at each line that starts with `---`.

use rayward_api::yaml::{self, MAX_DEPTH, Outlined, Position, YamlFault, too_deep};
use serde_json::{Deserializer, Value};

use super::dialect;
use super::document::{Advice, ReadError, shifted};

/// What the aliases of all documents in a file may add. Each document has a smaller limit of its own.
const MAX_COPIED_MIB: usize = 64;
/// In a file. Each item of a list counts as one, and so does an empty document.
const MAX_DOCUMENTS: usize = 10_000;
const START: Position = Position { line: 1, column: 1 };

pub(super) struct Part {
    pub content: Outlined,
    pub origin: Position,
}

/// Counts a document against the file's limit.
fn count(documents: &mut usize, value: &Value, at: Position) -> Result<(), ReadError> {
    *documents += value["items"].as_array().map_or(1, |items| items.len().max(1));
    if *documents > MAX_DOCUMENTS {
        let problem = format!("the file has more than {MAX_DOCUMENTS} documents or items");
        return Err(ReadError::at(at, Advice::TooManyDocuments, problem));
    }
    Ok(())
}

/// Adds the documents up to the first one that cannot be parsed.
pub(super) fn split(text: &str, parts: &mut Vec<Part>) -> Result<(), ReadError> {
    if !text.trim_start().starts_with('{') {
        return split_yaml(text, START, 0, parts);
    }
    let (mut rest, mut origin, mut documents) = (text, START, 0);
    loop {
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let mut value = match values.next() {
            None => return Ok(()),
            Some(Ok(value)) => value,
            Some(Err(error)) => {
                // YAML can start with a brace too. kubectl stops thinking so after two JSON values.
                if parts.len() < 2 {
                    return split_yaml(rest, origin, documents, parts);
                }
                let at = shifted(Position { line: error.line(), column: error.column().max(1) }, origin);
                return Err(ReadError::at(
                    at,
                    Advice::Syntax,
                    error.to_string().split(" at line ").next().unwrap_or(""),
                ));
            }
        };
        count(&mut documents, &value, origin)?;
        normalize(&mut value, 0).map_err(|problem| ReadError::at(origin, Advice::TooLarge, problem))?;
        let (json, after) = rest.split_at(values.byte_offset());
        // Nearly all JSON is YAML, whose reader knows positions. The rest is placed at its start.
        let outlined = yaml::to_outlined_json(&json.replace('\t', " ")).unwrap_or_default();
        parts.push(Part { content: Outlined { value, ..outlined }, origin });
        (rest, origin) = (after, shifted(end_of(json), origin));
    }
}

/// kubectl sends 2.0 as 2.
fn normalize(value: &mut Value, depth: usize) -> Result<(), String> {
    match value {
        Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => return Err(too_deep()),
        Value::Array(items) => items.iter_mut().try_for_each(|item| normalize(item, depth + 1))?,
        Value::Object(fields) => fields.values_mut().try_for_each(|field| normalize(field, depth + 1))?,
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok()) {
                *number = whole.into();
            }
        }
        _ => {}
    }
    Ok(())
}

fn split_yaml(text: &str, start: Position, mut documents: usize, parts: &mut Vec<Part>) -> Result<(), ReadError> {
    let (mut document, mut origin, mut copied_bytes) = (String::new(), start, 0);
    for (index, line) in text.lines().chain(["---"]).enumerate() {
        let at = shifted(Position { line: index + 1, column: 1 }, start);
        let Some(rest) = line.strip_prefix("---") else {
            document.extend([line, "\n"]);
            continue;
        };
        if !document.is_empty() {
            let document = dialect::without_harmless_tabs(&document);
            let content = parse(&document).and_then(|content| dialect::check(&document).map(|()| content));
            let content = content.map_err(|error| ReadError { at: error.at.map(|at| shifted(at, origin)), ..error })?;
            count(&mut documents, &content.value, origin)?;
            copied_bytes += content.copied_bytes;
            if copied_bytes > MAX_COPIED_MIB << 20 {
                let problem = format!("the file's aliases expand to more than {MAX_COPIED_MIB} MiB");
                return Err(ReadError::at(origin, Advice::TooLarge, problem));
            }
            parts.extend((!content.value.is_null()).then_some(Part { content, origin }));
        }
        if !rest.trim().is_empty() && !rest.trim().starts_with('#') {
            return Err(ReadError::at(at, Advice::Syntax, "only a comment may follow --- on its line"));
        }
        document.clear();
        origin = Position { line: at.line + 1, column: 1 };
    }
    Ok(())
}

fn parse(document: &str) -> Result<Outlined, ReadError> {
    let is_forbidden = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}');
    if let Some(index) = document.find(is_forbidden) {
        let is_wide = document[index..].starts_with('\0');
        let hint = if is_wide { "; UTF-16 needs a byte-order mark, and other text must be UTF-8" } else { "" };
        let problem = format!("control characters are not allowed{hint}");
        return Err(ReadError::at(end_of(&document[..index]), Advice::ControlCharacters, problem));
    }
    yaml::to_outlined_json(document).map_err(|error| match error.kind {
        // Inside brackets the parser reaches its own limit before ours. Both get the same message.
        YamlFault::TooDeep => ReadError::at(error.at, Advice::TooLarge, too_deep()),
        YamlFault::TooLarge => ReadError::at(error.at, Advice::TooLarge, error.problem),
        YamlFault::Tab => ReadError::at(error.at, Advice::OddSpace, error.problem),
        YamlFault::Syntax => ReadError::at(error.at, Advice::Syntax, error.problem),
    })
}

/// The position of whatever follows `text`.
fn end_of(text: &str) -> Position {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    Position { line: text.matches('\n').count() + 1, column: last_line.chars().count() + 1 }
}
