//! How property tests run, and strategies for edits that make valid input nearly valid.
//!
//! Other crates' tests include this file by its path. `PROPTEST_CASES=N` and `PROPTEST_RNG_SEED=N` give other cases.
#![allow(dead_code, reason = "no crate uses all of it")]

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRunner, contextualize_config};
use serde_json::{Value, json};

/// The edges of number types, characters of each width, and characters that are special in some syntax.
#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "0", "1", "-1", "255", "65536", "2147483647", "2147483648", "4294967296", "9223372036854775807",
    "18446744073709551616", "999999999999999999999999999999999999999999", "1e999", "NaN", "null", " ", "\t", "\n", "\r",
    "\0", "é", "語", "😀", "\u{feff}", "\u{85}", "\u{2028}", "İ", "-", "+", ".", ",", ":", ";", "=", "/", "..", "*", "?",
    "%", "#", "&", "|", "$", "$(A)", "`", "'", "\"", "\\", "\\u", "\\ud83d", "[", "]", "{", "}", "_", "!", "@", "~",
];

/// Runs `test` on the same `cases` values each time. If it panics, this fails with the simplest such value.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    // The default generator is slow in a debug build.
    let (rng_seed, rng_algorithm) = (RngSeed::Fixed(1), RngAlgorithm::XorShift);
    let config = Config { cases, rng_seed, rng_algorithm, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(contextualize_config(config)).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// Up to `most` words of a vocabulary, joined.
pub fn words(vocabulary: &'static [&'static str], most: usize) -> impl Strategy<Value = String> + Clone {
    vec(select(vocabulary), 0..=most).prop_map(|words| words.concat())
}

/// One to three changes to any text. Each has a place and a length.
#[derive(Clone, Debug)]
pub struct TextEdit(Vec<(Index, usize, Splice)>);

#[derive(Clone, Copy, Debug)]
enum Splice {
    Truncate,
    Remove,
    Byte(u8),
    Repeat(usize),
    Replace(&'static str),
    Insert(&'static str),
}

pub fn text_edit() -> impl Strategy<Value = TextEdit> {
    let splice = prop_oneof![
        1 => Just(Splice::Truncate),
        1 => Just(Splice::Remove),
        1 => any::<u8>().prop_map(Splice::Byte),
        1 => select(&[1, 2, 30, 300]).prop_map(Splice::Repeat),
        2 => select(FRAGMENTS).prop_map(Splice::Replace),
        2 => select(FRAGMENTS).prop_map(Splice::Insert),
    ];
    vec((any::<Index>(), 0..8_usize, splice), 1..=3).prop_map(TextEdit)
}

impl TextEdit {
    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// The result need not be UTF-8.
    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for (at, length, splice) in &self.0 {
            let start = at.index(bytes.len() + 1);
            let span = start..bytes.len().min(start + length);
            let (replaced, with) = match *splice {
                Splice::Truncate => (start..bytes.len(), Vec::new()),
                Splice::Remove => (span, Vec::new()),
                Splice::Byte(byte) => (span, vec![byte]),
                Splice::Repeat(times) => (start..start, bytes[span].repeat(times)),
                Splice::Replace(text) => (span, text.into()),
                Splice::Insert(text) => (start..start, text.into()),
            };
            bytes.splice(replaced, with);
        }
        bytes
    }
}

/// Changes, removes or repeats one node of any JSON value, or puts a copy of another in its place. Most edits keep the
/// node's type, so that the result gets past a decoder.
#[derive(Clone, Debug)]
pub struct JsonEdit {
    /// The node, the donor of a copy, and the choices that the node's type leaves.
    picks: [Index; 4],
    action: u8,
    text_action: u8,
    text: TextEdit,
}

pub fn json_edit() -> impl Strategy<Value = JsonEdit> {
    (any::<[Index; 4]>(), 0..12_u8, 0..8_u8, text_edit()).prop_map(|(picks, action, text_action, text)| JsonEdit {
        picks,
        action,
        text_action,
        text,
    })
}

impl JsonEdit {
    pub fn apply(&self, root: &mut Value) {
        let ([node, donor, pick, _], is_even) = (self.picks, self.action.is_multiple_of(2));
        let mut pointers = Vec::new();
        gather(root, String::new(), &mut pointers);
        let donor = root.pointer(donor.get(&pointers).as_str()).cloned().unwrap_or_default();
        let Some(node) = root.pointer_mut(node.get(&pointers).as_str()) else { return };
        match (self.action, &mut *node) {
            (0, _) => *node = pick.get(&[json!(null), json!(true), json!(7), json!("x"), json!([]), json!({})]).clone(),
            (1, _) | (_, Value::Null) => *node = donor,
            (_, Value::Bool(flag)) => *flag ^= true,
            (_, Value::Number(_)) => {
                let edges = [0, 1, 2, -1, 65_536, i32::MAX.into(), i32::MIN.into(), i64::MAX, i64::MIN];
                *node = (*pick.get(&edges)).into();
            }
            (_, Value::String(text)) => *text = self.other_text(text),
            (_, Value::Array(items)) if !items.is_empty() => {
                let at = pick.index(items.len());
                if is_even { drop(items.remove(at)) } else { items.push(items[at].clone()) }
            }
            (_, Value::Object(fields)) if !fields.is_empty() => {
                let key = fields.keys().nth(pick.index(fields.len())).cloned().unwrap_or_default();
                let value = fields.remove(&key).unwrap_or_default();
                fields.extend(is_even.then(|| (self.other_text(&key), value)));
            }
            _ => *node = donor,
        }
    }

    fn other_text(&self, text: &str) -> String {
        let ([.., length, pick], is_time) = (self.picks, text.len() == 20 && text.ends_with('Z'));
        match self.text_action {
            ..6 if is_time => {
                (*pick.get(&["0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "9999-12-30T22:00:00Z"])).into()
            }
            0 => String::new(),
            1 | 2 => (*pick.get(FRAGMENTS)).into(),
            3 => pick.get(&["a", "é", "9"]).repeat(*length.get(&[63, 64, 300, 20_000])),
            _ => self.text.text(text),
        }
    }
}

fn gather(node: &Value, pointer: String, pointers: &mut Vec<String>) {
    for (key, child) in node.as_object().into_iter().flatten() {
        gather(child, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), pointers);
    }
    for (index, child) in node.as_array().into_iter().flatten().enumerate() {
        gather(child, format!("{pointer}/{index}"), pointers);
    }
    pointers.push(pointer);
}
