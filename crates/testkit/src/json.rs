use jiff::Timestamp;
use serde_json::{Value, json};

/// Short ways to read a Kubernetes object. Paths are JSON pointers, and whatever is absent reads as empty.
pub trait Json {
    fn at(&self, path: &str) -> &Value;

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn number(&self, path: &str) -> i64 {
        self.at(path).as_i64().unwrap_or_default()
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map(Vec::as_slice).unwrap_or_default()
    }

    /// The item with this `name` in a list such as `env`, `ports` or `containers`.
    fn named(&self, path: &str, name: &str) -> &Value {
        self.items(path).iter().find(|item| item["name"] == name).unwrap_or(&Value::Null)
    }

    #[track_caller]
    fn time(&self, path: &str) -> Timestamp {
        match self.text(path).parse() {
            Ok(time) => time,
            Err(_) => panic!("{path} is not a time: {}", self.at(path)),
        }
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn label(&self, key: &str) -> &str {
        self.at("/metadata/labels")[key].as_str().unwrap_or_default()
    }

    fn annotation(&self, key: &str) -> &str {
        self.at("/metadata/annotations")[key].as_str().unwrap_or_default()
    }

    fn condition(&self, kind: &str) -> &Value {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
    }

    fn controller(&self) -> &Value {
        self.items("/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true).unwrap_or(&Value::Null)
    }

    fn is_terminating(&self) -> bool {
        !self.at("/metadata/deletionTimestamp").is_null()
    }
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        self.pointer(path).unwrap_or(&Value::Null)
    }
}

/// Writes `value` at a JSON pointer, creating objects on the way. A last step of `-` appends to a list.
pub fn set(target: &mut Value, path: &str, value: Value) {
    let mut place = target;
    for step in path.split('/').skip(1) {
        place = match (step, step.parse::<usize>()) {
            ("-", _) => {
                if place.is_null() {
                    *place = json!([]);
                }
                place.as_array_mut().expect("`-` follows a list").push_mut(Value::Null)
            }
            (_, Ok(index)) => &mut place[index],
            _ => &mut place[step.replace("~1", "/")],
        };
    }
    *place = value;
}

/// The present time as Kubernetes writes it.
pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
