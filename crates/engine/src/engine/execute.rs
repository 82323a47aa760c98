//! Sends writes, and finds out what became of them.
//!
//! A write whose fate is unclear is followed by a read of its object. Its resource is not planned until that read
//! has succeeded, so no pass acts in ignorance of our own writes.

use std::time::Duration;

use rayward_core::addons::auth::TOKEN_PLACEHOLDER;
use rayward_core::pass::{Action, Answer, Event, OWNER, STATUS, StatusWrite, Verb, Write};
use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Object, hash, json};
use serde_json::{Value, json};

use super::Engine;
use super::task::{Purpose, Requester, Task, Writing};
use crate::events::Events;
use crate::io::{self, ApiRequest, ApiResponse, Method, RequestId, Target};
use crate::lookup;
use crate::refusals::{Failure, Subject};
use crate::subscriptions::topic;

const FIRST_REREAD_DELAY: Duration = Duration::from_millis(250);
const LONGEST_REREAD_DELAY: Duration = Duration::from_secs(4);
/// Marks the refusals of a quota and of RBAC. These quote nothing of the user's, so they are safe to log.
const IMPERSONAL: [&str; 2] = ["exceeded quota", RBAC];
const RBAC: &str = "in API group";

impl Engine {
    pub(super) fn start_action(&mut self, requester: &Requester, action: Action) {
        self.start_write(Writing::new(requester, &action, &self.index), action.write);
    }

    pub(super) fn start_status_write(&mut self, requester: &Requester, status: StatusWrite) {
        let StatusWrite { status, summary: why, events, .. } = status;
        let hash = hash::of_json(&status);
        let mut action = Action::new(requester.key.kind(), requester.key.name(), Write::Status(status), "");
        let writing = Writing::new(requester, action.subject(STATUS), &self.index);
        self.start_write(Writing { why, events, status: Some(hash), ..writing }, action.write);
    }

    fn start_write(&mut self, writing: Writing, write: Write) {
        let Some(state) = self.state_of(&writing.requester) else { return };
        state.outstanding += 1;
        let (kind, mut request) = (writing.subject.kind, writing.read());
        let (method, body) = match write {
            Write::Create(mut object) => {
                let token = object.pointer_mut("/stringData/auth_token");
                if let Some(token) = token.filter(|token| kind == Kind::Secret && **token == TOKEN_PLACEHOLDER) {
                    *token = (self.settings.new_token)().into();
                }
                (Method::Post, object)
            }
            Write::Replace(object) => (Method::Put, object),
            Write::Patch(patch) => (Method::MergePatch, patch),
            Write::Status(status) => {
                request.target = Target::Status { kind, name: writing.name.clone() };
                (Method::JsonPatch, status_patch(status, writing.version.unwrap_or_default()))
            }
            Write::Delete { uid } => {
                (Method::Delete, json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"}))
            }
            Write::Adopt(patch) => {
                return self
                    .outbox
                    .push_back(Task { request, purpose: Purpose::Adopt { write: writing.into(), patch } });
            }
        };
        let request = ApiRequest { method, body: Some(body), ..request };
        self.outbox.push_back(Task { request, purpose: Purpose::Write(writing.into()) });
    }

    /// Takes the read that an adoption begins with. KubeRay's role may update most kinds, and patch few.
    fn adopt(&mut self, write: Box<Writing>, mut patch: Value, response: &ApiResponse, now: Timestamp) {
        let Ok((200, body)) = response else { return self.handle_write(write, response, now) };
        let mut object: Value = serde_json::from_str(body).unwrap_or_default();
        let owners = json::items(&object, "/metadata/ownerReferences");
        let is_taken = |owner: &Value| owner["controller"] == true || owner["uid"] == write.requester.uid;
        if object["metadata"]["uid"] != patch["metadata"]["uid"] || owners.iter().any(is_taken) {
            return self.handle_reread(write, "it is no orphan any more".into(), 0, response, now);
        }
        json::array_at(&mut patch, &["metadata", "ownerReferences"]).extend_from_slice(owners);
        json::merge(&mut object, patch);
        let request = ApiRequest { method: Method::Put, body: Some(object), ..write.read() };
        self.outbox.push_back(Task { request, purpose: Purpose::Write(write) });
    }

    pub fn handle_response(&mut self, id: RequestId, response: ApiResponse, now: Timestamp) {
        match self.api_in_flight.remove(&id) {
            Some(Purpose::Write(write)) => self.handle_write(write, &response, now),
            Some(Purpose::Adopt { write, patch }) => self.adopt(write, patch, &response, now),
            Some(Purpose::Reread { write, failure, tries }) => {
                self.handle_reread(write, failure, tries, &response, now)
            }
            Some(Purpose::Lookup { requester, topic, lookup }) => {
                self.record_answer(&requester, &topic, Answer::Kubernetes(lookup::read(&lookup, &response)), now);
            }
            Some(Purpose::Leases) => self.handle_leases(&response, now),
            Some(Purpose::Event) => self.events.finish_one(),
            None => {}
        }
    }

    fn handle_write(&mut self, write: Box<Writing>, response: &ApiResponse, now: Timestamp) {
        let failure = match (write.subject.verb, response) {
            (_, Ok((200..300, body))) => return self.succeed(*write, body, now),
            (Verb::Delete, Ok((404 | 409, _))) => {
                self.note_gone(&write, now);
                return self.finish(&write.requester, now);
            }
            _ if is_by_admission(response) => Failure::Refused,
            (Verb::Update, Ok((404, _))) | (_, Ok((408 | 409 | 500.., _)) | Err(_)) => {
                if let Some(state) = self.state_of(&write.requester).filter(|_| !matches!(response, Ok((409, _)))) {
                    if write.subject.verb == Verb::Create {
                        state.names.doubt(&write.name, now);
                    } else if write.status.is_some() {
                        state.doubt_status(now);
                    }
                }
                return self.reread(write, io::error_message(response), 0, now);
            }
            // Do not retry soon: roles seldom change, and the resource works without the adoption.
            (_, Ok((403, body))) if write.noun == Some(OWNER) && body.contains(RBAC) => Failure::Invalid,
            (_, Ok((401 | 429, _))) => Failure::Passing,
            (_, Ok((413 | 422, _))) => Failure::Invalid,
            _ => Failure::Refused,
        };
        self.fail(&write, failure, &io::error_message(response), now);
    }

    fn reread(&mut self, write: Box<Writing>, failure: String, tries: u32, now: Timestamp) {
        let due = time::after(now, time::doubling(FIRST_REREAD_DELAY, LONGEST_REREAD_DELAY, tries));
        self.send_at(due, write.read(), Purpose::Reread { write, failure, tries });
    }

    fn handle_reread(
        &mut self,
        write: Box<Writing>,
        failure: String,
        tries: u32,
        response: &ApiResponse,
        now: Timestamp,
    ) {
        match response {
            Ok((200, body)) => {
                let Ok(object) = Object::decode(write.subject.kind, body) else {
                    return self.fail(&write, Failure::Passing, &failure, now);
                };
                let is_ours = object.meta.owner.as_ref().is_some_and(|owner| owner.uid == write.requester.uid);
                if write.subject.verb == Verb::Create
                    && let Some(state) = self.state_of(&write.requester)
                {
                    // Whether our create succeeded or somebody else has the name, it must not be used again.
                    state.names.confirm(&write.name);
                }
                if write.uid.as_ref().is_some_and(|uid| *uid != object.meta.uid) {
                    self.note_gone(&write, now);
                }
                // A stranger's object may lack the label that the watch selects, and would never be updated.
                if is_ours || object.kind.selector().is_none() || write.uid.as_ref() == Some(&object.meta.uid) {
                    self.learn(object, now);
                }
            }
            Ok((404, _)) => self.note_gone(&write, now),
            Ok((400 | 403 | 405, _)) => {}
            _ => return self.reread(write, failure, tries.saturating_add(1), now),
        }
        // If the write did succeed, the planner will not return it again, and this failure is then forgotten.
        self.fail(&write, Failure::Passing, &failure, now);
        // The reads have already backed off and the server answers again, so retry at once.
        if let Some(state) = self.state_of(&write.requester).filter(|_| tries > 0) {
            state.refusals.retry_now();
        }
    }

    fn succeed(&mut self, write: Writing, body: &str, now: Timestamp) {
        let Subject { verb, kind, .. } = write.subject;
        // A deletion that is complete at once returns a `Status`, which has no name.
        let stored = Object::decode(kind, body).ok().filter(|object| object.meta.name == write.name);
        let stored_version = stored.as_ref().map(|object| object.meta.version);
        let is_unstored = verb == Verb::Update && write.status.is_none() && stored_version == write.version;
        match stored {
            // Removing the last finalizer deletes the resource, and the reply keeps its old version.
            Some(object)
                if kind.is_resource() && object.meta.deleted.is_some() && object.meta.finalizers.is_empty() =>
            {
                self.learn_released(object, now);
            }
            // Treat it as a failure, or the same write would be planned again at once, for ever.
            Some(_) if is_unstored => {
                return self.fail(&write, Failure::Invalid, "the API server did not store the change", now);
            }
            Some(object) => self.learn(object, now),
            None => {}
        }
        if verb == Verb::Delete {
            self.note_gone(&write, now);
        }
        let Writing { requester, subject, name, noun, why, events, status, version, .. } = write;
        match (&why, status) {
            (Some(summary), Some(_)) => tracing::info!(resource = %requester.key, "{summary}"),
            (Some(why), None) => tracing::info!(resource = %requester.key, "{verb:?}d {kind} {name}: {why}"),
            (None, _) => {}
        }
        if (kind, name.as_str()) == (requester.key.kind(), requester.key.name()) {
            self.count(|metrics| metrics.stored(&requester.key, status.is_some(), now));
        }
        for event in events {
            self.events.push(&requester.key, &requester.uid, event, now);
        }
        if let Some(state) = self.state_of(&requester) {
            state.refusals.succeed(&subject, state.passes);
            if status.is_some() {
                state.futile_status = status.zip(version).filter(|_| stored_version == version);
            }
            if verb == Verb::Create {
                state.names.confirm(&name);
            }
            if let Some((noun, why)) = noun.zip(why) {
                state.note_done(verb, kind, noun, name, why);
            }
        }
        self.finish(&requester, now);
    }

    fn fail(&mut self, write: &Writing, failure: Failure, message: &str, now: Timestamp) {
        let Writing { requester, subject, name, .. } = write;
        self.count(|metrics| metrics.write_failed(&requester.key));
        if let Some(state) = self.state_of(requester)
            && state.refusals.fail(subject, failure, message, state.passes, now)
        {
            // Validation and policy messages may quote secrets. Keep them out of logs and events if a status can hold
            // them.
            let is_harmless = failure == Failure::Passing || IMPERSONAL.iter().any(|sign| message.contains(sign));
            let has_no_status = subject.name == STATUS || requester.key.kind() == Kind::RayCronJob;
            let words = match failure {
                _ if is_harmless || has_no_status => message,
                Failure::Invalid => "it is invalid; the status says why",
                _ => "it was refused; the status says why",
            };
            let note = format!("cannot {} {} {name}: {words}", subject.verb.as_str(), subject.kind);
            tracing::warn!(resource = %requester.key, "{note}");
            if let Some(noun) = write.noun.or((failure == Failure::Refused).then(|| subject.kind.name())) {
                let event = Event::warning(format!("FailedTo{:?}{noun}", subject.verb), note);
                self.events.push(&requester.key, &requester.uid, event, now);
            }
        }
        self.finish(requester, now);
    }

    fn note_gone(&mut self, write: &Writing, now: Timestamp) {
        if let Some(uid) = &write.uid {
            let object = (write.requester.key.namespace(), write.subject.kind, write.name.as_str());
            let change = self.index.mark_deleted(object, uid, now);
            self.announce(change, now);
        }
    }

    /// After the last write of a pass comes the next pass.
    fn finish(&mut self, requester: &Requester, now: Timestamp) {
        let Some(state) = self.state_of(requester) else { return };
        state.outstanding = state.outstanding.saturating_sub(1);
        if state.outstanding > 0 {
            return;
        }
        state.names.advance(now);
        for done in std::mem::take(&mut state.done) {
            let push = if done.verb == Verb::Create { Events::push_creation } else { Events::push };
            push(&mut self.events, &requester.key, &requester.uid, done.into_event(), now);
        }
        let key = &requester.key;
        self.count(|metrics| metrics.finished(key, now));
        self.enqueue(key.clone());
        self.wake_readers(topic(key.namespace(), key.kind(), None, key.name()));
    }
}

fn status_patch(status: Value, version: u64) -> Value {
    let mut patch = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": version.to_string()},
        {"op": "add", "path": "/status"},
    ]);
    patch[1]["value"] = status;
    patch
}

/// A policy or a webhook may refuse with any code. Nothing was written, and the same write may succeed later.
fn is_by_admission(response: &ApiResponse) -> bool {
    let words = io::error_message(response);
    ["admission webhook", "failed calling webhook", "ValidatingAdmissionPolicy"].iter().any(|sign| words.contains(sign))
}
