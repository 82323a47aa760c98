//! The values that options take. Each parser's error says what it expects, and the reference page shows that too.

use std::str::FromStr;
use std::time::Duration;

type Parsed<T> = Result<T, String>;

/// An enum whose variants are written as they are named.
macro_rules! choice {
    ($name:ident: $first:ident $(| $other:ident)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name {
            #[default]
            $first,
            $($other,)*
        }

        impl $name {
            pub(super) fn parse(text: &str) -> Parsed<Self> {
                one_of(text, &[(stringify!($first), Self::$first) $(, (stringify!($other), Self::$other))*])
            }
        }
    };
}

choice!(OnHeadLoss: Resubmit | Fail);
choice!(RetryCluster: New | Same);
choice!(Entrypoint: Auto | Shell | Verbatim);
choice!(ConcurrencyPolicy: Allow | Forbid | Replace);
choice!(UpdateStrategy: OnDelete | RollingUpdate);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Count(usize),
    Percent(usize),
}

impl Amount {
    /// Rounded down, and at least one.
    pub fn of(self, total: usize) -> usize {
        match self {
            Amount::Count(count) => count,
            Amount::Percent(percent) => (total.saturating_mul(percent) / 100).max(1),
        }
    }
}

impl Default for Amount {
    fn default() -> Self {
        Self::Count(1)
    }
}

fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let choice = choices.iter().find(|(name, _)| *name == text);
    choice.map(|(_, value)| *value).ok_or_else(|| format!("one of [{}]", names()))
}

pub fn boolean(text: &str) -> Parsed<bool> {
    one_of(text, &[("true", true), ("false", false)])
}

pub fn now(text: &str) -> Parsed<bool> {
    if text == "Now" { Ok(true) } else { Err("Now".into()) }
}

/// `None` switches off a limit that the operator's defaults have set.
pub fn or_none<T>(parse: fn(&str) -> Parsed<T>) -> impl Fn(&str) -> Parsed<Option<T>> {
    move |text| if text == "None" { Ok(None) } else { parse(text).map(Some).map_err(|it| it + ", or None") }
}

pub fn text(text: &str) -> Parsed<String> {
    if text.contains(char::is_control) { Err("one line of text".into()) } else { Ok(text.to_owned()) }
}

pub fn folder(text: &str) -> Parsed<String> {
    if crate::history::is_folder_hash(text) { Ok(text.to_owned()) } else { Err("32 hexadecimal digits".into()) }
}

pub fn count<T: FromStr>(text: &str) -> Parsed<T> {
    text.parse().map_err(|_| "a whole number, zero or more".into())
}

pub fn duration(text: &str) -> Parsed<Duration> {
    let parsed = rayward_api::parse_duration(text).ok().and_then(|signed| signed.try_into().ok());
    parsed.ok_or_else(|| "a duration such as 30s, 10m or 1h30m".into())
}

pub fn exit_codes(text: &str) -> Parsed<Vec<i32>> {
    let codes = text.split(',').map(str::trim).filter(|code| !code.is_empty()).map(str::parse);
    codes.collect::<Result<_, _>>().map_err(|_| "a list of exit codes such as 2,42".into())
}

pub fn amount(text: &str) -> Parsed<Amount> {
    match text.strip_suffix('%').map_or_else(|| count(text).map(Amount::Count), |it| count(it).map(Amount::Percent)) {
        Ok(amount @ (Amount::Count(1..) | Amount::Percent(1..=100))) => Ok(amount),
        _ => Err("a count above zero, or a percentage such as 25%".into()),
    }
}
