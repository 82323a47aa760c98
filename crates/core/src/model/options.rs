//! The `rayward/…` annotations.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use crate::text;

pub const PREFIX: &str = "rayward/";

/// A resource's options: its own annotations over the operator's defaults. Each is accepted on every kind, because
/// parents pass their annotations on to the resources that they make.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub paused: bool,
    pub on_head_loss: OnHeadLoss,
    pub entrypoint: Entrypoint,
    pub retry_delay: Duration,
    pub retry_delay_max: Duration,
    pub no_retry_exit_codes: Vec<i32>,
    pub disruption_retries: u32,
    pub log_tail_lines: usize,
    pub retention: Option<Duration>,
    pub concurrency_policy: ConcurrencyPolicy,
    pub starting_deadline: Option<Duration>,
    pub successful_jobs_history_limit: Option<usize>,
    pub failed_jobs_history_limit: Option<usize>,
    pub update_strategy: UpdateStrategy,
    pub max_unavailable: Amount,
    pub protect_head: bool,
    pub upgrade_deadline: Option<Duration>,
    /// Acts on what KubeRay had left undone before a take-over.
    pub adopt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnHeadLoss {
    Resubmit,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrypoint {
    /// All of it runs in Ray, after the submitter has filled in its own variables.
    Auto,
    Shell,
    Verbatim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConcurrencyPolicy {
    Allow,
    Forbid,
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateStrategy {
    OnDelete,
    RollingUpdate,
}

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

impl Default for Options {
    fn default() -> Self {
        Self {
            paused: false,
            on_head_loss: OnHeadLoss::Resubmit,
            entrypoint: Entrypoint::Auto,
            retry_delay: Duration::ZERO,
            retry_delay_max: Duration::from_secs(600),
            no_retry_exit_codes: Vec::new(),
            disruption_retries: 0,
            log_tail_lines: 20,
            retention: None,
            concurrency_policy: ConcurrencyPolicy::Allow,
            starting_deadline: None,
            successful_jobs_history_limit: None,
            failed_jobs_history_limit: None,
            update_strategy: UpdateStrategy::OnDelete,
            max_unavailable: Amount::Count(1),
            protect_head: false,
            upgrade_deadline: None,
            adopt: false,
        }
    }
}

impl Options {
    /// Also returns what is wrong with each unknown or malformed option. That keeps its default, unless the default could
    /// delete or rerun what the user meant to keep.
    pub fn read(defaults: &BTreeMap<String, String>, annotations: &BTreeMap<String, String>) -> (Self, Vec<String>) {
        let mut options = Self::default();
        let mut problems = Vec::new();
        for (key, value) in defaults.iter().chain(annotations) {
            if let Some(Err(problem)) = key.strip_prefix(PREFIX).map(|name| options.set(name, value.trim())) {
                options.play_safe(&key[PREFIX.len()..], value.trim());
                problems.push(format!("annotation {key}: {:?} {problem}", text::head(value, 80)));
            }
        }
        (options, problems)
    }

    fn play_safe(&mut self, name: &str, malformed: &str) {
        match name {
            "paused" => self.paused |= malformed.eq_ignore_ascii_case("true"),
            "on-head-loss" => self.on_head_loss = OnHeadLoss::Fail,
            "retention" => self.retention = None,
            "concurrency-policy" => self.concurrency_policy = ConcurrencyPolicy::Forbid,
            "successful-jobs-history-limit" => self.successful_jobs_history_limit = None,
            "failed-jobs-history-limit" => self.failed_jobs_history_limit = None,
            "update-strategy" => self.update_strategy = UpdateStrategy::OnDelete,
            _ => {}
        }
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        use self::ConcurrencyPolicy::{Allow, Forbid, Replace};
        use self::UpdateStrategy::{OnDelete, RollingUpdate};
        match name {
            "paused" => self.paused = choice(value, [true, false])?,
            "on-head-loss" => self.on_head_loss = choice(value, [OnHeadLoss::Resubmit, OnHeadLoss::Fail])?,
            "entrypoint" => {
                self.entrypoint = choice(value, [Entrypoint::Auto, Entrypoint::Shell, Entrypoint::Verbatim])?
            }
            "retry-delay" => self.retry_delay = duration(value)?,
            "retry-delay-max" => self.retry_delay_max = duration(value)?,
            "no-retry-exit-codes" => self.no_retry_exit_codes = exit_codes(value)?,
            "disruption-retries" => self.disruption_retries = count(value)?,
            "log-tail-lines" => self.log_tail_lines = count(value)?,
            "retention" => self.retention = optional(value, duration)?,
            "concurrency-policy" => self.concurrency_policy = choice(value, [Allow, Forbid, Replace])?,
            "starting-deadline" => self.starting_deadline = optional(value, duration)?,
            "successful-jobs-history-limit" => self.successful_jobs_history_limit = optional(value, count)?,
            "failed-jobs-history-limit" => self.failed_jobs_history_limit = optional(value, count)?,
            "update-strategy" => self.update_strategy = choice(value, [OnDelete, RollingUpdate])?,
            "max-unavailable" => self.max_unavailable = amount(value)?,
            "protect-head" => self.protect_head = choice(value, [true, false])?,
            "upgrade-deadline" => self.upgrade_deadline = optional(value, duration)?,
            "adopt" if value == "Now" => self.adopt = true,
            "adopt" => return Err("is not Now".into()),
            _ => return Err("is given to an option that does not exist".into()),
        }
        Ok(())
    }
}

fn choice<T: std::fmt::Debug + Copy, const N: usize>(value: &str, choices: [T; N]) -> Result<T, String> {
    let chosen = choices.into_iter().find(|choice| format!("{choice:?}") == value);
    chosen.ok_or_else(|| format!("is not one of {choices:?}"))
}

/// `None` switches off a limit that the operator's defaults have set.
fn optional<T>(value: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    if value == "None" { Ok(None) } else { parse(value).map(Some) }
}

fn count<T: FromStr>(value: &str) -> Result<T, String> {
    value.parse().map_err(|_| "is not a whole number, zero or more".into())
}

fn duration(value: &str) -> Result<Duration, String> {
    let parsed = rayward_api::parse_duration(value).ok().and_then(|signed| signed.try_into().ok());
    parsed.ok_or_else(|| "is not a duration such as 30s, 10m or 1h30m".into())
}

fn exit_codes(value: &str) -> Result<Vec<i32>, String> {
    let codes = value.split(',').map(str::trim).filter(|code| !code.is_empty()).map(str::parse);
    codes.collect::<Result<_, _>>().map_err(|_| "is not a list of exit codes such as 2,42".into())
}

fn amount(value: &str) -> Result<Amount, String> {
    match value.strip_suffix('%').map_or_else(|| count(value).map(Amount::Count), |it| count(it).map(Amount::Percent)) {
        Ok(amount @ (Amount::Count(1..) | Amount::Percent(1..=100))) => Ok(amount),
        _ => Err("is not a count above zero, or a percentage such as 25%".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(entries: &[(&str, &str)]) -> BTreeMap<String, String> {
        entries.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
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
