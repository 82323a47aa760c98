//! JSON as Python writes it, which is a little more than JSON.

use std::fmt;

use serde::de::{Deserialize, DeserializeOwned, Deserializer, Visitor};

/// Ray lists at most 10,000 tasks. An empty record takes three bytes as text, and dozens once it is decoded.
const MOST_COLLECTIONS: usize = 500_000;

pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
    let mut openings = json.iter().filter(|byte| matches!(byte, b'{' | b'['));
    if json.len() > MOST_COLLECTIONS && openings.nth(MOST_COLLECTIONS).is_some() {
        return None;
    }
    serde_json::from_slice(json).or_else(|_| serde_json::from_slice(&with_finite_numbers(json))).ok()
}

/// Replaces `NaN` and `Infinity`, which a user's configuration can put into any reply.
fn with_finite_numbers(json: &[u8]) -> Vec<u8> {
    let mut finite = Vec::with_capacity(json.len());
    let (mut rest, mut in_string, mut escaped) = (json, false, false);
    while let Some((&byte, after)) = rest.split_first() {
        let word = [&b"NaN"[..], b"Infinity", b"-Infinity"].into_iter().find_map(|word| rest.strip_prefix(word));
        if let Some(after_word) = word.filter(|_| !in_string) {
            finite.extend_from_slice(b"null");
            rest = after_word;
            continue;
        }
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        finite.push(byte);
        rest = after;
    }
    finite
}

/// A string that may hold half a surrogate pair, as Python makes of a program's invalid UTF-8.
#[derive(Default)]
pub(crate) struct Lossy(pub String);

impl<'de> Deserialize<'de> for Lossy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Lossy::default())
    }
}

impl Visitor<'_> for Lossy {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(String::from_utf8_lossy(bytes).into_owned()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn numbers_that_are_not_finite_become_null_and_strings_stay() {
        let parsed = parse::<Value>(br#"[NaN, "NaN \" Infinity \\", -Infinity, Infinity]"#);
        assert_eq!(parsed, Some(json!([null, "NaN \" Infinity \\", null, null])));
    }
}
