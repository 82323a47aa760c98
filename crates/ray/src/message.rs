//! Texts that end up in a status: short, free of secrets, and the same for each repeat of a fault.

use std::error::Error;
use std::io;

use rayward_core::ray::Token;

const LONGEST: usize = 4096;
const GAP: &str = "\n...\n";

/// The start and the end of a text that is too long.
pub(crate) fn shorten(text: &str, token: Option<&Token>) -> String {
    let text = match token.map(Token::expose) {
        Some(secret) if !secret.is_empty() => text.replace(secret, "[token]"),
        _ => text.to_owned(),
    };
    if text.len() <= LONGEST {
        return text;
    }
    let start = text.floor_char_boundary(LONGEST / 4);
    let end = text.ceil_char_boundary(text.len() - (LONGEST - start - GAP.len()));
    [&text[..start], GAP, &text[end..]].concat()
}

pub(crate) fn of_refusal(body: &[u8], token: Option<&Token>) -> String {
    shorten(&without_addresses(String::from_utf8_lossy(body).trim()), token)
}

/// Python prints an object as `<Type object at 0x7f3a…>`, with another address each time.
fn without_addresses(text: &str) -> String {
    const MARK: &str = " at 0x";
    let mut parts = text.split(MARK);
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_hexdigit()));
    std::iter::once(first).chain(rest).collect()
}

/// The innermost cause of a network error, which is the only one that says what happened.
pub fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    while let Some(source) = error.source() {
        error = source;
    }
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    // Which of these a closed connection gives is a matter of timing.
    if matches!(kind, Some(BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof))
        || error.downcast_ref::<hyper::Error>().is_some_and(|it| it.is_incomplete_message() || it.is_canceled())
    {
        return "the connection was closed".into();
    }
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((words, _)) => words.to_lowercase(),
        None => text,
    }
}
