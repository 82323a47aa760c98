//! RayCronJobs that KubeRay ignores, because its gate for them is off by default. Rayward's is on.

use rayward_api::RayCronJobSpec;
use rayward_core::{Kind, Object};
use rayward_engine::WatchKey;

use crate::doctor::dry_run::Cache;
use crate::doctor::report::Severity::Warning;
use crate::doctor::report::{Finding, Subject};
use crate::doctor::source::Source;

const MESSAGE: &str = "KubeRay ignores it, since its feature gate RayCronJob is off. \
                       Under Rayward's chart the gate is on, and it would start jobs";

/// A dry run with KubeRay's gates has not listed them.
pub async fn findings(source: &impl Source, cache: &mut Cache, namespaces: &[String]) -> Vec<Finding> {
    let everywhere = namespaces.is_empty().then_some(None);
    for namespace in namespaces.iter().cloned().map(Some).chain(everywhere) {
        // The cache keeps a failure, and the report tells of it.
        let _ = cache.list(source, &WatchKey { kind: Kind::RayCronJob, namespace }).await;
    }
    let would_start = |cron: &&Object| cron.field::<RayCronJobSpec>("spec").is_ok_and(|spec| !spec.suspend);
    let finding = |cron: &Object| {
        let patch = Subject::from(cron).kubectl("patch");
        let remedy = format!(r#"if it should not run: {patch} --type=merge -p '{{"spec":{{"suspend":true}}}}'"#);
        Warning.on(cron, "dormant", MESSAGE).remedy(remedy)
    };
    cache.all(Kind::RayCronJob).filter(would_start).map(finding).collect()
}
