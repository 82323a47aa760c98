//! Objects in memory, to which a plan can be applied without an API server.
//!
//! Planner tests, `lint`, `render` and `doctor` all use it. It holds one namespace, and checks no preconditions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::plan::{Action, StatusWrite, Write};
use crate::time::Timestamp;
use crate::{Kind, Object, json};

#[derive(Default)]
pub struct Store {
    pub objects: BTreeMap<(Kind, String), (Value, Object)>,
    /// The `resourceVersion` of the latest write.
    pub version: u64,
}

pub enum Change {
    Stored(Object),
    Deleted(Object),
}

#[derive(Debug, thiserror::Error)]
#[error("the operator could not read its {0}: {1}")]
pub struct Undecodable(Kind, serde_json::Error);

impl Store {
    pub fn get(&self, kind: Kind, name: &str) -> Option<&(Value, Object)> {
        self.objects.get(&(kind, name.to_owned()))
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.values().map(|(_, object)| object).filter(move |object| object.kind == kind)
    }

    /// Stores an object, and fills in the metadata that the API server would give it.
    pub fn put(&mut self, kind: Kind, mut value: Value, now: Timestamp) -> Result<Object, Undecodable> {
        self.version += 1;
        let metadata = json::object_at(&mut value, &["metadata"]);
        metadata.insert("resourceVersion".into(), self.version.to_string().into());
        metadata.entry("uid").or_insert(format!("uid-{}", self.version).into());
        metadata.entry("generation").or_insert(1.into());
        metadata.entry("creationTimestamp").or_insert(json!(now));
        let object = Object::decode(kind, &value.to_string()).map_err(|error| Undecodable(kind, error))?;
        self.objects.insert((kind, object.meta.name.clone()), (value, object.clone()));
        Ok(object)
    }

    /// Applies the plan of one resource. As in the engine, the status is written only once no action is left.
    pub fn apply_plan(
        &mut self,
        (kind, name): (Kind, &str),
        actions: Vec<Action>,
        status: Option<StatusWrite>,
        now: Timestamp,
    ) -> Result<Vec<Change>, Undecodable> {
        let status = status.filter(|_| actions.is_empty()).map(|it| (kind, name.to_owned(), Write::Status(it.status)));
        let writes = actions.into_iter().map(|it| (it.kind, it.name, it.write)).chain(status);
        writes.filter_map(|(kind, name, write)| self.apply(kind, &name, write, now).transpose()).collect()
    }

    /// A deleted object goes at once. An update of an object that does not exist changes nothing.
    pub fn apply(
        &mut self,
        kind: Kind,
        name: &str,
        write: Write,
        now: Timestamp,
    ) -> Result<Option<Change>, Undecodable> {
        let stored = self.get(kind, name).map(|(value, _)| value);
        let next = match (write, stored.cloned()) {
            (Write::Create(object), _) => object,
            (_, None) => return Ok(None),
            (Write::Delete { .. }, _) => {
                return Ok(self.objects.remove(&(kind, name.to_owned())).map(|(_, object)| Change::Deleted(object)));
            }
            (Write::Replace(mut object), Some(old)) => {
                object["metadata"]["uid"] = old["metadata"]["uid"].clone();
                object
            }
            (Write::Patch(patch) | Write::Adopt(patch), Some(mut object)) => {
                json::merge(&mut object, patch);
                object
            }
            (Write::Status(status), Some(mut object)) => {
                object["status"] = status;
                object
            }
        };
        if stored == Some(&next) { Ok(None) } else { self.put(kind, next, now).map(|it| Some(Change::Stored(it))) }
    }
}
