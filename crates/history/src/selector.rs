//! Kubernetes' label selectors, for labels that no API server has.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

static TERM: LazyLock<Regex> = LazyLock::new(|| {
    let (key, value) = (r"[\w./-]+", r"[\w.-]*");
    let test = format!(r"\s*(?<sign>!=|==?)\s*(?<value>{value})|\s+(?<word>in|notin)\s*\((?<values>[\w.,\s-]*)\)");
    let pattern = format!(r"^\s*(?:!\s*(?<absent>{key})|(?<key>{key})(?:{test})?)\s*(?:,|$)");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selector(Vec<Term>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Term {
    key: String,
    /// `None` for any.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut terms, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            let expected = || format!("{rest:?} is not KEY=VALUE, KEY!=VALUE, KEY, !KEY or KEY in (A,B)");
            let found = TERM.captures(rest).ok_or_else(expected)?;
            let part = |name| found.name(name).map(|it| it.as_str());
            terms.push(Term {
                key: part("key").or(part("absent")).unwrap_or_default().to_owned(),
                values: part("value")
                    .or(part("values"))
                    .map(|it| it.split(',').map(|it| it.trim().to_owned()).collect()),
                is_negated: part("absent").is_some() || part("sign") == Some("!=") || part("word") == Some("notin"),
            });
            rest = &rest[found.get_match().end()..];
        }
        Ok(Self(terms))
    }
}

impl Selector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|Term { key, values, is_negated }| {
            labels.get(key).is_some_and(|value| values.as_ref().is_none_or(|it| it.contains(value))) != *is_negated
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_selects_as_kubectl_does() {
        let labels = [("team".into(), "ml".into()), ("a.io/b".into(), String::new())].into();
        let matches = |text: &str| text.parse::<Selector>().map(|selector| selector.matches(&labels));
        for text in ["", "team", "team=ml", " team == ml , a.io/b=", "x!=1", "!x", "team in (db, ml),x notin (1)"] {
            assert_eq!(matches(text), Ok(true), "{text}");
        }
        for text in ["x", "team=db", "team!=ml", "!team", "team notin (ml)", "team=ml,x="] {
            assert_eq!(matches(text), Ok(false), "{text}");
        }
        for text in ["=ml", "team=m l", "team in ml", "team,,x", "!team=ml"] {
            assert!(matches(text).is_err(), "{text}");
        }
    }
}
