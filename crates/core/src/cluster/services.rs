//! The cluster's Services.

use serde_json::Value;

use super::status::Report;
use crate::blueprint::Blueprint;
use crate::pass::{Child, Pass, Presence, Upkeep};
use crate::{Kind, Object, json, svc};

/// Returns whether workers can find the head.
pub fn plan(pass: &mut Pass, cluster: Blueprint, report: &mut Report) -> bool {
    let head = ensure(pass, svc::head(cluster));
    // KubeRay takes a Service that the user made in advance, too.
    let usable = head.object().filter(|service| selects(service, &cluster.meta.name));
    if usable.is_none() || matches!(head, Presence::Blocked(_)) {
        report.problems.extend(head.problem());
    }
    // None is ever pruned: after a rename or a change of `numOfHosts`, running pods still use the old one.
    let serve = svc::serve(cluster).and_then(|serve| serve.map_err(|cause| report.advise(cause)).ok());
    for service in [svc::headless_workers(cluster), serve].into_iter().flatten() {
        if let Presence::Blocked(cause) = ensure(pass, service) {
            report.problems.push(cause);
        }
    }
    usable.is_some()
}

fn ensure<'a>(pass: &mut Pass<'a>, object: Value) -> Presence<'a> {
    pass.ensure(Child { kind: Kind::Service, noun: "Service", object, upkeep: Upkeep::Update })
}

fn selects(service: &Object, cluster: &str) -> bool {
    service.field::<Value>("spec").is_ok_and(|spec| json::text(&spec, "/selector/ray.io~1cluster") == cluster)
}
