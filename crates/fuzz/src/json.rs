//! JSON that is nearly right.

use serde_json::{Value, json};

use crate::text::SPLINTERS;
use crate::{Rng, mutate_text, pick};

/// Changes, removes or repeats one node, or puts a copy of another in its place. Most changes keep the node's type, so
/// that the result gets past a decoder.
pub fn mutate_json(random: &mut Rng, root: &mut Value) {
    let mut pointers = Vec::new();
    gather(root, String::new(), &mut pointers);
    let donor = root.pointer(pick(random, &pointers).as_str()).cloned().unwrap_or_default();
    let Some(node) = root.pointer_mut(pick(random, &pointers).as_str()) else { return };
    match (random.usize(..12), &mut *node) {
        (0, _) => *node = pick(random, &[json!(null), json!(true), json!(7), json!("x"), json!([]), json!({})]).clone(),
        (1, _) | (_, Value::Null) => *node = donor,
        (_, Value::Bool(flag)) => *flag ^= true,
        (_, Value::Number(_)) => {
            let edges = [0, 1, 2, -1, 65_536, i32::MAX.into(), i32::MIN.into(), i64::MAX, i64::MIN];
            *node = (*pick(random, &edges)).into();
        }
        (_, Value::String(text)) => *text = other_text(random, text),
        (choice, Value::Array(items)) if !items.is_empty() => {
            let at = random.usize(..items.len());
            if choice % 2 == 0 { drop(items.remove(at)) } else { items.push(items[at].clone()) }
        }
        (choice, Value::Object(fields)) if !fields.is_empty() => {
            let key = fields.keys().nth(random.usize(..fields.len())).cloned().unwrap_or_default();
            let value = fields.remove(&key).unwrap_or_default();
            fields.extend((choice % 2 == 0).then(|| (other_text(random, &key), value)));
        }
        _ => *node = donor,
    }
}

fn other_text(random: &mut Rng, text: &str) -> String {
    let is_time = text.len() == 20 && text.ends_with('Z');
    match random.usize(..8) {
        ..6 if is_time => {
            (*pick(random, &["0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "9999-12-30T22:00:00Z"])).into()
        }
        0 => String::new(),
        1 | 2 => (*pick(random, SPLINTERS)).into(),
        3 => pick(random, &["a", "é", "9"]).repeat(*pick(random, &[63, 64, 300, 20_000])),
        _ => mutate_text(random, text),
    }
}

fn gather(node: &Value, pointer: String, pointers: &mut Vec<String>) {
    for (key, child) in node.as_object().into_iter().flatten() {
        gather(child, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), pointers);
    }
    for (index, child) in node.as_array().into_iter().flatten().enumerate() {
        gather(child, format!("{pointer}/{index}"), pointers);
    }
    pointers.push(pointer);
}
