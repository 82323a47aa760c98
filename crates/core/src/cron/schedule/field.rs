//! One of the five fields of a schedule.

use crate::text;

pub struct Unit {
    name: &'static str,
    min: i8,
    max: i8,
    /// The names of the values from `min` on.
    words: &'static [&'static str],
}

pub const MINUTE: Unit = Unit { name: "minute", min: 0, max: 59, words: &[] };
pub const HOUR: Unit = Unit { name: "hour", min: 0, max: 23, words: &[] };
pub const DAY: Unit = Unit { name: "day of the month", min: 1, max: 31, words: &[] };
pub const MONTH: Unit = Unit {
    name: "month",
    min: 1,
    max: 12,
    words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
pub const WEEKDAY: Unit =
    Unit { name: "day of the week", min: 0, max: 6, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };

#[derive(Clone, Copy, Debug, Default)]
pub struct Field {
    /// One bit for each value.
    values: u64,
    /// Whether it was written with `*` or `?` and no step. A range of every value is not the same: see
    /// [`Calendar`](super::calendar::Calendar).
    pub is_wildcard: bool,
}

impl Field {
    pub fn parse(list: &str, unit: &Unit) -> Result<Self, String> {
        let mut field = Self::default();
        for term in list.split(',').filter(|term| !term.is_empty()) {
            field.add(term, unit).map_err(|fault| format!("the {} {:?} {fault}", unit.name, text::head(term, 40)))?;
        }
        Ok(field)
    }

    pub fn has(self, value: i8) -> bool {
        self.values >> value & 1 == 1
    }

    fn add(&mut self, term: &str, unit: &Unit) -> Result<(), String> {
        let (range, step) = match term.split_once('/') {
            Some((range, step)) => (range, Some(parse_step(step)?)),
            None => (term, None),
        };
        let (first, last) = range.split_once('-').map_or((range, None), |(first, last)| (first, Some(last)));
        let is_star = matches!(first, "*" | "?");
        let (first, last) = match (last, step) {
            _ if is_star => (unit.min, unit.max),
            (Some(last), _) => (unit.value(first)?, unit.value(last)?),
            (None, Some(_)) => (unit.value(first)?, unit.max),
            (None, None) => (unit.value(first)?, unit.value(first)?),
        };
        if first > last {
            return Err("ends before it begins".into());
        }
        let step = step.unwrap_or(1);
        self.values = (first..=last).step_by(step).fold(self.values, |values, value| values | 1 << value);
        self.is_wildcard |= is_star && step == 1;
        Ok(())
    }
}

fn parse_step(text: &str) -> Result<usize, &'static str> {
    let step = text.parse::<i64>().ok().filter(|step| *step > 0).and_then(|step| step.try_into().ok());
    step.ok_or("needs a whole number above zero as its step")
}

impl Unit {
    fn value(&self, text: &str) -> Result<i8, String> {
        let named = self.words.iter().zip(self.min..).find(|(word, _)| word.eq_ignore_ascii_case(text));
        let value = named.map(|(_, value)| value).or_else(|| text.parse().ok().filter(|_| !text.starts_with('-')));
        let value = value.filter(|value| (self.min..=self.max).contains(value));
        value.ok_or_else(|| format!("is not within {}-{}", self.min, self.max))
    }
}
