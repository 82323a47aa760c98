//! What the server adds to an object, or refuses it for, before storing it.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rayward_core::Kind;
use serde_json::{Value, json};

use super::{Refusal, Server, Stored};
use crate::actors::mesh;
use crate::json::{self, Json};

impl Server {
    pub(super) fn admit_new(&self, kind: Kind, object: &mut Value) -> Result<(), Refusal> {
        json::take(object, "status");
        let name = object["metadata"]["name"].text();
        if name.is_empty() || name.len() > 253 || name.contains(|c| !matches!(c, 'a'..='z' | '0'..='9' | '-' | '.')) {
            return Err(Refusal::invalid(kind, "metadata.name: Invalid value"));
        }
        if self.exhausted_quotas.contains(&kind) {
            let plural = kind.api().plural;
            let usage = format!("requested: count/{plural}=1, used: count/{plural}=0, limited: count/{plural}=0");
            return Err(Refusal::new(
                403,
                format!("{plural} \"{name}\" is forbidden: exceeded quota: limits, {usage}"),
            ));
        }
        match kind {
            Kind::Pod => {
                default(&mut object["spec"], "restartPolicy", "Always".into());
                default(&mut object["spec"], "terminationGracePeriodSeconds", 30.into());
                object["status"] = json!({"phase": "Pending"});
                if self.has_mesh {
                    mesh::inject(&mut object["spec"]);
                }
            }
            Kind::Job => default(&mut object["spec"], "backoffLimit", 6.into()),
            Kind::Service => {
                default(&mut object["spec"], "type", "ClusterIP".into());
                let number = self.uids + 1;
                default(&mut object["spec"], "clusterIP", format!("10.96.{}.{}", number / 256, number % 256).into());
            }
            Kind::Secret => encode_secret(object),
            _ => {}
        }
        self.admit_part(kind, object, "spec")
    }

    pub(super) fn admit_change(&self, old: &Stored, object: &mut Value) -> Result<(), Refusal> {
        let finalizers = object["metadata"]["finalizers"].items();
        if old.deleted.is_some() && finalizers.iter().any(|finalizer| !old.finalizers().contains(finalizer)) {
            return Err(Refusal::invalid(old.kind, "no new finalizers can be added if the object is being deleted"));
        }
        match old.kind {
            Kind::Service => {
                default(&mut object["spec"], "type", "ClusterIP".into());
                default(&mut object["spec"], "clusterIP", old.spec()["clusterIP"].clone());
                if object["spec"]["clusterIP"] != old.spec()["clusterIP"] {
                    return Err(Refusal::invalid(old.kind, "spec.clusterIPs[0]: may not change once set"));
                }
            }
            Kind::Job if object["spec"]["template"] != old.spec()["template"] => {
                return Err(Refusal::invalid(old.kind, "spec.template: field is immutable"));
            }
            Kind::Secret => encode_secret(object),
            _ => {}
        }
        self.admit_part(old.kind, object, "spec")
    }

    pub(super) fn admit_part(&self, kind: Kind, object: &mut Value, part: &str) -> Result<(), Refusal> {
        let Some((schema, value)) = self.install.schema(kind, part).zip(object.get_mut(part)) else { return Ok(()) };
        schema.admit(value).map_err(|problem| Refusal::invalid(kind, &format!("{part}{problem}")))
    }
}

/// Kubernetes stores no empty list or map in metadata.
pub(super) fn tidy(metadata: &mut Value) {
    if let Some(fields) = metadata.as_object_mut() {
        fields.retain(|_, field| match field {
            Value::Array(items) => !items.is_empty(),
            Value::Object(entries) => !entries.is_empty(),
            other => !other.is_null(),
        });
    }
}

fn default(object: &mut Value, key: &str, value: Value) {
    if object[key].is_null() {
        object[key] = value;
    }
}

fn encode_secret(secret: &mut Value) {
    for (key, text) in json::take(secret, "stringData").as_object().into_iter().flatten() {
        secret["data"][key] = BASE64_STANDARD.encode(text.text()).into();
    }
}
