//! What a YAML scalar means.

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{ScalarStyle, Tag};
use serde_json::{Number, Value};

#[derive(Clone)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub(super) fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Self, &'static str> {
        let Some(tag) = tag else {
            return Ok(if style == ScalarStyle::Plain { Self::plain(text) } else { Self::Text(text.into()) });
        };
        match (tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref(), Self::plain(text)) {
            (Some("null"), scalar @ Self::Null)
            | (Some("bool"), scalar @ Self::Bool(_))
            | (Some("int"), scalar @ Self::Integer(_))
            | (Some("float"), scalar @ Self::Float(_)) => Ok(scalar),
            (Some("float"), Self::Integer(integer)) => Ok(Self::Float(integer as f64)),
            (Some("null" | "bool" | "int" | "float"), _) => Err("the value does not fit its tag"),
            (Some("binary"), _) => {
                let bytes =
                    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).or(Err("the value is not base64"))?;
                Ok(Self::Text(String::from_utf8_lossy(&bytes).into_owned()))
            }
            _ => Ok(Self::Text(text.into())),
        }
    }

    fn plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(text).unwrap_or_else(|| Self::Text(text.into())),
        }
    }

    pub(super) fn into_json(self) -> Result<Value, &'static str> {
        let number = match self {
            Self::Null => return Ok(Value::Null),
            Self::Bool(value) => return Ok(value.into()),
            Self::Text(text) => return Ok(text.into()),
            Self::Integer(integer) => Number::from_i128(integer),
            // Go writes 2.0 as 2, so Ray has always seen an integer there.
            Self::Float(float) => {
                float.to_string().parse().ok().and_then(Number::from_i128).or(Number::from_f64(float))
            }
        };
        number.map(Value::Number).ok_or("JSON has no infinite or undefined numbers")
    }

    pub(super) fn into_key(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(value) => Some(value.to_string()),
            Self::Integer(integer) => Some(integer.to_string()),
            Self::Float(float) => Some(float_key(float as f32)),
            Self::Text(text) => Some(text),
        }
    }
}

fn number(text: &str) -> Option<Scalar> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    // After a leading dot, an underscore counts as a separator only between two digits.
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    if text.starts_with('.') && text.match_indices('_').any(|(at, _)| !digit_at(at - 1) || !digit_at(at + 1)) {
        return None;
    }
    let text = text.replace('_', "");
    let float = || text.parse().ok().filter(|float: &f64| float.is_finite());
    integer(&text).map(Scalar::Integer).or_else(|| float().map(Scalar::Float))
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let value = if text.starts_with('-') { -magnitude } else { magnitude };
    (unsigned == text || i64::try_from(value).is_ok()).then_some(value)
}

/// Go's `%g`, with YAML's names for the numbers that are not finite.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => float.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if float.is_nan() => ".nan".into(),
        None => scientific.replace("inf", ".inf"),
    }
}
