//! The RayCluster planner: one head, groups of workers, and the Services and optional features around them.

mod backoff;
mod bad_nodes;
mod copies;
mod drain;
mod findings;
mod group;
mod head;
mod idle;
mod inside;
mod launch;
mod old_ray;
mod pods;
mod pool_usage;
mod protect;
mod recreate;
mod replica;
mod roll;
mod scale;
mod services;
mod status;
mod suspend;
mod termination;
#[cfg(test)]
pub(crate) mod tests;
mod totals;
mod victims;

use rayward_api::{RayClusterSpec, validate};

pub(crate) use self::findings::{Report, Suspension};
pub(crate) use self::group::Group;
pub(crate) use self::pods::Pods;
pub(crate) use self::replica::{Replica, Target};
use crate::pool::Pool;
use crate::{ClusterConfig, Pass, addons, report, takeover};

pub fn plan(pass: &mut Pass) {
    let (meta, config) = (&pass.resource.meta, pass.config);
    let mut report = Report::new(pass.resource.field("status").unwrap_or_default());
    let options = report::options(pass, &mut report.status.conditions);
    let decoded = pass.resource.field::<RayClusterSpec>("spec");
    let valid = decoded.as_ref().map_err(Clone::clone).and_then(|spec| {
        validate::cluster(&meta.for_validation(), spec, &config.gates)?;
        Ok(ClusterConfig { meta, spec, config, options: &options })
    });
    let mut pods = Pods::observe(pass);
    // A fault elsewhere in the spec must not leave the cluster's keys in Redis.
    let readable = decoded.as_ref().ok().map(|spec| ClusterConfig { meta, spec, config, options: &options });
    if meta.deleted.is_some() {
        idle::release(pass);
        inside::plan(pass, None, None, &mut report);
        report.deletion = addons::finalize(pass, readable, &pods.objects());
        if report.deletion.is_some() || report::concerns_refusal(&report.stored.conditions, &report.status.conditions) {
            report.write(pass, valid.ok(), &pods);
        }
        return;
    }
    let invalid = report::validity(pass, &mut report.status.conditions, valid.as_ref().err());
    report.problems.extend(invalid);
    let pool = Pool::of(pass.resource, config);
    bad_nodes::plan(pass, &options, &pods, &mut report);
    if options.paused {
        report.problems.push(report::paused(pass));
    } else {
        if readable.is_some_and(|cluster| addons::redis::adopt_keys(pass, cluster, &pods.objects())) {
            return;
        }
        takeover::claim_orphans(pass, &options);
        // Suspension frees quota, so it does not wait for the spec to be valid.
        report.suspension = suspend::plan(pass, decoded.as_ref().ok(), &pods.own, &mut report);
        if let Ok(cluster) = valid {
            if pods.takeover.record_spec(pass, cluster, &pods.own) {
                return;
            }
            report.advice.extend(pods.takeover.find_edits(cluster, &pods.own));
            maintain(pass, cluster, &pods, &mut report);
        }
        copies::plan(pass, pool.as_ref(), valid.is_ok(), &mut report);
    }
    if pool.is_some() && config.history {
        pool_usage::keep(pass, &options);
    }
    if options.paused || valid.is_err() {
        protect::expire(pass, &options, &pods);
    }
    inside::plan(pass, valid.as_ref().ok().copied().filter(|_| !options.paused), pods.live_head(), &mut report);
    report.write(pass, valid.ok(), &pods);
}

fn maintain(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods, report: &mut Report) {
    let mut features = addons::reconcile(pass, cluster, &pods.objects());
    addons::auth::provide_secret(pass, cluster, pods.live_head(), &mut features);
    report.problems.extend(features.problems);
    report.advice.extend(old_ray::lacks(cluster));
    services::plan(pass, cluster, pods, report);
    report.advice.extend(pods.takeover.hold_children(pass, cluster));
    if report.suspension != Suspension::Active {
        return;
    }
    drain::report(pass, cluster, pods, report);
    if recreate::plan(pass, cluster, pods, report) {
        return;
    }
    head::plan(pass, cluster, pods, !features.hold_pods, report);
    let head = pods.live_head();
    // Workers without a head would only take up the quota that the head needs.
    let may_create = head.is_some() && !report.lacks_head_service && !features.hold_pods;
    scale::plan(pass, cluster, pods, may_create, report);
    protect::plan(pass, cluster, pods, report);
    idle::plan(pass, cluster, head, report);
}
