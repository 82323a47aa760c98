//! The names of a cluster's children. They are KubeRay's, down to how long ones are shortened.

use rayward_api::RayClusterSpec;

use crate::json;

/// Leaves room for `-worker-` and five generated characters in a host name.
const PREFIX_LIMIT: usize = 50;
const LABEL_LIMIT: usize = 63;

pub fn head_pod_prefix(cluster: &str) -> String {
    format!("{}-head-", first(cluster, PREFIX_LIMIT)).to_lowercase()
}

pub fn worker_pod_prefix(cluster: &str, group: &str) -> String {
    format!("{}-worker-", first(&format!("{cluster}-{group}"), PREFIX_LIMIT)).to_lowercase()
}

pub fn head_service(owner: &str) -> String {
    format!("{owner}-head-svc")
}

pub fn custom_head_service(spec: &RayClusterSpec) -> Option<&str> {
    Some(json::text(spec.head_group_spec.head_service.as_ref()?, "/metadata/name")).filter(|name| !name.is_empty())
}

/// The value of the `ray.io/identifier` label.
pub fn identifier(owner: &str, node_type: &str) -> String {
    clip_label(&format!("{owner}-{node_type}"))
}

/// A Route's default host name joins its name and namespace in one DNS label, so the namespace takes from its room.
pub fn route(cluster: &str, namespace: &str) -> String {
    let room = 51_usize.saturating_sub(namespace.len()).max(1);
    clip(first(&format!("{cluster}-head-route"), room).trim_end_matches('-'))
}

/// The last 50 characters, starting with a letter.
pub fn clip(name: &str) -> String {
    last(name, PREFIX_LIMIT, |c| c.is_ascii_digit() || c.is_ascii_punctuation())
}

/// The last 63 characters, starting with a letter or digit.
pub fn clip_label(value: &str) -> String {
    last(value, LABEL_LIMIT, |c| c.is_ascii_punctuation())
}

fn first(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

fn last(text: &str, limit: usize, cannot_lead: fn(char) -> bool) -> String {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..];
    end.strip_prefix(cannot_lead).map_or_else(|| end.to_owned(), |rest| format!("r{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clipped_name_starts_with_a_letter() {
        let tail = "x".repeat(49);
        assert_eq!(clip(&format!("abc-{tail}")), format!("r{tail}"));
        assert_eq!(clip(&format!("abc7{tail}")), format!("r{tail}"));
        assert_eq!(clip("demo"), "demo");
        assert_eq!(clip(""), "");
    }

    #[test]
    fn cuts_fall_between_characters() {
        let group = "é".repeat(40);
        assert_eq!(worker_pod_prefix("ab", &group), format!("ab-{}-worker-", "é".repeat(23)));
        assert_eq!(clip_label(&group), "é".repeat(31));
    }

    #[test]
    fn a_route_name_is_valid_in_any_namespace() {
        assert_eq!(route("demo", "ml"), "demo-head-route");
        assert_eq!(route("demo", &"n".repeat(41)), "demo-head");
        assert_eq!(route("demo", &"n".repeat(63)), "d");
    }
}
