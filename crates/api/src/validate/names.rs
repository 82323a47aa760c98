//! Kubernetes' rules for names and labels.

use super::faults::{Checked, Place};
use crate::Violation;

pub(super) fn resource(root: &Place, name: &str, max_length: usize) -> Checked {
    let length = name.len();
    if length > max_length {
        let message = format!("must be at most {max_length} characters long, not {length}");
        root.fault("metadata.name", Violation::OverLimit, message)?;
    }
    if !is_dns_label(name) || !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        let message = "must be a DNS-1035 label: lower-case letters, digits and '-', starting with a letter and not ending in '-'";
        root.fault("metadata.name", Violation::Other, message)?;
    }
    Ok(())
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

pub fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= 63 && is_word(value, |c| c.is_ascii_alphanumeric(), &['-', '_', '.']))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), &['-'])
}

fn is_word(text: &str, anywhere: fn(char) -> bool, inside: &[char]) -> bool {
    text.starts_with(anywhere) && text.ends_with(anywhere) && text.chars().all(|c| anywhere(c) || inside.contains(&c))
}
