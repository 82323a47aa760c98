//! Makes text fit for a status, an event or a URL.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Keeps a text within one segment of a URL's path, or one value of its query.
pub fn escape(text: &str) -> impl std::fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, ESCAPED)
}

/// At most `limit` bytes of the start of `text`, marked if cut.
pub fn head(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

/// The last `lines` lines of `text`, and at most `limit` bytes.
pub fn tail(text: &str, lines: usize, limit: usize) -> &str {
    let text = text.trim_end();
    let Some(breaks) = lines.checked_sub(1) else { return "" };
    let by_lines = text.rmatch_indices('\n').nth(breaks).map_or(0, |(at, _)| at + 1);
    &text[by_lines.max(text.ceil_char_boundary(text.len().saturating_sub(limit)))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head("ééééé", 6), "é...");
        assert_eq!(head("short", 6), "short");
        assert_eq!(tail("ééééé", 1, 3), "é");
    }

    #[test]
    fn a_tail_counts_lines_from_the_end() {
        assert_eq!(tail("a\nb\nc\n", 2, 100), "b\nc");
        assert_eq!(tail("a\nb\nc\n", 9, 100), "a\nb\nc");
        assert_eq!(tail("a\nb\nc\n", 0, 100), "");
    }
}
