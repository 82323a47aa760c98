//! How a head is asked, and how often.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use crate::dashboard::{Dashboard, Unreached};
use crate::ray::{Endpoint, RayCall, RayReply, RayRequest};
use crate::ray_state::{Listed, Load};
use crate::{ClusterConfig, Pass, RayPod};

/// With the two looks after it, a stall is named within a minute.
pub const POLL: Duration = Duration::from_secs(15);
/// While a stall may have ended.
pub const QUICK_POLL: Duration = Duration::from_secs(4);
/// The dashboard needs about 0.3 ms for a record, so this keeps a question to half a percent of one CPU.
const PAUSE_PER_ROW: Duration = Duration::from_millis(60);
/// This keeps a question that was timed to a quarter of a percent.
const REST_PER_WORK: u32 = 400;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// Why there is no answer to go on with.
#[derive(Clone, Copy, PartialEq)]
pub enum Unanswered {
    /// It will cause a pass.
    Pending,
    /// The call failed, or its listing was cut.
    Unsure,
}

/// A head that has told its load, and so can be asked more.
pub struct Head<'a> {
    /// With the token that worked.
    pub endpoint: &'a Endpoint,
    pub load: Option<&'a Load>,
}

pub fn reach<'a>(
    pass: &mut Pass<'a>,
    cluster: ClusterConfig,
    head: RayPod,
    every: Duration,
) -> Result<Head<'a>, Unanswered> {
    if !pass.config.watch_stalls {
        return Err(Unanswered::Pending);
    }
    let topic = format!("load {}", cluster.meta.name);
    // A token that Ray rejects loses this feature. It must not keep a settled resource busy.
    let reply = pass.without_polling(|pass| match Dashboard::of(pass, cluster, Some(head)) {
        Ok(dashboard) => dashboard.ask(pass, &topic, RayCall::Load, (), Some(every)).ok_or(Unanswered::Pending),
        Err(Unreached::Pending) => Err(Unanswered::Pending),
        Err(Unreached::Because(_)) => Err(Unanswered::Unsure),
    })?;
    match (reply, pass.last_exchange(&topic)) {
        (Ok(RayReply::Load(load)), Some((request, _))) => Ok(Head { endpoint: &request.endpoint, load: load.as_ref() }),
        _ => Err(Unanswered::Unsure),
    }
}

impl Head<'_> {
    pub fn ask<'a>(
        &self,
        pass: &mut Pass<'a>,
        (topic, call): (&str, RayCall),
        newer_than: u32,
        every: Option<Duration>,
    ) -> Result<&'a RayReply, Unanswered> {
        let (topic, request) = (self.topic(topic), RayRequest { endpoint: self.endpoint.clone(), call });
        pass.ask_ray(&topic, request, newer_than, every)
            .ok_or(Unanswered::Pending)?
            .as_ref()
            .or(Err(Unanswered::Unsure))
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{name} {}", self.endpoint.pod)
    }
}

/// The facts of a listing, whose cost is added to `rows`.
pub fn facts<'a, T>(listed: &'a Listed<T>, rows: &mut u32) -> Result<&'a T, Unanswered> {
    *rows = rows.saturating_add(listed.rows);
    listed.facts.as_ref().ok_or(Unanswered::Unsure)
}

/// How long a head is left alone after it has read so many records.
pub fn pause(least: Duration, rows: u32) -> Duration {
    PAUSE_PER_ROW.saturating_mul(rows).clamp(least, LONGEST_PAUSE)
}

/// How long a question is not repeated after a head has worked so long on it.
pub fn rest(work: Duration) -> Duration {
    work.saturating_mul(REST_PER_WORK).min(LONGEST_PAUSE)
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
