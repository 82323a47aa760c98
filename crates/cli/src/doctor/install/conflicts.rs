//! Operators that would get in each other's way.

use super::operators::{Operator, Product, TOPIC, overlap};
use crate::doctor::report::Report;
use crate::doctor::report::Severity::{Error, Note, Warning};
use crate::words;

pub fn check(operators: &[Operator], scope: &[String], report: &mut Report) {
    let concerns = |namespaces: &[String]| overlap(namespaces, scope).is_some();
    for operator in operators {
        let state = if operator.is_running { "watches" } else { "is scaled to zero, and would watch" };
        report.did(TOPIC, format!("{} {state} {}", operator.title(), words::scope(operator.namespaces())));
        if let Some(why) = operator.settings.as_ref().err().filter(|_| !report.hand_back) {
            let message = format!("Rayward would not start with its settings: {why}");
            report.findings.push(Error.on(operator.deployment.clone(), "settings", message));
        }
    }
    let running: Vec<&Operator> = operators.iter().filter(|operator| operator.is_running).collect();
    for (at, one) in running.iter().enumerate() {
        for other in running.iter().skip(at + 1).filter(|it| concerns(it.namespaces()) || concerns(one.namespaces())) {
            let both = format!("{} and {}", one.title(), other.title());
            let shared = overlap(one.namespaces(), other.namespaces()).and_then(|shared| overlap(&shared, scope));
            let finding = match (one.lease().filter(|lease| other.lease() == Some(*lease)), shared) {
                (Some((namespace, lease)), _) => {
                    let severity = if one.namespaces() == other.namespaces() { Warning } else { Error };
                    let message = format!("{both} share the Lease {namespace}/{lease}, so only one of them acts");
                    severity
                        .on(one.deployment.clone(), "rival", message)
                        .remedy("stop one, or give each its own namespaces and Rayward its own --leader-election-id")
                }
                (None, Some(shared)) => Error
                    .on(one.deployment.clone(), "rival", format!("{both} both watch {}", words::scope(&shared)))
                    .remedy("give them different namespaces with --watch-namespace, or stop one"),
                (None, None) => continue,
            };
            report.findings.push(finding);
        }
    }
    let watching: Vec<_> = running.iter().filter(|operator| concerns(operator.namespaces())).collect();
    match watching[..] {
        [] => report.did(TOPIC, format!("no running Deployment was found that watches {}", words::scope(scope))),
        [only] if only.product == Product::KubeRay && !report.hand_back => {
            let shared = words::scope(&overlap(only.namespaces(), scope).unwrap_or_default());
            let finding = Note.on(only.deployment.clone(), "rival", format!("KubeRay watches {shared}"));
            report
                .findings
                .push(finding.remedy("stop it, or narrow its --watch-namespace, before Rayward starts there"));
        }
        _ => {}
    }
}
