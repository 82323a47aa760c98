//! What the API server asks of a resource besides its spec: a kind that it serves, and valid metadata.

use std::sync::LazyLock;

use rayward_api::crd;
use rayward_api::validate::names::{is_dns_label, is_dns_subdomain};
use rayward_core::{Kind, json};
use serde_json::{Value, json};

use super::field::{Field, quoted};
use super::findings::Judge::ApiServer;
use super::findings::Notes;
use super::schema::{self, Unknown};
use super::{Resource, labels, spelling};

const GROUP: &str = "ray.io";
/// Stands for the characters that the API server adds to a `generateName`.
const GENERATED: &str = "xxxxx";

struct Definition {
    kind: Kind,
    api_versions: Vec<String>,
    /// That of `v1`, as which every version is stored.
    schema: Value,
}

static DEFINITIONS: LazyLock<Vec<Definition>> =
    LazyLock::new(|| crd::all().into_iter().filter_map(definition).collect());

fn definition(mut crd: Value) -> Option<Definition> {
    let kind = Kind::RESOURCES.into_iter().find(|kind| crd["spec"]["names"]["kind"] == kind.name())?;
    let versions = json::items(&crd, "/spec/versions").iter();
    let api_versions = versions.map(|version| format!("{GROUP}/{}", json::text(version, "/name"))).collect();
    let mut schema = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema")?.take();
    schema["properties"]["metadata"] = metadata_schema();
    // A status that comes with a new resource is dropped.
    schema["properties"]["status"] = json!({});
    Some(Definition { kind, api_versions, schema })
}

fn metadata_schema() -> Value {
    let (text, any) = (json!({"type": "string"}), json!({}));
    let texts = json!({"type": "object", "additionalProperties": text});
    json!({"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "labels": texts, "annotations": texts,
        "finalizers": {"type": "array", "items": text}, "ownerReferences": {"type": "array", "items": any},
        "uid": text, "resourceVersion": text, "generation": {"type": "integer"}, "selfLink": text,
        "creationTimestamp": text, "deletionTimestamp": text, "deletionGracePeriodSeconds": any, "managedFields": any,
    }})
}

/// True also where the group or the kind is misspelt, but not for another group's kind of the same name.
pub fn is_meant_for_us(object: &Value) -> bool {
    let has_our_kind = Kind::RESOURCES.iter().any(|kind| kind.name().eq_ignore_ascii_case(json::text(object, "/kind")));
    match json::text(object, "/apiVersion").split_once('/') {
        Some((group, _)) => group == GROUP || (has_our_kind && spelling::closest(group, [GROUP]).is_some()),
        None => has_our_kind,
    }
}

/// The resource as it would be stored once its errors are fixed, as far as that can be guessed.
pub fn admit(object: &Value, notes: &mut Notes) -> Option<Resource> {
    let [kind, api_version] = ["/kind", "/apiVersion"].map(|at| json::text(object, at));
    let Some(definition) = DEFINITIONS.iter().find(|it| it.kind.name() == kind) else {
        let advice = spelling::choose(kind, &Kind::RESOURCES.map(Kind::name));
        notes.reject(ApiServer, "kind", format!("{GROUP} has no kind {}", quoted(kind)), advice);
        return None;
    };
    let current = definition.kind.api().version;
    let mut unknown = Unknown::Refused;
    if !definition.api_versions.iter().any(|served| served == api_version) {
        let message = format!("{} has no {kind}", quoted(api_version));
        notes.reject(ApiServer, "apiVersion", message, format!("use {current}"));
    } else if api_version != current {
        let advice = format!("use {current}, which has the same fields");
        notes.warn("deprecated", "apiVersion", format!("{api_version} is deprecated"), advice);
        unknown = Unknown::Dropped;
    }
    let bytes = object.to_string().len();
    if bytes > labels::ANNOTATION_BYTES {
        let message = format!("is {bytes} bytes long, more than kubectl apply can keep in its annotation");
        notes.warn("too-large-to-apply", "spec", message, "use kubectl create, or kubectl apply --server-side");
    }
    let mut value = object.clone();
    schema::admit(&mut value, &definition.schema, unknown, notes);
    let metadata = Field::root(&value).at("metadata");
    labels::in_metadata(&metadata, ApiServer, notes);
    let mut stored = json!({"name": name(&metadata, notes), "namespace": namespace(&metadata, notes)});
    for map in ["labels", "annotations"] {
        let mut entries = metadata.value[map].as_object().cloned().unwrap_or_default();
        entries.retain(|_, value| value.is_string());
        stored[map] = entries.into();
    }
    let spec = if value["spec"].is_null() { json!({}) } else { value["spec"].take() };
    Some(Resource { kind: definition.kind, value: json!({"metadata": stored, "spec": spec}) })
}

fn name(metadata: &Field, notes: &mut Notes) -> String {
    let (given, prefix) = (metadata.at("name"), metadata.at("generateName"));
    let (field, name) = match given.is_set() || !prefix.is_set() {
        true => (&given, given.text().to_owned()),
        false => (&prefix, format!("{}{GENERATED}", &prefix.text()[..prefix.text().floor_char_boundary(58)])),
    };
    if name.is_empty() {
        notes.reject(ApiServer, &field.path, "is required", "add a name, or a generateName for kubectl create");
    } else if !is_dns_subdomain(&name) {
        notes.reject(ApiServer, &field.path, "is not a valid name", labels::DNS_LABEL);
    }
    name
}

fn namespace<'a>(metadata: &Field<'a>, notes: &mut Notes) -> &'a str {
    let namespace = metadata.at("namespace");
    if namespace.is_set() && !is_dns_label(namespace.text()) {
        notes.reject(ApiServer, &namespace.path, "is not a name that a namespace can have", labels::DNS_LABEL);
    }
    namespace.text()
}
