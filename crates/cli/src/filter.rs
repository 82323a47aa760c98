//! The flags that narrow a list: by labels, by user, and by time.

use anyhow::{Context, Result};
use clap::Args;
use jiff::tz::TimeZone;
use rayward_core::time::Timestamp;
use rayward_core::{Meta, json, keys};
use rayward_engine::Method;
use rayward_history::Selector;
use serde_json::json;

use crate::Client;

#[derive(Args, Clone, Debug, Default)]
#[group(skip)]
pub struct Flags {
    /// Only those with these labels, as in team=ml,env!=dev
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Only those that you have submitted
    #[arg(long, conflicts_with = "user")]
    mine: bool,
    /// Only those that this user has submitted
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub labels: Selector,
    pub user: Option<String>,
}

impl Flags {
    pub fn is_given(&self) -> bool {
        self.selector.is_some() || self.mine || self.user.is_some()
    }

    /// Only `--mine` needs the cluster.
    pub async fn resolve(&self, client: Option<&Client>) -> Result<Filter> {
        let user = match self.mine {
            true => Some(user(client.context("--mine needs a cluster, to ask who you are")?).await.context("--mine")?),
            false => self.user.clone(),
        };
        Ok(Filter { labels: self.selector.clone().unwrap_or_default(), user })
    }
}

impl Filter {
    pub fn matches(&self, meta: &Meta) -> bool {
        let user = meta.annotation(keys::USER).unwrap_or_default();
        self.labels.matches(&meta.labels) && self.user.as_ref().is_none_or(|wanted| wanted == user)
    }
}

/// Who Kubernetes says that the user is.
pub async fn user(client: &Client) -> Result<String> {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let review = client.call(Method::Post, "/apis/authentication.k8s.io/v1/selfsubjectreviews", Some(&review)).await?;
    Ok(json::text(&review, "/status/userInfo/username").to_owned())
}

/// A time, a date in UTC, or how long ago.
pub fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let date = || Some(text.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp());
    let ago = || {
        Some(
            Timestamp::now()
                .to_zoned_datetime(TimeZone::UTC)
                .checked_sub(text.parse::<jiff::Span>().ok()?.abs())
                .ok()?
                .timestamp(),
        )
    };
    text.parse()
        .ok()
        .or_else(date)
        .or_else(ago)
        .ok_or("expected how long ago, as 12h or 7d, or a time, as 2026-03-01 or 2026-03-01T09:00:00Z")
}

#[cfg(test)]
mod tests {
    use rayward_core::time;

    use super::*;

    #[test]
    fn a_moment_is_a_time_a_date_or_an_age() {
        for text in ["2026-03-01", "2026-03-01T00:00", "2026-03-01T01:00:00+01:00"] {
            assert_eq!(moment(text).unwrap().to_string(), "2026-03-01T00:00:00Z");
        }
        assert_eq!(time::between(moment("7d").unwrap(), Timestamp::now()).as_secs() / 3600, 7 * 24);
        assert!(["", "7", "yesterday", "2026-13-01", "99999999999d"].iter().all(|text| moment(text).is_err()));
    }
}
