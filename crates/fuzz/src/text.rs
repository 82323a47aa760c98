//! Texts that are nearly right.

use crate::{Rng, pick};

/// The edges of number types, characters of each width, and what means something in some syntax.
pub(crate) const SPLINTERS: &[&str] = &[
    "0",
    "1",
    "-1",
    "255",
    "65536",
    "2147483647",
    "2147483648",
    "4294967296",
    "9223372036854775807",
    "18446744073709551616",
    "999999999999999999999999999999999999999999",
    "1e999",
    "NaN",
    "null",
    " ",
    "\t",
    "\n",
    "\r",
    "\0",
    "é",
    "語",
    "😀",
    "\u{feff}",
    "\u{85}",
    "\u{2028}",
    "İ",
    "-",
    "+",
    ".",
    ",",
    ":",
    ";",
    "=",
    "/",
    "..",
    "*",
    "?",
    "%",
    "#",
    "&",
    "|",
    "$",
    "$(A)",
    "`",
    "'",
    "\"",
    "\\",
    "\\u",
    "\\ud83d",
    "[",
    "]",
    "{",
    "}",
    "_",
    "!",
    "@",
    "~",
];

/// Up to `most` words of a vocabulary, joined.
pub fn words(random: &mut Rng, vocabulary: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| *pick(random, vocabulary)).collect()
}

pub fn mutate_text(random: &mut Rng, text: &str) -> String {
    String::from_utf8_lossy(&mutate_bytes(random, text.as_bytes())).into_owned()
}

/// One to three edits. The result need not be UTF-8.
pub fn mutate_bytes(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..=3) {
        let start = random.usize(..=bytes.len());
        let span = start..bytes.len().min(start + random.usize(..8));
        let (replaced, with) = match random.usize(..8) {
            0 => (start..bytes.len(), Vec::new()),
            1 => (span, Vec::new()),
            2 => (span, vec![random.u8(..)]),
            3 => (start..start, bytes[span].repeat(*pick(random, &[1, 2, 30, 300]))),
            4 | 5 => (span, pick(random, SPLINTERS).as_bytes().to_vec()),
            _ => (start..start, pick(random, SPLINTERS).as_bytes().to_vec()),
        };
        bytes.splice(replaced, with);
    }
    bytes
}
