//! The answer to one `AdmissionReview`.

use rayward_api::FieldError;
use rayward_core::options::Options;
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind, Object, json, text};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The API server may cut a longer warning short.
const WARNING_LIMIT: usize = 256;

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: String,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

/// The error is for a body that is no review of an object.
pub(super) fn answer(kind: Kind, body: &[u8], config: &Config, now: Timestamp) -> serde_json::Result<Value> {
    let Review { request } = serde_json::from_slice(body)?;
    let decode = |json: Option<&RawValue>| json.map(|json| Object::decode(kind, json.get())).transpose();
    let (new, old) = (decode(request.object)?, decode(request.old_object)?);
    let mut response = json!({"uid": request.uid, "allowed": true});
    if let Some(new) = new.filter(|new| new.meta.deleted.is_none()) {
        let (refusals, mut warnings) = judge(&new, old.as_ref(), config, now);
        warnings.extend(Options::read(&Default::default(), &new.meta.annotations).1);
        response["warnings"] = warnings.iter().map(|warning| text::head(warning, WARNING_LIMIT)).collect();
        if !refusals.is_empty() {
            let message = format!("{kind} {} is invalid: {}", new.meta.name, refusals.join("; "));
            response["allowed"] = false.into();
            response["status"] = json!({"status": "Failure", "code": 422, "reason": "Invalid", "message": message});
        }
    }
    Ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

/// The faults to refuse, and those to warn of. Only a fault that an edit of the spec brings is refused: a resource
/// that is already invalid must still be scaled, suspended, mended piece by piece and rid of its finalizers.
fn judge(new: &Object, old: Option<&Object>, config: &Config, now: Timestamp) -> (Vec<String>, Vec<String>) {
    let faults = |resource| faults(resource, config, now);
    let present = faults(new);
    let old = old.filter(|_| !present.is_empty());
    let keeps_spec = old.is_some_and(|old| old.raw("spec") == new.raw("spec"));
    let earlier = old.map(faults).unwrap_or_default();
    let (known, fresh): (Vec<_>, Vec<_>) =
        present.into_iter().partition(|fault| keeps_spec || earlier.iter().any(|it| it.path == fault.path));
    (fresh.iter().map(ToString::to_string).collect(), known.iter().map(ToString::to_string).collect())
}

fn faults(resource: &Object, config: &Config, now: Timestamp) -> Vec<FieldError> {
    let mut faults = rayward_core::faults(resource, config, now).unwrap_or_else(|undecodable| vec![undecodable]);
    // A service may get its applications later.
    let has_none = || json::text(&resource.field("spec").unwrap_or_default(), "/serveConfigV2").trim().is_empty();
    faults.retain(|fault| fault.path != "spec.serveConfigV2" || !has_none());
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(least: i32, annotations: Value) -> Value {
        let template = json!({"spec": {"containers": [{"name": "ray", "image": "ray"}]}});
        let group = json!({"groupName": "small", "minReplicas": least, "maxReplicas": 2, "template": template});
        let spec = json!({"headGroupSpec": {"template": template}, "workerGroupSpecs": [group]});
        json!({"metadata": {"name": "demo", "annotations": annotations}, "spec": spec})
    }

    /// Whether it is allowed, and with how many warnings.
    fn review(old: &Value, new: &Value) -> (bool, usize) {
        let body = json!({"request": {"uid": "7", "object": new, "oldObject": old}}).to_string();
        let answer = answer(Kind::RayCluster, body.as_bytes(), &Config::default(), Timestamp::UNIX_EPOCH).unwrap();
        let response = &answer["response"];
        assert_eq!(response["uid"], "7");
        (response["allowed"] == true, response["warnings"].as_array().map_or(0, Vec::len))
    }

    #[test]
    fn only_a_fault_that_a_new_spec_brings_is_refused() {
        let [valid, invalid, worse] = [1, 3, 4].map(|least| cluster(least, json!({})));
        let mut deleted = invalid.clone();
        deleted["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        let misspelt = cluster(1, json!({"rayward/pasued": "true"}));
        for (case, old, new, expected) in [
            ("valid", &Value::Null, &valid, (true, 0)),
            ("invalid", &Value::Null, &invalid, (false, 0)),
            ("made invalid", &valid, &invalid, (false, 0)),
            ("left invalid", &invalid, &invalid, (true, 1)),
            ("edited, with the same fault", &invalid, &worse, (true, 1)),
            ("mended", &invalid, &valid, (true, 0)),
            ("being deleted", &valid, &deleted, (true, 0)),
            ("deleted", &invalid, &Value::Null, (true, 0)),
            ("unknown option", &Value::Null, &misspelt, (true, 1)),
        ] {
            assert_eq!(review(old, new), expected, "{case}");
        }
    }

    #[test]
    fn what_is_no_review_is_an_error() {
        for body in ["", "[]", "{}", r#"{"request": {"uid": "7", "object": 5}}"#] {
            assert!(answer(Kind::RayJob, body.as_bytes(), &Config::default(), Timestamp::UNIX_EPOCH).is_err());
        }
    }
}
