//! Works out what a ServiceAccount may do from Roles and their bindings. Asking the API server, by a
//! SubjectAccessReview, would take the right to create one.

use std::collections::BTreeMap;

use rayward_core::json;
use serde_json::Value;

use crate::doctor::report::Subject;
use crate::doctor::source::{Source, Unread, escape};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

/// The rules that are bound to one account, by namespace. The empty name holds those for all namespaces.
#[derive(Debug, Default)]
pub struct Grants(pub BTreeMap<String, Vec<Value>>);

#[derive(Clone, Copy)]
pub struct Access<'a> {
    /// Empty for all.
    pub namespace: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    pub verb: &'a str,
    /// The one object that it is about, if the request names one.
    pub name: Option<&'a str>,
}

impl Grants {
    /// The error says what could not be read.
    pub async fn read(source: &impl Source, account: &Subject, namespaces: &[&str]) -> Result<Self, String> {
        let mut grants = Self::default();
        for namespace in [""].iter().chain(namespaces) {
            let (place, plural) = match *namespace {
                "" => (RBAC.to_owned(), "clusterrolebindings"),
                _ => (format!("{RBAC}/namespaces/{}", escape(namespace)), "rolebindings"),
            };
            if grants.0.contains_key(*namespace) {
                continue;
            }
            let bindings = source.list(&format!("{place}/{plural}"), |binding| binds(binding, account)).await;
            let rules = grants.0.entry(namespace.to_string()).or_default();
            for binding in bindings.map_err(|why| format!("cannot list {plural}: {why}"))? {
                let (kind, name) = (json::text(&binding, "/roleRef/kind"), json::text(&binding, "/roleRef/name"));
                let roles = if kind == "Role" { format!("{place}/roles") } else { format!("{RBAC}/clusterroles") };
                match source.read(&format!("{roles}/{}", escape(name))).await {
                    Ok(role) => rules.extend_from_slice(json::items(&role, "/rules")),
                    Err(Unread::Absent) => {}
                    Err(why) => return Err(format!("cannot read {kind} {name}: {why}")),
                }
            }
        }
        Ok(grants)
    }

    pub fn allow(&self, access: Access) -> bool {
        ["", access.namespace].into_iter().filter_map(|it| self.0.get(it)).flatten().any(|rule| covers(rule, access))
    }
}

pub fn binds(binding: &Value, account: &Subject) -> bool {
    let Subject { namespace, name, .. } = account;
    json::items(binding, "/subjects").iter().any(|subject| {
        let named = json::text(subject, "/name");
        match json::text(subject, "/kind") {
            "ServiceAccount" => {
                let own = subject["namespace"].as_str().filter(|it| !it.is_empty());
                named == name && own.unwrap_or(json::text(binding, "/metadata/namespace")) == namespace
            }
            "User" => named == format!("system:serviceaccount:{namespace}:{name}"),
            "Group" => {
                ["system:authenticated", "system:serviceaccounts"].contains(&named)
                    || named.strip_prefix("system:serviceaccounts:") == Some(namespace)
            }
            _ => false,
        }
    })
}

fn covers(rule: &Value, access: Access) -> bool {
    let lists = |field: &str, item: &str| json::items(rule, field).iter().any(|it| it == item);
    let admits = |field: &str, item: &str| lists(field, item) || lists(field, "*");
    let any_parent = access.resource.split_once('/').is_some_and(|(_, sub)| lists("/resources", &format!("*/{sub}")));
    let is_named = access.name.is_some_and(|name| lists("/resourceNames", name));
    admits("/apiGroups", access.group)
        && admits("/verbs", access.verb)
        && (admits("/resources", access.resource) || any_parent)
        && (json::items(rule, "/resourceNames").is_empty() || is_named)
}
