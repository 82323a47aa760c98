//! Finds the work that waits inside Ray for something that will not come.
//!
//! One cheap question, the [load](Load), is asked all the time. Only while it shows work that waits is there a *look*,
//! which asks the dearer ones, each only if the answers so far leave a stall possible. A stall is reported once two
//! looks, half a minute apart, find the same thing. Whatever is unsure is no stall.

mod capacity;
mod fit;
mod installs;
mod look;
mod restarts;
#[cfg(test)]
mod tests;
mod waits;
mod words;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use rayward_api::Conditions;

pub use self::words::SUPERVISOR;
use crate::dashboard::{Dashboard, Unreached};
use crate::model::stall::Notes;
use crate::ray::{Endpoint, RayCall, RayReply, RayRequest};
use crate::ray_state::{Listed, Load, Placed, Whose};
use crate::{CauseKind, ClusterConfig, Pass, RayPod, STALLED, Stall, Timestamp, report};

/// With the two looks after it, a stall is named within a minute.
const POLL: Duration = Duration::from_secs(15);
/// While a stall may have ended.
const QUICK_POLL: Duration = Duration::from_secs(4);
/// The dashboard needs about 0.3 ms for a record, so this keeps a question to half a percent of one CPU.
const PAUSE_PER_ROW: Duration = Duration::from_millis(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub enum Scope {
    /// Only what no node can ever hold. Other waits may be for another user's work.
    Cluster,
    /// With each deployment that has yet to come up, as `application#deployment`.
    Service { deploying: Vec<String> },
    Job {
        whose: Whose,
        is_shared: bool,
        /// What the driver holds, which Ray lists under another job.
        entrypoint: Option<Placed>,
    },
}

pub struct Subject<'a> {
    pub cluster: ClusterConfig<'a>,
    pub head: RayPod<'a>,
    pub scope: Scope,
    /// The stall that the status tells of. It stands until Ray's answers say otherwise.
    pub known: Option<Stall>,
    /// A time at which to look again, whatever that costs.
    pub deadline: Option<Timestamp>,
}

#[derive(Default)]
pub struct Seen<'a> {
    pub stall: Option<Stall>,
    /// When this process last saw that the stall holds.
    pub confirmed: Option<Timestamp>,
    /// The fields of a runtime environment that is slow to install.
    pub installing: Option<String>,
    pub load: Option<&'a Load>,
}

/// Why there is no answer to go on with.
#[derive(Clone, Copy, PartialEq)]
enum Unanswered {
    /// It will cause a pass.
    Pending,
    /// The call failed, or its listing was cut.
    Unsure,
}

/// A head that has told its load, and so can be asked more.
struct Head<'a> {
    /// With the token that worked.
    endpoint: &'a Endpoint,
    load: Option<&'a Load>,
}

pub fn watch<'a>(pass: &mut Pass<'a>, subject: Subject) -> Seen<'a> {
    let whose = if let Scope::Job { whose, .. } = &subject.scope { Some(whose) } else { None };
    let topic = format!("{} {} {:x}", subject.head.meta().uid, subject.head.main.restarts, hash_of(whose));
    let mut notes = pass.notes(&topic).cloned().unwrap_or_else(|| Notes { began: pass.now(), ..Notes::default() });
    let every = if notes.waits.doubted_until.is_some() { QUICK_POLL } else { POLL };
    let head = reach(pass, subject.cluster, subject.head, every);
    let head = head.as_ref().map_err(|why| *why);
    let (restarting, waiting) =
        subject.known.iter().partition::<Vec<_>, _>(|known| known.cause.kind == CauseKind::ActorRestarting);
    let waits = waits::watch(pass, &subject, head, &mut notes.waits, !waiting.is_empty());
    let restarts = restarts::watch(pass, &subject, head.ok(), &mut notes, !restarting.is_empty());
    let installing = installs::watch(pass, &subject, head.ok(), &mut notes.installs);
    let stands = if restarting.is_empty() { !notes.waits.is_refuted } else { !restarts::has_had_time(pass, &notes) };
    pass.keep_notes(topic, notes);
    let (stall, confirmed) = match waits.or(restarts) {
        Some((cause, confirmed)) => {
            (Some(Stall { cause, since: subject.known.map_or(pass.now(), |known| known.since) }), Some(confirmed))
        }
        None => (subject.known.filter(|_| stands), None),
    };
    Seen { stall, confirmed, installing, load: head.ok().and_then(|head| head.load) }
}

/// For a cluster whose job or service watches it for stalls.
pub fn load<'a>(pass: &mut Pass<'a>, cluster: ClusterConfig, head: RayPod) -> Option<&'a Load> {
    reach(pass, cluster, head, POLL).ok()?.load
}

/// Sets or clears the condition, and tells events and metrics.
pub fn report(pass: &mut Pass, conditions: &mut Conditions, stall: Option<&Stall>) {
    let cause = stall.map(|stall| &stall.cause);
    cause.inspect(|cause| pass.note_stalled(&cause.reason));
    report::alert(pass, conditions, STALLED, cause);
    if let Some((condition, stall)) = conditions.0.iter_mut().find(|it| it.type_ == STALLED).zip(stall) {
        condition.last_transition_time = stall.since;
    }
}

fn reach<'a>(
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
    fn ask<'a>(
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

    fn topic(&self, name: &str) -> String {
        format!("{name} {}", self.endpoint.pod)
    }
}

/// The facts of a listing, whose cost is added to `rows`.
fn facts<'a, T>(listed: &'a Listed<T>, rows: &mut u32) -> Result<&'a T, Unanswered> {
    *rows = rows.saturating_add(listed.rows);
    listed.facts.as_ref().ok_or(Unanswered::Unsure)
}

/// How long a head is left alone after it has read so many records.
fn pause(least: Duration, rows: u32) -> Duration {
    PAUSE_PER_ROW.saturating_mul(rows).clamp(least, LONGEST_PAUSE)
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
