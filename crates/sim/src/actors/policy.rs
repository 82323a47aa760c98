//! An admission policy, or a dead webhook, that refuses the operator one verb on one kind.

use rayward_core::Kind;
use rayward_engine::{ApiRequest, Method, Target};
use serde_json::json;

use crate::clock::Millis;
use crate::coverage::Rare;
use crate::world::World;

/// Both kinds of refusal hold these words.
pub const REFUSAL: &str = "guard.example.com";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Create,
    /// Also a patch.
    Update,
    UpdateStatus,
    Delete,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub refuses: (Access, Kind),
    pub is_dead_webhook: bool,
}

/// The latest policy, and when it ends or has ended.
#[derive(Default)]
pub struct Admission(pub Option<(Policy, Millis)>);

impl Admission {
    /// Until when any of those writes is or was refused. Zero if none ever was.
    pub fn refuses_until(&self, writes: &[(Access, Kind)]) -> Millis {
        self.0.filter(|(policy, _)| writes.contains(&policy.refuses)).map_or(0, |(_, until)| until)
    }

    pub fn in_force(&self, now: Millis) -> Option<Policy> {
        self.0.filter(|(_, until)| now < *until).map(|(policy, _)| policy)
    }
}

/// The reply, if the request is refused.
pub fn refuse(world: &mut World, request: &ApiRequest) -> Option<(u16, String)> {
    let policy = world.admission.in_force(world.now)?;
    let (access, kind, name) = match (&request.target, request.method) {
        (_, Method::Get) => return None,
        (Target::Status { kind, name }, _) => (Access::UpdateStatus, kind, name),
        (Target::Object { kind, name }, Method::Post) => (Access::Create, kind, name),
        (Target::Object { kind, name }, Method::Delete) => (Access::Delete, kind, name),
        (Target::Object { kind, name }, _) => (Access::Update, kind, name),
        _ => return None,
    };
    // The server looks the object up before it asks anybody.
    let is_missing = access != Access::Create && world.api.get(*kind, name).is_none();
    if policy.refuses != (access, crate::api::stored_as(*kind)) || is_missing {
        return None;
    }
    world.reach(match access {
        Access::Create => Rare::CreateRefused,
        Access::Update => Rare::UpdateRefused,
        Access::UpdateStatus => Rare::StatusRefused,
        Access::Delete => Rare::DeleteRefused,
    });
    let (code, message) = if policy.is_dead_webhook {
        world.reach(Rare::WebhookIsDead);
        (500, format!("Internal error occurred: failed calling webhook \"{REFUSAL}\": connection refused"))
    } else {
        (403, format!("admission webhook \"{REFUSAL}\" denied the request: a change freeze is on"))
    };
    Some((code, json!({"kind": "Status", "status": "Failure", "code": code, "message": message}).to_string()))
}
