//! The small records that are cached in place of whole Kubernetes objects.

mod batch;
mod meta;
mod node;
mod orphan;
mod pod;
mod pod_wire;
mod status_record;

use std::collections::BTreeMap;

use rayward_api::FieldError;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::batch::BatchJob;
pub use self::meta::{Meta, Orphan, Owner};
pub use self::pod::{Container, Exit, Phase, Pod, Protection};
use crate::Kind;

/// One observed object.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub meta: Meta,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Pod(Box<Pod>),
    Job(BatchJob),
    Node {
        is_cordoned: bool,
    },
    /// Top-level fields as JSON text. Text is a tenth the size of a parsed tree, and a field that cannot be decoded
    /// then troubles only the pass that reads it.
    Fields(Vec<(Box<str>, Box<str>)>),
}

impl Object {
    /// Reduces an object's JSON, as the API server sent it, to its record.
    pub fn decode(kind: Kind, json: &str) -> Result<Self, serde_json::Error> {
        let (meta, body) = match kind {
            Kind::Pod | Kind::SubmitterPod => {
                pod_wire::decode(kind, json).map(|(meta, pod)| (meta, Body::Pod(pod.into())))?
            }
            Kind::Job => batch::decode(json).map(|(meta, job)| (meta, Body::Job(job)))?,
            Kind::Node => node::decode(json).map(|(meta, is_cordoned)| (meta, Body::Node { is_cordoned }))?,
            _ => decode_fields(kind, json)?,
        };
        Ok(Self { kind, meta, body })
    }

    /// Whether this object is worth caching. Memory must not grow with other people's objects.
    pub fn is_rays(&self) -> bool {
        if let Body::Node { is_cordoned } = self.body {
            return is_cordoned;
        }
        self.kind.is_resource()
            || self.kind.selector().is_some()
            || self.meta.owner.as_ref().is_some_and(|owner| owner.kind.is_some_and(Kind::is_resource))
            || self.meta.orphan.is_some()
            || self.meta.labels.keys().any(|key| key.starts_with("ray.io/"))
    }

    /// Carries over what only an earlier state of the same object shows.
    pub fn inherit(&mut self, earlier: &Object) {
        // Our own deletion is noted before the watch shows it, and an older event must not undo that.
        self.meta.deleted = self.meta.deleted.or(earlier.meta.deleted);
        if let (Body::Pod(pod), Some(earlier)) = (&mut self.body, earlier.pod()) {
            pod.died |= earlier.died;
        }
    }

    /// The object under which this one is indexed: a Ray pod's cluster by label, as Ray's Services find it, and
    /// otherwise the controller, or the resource that an orphan was made for.
    pub fn parent(&self) -> Option<(Kind, &str)> {
        match &self.body {
            Body::Pod(pod) if self.kind == Kind::Pod => Some((Kind::RayCluster, &pod.cluster)),
            _ if let Some(orphan) = &self.meta.orphan => orphan.parent.as_ref().map(|(kind, name)| (*kind, &**name)),
            _ => self.meta.owner.as_ref().and_then(|owner| Some((owner.kind?, &*owner.name))),
        }
    }

    pub fn pod(&self) -> Option<&Pod> {
        match &self.body {
            Body::Pod(pod) => Some(pod),
            _ => None,
        }
    }

    pub fn batch_job(&self) -> Option<&BatchJob> {
        match &self.body {
            Body::Job(job) => Some(job),
            _ => None,
        }
    }

    /// Whether its status says that it describes the present spec.
    pub fn is_observed(&self) -> bool {
        self.status()["observedGeneration"] == self.meta.generation
    }

    /// A status as it is stored, with `record` in it.
    pub fn status_with(&self, mut status: Value, record: Option<&str>) -> Value {
        status_record::insert(self.kind, &self.meta, &mut status, record.unwrap_or_default());
        status
    }

    /// Whether another controller, such as MultiKueue, runs this resource. It is read apart from the rest of the spec,
    /// which may be undecodable.
    pub fn is_managed_elsewhere(&self) -> bool {
        #[derive(serde::Deserialize)]
        struct Spec {
            #[serde(default, rename = "managedBy")]
            managed_by: String,
        }
        let spec = self.field::<Spec>("spec");
        spec.is_ok_and(|spec| !spec.managed_by.is_empty() && spec.managed_by != crate::keys::MANAGED_BY_VALUE)
    }

    /// Takes a status as it is stored.
    pub fn set_status(&mut self, status: &Value) {
        let mut status = status.to_string().into();
        self.meta.record = status_record::extract(self.kind, &mut status);
        if let Body::Fields(fields) = &mut self.body {
            fields.retain(|(name, _)| &**name != "status");
            fields.push(("status".into(), status));
        }
    }

    /// The JSON text of a top-level field such as `spec`.
    pub fn raw(&self, field: &str) -> Option<&str> {
        let Body::Fields(fields) = &self.body else { return None };
        fields.iter().find(|(name, _)| &**name == field).map(|(_, json)| &**json)
    }

    /// Its `spec` as JSON.
    pub fn spec(&self) -> Value {
        self.field("spec").unwrap_or_default()
    }

    /// Its `status` as JSON.
    pub fn status(&self) -> Value {
        self.field("status").unwrap_or_default()
    }

    /// Decodes a top-level field. An absent one reads as `{}`.
    pub fn field<T: DeserializeOwned>(&self, field: &str) -> Result<T, FieldError> {
        rayward_api::decode(self.raw(field).unwrap_or("{}"), field)
    }
}

fn decode_fields(kind: Kind, json: &str) -> Result<(Meta, Body), serde_json::Error> {
    let mut fields: BTreeMap<Box<str>, &RawValue> = serde_json::from_str(json)?;
    let metadata = fields.remove("metadata").map_or("{}", RawValue::get);
    let mut meta = serde_json::from_str::<meta::Wire>(metadata)?.into_meta(kind);
    let kept = fields.into_iter().filter(|(name, json)| {
        kind != Kind::Secret && !matches!(&**name, "apiVersion" | "kind") && json.get() != "null"
    });
    let mut fields: Vec<(Box<str>, Box<str>)> = kept.map(|(name, json)| (name, json.get().into())).collect();
    let status = fields.iter_mut().find(|(name, _)| kind.is_resource() && &**name == "status");
    meta.record = status.and_then(|(_, status)| status_record::extract(kind, status));
    Ok((meta, Body::Fields(fields)))
}
