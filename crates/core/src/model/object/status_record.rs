//! Where a resource's [record](crate::pass::record) sits in its status.
//!
//! It is the message of a condition, because KubeRay's CRDs keep no other free text. They keep a RayJob's conditions
//! only inside `rayClusterStatus`. Planners never see that condition: it is taken out here, and put back for each write.

use serde_json::{Value, json};

use super::Meta;
use crate::{Kind, json, keys};

/// A longer record goes on in further conditions.
const MESSAGE_LIMIT: usize = 32768;
const JOBS_PLACE: &str = "rayClusterStatus";

/// Takes the record out of a status.
pub(super) fn extract(kind: Kind, status: &mut Box<str>) -> Option<Box<str>> {
    let mut value: Value = status.contains(keys::RECORD).then(|| serde_json::from_str(status).ok())??;
    let holder = if kind == Kind::RayJob { value.get_mut(JOBS_PLACE)? } else { &mut value }.as_object_mut()?;
    let conditions = holder.get_mut("conditions")?.as_array_mut()?;
    let parts = conditions.extract_if(.., |condition| json::text(condition, "/type").starts_with(keys::RECORD));
    let record: String = parts.map(|part| json::text(&part, "/message").to_owned()).collect();
    if conditions.is_empty() {
        holder.remove("conditions");
    }
    if kind == Kind::RayJob && holder.is_empty() {
        value.as_object_mut()?.remove(JOBS_PLACE);
    }
    *status = value.to_string().into();
    (!record.is_empty()).then(|| record.into())
}

/// Puts the record into a status.
pub(super) fn insert(kind: Kind, meta: &Meta, status: &mut Value, record: &str) {
    let path = if kind == Kind::RayJob { &[JOBS_PLACE, "conditions"][..] } else { &["conditions"] };
    let (mut rest, mut number) = (record, 1);
    while !rest.is_empty() {
        let (part, later) = rest.split_at(rest.floor_char_boundary(MESSAGE_LIMIT));
        json::array_at(status, path).push(json!({
            "type": if number == 1 { keys::RECORD.to_owned() } else { format!("{}-{number}", keys::RECORD) },
            "status": "True",
            "reason": "OperatorState",
            "message": part,
            "lastTransitionTime": meta.created,
            "observedGeneration": meta.generation,
        }));
        (rest, number) = (later, number + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Object;

    #[test]
    fn a_record_of_any_size_comes_back_whole_and_leaves_the_status_as_it_was() {
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let statuses = [json!({}), json!({"conditions": ready}), json!({JOBS_PLACE: {"conditions": ready}})];
        for kind in [Kind::RayJob, Kind::RayService] {
            for (status, size) in statuses.iter().zip([1, MESSAGE_LIMIT / 2, 2 * MESSAGE_LIMIT]) {
                let record = format!("x{}", "é".repeat(size));
                let stored = Object::decode(kind, "{}").unwrap().status_with(status.clone(), Some(&record));
                let read = Object::decode(kind, &json!({"status": stored}).to_string()).unwrap();
                assert_eq!(read.meta.record.as_deref(), Some(&*record));
                assert_eq!(read.field::<Value>("status").unwrap(), *status);
            }
        }
    }
}
