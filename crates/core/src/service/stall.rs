//! Replicas that cannot be placed, on the active cluster or the pending one.

use super::{Clusters, ServeCluster, Service};
use crate::stall::{self, Scope, Subject};
use crate::{Pass, Stall};

pub fn plan(pass: &mut Pass, service: &mut Service, clusters: &Clusters) {
    let known = Stall::in_conditions(&service.stored.conditions);
    let stalls: Vec<_> = clusters.iter().filter_map(|cluster| watch(pass, service, cluster, known.as_ref())).collect();
    stall::report(pass, &mut service.next.status.conditions, stalls.first());
}

fn watch(pass: &mut Pass, service: &Service, cluster: &ServeCluster, known: Option<&Stall>) -> Option<Stall> {
    let head = cluster.head.filter(|head| head.is_up() && service.acts && !service.has_timed_out())?;
    let applications = cluster.stored.application_statuses.iter();
    let deployments = applications.flat_map(|(app, it)| it.serve_deployment_statuses.iter().map(move |it| (app, it)));
    let deploying = deployments.filter(|(_, (_, it))| it.status == "UPDATING");
    let scope = Scope::Service { deploying: deploying.map(|(app, (name, _))| format!("{app}#{name}")).collect() };
    let subject =
        Subject { cluster: cluster.config(pass, service), head, scope, known: known.cloned(), deadline: None };
    let seen = stall::watch(pass, subject);
    let stall = seen.stall?;
    // One that is only known from the status has its cluster's name already.
    Some(if seen.confirmed.is_some() { Stall { cause: cluster.named(stall.cause), ..stall } } else { stall })
}
