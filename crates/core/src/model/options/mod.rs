//! The `rayward/…` annotations.

mod table;
mod values;

use std::collections::BTreeMap;

pub use self::table::{Definition, OPTIONS, Options};
pub use self::values::{Amount, ConcurrencyPolicy, Entrypoint, OnHeadLoss, RetryCluster, UpdateStrategy};
use crate::text;

pub const PREFIX: &str = "rayward/";

impl Definition {
    pub fn named(name: &str) -> Option<&'static Self> {
        OPTIONS.iter().find(|option| option.name == name)
    }

    /// The options if only this one were given. The error says what it expects.
    pub fn read(&self, value: &str) -> Result<Options, String> {
        let mut options = Options::default();
        (self.set)(&mut options, value.trim()).map(|()| options)
    }
}

impl Options {
    /// Also returns what is wrong with each unknown or malformed option.
    pub fn read(defaults: &BTreeMap<String, String>, annotations: &BTreeMap<String, String>) -> (Self, Vec<String>) {
        let mut options = Self::default();
        let mut problems = Vec::new();
        for (key, value) in defaults.iter().chain(annotations) {
            if let Some(Err(problem)) = key.strip_prefix(PREFIX).map(|name| options.set(name, value)) {
                problems.push(format!("annotation {key}: {problem}"));
            }
        }
        (options, problems)
    }

    /// The error says what is wrong with the value, or with the name.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let quoted = || format!("{:?}", text::head(value, 80));
        let option = Definition::named(name).ok_or_else(|| quoted() + " is given to an option that does not exist")?;
        let Err(expected) = (option.set)(self, value.trim()) else { return Ok(()) };
        // Whoever writes `True` wants a pause, and must not be acted on.
        self.paused |= name == "paused" && value.trim().eq_ignore_ascii_case("true");
        option.if_malformed.map(|safe| (option.set)(self, safe)).transpose()?;
        Err(format!("{} is not {expected}", quoted()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn map(entries: &[(&str, &str)]) -> BTreeMap<String, String> {
        entries.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    }

    #[test]
    fn the_tables_own_values_are_well_formed() {
        for option in OPTIONS {
            assert!(
                option.default.is_empty() || option.read(option.default) == Ok(Options::default()),
                "{}",
                option.name
            );
            assert!(option.if_malformed.is_none_or(|safe| option.read(safe).is_ok()), "{}", option.name);
        }
    }

    #[test]
    fn a_resource_overrides_the_operators_defaults() {
        let defaults = map(&[("rayward/retention", "1h"), ("rayward/retry-delay", "10s")]);
        let own = map(&[("rayward/retention", "None"), ("rayward/no-retry-exit-codes", "2, -9"), ("other", "x")]);
        let (options, problems) = Options::read(&defaults, &own);
        assert_eq!(problems, [""; 0]);
        assert_eq!(options.retention, None);
        assert_eq!(options.retry_delay, Duration::from_secs(10));
        assert_eq!(options.no_retry_exit_codes, [2, -9]);
    }

    #[test]
    fn a_malformed_option_never_falls_back_to_deleting_or_rerunning() {
        let defaults = map(&[("rayward/retention", "1h"), ("rayward/failed-jobs-history-limit", "1")]);
        let own = [
            ("rayward/retention", "30d"),
            ("rayward/failed-jobs-history-limit", "none"),
            ("rayward/on-head-loss", "fail"),
        ];
        let (options, problems) = Options::read(&defaults, &map(&own));
        assert_eq!(options, Options { on_head_loss: OnHeadLoss::Fail, ..Options::default() });
        assert_eq!(problems.len(), 3);
    }

    #[test]
    fn unknown_and_malformed_options_are_named_and_change_nothing() {
        for (key, value, expected) in [
            ("rayward/entrypoint", "shell", "[Auto, Shell, Verbatim]"),
            ("rayward/retry-delay", "10", "a duration"),
            ("rayward/retry-delay", "-1s", "a duration"),
            ("rayward/disruption-retries", "-1", "a whole number"),
            ("rayward/max-unavailable", "0", "above zero"),
            ("rayward/max-unavailable", "101%", "percentage"),
            ("rayward/retry-dealy", "10s", "does not exist"),
        ] {
            let (options, problems) = Options::read(&BTreeMap::new(), &map(&[(key, value)]));
            assert_eq!(options, Options::default());
            assert!(problems[0].contains(key) && problems[0].contains(expected), "{problems:?}");
        }
    }
}
