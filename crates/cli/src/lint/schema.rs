//! Does to a value what the API server does with a CRD's schema: prunes it, fills in defaults, and validates it.
//!
//! Where a fault has an obvious fix, the value gets it, so that the later checks say neither less nor more than they
//! would afterwards.

use std::collections::{HashMap, HashSet};

use rayward_core::json;
use regex::Regex;
use serde_json::{Map, Value};

use super::field::{join, quoted};
use super::findings::Judge::{ApiServer, Child, Operator};
use super::findings::Notes;
use super::{cel, spelling};

/// What becomes of a field that the schema lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unknown {
    Refused,
    Dropped,
}

struct Walk<'a> {
    unknown: Unknown,
    notes: &'a mut Notes,
    /// From the root down, for finding where a misplaced field belongs.
    ancestors: Vec<(String, &'a Value)>,
    patterns: HashMap<&'a str, Option<Regex>>,
}

pub fn admit(value: &mut Value, schema: &Value, unknown: Unknown, notes: &mut Notes) {
    Walk { unknown, notes, ancestors: Vec::new(), patterns: HashMap::new() }.value("", value, schema);
}

impl<'a> Walk<'a> {
    fn value(&mut self, path: &str, value: &mut Value, schema: &'a Value) {
        if !self.has_type(path, value, schema) {
            return;
        }
        match value {
            Value::Object(fields) if schema["properties"].is_object() => self.object(path, fields, schema),
            Value::Object(entries) if schema["additionalProperties"].is_object() => {
                entries.retain(|_, entry| !entry.is_null());
                for (key, entry) in entries {
                    self.value(&join(path, key), entry, &schema["additionalProperties"]);
                }
            }
            Value::Array(items) => self.list(path, items, schema),
            Value::String(text) => self.text(path, text, schema),
            Value::Number(number) => self.number(path, number.as_f64().unwrap_or_default(), schema),
            _ => {}
        }
        for rule in json::items(schema, "/x-kubernetes-validations") {
            if let Some((false, advice)) = cel::evaluate(json::text(rule, "/rule"), value) {
                self.notes.reject(ApiServer, path, json::text(rule, "/message"), advice);
            }
        }
    }

    /// Whether it has the type, or has been given it.
    fn has_type(&mut self, path: &str, value: &mut Value, schema: &Value) -> bool {
        let is_whole = value.is_i64();
        let (wanted, fits) = match json::text(schema, "/type") {
            _ if schema["x-kubernetes-int-or-string"] == true => {
                ("a whole number or a string", is_whole || value.is_string())
            }
            "string" => ("a string", value.is_string()),
            "integer" => ("a whole number", is_whole),
            "number" => ("a number", value.is_number()),
            "boolean" => ("true or false", value.is_boolean()),
            "array" => ("a list", value.is_array()),
            "object" => ("a map", value.is_object()),
            _ => return false,
        };
        if !fits {
            let (fixed, advice) = conversion(value, schema);
            self.notes.reject(ApiServer, path, format!("must be {wanted}, not {}", describe(value)), advice);
            return fixed.map(|fixed| *value = fixed).is_some();
        }
        true
    }

    fn object(&mut self, path: &str, fields: &mut Map<String, Value>, schema: &'a Value) {
        let known = &schema["properties"];
        for name in Vec::from_iter(fields.keys().filter(|name| known.get(name).is_none()).cloned()) {
            self.unknown_field(path, &name, fields, schema);
        }
        fields.retain(|_, field| !field.is_null());
        self.ancestors.push((path.to_owned(), schema));
        for (name, schema) in known.as_object().into_iter().flatten() {
            if let Some(default) = schema.get("default") {
                fields.entry(name).or_insert_with(|| default.clone());
            }
            if let Some(field) = fields.get_mut(name) {
                self.value(&join(path, name), field, schema);
            }
        }
        self.ancestors.pop();
        for name in texts(schema, "/required").into_iter().filter(|name| !fields.contains_key(*name)) {
            self.notes.reject(ApiServer, &join(path, name), "is required", format!("add {name}"));
        }
    }

    fn unknown_field(&mut self, parent: &str, name: &str, fields: &mut Map<String, Value>, schema: &Value) {
        let (path, value) = (join(parent, name), fields.remove(name).unwrap_or_default());
        let known = schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        let meant = spelling::closest(name, known.filter(|known| !fields.contains_key(*known)));
        let advice = match (meant, self.home_of(name, parent, schema)) {
            _ if name.contains('\u{a0}') => "it has a no-break space in it; use plain spaces".into(),
            (Some(meant), _) => format!("did you mean {meant}?"),
            (None, Some(home)) => format!("it is a field of {home}; move it there"),
            (None, None) => "remove it; kubectl explain lists the fields".into(),
        };
        match self.unknown {
            Unknown::Dropped => self.notes.warn("ignored", &path, "is not a known field, and is dropped", advice),
            Unknown::Refused => {
                self.notes.reject(ApiServer, &path, "is not a known field", advice);
                fields.extend(meant.map(|meant| (meant.to_owned(), value)));
            }
        }
    }

    /// The nearest object with a field of this name: the one around, one inside, or one further out.
    fn home_of(&self, name: &str, parent: &str, schema: &Value) -> Option<String> {
        let has_it = |schema: &Value| schema["properties"].get(name).is_some();
        let above = |skip, take| {
            let found = self.ancestors.iter().rev().skip(skip).take(take).find(|(_, schema)| has_it(schema));
            found.map(|(path, _)| if path.is_empty() { "the resource itself".into() } else { path.clone() })
        };
        let below = || {
            let mut inner =
                schema["properties"].as_object()?.iter().filter(|(_, it)| has_it(it) || has_it(&it["items"]));
            let (key, inner) = inner.clone().find(|(key, _)| *key == "spec").or_else(|| inner.next())?;
            Some(join(parent, key) + if has_it(inner) { "" } else { "[]" })
        };
        above(0, 1).or_else(below).or_else(|| above(1, usize::MAX))
    }

    fn list(&mut self, path: &str, items: &mut [Value], schema: &'a Value) {
        let keys = texts(schema, "/x-kubernetes-list-map-keys");
        let mut seen = HashSet::new();
        for (index, item) in items.iter_mut().enumerate() {
            let path = format!("{path}[{index}]");
            self.value(&path, item, &schema["items"]);
            let (identity, message) = match json::text(schema, "/x-kubernetes-list-type") {
                "set" => (item.to_string(), "repeats an earlier item".to_owned()),
                "map" if keys.iter().all(|key| !item[key].is_null()) => (
                    Value::from_iter(keys.iter().map(|key| item[key].clone())).to_string(),
                    format!("has the same {} as an earlier item", keys.join(" and ")),
                ),
                _ => continue,
            };
            if !seen.insert(identity) {
                self.notes.reject(ApiServer, &path, message, "change or remove one of the two");
            }
        }
        if let Some(least) = schema["minItems"].as_u64().filter(|least| (items.len() as u64) < *least) {
            let message = format!("must have at least {least} item");
            self.notes.reject(ApiServer, path, message, "add one, or remove the list");
        }
    }

    fn text(&mut self, path: &str, text: &mut String, schema: &'a Value) {
        let choices = texts(schema, "/enum");
        if !choices.is_empty() && !choices.contains(&text.as_str()) {
            let message = format!("{} is not one of {}", quoted(text), choices.join(", "));
            self.notes.reject(ApiServer, path, message, spelling::choose(text, &choices));
            *text = spelling::closest(text, choices).unwrap_or(text).to_owned();
        }
        let length = text.chars().count() as u64;
        if schema["minLength"].as_u64().is_some_and(|least| length < least) {
            self.notes.reject(ApiServer, path, "must not be empty", "give it a value, or remove it");
        }
        if let Some(most) = schema["maxLength"].as_u64().filter(|most| length > *most) {
            self.notes.reject(ApiServer, path, format!("is longer than {most} characters"), "shorten it");
        }
        let Some(pattern) = schema["pattern"].as_str() else { return };
        let regex = self.patterns.entry(pattern).or_insert_with(|| Regex::new(pattern).ok());
        if regex.as_ref().is_some_and(|regex| !regex.is_match(text)) {
            let (noun, advice) = match schema["x-kubernetes-int-or-string"] == true {
                true => ("a quantity", "write it as 2, 500m, 512Mi or 4Gi, with no space and no B".to_owned()),
                false => ("of the right form", format!("make it match {pattern}")),
            };
            self.notes.reject(ApiServer, path, format!("{} is not {noun}", quoted(text)), advice);
        }
    }

    fn number(&mut self, path: &str, number: f64, schema: &Value) {
        if let Some(least) = schema["minimum"].as_f64().filter(|least| number < *least) {
            self.notes.reject(ApiServer, path, format!("is less than {least}"), format!("use {least} or more"));
        } else if let Some(most) = schema["maximum"].as_f64().filter(|most| number > *most) {
            self.notes.reject(ApiServer, path, format!("is more than {most}"), format!("use {most} or less"));
        } else if schema["format"] == "int32" && !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number) {
            // The API server stores it. Whoever decodes it then fails.
            let is_passed_on = path.contains(".template.") || path.contains(".submitterPodTemplate.");
            let judge = if is_passed_on { Child } else { Operator };
            self.notes.reject(judge, path, "does not fit 32 bits", format!("use {} at most", i32::MAX));
        }
    }
}

fn texts<'a>(schema: &'a Value, pointer: &str) -> Vec<&'a str> {
    json::items(schema, pointer).iter().filter_map(Value::as_str).collect()
}

fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_i64() => "a number",
        Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() != 0.0) => "a fraction",
        Value::Number(_) => "so large a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// The value that was probably meant, and how to write it.
fn conversion(value: &Value, schema: &Value) -> (Option<Value>, &'static str) {
    let wanted = if schema["x-kubernetes-int-or-string"] == true { "string" } else { json::text(schema, "/type") };
    let unquoted = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    match (wanted, value, unquoted) {
        ("string", Value::Bool(_), _) => {
            (Some(value.to_string().into()), "put it in quotes; YAML also reads y, n, yes, no, on and off as booleans")
        }
        ("string", Value::Number(_), _) => (Some(value.to_string().into()), "put it in quotes"),
        ("string", Value::Object(_) | Value::Array(_), _) => (
            Some(value.to_string().into()),
            "put it in quotes, or put | after the colon to make the lines below one text",
        ),
        ("boolean", _, Some(meant @ Value::Bool(_))) | ("number", _, Some(meant @ Value::Number(_))) => {
            (Some(meant), "remove the quotes")
        }
        ("integer", _, Some(meant)) if meant.is_i64() => (Some(meant), "remove the quotes"),
        (_, Value::Null, _) => (None, "remove the empty item"),
        ("array", ..) => (None, "start each item with a dash, or put the items in [ ]"),
        ("object", ..) => (None, "write it as key: value, with a space after each colon and no dash in front"),
        ("boolean", ..) => (None, "write true or false"),
        _ => (None, "write it in digits alone, such as 60"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `format` and `anyOf` are there for 32-bit integers and for integers or strings.
    const CHECKED: &str = "type properties additionalProperties items required default enum pattern format anyOf \
        minimum maximum minLength maxLength minItems x-kubernetes-int-or-string x-kubernetes-list-type \
        x-kubernetes-list-map-keys x-kubernetes-validations";
    const WITHOUT_RULE: [&str; 2] = ["description", "x-kubernetes-map-type"];

    fn demand_known(schema: &Value) {
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            assert!(CHECKED.split(' ').chain(WITHOUT_RULE).any(|known| known == keyword), "{keyword}");
            match keyword.as_str() {
                "properties" => inner.as_object().unwrap().values().for_each(demand_known),
                "items" | "additionalProperties" => demand_known(inner),
                "pattern" => assert!(Regex::new(inner.as_str().unwrap()).is_ok(), "{inner}"),
                _ => {}
            }
        }
        for rule in json::items(schema, "/x-kubernetes-validations") {
            assert!(cel::evaluate(json::text(rule, "/rule"), &Value::Null).is_some(), "{rule}");
        }
    }

    #[test]
    fn every_keyword_and_rule_of_the_crds_is_understood() {
        for crd in rayward_api::crd::all() {
            demand_known(crd.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec").unwrap());
        }
    }
}
