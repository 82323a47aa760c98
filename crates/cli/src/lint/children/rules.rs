//! Small rules that the checks of pods, containers and Services share.

use crate::lint::field::{Field, quoted};
use crate::lint::findings::{Judge, Notes};
use crate::lint::spelling;

pub fn refuse_if(holds: bool, field: &Field, message: &str, suggestion: &str, notes: &mut Notes) {
    if holds {
        notes.reject(Judge::Child, &field.path, message, suggestion);
    }
}

pub fn one_of(field: &Field, choices: &[&str], notes: &mut Notes) {
    if field.is_set() && !choices.contains(&field.text()) {
        let message = format!("{} is not one of {}", quoted(field.text()), choices.join(", "));
        notes.reject(Judge::Child, &field.path, message, spelling::choose(field.text(), choices));
    }
}

pub fn port_number(field: &Field, least: i64, notes: &mut Notes) {
    let is_outside = field.value.as_i64().is_some_and(|number| !(least..=65535).contains(&number));
    refuse_if(is_outside, field, "is not a port", "use a number from 1 to 65535", notes);
}
