//! An actor of a job that keeps dying. It leaves no demand behind, so it has a question of its own.

use std::time::Duration;

use super::head::{Head, Unanswered, pause};
use super::{Scope, Subject, words};
use crate::model::stall::{Notes, Streak, WorkerExit};
use crate::ray::{RayCall, RayReply};
use crate::ray_state::{Listed, Restarted, Whose};
use crate::{Cause, Pass, Timestamp, time};

const TOPIC: &str = "restarts";
const POLL: Duration = Duration::from_secs(20);
/// While an actor has restarted lately.
const QUICK_POLL: Duration = Duration::from_secs(8);
const FEWEST_RESTARTS: u32 = 3;
/// A longer life ends a streak. Actors on spot nodes restart now and then, and get work done.
const LONGEST_LIFE: Duration = Duration::from_secs(120);
/// An actor has recovered after two of its usual lives, and no sooner than this.
const SHORTEST_RECOVERY: Duration = Duration::from_secs(30);
/// How long a stall from before a restart of the operator stands without another death.
const RECHECK: Duration = Duration::from_secs(50);
/// The head reads every worker that it ever had for that question, and such an actor makes many.
const EXIT_POLL: Duration = Duration::from_secs(600);

/// Returns the cause of a stall, and when it was last seen. `is_known` says that the status tells of one.
pub fn watch(
    pass: &mut Pass,
    subject: &Subject,
    head: Option<&Head>,
    notes: &mut Notes,
    is_known: bool,
) -> Option<(Cause, Timestamp)> {
    let Scope::Job { whose: Whose::Driver(driver), .. } = &subject.scope else { return None };
    if let Some(head) = head {
        count(pass, head, driver, notes, is_known);
    }
    let mut looping = notes.streaks.iter().filter(|(_, streak)| is_looping(pass, streak));
    // The same actor as before, so that the message stays.
    let (first, named) = (looping.next()?, notes.worker_exit.as_ref().map(|exit| &exit.actor));
    let (actor, streak) = [first].into_iter().chain(looping).find(|(id, _)| Some(*id) == named).unwrap_or(first);
    let exit = notes.worker_exit.take().filter(|exit| exit.actor == *actor);
    let fresh = WorkerExit { actor: actor.clone(), pid: streak.dead_pid, asked: pass.now(), words: None };
    let exit = notes.worker_exit.insert(match exit {
        Some(exit) if pass.elapsed(exit.asked, EXIT_POLL) => WorkerExit { words: exit.words, ..fresh },
        exit => exit.unwrap_or(fresh),
    });
    let call = ("worker exit", RayCall::WorkerExit { pid: exit.pid });
    match head.map_or(Err(Unanswered::Pending), |head| head.ask(pass, call, 0, None)) {
        Ok(RayReply::Text(words)) if !words.is_empty() => exit.words = Some(words.clone()),
        Err(Unanswered::Pending) => {}
        _ => _ = exit.words.get_or_insert_default(),
    }
    Some((words::restarting(&streak.class, exit.words.as_ref()?), streak.last_rise))
}

/// Whether the actor of a known stall from before these notes would have died again by now.
pub fn has_had_time(pass: &mut Pass, notes: &Notes) -> bool {
    pass.elapsed(notes.began, RECHECK)
}

fn count(pass: &mut Pass, head: &Head, driver: &str, notes: &mut Notes, is_known: bool) {
    let rows = match pass.last_exchange(&head.topic(TOPIC)) {
        Some((_, Ok(RayReply::Restarted(listed)))) => listed.rows,
        _ => 0,
    };
    let is_lively = notes.streaks.values().any(|streak| !pass.elapsed(streak.last_rise, LONGEST_LIFE));
    let every = pause(if is_lively { QUICK_POLL } else { POLL }, rows);
    let reply = head.ask(pass, (TOPIC, RayCall::Restarted { driver: driver.to_owned() }), 0, Some(every));
    let Ok(RayReply::Restarted(Listed { facts: Some(actors), .. })) = reply else { return };
    let now = pass.now();
    // An actor that changes its state between two listings is in neither.
    notes.streaks.retain(|id, streak| {
        actors.iter().any(|actor| actor.id == *id) || time::between(streak.last_rise, now) < LONGEST_LIFE
    });
    for actor in actors {
        // For a known stall, the earlier deaths were seen before a restart of the operator.
        let first = || begin(actor, now, is_known.into());
        let streak = notes.streaks.entry(actor.id.clone()).or_insert_with(first);
        if actor.restarts > streak.restarts {
            *streak = match time::between(streak.last_rise, now) {
                gap if gap > LONGEST_LIFE => begin(actor, now, 0),
                _ => Streak {
                    restarts: actor.restarts,
                    rises: streak.rises.saturating_add(1),
                    last_rise: now,
                    dead_pid: if actor.is_restarting { actor.pid } else { streak.pid },
                    ..streak.clone()
                },
            };
        }
        streak.pid = actor.pid;
    }
}

fn begin(actor: &Restarted, now: Timestamp, rises: u32) -> Streak {
    let Restarted { class, restarts, pid, .. } = actor.clone();
    Streak { class, restarts, rises, first_seen: now, last_rise: now, pid, dead_pid: 0 }
}

fn is_looping(pass: &mut Pass, streak: &Streak) -> bool {
    let life = time::between(streak.first_seen, streak.last_rise) / streak.rises.max(1);
    streak.restarts >= FEWEST_RESTARTS
        && streak.rises >= 2
        && !pass.elapsed(streak.last_rise, (2 * life).max(SHORTEST_RECOVERY))
}
