//! The rules that Rayward needs, and that an account lacks.

use std::collections::{BTreeMap, BTreeSet};

use rayward_core::Kind;
use rayward_install::permissions::{Feature, Needs, Rule, Scope, needed};

use super::rbac::{Access, Grants};
use crate::doctor::report::Severity::{Error, Note, Warning};
use crate::doctor::report::{Finding, MissingRule, Report, Severity, Subject};
use crate::doctor::source::Source;
use crate::launch::Settings;
use crate::words;

pub const TOPIC: &str = "Permissions";

pub struct Requirements<'a> {
    pub account: &'a Subject,
    pub settings: &'a Settings,
    /// Empty for all.
    pub namespaces: &'a [String],
    /// The kinds that the resources there need.
    pub in_use: &'a BTreeSet<Kind>,
}

impl Requirements<'_> {
    fn lease_namespace(&self) -> &str {
        self.settings.election.as_ref().and_then(|it| it.namespace.as_ref()).unwrap_or(&self.account.namespace)
    }
}

pub async fn check(source: &impl Source, required: &Requirements<'_>, report: &mut Report) {
    let namespaces: Vec<&str> =
        required.namespaces.iter().map(String::as_str).chain([required.lease_namespace()]).collect();
    match Grants::read(source, required.account, &namespaces).await {
        Ok(grants) => {
            let findings = findings(&grants, required);
            let has = if findings.is_empty() { "has all" } else { "lacks some of the rules" };
            let (account, scope) = (required.account, words::scope(required.namespaces));
            report.did(TOPIC, format!("{account} {has} that Rayward needs in {scope}"));
            report.findings.extend(findings);
        }
        Err(why) => report.could_not(TOPIC, format!("those of {}: {why}", required.account)),
    }
}

/// One finding for all the rules that have the same severity and are missing in the same namespaces.
pub fn findings(grants: &Grants, required: &Requirements) -> Vec<Finding> {
    let Settings { config, election, use_kubernetes_proxy, .. } = required.settings;
    let needs = Needs { config, leader_election: election.is_some(), kubernetes_proxy: *use_kubernetes_proxy };
    let mut groups = BTreeMap::<_, Vec<MissingRule>>::new();
    for rule in needed(needs) {
        let is_election = rule.feature == Feature::LeaderElection;
        let places: Vec<&str> = match (rule.feature.scope(), required.namespaces) {
            (Scope::LeaseNamespace, _) => vec![required.lease_namespace()],
            (Scope::Cluster, _) | (_, []) => vec![""],
            (Scope::WatchedNamespaces, namespaces) => namespaces.iter().map(String::as_str).collect(),
        };
        let lacks = |namespace: &str, verb: &str| {
            let name = election.as_ref().map(|it| it.lease.as_str()).filter(|_| is_election && verb != "create");
            !grants.allow(Access { namespace, group: rule.group, resource: rule.resource, verb, name })
        };
        let verbs = rule.verbs.iter().filter(|verb| places.iter().any(|place| lacks(place, verb)));
        let verbs: Vec<String> = verbs.map(|verb| verb.to_string()).collect();
        if verbs.is_empty() {
            continue;
        }
        let short = places.iter().filter(|place| !place.is_empty() && verbs.iter().any(|verb| lacks(place, verb)));
        let key = (severity(rule, required.in_use), short.map(|place| place.to_string()).collect::<Vec<_>>());
        let (api_groups, resources) = (vec![rule.group.into()], vec![rule.resource.into()]);
        groups.entry(key).or_default().push(MissingRule { api_groups, resources, verbs, cost: rule.without.into() });
    }
    let findings = groups.into_iter().map(|((severity, namespaces), rules)| {
        let (lacking, place) = (words::count(rules.len(), "rule"), words::scope(&namespaces));
        let role = if namespaces.is_empty() { "a ClusterRole" } else { "a Role" };
        let finding = severity.on(required.account.clone(), "permissions", format!("it lacks {lacking} in {place}"));
        Finding { rules, ..finding.remedy(format!("bind {role} with these rules to it. Rayward's chart does")) }
    });
    findings.collect()
}

fn severity(rule: &Rule, in_use: &BTreeSet<Kind>) -> Severity {
    match rule.feature {
        Feature::Core | Feature::LeaderElection | Feature::KubernetesProxy if rule.granted_by_kuberay => Error,
        // KubeRay lacks this feature, so nobody relies on it yet. Head protection is asked for explicitly.
        feature if !rule.granted_by_kuberay && feature != Feature::HeadProtection => Note,
        Feature::Diagnostics => Warning,
        _ if in_use.iter().any(|kind| rule.resource.split('/').next() == Some(kind.api().plural)) => Warning,
        _ => Note,
    }
}
