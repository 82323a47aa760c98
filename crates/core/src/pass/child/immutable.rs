//! The fields of a child that cannot change after its creation. Every later write must repeat them.
//!
//! The API server itself carries over a Service's addresses, IP family policy and node ports.

use serde_json::Value;

use crate::{Kind, Object, json};

/// Gives `wanted` the live values of those fields. Returns the ones for which it asked for something else.
pub(super) fn carry_over(live: &Object, wanted: &mut Value) -> Vec<&'static str> {
    if !matches!(live.kind, Kind::Service | Kind::Ingress) {
        return Vec::new();
    }
    let present = live.spec();
    let spec = json::object_at(wanted, &["spec"]);
    let stays = |field: &str, value: &str| present[field] == value && spec.get(field).is_some_and(|it| it == value);
    let is_balanced = stays("type", "LoadBalancer");
    let has_address = spec.get("type").is_none_or(|kind| kind != "ExternalName");
    let primary_family = spec.get("ipFamilies").and_then(|families| families.get(0));
    let changes_family = primary_family.zip(present["ipFamilies"].get(0)).is_some_and(|(wanted, it)| wanted != it);
    let immutable = [
        ("loadBalancerClass", is_balanced),
        ("healthCheckNodePort", is_balanced && stays("externalTrafficPolicy", "Local")),
        ("ipFamilies", has_address && changes_family),
    ];
    let mut refused = Vec::new();
    for (field, _) in immutable.into_iter().filter(|(_, applies)| *applies) {
        refused.extend(spec.remove(field).filter(|asked| !asked.is_null() && *asked != present[field]).map(|_| field));
        spec.extend(present.get(field).map(|value| (field.to_owned(), value.clone())));
    }
    // Kubernetes fills in the default class on creation only, and no controller serves an Ingress that has lost it.
    if let Some(class) = present.get("ingressClassName") {
        spec.entry("ingressClassName").or_insert_with(|| class.clone());
    }
    refused
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_update_repeats_what_cannot_change() {
        let balancer = |class: &str| json!({"type": "LoadBalancer", "loadBalancerClass": class});
        let classless = || json!({"type": "LoadBalancer"});
        let local =
            |port: u16| json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "healthCheckNodePort": port});
        let families = |names: &[&str]| json!({"ipFamilies": names});
        let ingress = |class: &str| json!({"ingressClassName": class});
        for (kind, live, wanted, written, refused) in [
            (Kind::Service, balancer("a"), classless(), balancer("a"), None),
            (Kind::Service, balancer("a"), balancer("b"), balancer("a"), Some("loadBalancerClass")),
            (Kind::Service, classless(), balancer("b"), classless(), Some("loadBalancerClass")),
            (Kind::Service, balancer("a"), json!({}), json!({}), None),
            (Kind::Service, json!({"type": "ClusterIP"}), balancer("b"), balancer("b"), None),
            (Kind::Service, local(30001), local(30002), local(30001), Some("healthCheckNodePort")),
            (Kind::Service, local(30001), classless(), classless(), None),
            (Kind::Service, families(&["IPv4"]), families(&["IPv6"]), families(&["IPv4"]), Some("ipFamilies")),
            (Kind::Service, families(&["IPv4"]), families(&["IPv4", "IPv6"]), families(&["IPv4", "IPv6"]), None),
            (Kind::Ingress, ingress("default"), json!({}), ingress("default"), None),
            (Kind::Ingress, ingress("default"), ingress("own"), ingress("own"), None),
        ] {
            let case = format!("{live} to {wanted}");
            let live = Object::decode(kind, &json!({"spec": live}).to_string()).unwrap();
            let mut wanted = json!({"spec": wanted});
            assert_eq!(carry_over(&live, &mut wanted), Vec::from_iter(refused), "{case}");
            assert_eq!(wanted["spec"], written, "{case}");
        }
    }
}
