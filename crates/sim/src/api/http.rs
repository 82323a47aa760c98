//! Answers the engine's requests with status codes and bodies.

use std::rc::Rc;

use rayward_core::Kind;
use rayward_engine::{ApiRequest, Method, Target};
use serde_json::{Value, json};

use super::{Author, Deletion, Install, Part, Refusal, Server, Stored, Uid};
use crate::clock;
use crate::json::Json;

type Reply = Result<(u16, String), Refusal>;

impl Server {
    pub fn serve(&mut self, author: Author, request: ApiRequest) -> (u16, String) {
        let (method, body) = (request.method, request.body.unwrap_or_default());
        let reply = match request.target {
            Target::Events => Ok((201, String::new())),
            Target::Leases => Ok((200, String::new())),
            Target::EventsAbout { uid, warnings } => self.serve_events(&uid, warnings),
            Target::Object { kind, .. } if method == Method::Post => {
                self.create(author, kind, body).map(|object| (201, object.wire().to_owned()))
            }
            Target::Object { kind, name } => self.serve_object(author, method, (kind, &name, Part::Main), body),
            Target::Status { kind, name } => self.serve_object(author, method, (kind, &name, Part::Status), body),
        };
        reply.unwrap_or_else(|Refusal { code, message }| {
            (code, json!({"kind": "Status", "status": "Failure", "code": code, "message": message}).to_string())
        })
    }

    fn serve_object(&mut self, author: Author, method: Method, target: (Kind, &str, Part), body: Value) -> Reply {
        let (kind, name, part) = target;
        let current = self.get(kind, name).cloned().ok_or_else(|| Refusal::not_found(kind, name))?;
        let object = match method {
            Method::Get | Method::Post => current,
            Method::Delete => return self.serve_delete(author, current, &body),
            Method::Put | Method::MergePatch | Method::JsonPatch => {
                self.update(author, current.uid, part, |object| apply(method, body, object))?
            }
        };
        Ok((200, object.wire().to_owned()))
    }

    fn serve_delete(&mut self, author: Author, current: Rc<Stored>, options: &Value) -> Reply {
        if options["preconditions"].get("uid").is_some_and(|uid| *uid != current.metadata()["uid"]) {
            return Err(Refusal::conflict(&current, "the UID in the precondition does not match the UID in record"));
        }
        let how = match (options["propagationPolicy"].text(), options["gracePeriodSeconds"].as_u64()) {
            ("Foreground", _) => Deletion::Foreground,
            (_, Some(0)) => Deletion::Forced,
            _ => Deletion::Background,
        };
        let last = self.delete(author, current.uid, how).unwrap_or(current);
        let always_returned = [Kind::Pod, Kind::Service, Kind::ServiceAccount, Kind::PersistentVolumeClaim];
        if self.find(last.uid).is_some() || always_returned.contains(&last.kind) {
            return Ok((200, last.wire().to_owned()));
        }
        Ok((200, json!({"kind": "Status", "metadata": {}, "status": "Success"}).to_string()))
    }

    fn serve_events(&self, uid: &str, warnings: bool) -> Reply {
        if self.install == Install::KubeRay {
            return Err(Refusal::new(403, "events is forbidden: cannot list resource \"events\"".into()));
        }
        let warning = Uid::parse(uid).and_then(|uid| self.warnings.get(&uid)).filter(|_| warnings);
        let events = warning.map(
            |(reason, message)| json!({"reason": reason, "message": message, "lastTimestamp": clock::format(self.now)}),
        );
        Ok((200, json!({"items": events.as_slice()}).to_string()))
    }
}

fn apply(method: Method, body: Value, object: &mut Value) -> Result<(), String> {
    match method {
        Method::MergePatch => json_patch::merge(object, &body),
        Method::JsonPatch => {
            let patch: json_patch::Patch = serde_json::from_value(body).map_err(|error| error.to_string())?;
            // Without an undo log: a failed update is thrown away whole.
            json_patch::patch_unsafe(object, &patch).map_err(|error| error.to_string())?;
        }
        _ => *object = body,
    }
    Ok(())
}
