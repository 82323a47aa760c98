//! Kubernetes' rules for the labels and annotations of any object.

use rayward_api::validate::names::{is_label_key, is_label_value};

use super::field::Field;
use super::findings::{Judge, Notes};

pub const ANNOTATION_BYTES: usize = 256 << 10;
pub const DNS_LABEL: &str = "use at most 63 lower-case letters, digits and '-', with a letter or digit at each end";
pub const DNS_NAME: &str = "use lower-case letters, digits, '-' and '.', with a letter or digit at each end";
const VALUE: &str = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

pub fn in_metadata(metadata: &Field, judge: Judge, notes: &mut Notes) {
    check(&metadata.at("labels"), judge, notes);
    let annotations = metadata.at("annotations");
    let mut bytes = 0;
    for (name, annotation) in annotations.entries() {
        key(&name.to_lowercase(), &annotation, judge, notes);
        bytes += name.len() + annotation.text().len();
    }
    if bytes > ANNOTATION_BYTES {
        let message = format!("are {bytes} bytes long, and the limit is {ANNOTATION_BYTES}");
        notes.reject(judge, &annotations.path, message, "move the long ones to a ConfigMap");
    }
}

pub fn check(labels: &Field, judge: Judge, notes: &mut Notes) {
    for (name, label) in labels.entries() {
        key(name, &label, judge, notes);
        value(&label, judge, notes);
    }
}

pub fn key(name: &str, field: &Field, judge: Judge, notes: &mut Notes) {
    if !is_label_key(name) {
        let advice = format!("use an optional DNS name and '/', then {VALUE}");
        notes.reject(judge, &field.path, "is not a valid key", advice);
    }
}

pub fn value(label: &Field, judge: Judge, notes: &mut Notes) {
    if !is_label_value(label.text()) {
        notes.reject(judge, &label.path, "is not a valid value for a label", format!("use {VALUE}"));
    }
}
