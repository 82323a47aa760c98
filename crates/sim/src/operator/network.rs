//! The way from the operator to the API server and to Ray, and back.

use rayward_core::history::HistoryCall;
use rayward_core::ray::{RayError, RayReply, RayRequest};
use rayward_engine::{ApiRequest, ApiResponse, Method, RequestId, Target};

use crate::actors::{archive, dashboard, policy};
use crate::api::Author;
use crate::clock::{self, Millis, SECOND};
use crate::coverage::Rare;
use crate::trace::note;
use crate::world::World;

const RAY_TIMEOUT: Millis = 2 * SECOND;

/// What becomes of a request on a bad connection.
#[derive(Clone, Copy, Debug)]
enum Mishap {
    Refused(u16),
    Dropped,
    Slow,
    LostReply,
    /// The caller gives up, and it lands afterwards.
    Late,
}

fn mishap(world: &mut World, percent: u8, refusals: [u16; 2]) -> Option<Mishap> {
    use Mishap::{Dropped, Late, LostReply, Refused, Slow};
    if percent == 0 || !world.chance(percent) {
        return None;
    }
    world.rng.choice([Refused(refusals[0]), Refused(refusals[1]), Dropped, Slow, LostReply, LostReply, Late])
}

pub(super) fn send_to_api(world: &mut World, id: RequestId, request: ApiRequest) {
    let life = world.operator.life;
    world.operator.last_request = world.now;
    let answer = move |world: &mut World, delay: Millis, response: ApiResponse| {
        world.after(delay, move |world| {
            if let Some(engine) = world.operator.engine_of(life) {
                engine.handle_response(id, response, clock::timestamp(world.now));
            }
        });
    };
    let (mut there, mut back) = (world.rng.u64(1..=15), world.rng.u64(1..=15));
    if request.target == Target::Events {
        note!(world, "event", "{}", describe_event(&request));
        return answer(world, there, Ok((201, String::new())));
    }
    let mishap = mishap(world, world.faults.api.percent(world.now), [429, 503]);
    let patience = world.rng.u64(50..=3 * SECOND);
    if let Some(mishap) = mishap {
        note!(world, "fault", "{mishap:?}: {} {}", request.method.http(), request.path_and_query());
        match mishap {
            Mishap::Slow => (there, back) = (patience, world.rng.u64(1..=2 * SECOND)),
            Mishap::Late => there = patience + world.rng.u64(1..=12 * SECOND),
            _ => {}
        }
        world.operator.disturb(world.now + there.max(patience) + back);
    }
    match mishap {
        Some(Mishap::Refused(code)) => return answer(world, there, Ok((code, "try again later".into()))),
        Some(Mishap::Dropped) => return answer(world, patience, Err("connection reset".into())),
        Some(Mishap::LostReply | Mishap::Late) => answer(world, there.min(patience) + back, Err("timed out".into())),
        Some(Mishap::Slow) | None => {}
    }
    world.after(there, move |world| {
        if life <= world.operator.lost_lives {
            return;
        }
        let response = land(world, request, life, mishap);
        if matches!(mishap, Some(Mishap::Slow) | None) {
            answer(world, back, Ok(response));
        }
    });
}

fn land(world: &mut World, request: ApiRequest, life: u32, mishap: Option<Mishap>) -> (u16, String) {
    let (method, before) = (request.method, world.api.version());
    let path = if world.trace.is_on() { request.path_and_query() } else { String::new() };
    if let Some((code, body)) = policy::refuse(world, &request) {
        note!(world, "policy", "{code} to {} {path}", method.http());
        return (code, body);
    }
    let (code, body) = world.api.serve(Author::Operator, request);
    if code >= 300 {
        note!(world, "api", "{code} to {} {path}: {body}", method.http());
    }
    let is_late = matches!(mishap, Some(Mishap::Late)) || world.operator.engine_of(life).is_none();
    if code == 201 && (is_late || super::watch::misses_restored_pod(world)) {
        let created = world.api.history().last().map(|change| change.object.uid);
        world.operator.latecomers.extend(created);
    }
    let situation = match (code, method, mishap) {
        (409, Method::Post, _) => Rare::NameTaken,
        (409, Method::Delete, _) => Rare::DeleteOfReusedName,
        (409, ..) => Rare::Conflict,
        (403, Method::Post, _) => Rare::QuotaRefusal,
        _ if world.api.version() == before => return (code, body),
        _ if world.operator.engine_of(life).is_none() => Rare::WriteLandsAfterCrash,
        (.., Some(Mishap::Late)) => Rare::WriteLandsLate,
        (.., Some(Mishap::LostReply)) => Rare::WriteLandsButFails,
        _ => return (code, body),
    };
    world.reach(situation);
    (code, body)
}

fn describe_event(request: &ApiRequest) -> String {
    let event = request.body.clone().unwrap_or_default();
    format!("{} {}: {}", event["regarding"]["name"], event["reason"], event["note"]).replace('"', "")
}

pub(super) fn send_to_ray(world: &mut World, id: RequestId, request: RayRequest) {
    let life = world.operator.life;
    let mishap = mishap(world, world.faults.ray.percent(world.now), [500, 503]);
    let delay = match mishap {
        Some(Mishap::Slow) => world.rng.u64(1..RAY_TIMEOUT),
        Some(Mishap::Late) => RAY_TIMEOUT + world.rng.u64(1..=3 * SECOND),
        _ => world.rng.u64(1..=10),
    };
    let failure = match mishap {
        Some(Mishap::Refused(status)) => Some((delay, RayError::Refused { status, message: "try again".into() })),
        Some(Mishap::Dropped | Mishap::LostReply | Mishap::Late) => Some((RAY_TIMEOUT, dashboard::timed_out())),
        Some(Mishap::Slow) | None => None,
    };
    let is_answered = failure.is_some();
    if let Some((delay, error)) = failure {
        answer_from_ray(world, delay, (life, id), request.clone(), Err(error));
    }
    if matches!(mishap, Some(Mishap::Refused(_) | Mishap::Dropped)) {
        return;
    }
    world.after(delay, move |world| {
        let reply = dashboard::serve(world, &request);
        if !is_answered {
            let delay = if reply == Err(dashboard::timed_out()) { RAY_TIMEOUT } else { world.rng.u64(1..=10) };
            answer_from_ray(world, delay, (life, id), request, reply);
        }
    });
}

/// The archive is part of the operator's process, and dies with it.
pub(super) fn send_to_archive(world: &mut World, id: RequestId, call: HistoryCall) {
    let life = world.operator.life;
    world.within(1..=300, move |world| {
        if world.operator.engine_of(life).is_some() {
            let (reply, now) = (archive::answer(world, &call), clock::timestamp(world.now));
            world
                .operator
                .engine_of(life)
                .into_iter()
                .for_each(|engine| engine.handle_history_reply(id, reply.clone(), now));
        }
    });
}

fn answer_from_ray(
    world: &mut World,
    delay: Millis,
    (life, id): (u32, RequestId),
    request: RayRequest,
    reply: Result<RayReply, RayError>,
) {
    world.after(delay, move |world| {
        if world.operator.engine_of(life).is_some() {
            dashboard::witness(world, &request, &reply);
        }
        if let Some(engine) = world.operator.engine_of(life) {
            engine.handle_ray_reply(id, reply, clock::timestamp(world.now));
        }
    });
}
