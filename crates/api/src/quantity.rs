//! Kubernetes quantities such as `500m` and `2Gi`, with exact arithmetic.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul};
use std::str::FromStr;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const MAX_NANOS: i128 = 10_i128.pow(38);
/// One for each power of 1000, from 10^-9.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// One for each power of 1024, from the first.
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const PATTERN: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";

/// An amount, exact to 10^-9 and saturating at ±10^29.
///
/// It remembers its notation for printing, but compares by amount alone: `1024` equals `1Ki`.
#[derive(Clone, Copy, Debug, Default, serde_with::SerializeDisplay)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// The value is not something that Kubernetes reads as a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} {words}", words = crate::error::NOT_A_QUANTITY)]
pub struct QuantityError(String);

impl Quantity {
    pub const ZERO: Self = Self { nanos: 0, notation: Notation::Decimal };

    /// Reads a JSON string or number.
    pub fn from_json(value: &Value) -> Result<Self, QuantityError> {
        match value {
            Value::String(text) => text.trim().parse(),
            Value::Number(number) => number.to_string().parse(),
            other => Err(QuantityError(crate::error::quoted(&other.to_string()))),
        }
    }

    /// For a flag. Returns the text as it was written.
    pub fn positive(text: &str) -> Result<String, &'static str> {
        let is_positive = text.parse().is_ok_and(|amount: Self| amount > Self::ZERO);
        is_positive.then(|| text.to_owned()).ok_or("expected a positive amount such as 2, 500m or 8Gi")
    }

    pub fn is_zero(&self) -> bool {
        self.nanos == 0
    }

    /// The amount rounded away from zero, as Kubernetes rounds, and held within `i64`.
    pub fn ceil_i64(&self) -> i64 {
        let units = self.nanos / NANOS_PER_UNIT + (self.nanos % NANOS_PER_UNIT).signum();
        units.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    pub fn as_f64(&self) -> f64 {
        // Converting whole amounts without their nine zeros keeps them exact up to 2^53.
        match self.nanos % NANOS_PER_UNIT {
            0 => (self.nanos / NANOS_PER_UNIT) as f64,
            _ => self.nanos as f64 / NANOS_PER_UNIT as f64,
        }
    }

    fn saturating(nanos: i128, notation: Notation) -> Self {
        Self { nanos: nanos.clamp(-MAX_NANOS, MAX_NANOS), notation }
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse(text).ok_or_else(|| QuantityError(crate::error::quoted(text)))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let (notation, twos, tens) = read_suffix(suffix)?;
    // Kubernetes reads a missing number as zero, except with the scales that it computes in arbitrary precision.
    if whole.is_empty() && fraction.is_empty() && (text.is_empty() || twos >= 50 || tens < -9) {
        return None;
    }
    let last_place = i64::from(tens) + 9 - fraction.len() as i64;
    let mut nanos = scale_rounding_up(whole.bytes().chain(fraction.bytes()), twos, last_place);
    if notation == Notation::Binary {
        nanos = nanos.min(i128::from(i64::MAX) * NANOS_PER_UNIT);
    }
    let notation = if notation == Notation::Binary && nanos < NANOS_PER_UNIT { Notation::Decimal } else { notation };
    Some(Quantity::saturating(if text.starts_with('-') { -nanos } else { nanos }, notation))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The notation, and the powers of two and of ten that a suffix stands for.
fn read_suffix(suffix: &str) -> Option<(Notation, u32, i32)> {
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Decimal, 0, 3 * index as i32 - 9));
    }
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Binary, 10 * (index as u32 + 1), 0));
    }
    let exponent: i64 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    // Kubernetes, too, keeps only the low 32 bits.
    Some((Notation::Exponent, 0, exponent as i32))
}

/// Computes `digits * 2^twos * 10^last_place` by long multiplication, so that any number of digits stays exact.
fn scale_rounding_up(digits: impl DoubleEndedIterator<Item = u8>, twos: u32, last_place: i64) -> i128 {
    let mut digits = digits.rev().peekable();
    let (mut total, mut carry, mut place, mut inexact) = (0_i128, 0_i128, last_place, false);
    while digits.peek().is_some() || carry > 0 {
        carry += digits.next().map_or(0, |digit| i128::from(digit - b'0') << twos);
        let digit = carry % 10;
        if place < 0 {
            inexact |= digit != 0;
        } else {
            total = total.saturating_add(digit.saturating_mul(10_i128.saturating_pow(place.min(39) as u32)));
        }
        carry /= 10;
        place += 1;
    }
    total.saturating_add(inexact.into())
}

/// The canonical form: no fraction, and the largest suffix that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return f.write_str("0");
        }
        let units = self.nanos / NANOS_PER_UNIT;
        let fits_binary = self.nanos % NANOS_PER_UNIT == 0 && (1024..=i128::from(i64::MAX)).contains(&units.abs());
        if self.notation == Notation::Binary && fits_binary {
            let power = units.trailing_zeros() / 10;
            let suffix = power.checked_sub(1).and_then(|index| BINARY_SUFFIXES.get(index as usize));
            return write!(f, "{}{}", units >> (10 * power), suffix.unwrap_or(&""));
        }
        let (mut mantissa, mut thousands) = (self.nanos, 0);
        while mantissa % 1000 == 0 {
            mantissa /= 1000;
            thousands += 1;
        }
        match DECIMAL_SUFFIXES.get(thousands) {
            Some(suffix) if self.notation != Notation::Exponent || suffix.is_empty() => write!(f, "{mantissa}{suffix}"),
            _ => write!(f, "{mantissa}e{}", 3 * thousands as i32 - 9),
        }
    }
}

impl From<i64> for Quantity {
    fn from(units: i64) -> Self {
        Self { nanos: i128::from(units) * NANOS_PER_UNIT, notation: Notation::Decimal }
    }
}

/// A sum is written in the notation of its first term that is not zero.
impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.is_zero() { other.notation } else { self.notation };
        Self::saturating(self.nanos.saturating_add(other.nanos), notation)
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl Mul<i64> for Quantity {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self::saturating(self.nanos.saturating_mul(factor.into()), self.notation)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl schemars::JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "anyOf": [{"type": "integer"}, {"type": "string"}],
            "pattern": PATTERN,
            "x-kubernetes-int-or-string": true,
        })
    }
}
