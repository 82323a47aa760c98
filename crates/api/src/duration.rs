//! Durations in Go's syntax, which Kubernetes uses in flags and annotations.
//!
//! jiff's own syntax differs both ways: it takes `1 hour` but not `1.5h30m`, `30m1h` or `0`.

use jiff::SignedDuration;

use crate::error::quoted;

/// The text is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not a duration such as 90s, 5m or 1h30m")]
pub struct DurationError(String);

/// Reads a signed sequence of numbers, each with a unit: `h`, `m`, `s`, `ms`, `us` or `ns`.
pub fn parse_duration(text: &str) -> Result<SignedDuration, DurationError> {
    nanos(text).map(SignedDuration::from_nanos).ok_or_else(|| DurationError(quoted(text)))
}

fn nanos(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total = total.checked_add(term_nanos(number, unit)?)?;
        if tail.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
        rest = tail;
    }
}

fn term_nanos(number: &str, unit: &str) -> Option<i128> {
    let unit: i128 = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    let fraction = fraction.bytes().rev().fold(0, |nanos, digit| (nanos + i128::from(digit - b'0') * unit) / 10);
    Some(i128::from(whole) * unit + fraction)
}
