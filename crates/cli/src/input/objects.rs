//! The Kubernetes objects in a file's documents.

use std::cell::LazyCell;

use rayward_api::yaml::Outlined;
use serde_json::Value;

use super::document::{Advice, Document, ReadError, shifted};
use super::stream::{self, Part};

/// Each hint scans one line, and a line can be as long as the whole file.
const MAX_HINTS: usize = 20;

pub(super) fn in_text(file: &str, text: &str) -> Vec<Result<Document, ReadError>> {
    let mut parts = Vec::new();
    let outcome = stream::split(text, &mut parts);
    let mut found = Vec::new();
    for Part { content: Outlined { value, outline, lost_keys, .. }, origin } in parts {
        let lost_keys = lost_keys.into_iter().map(|(key, at)| (key, shifted(at, origin))).collect();
        let document = Document { file: file.to_owned(), value, lost_keys, outline, origin };
        match document.value.get("items") {
            _ if document.value.is_null() => {}
            Some(Value::Array(_) | Value::Null) => match checked(document) {
                Ok(list) => found.extend(items(list).into_iter().map(checked_item)),
                error => found.push(error),
            },
            Some(_) => found.push(Err(refusal(&document, "items", "items must be a list of objects"))),
            None => found.push(checked(document)),
        }
    }
    found.extend(outcome.err().map(|error| Err(ReadError { file: file.to_owned(), ..error })));
    let lines = LazyCell::new(|| Vec::from_iter(text.lines()));
    for error in found.iter_mut().filter_map(|it| it.as_mut().err()).take(MAX_HINTS) {
        if let Some((hint, advice)) = error.at.and_then(|at| likely_cause(lines.get(at.line.checked_sub(1)?)?)) {
            error.problem += &format!("; the line has {hint}");
            error.advice = error.advice.min(advice);
        }
    }
    found
}

/// Finds leftovers of copying from a web page or a Helm chart. The parser's own message for them is misleading.
fn likely_cause(line: &str) -> Option<(&'static str, Advice)> {
    match line.trim_ascii_start() {
        line if line.contains('\u{a0}') => {
            Some(("a no-break space, which YAML does not take for a space", Advice::OddSpace))
        }
        line if line.starts_with("```") => Some(("a Markdown fence", Advice::StrayLine)),
        line if line.starts_with("//") || line.starts_with("/*") => {
            Some(("a comment that neither JSON nor YAML knows", Advice::StrayLine))
        }
        line if line.contains("{{") => Some(("a template's {{, which must be filled in first", Advice::Template)),
        _ => None,
    }
}

/// To kubectl, whatever has `items` is a list. An item of a `RayJobList` need not say that it is a `RayJob`.
fn items(mut list: Document) -> Vec<Document> {
    let Value::Array(values) = list.value["items"].take() else { return Vec::new() };
    let kind = list.value["kind"].as_str().unwrap_or_default();
    let mut items: Vec<Document> = Vec::new();
    for (index, mut value) in values.into_iter().enumerate() {
        if value.is_object() && value["kind"].is_null() && value["apiVersion"].is_null() {
            value["kind"] = kind.strip_suffix("List").unwrap_or(kind).into();
            value["apiVersion"] = list.value["apiVersion"].clone();
        }
        let outline = list.outline.nearest(&format!("items[{index}]")).clone();
        items.push(Document { file: list.file.clone(), value, lost_keys: Vec::new(), outline, origin: list.origin });
    }
    for lost in list.lost_keys {
        let index = items.partition_point(|item| item.position("") <= lost.1).saturating_sub(1);
        if let Some(item) = items.get_mut(index) {
            item.lost_keys.push(lost);
        }
    }
    items
}

fn checked_item(item: Document) -> Result<Document, ReadError> {
    match item.value["items"] {
        Value::Array(_) => Err(refusal(&item, "items", "a list cannot hold another list")),
        _ => checked(item),
    }
}

fn checked(document: Document) -> Result<Document, ReadError> {
    let is_missing = |field: &&str| document.value[*field].as_str().is_none_or(str::is_empty);
    let problem = match (&document.value, ["kind", "apiVersion"].into_iter().find(is_missing)) {
        (Value::Array(_), _) => "expected an object; several go in a `kind: List`, or between lines of ---".into(),
        (Value::Object(_), Some(field)) => format!("the object has no {field}"),
        (Value::Object(_), None) => return Ok(document),
        _ => "expected an object with an apiVersion and a kind".into(),
    };
    Err(refusal(&document, "", &problem))
}

fn refusal(document: &Document, field: &str, problem: &str) -> ReadError {
    ReadError { file: document.file.clone(), ..ReadError::at(document.position(field), Advice::NotAnObject, problem) }
}
