//! The Gateway and the HTTPRoute that split requests between two clusters, and the Service of each.

use serde_json::{Value, json};

use super::cluster::{FULL, traffic};
use super::shift::Route;
use super::{Clusters, ServeCluster, Service, services};
use crate::{Cause, CauseKind, Child, Kind, Object, OnChange, Pass, Presence, json};

const BACKENDS: &str = "/rules/0/backendRefs";

pub fn plan(pass: &mut Pass, service: &mut Service, clusters: &Clusters) -> Route {
    if !service.record.gateway || service.desired.is_none() || service.has_timed_out() {
        return Route::default();
    }
    let steps = service.steps(pass);
    // A route that an earlier strategy made may still have clients, so it goes on following the traffic.
    if steps.is_none() && pass.owned(Kind::HttpRoute).is_empty() {
        return Route::default();
    }
    let gateway = steps.and_then(|steps| gateway(pass, &steps.gateway_class_name));
    let backends: Vec<_> = clusters.iter().filter_map(|cluster| backend(pass, cluster)).collect();
    let route =
        backends.into_iter().next().or_else(|| route(pass, clusters.active.as_ref()?, clusters.pending.as_ref()));
    // During an upgrade, whichever step waits for these reports them.
    if clusters.active.is_some() && service.pending_name().is_empty() {
        service.next.health.note(gateway.clone().or(route.clone()));
    }
    Route { gateway, route }
}

/// Whether the route has a cluster among its backends.
pub fn leads_to(pass: &mut Pass, service: &Service, cluster: &str) -> bool {
    let routes = if service.record.gateway { pass.owned(Kind::HttpRoute) } else { Vec::new() };
    let name = services::name_of(cluster, None);
    routes.into_iter().any(|route| json::items(&route.spec(), BACKENDS).iter().any(|it| it["name"] == name))
}

/// The clusters in the route, the active one first, with their shares.
pub fn shares(pass: &mut Pass) -> Vec<(String, i32)> {
    let route = pass.get(Kind::HttpRoute, &route_name(pass)).map(Object::spec);
    let share = |backend: &Value| {
        let cluster = json::text(backend, "/name").strip_suffix("-serve-svc")?;
        Some((cluster.to_owned(), backend["weight"].as_i64()?.clamp(0, FULL.into()).try_into().ok()?))
    };
    json::items(&route.unwrap_or_default(), BACKENDS).iter().filter_map(share).collect()
}

/// Whether the route's controller still reports on an earlier version of it, whose shares may be in force.
pub fn is_behind(pass: &mut Pass) -> bool {
    pass.get(Kind::HttpRoute, &route_name(pass)).is_some_and(|route| {
        let status = route.status();
        let conditions = json::items(&status, "/parents").iter().flat_map(|parent| json::items(parent, "/conditions"));
        conditions.filter_map(|it| it["observedGeneration"].as_i64()).any(|observed| observed < route.meta.generation)
    })
}

fn route_name(pass: &Pass) -> String {
    format!("{}-httproute", pass.resource.meta.name)
}

fn gateway_name(pass: &Pass) -> String {
    format!("{}-gateway", pass.resource.meta.name)
}

fn gateway(pass: &mut Pass, class: &str) -> Option<Cause> {
    let object = json!({
        "metadata": {"name": gateway_name(pass)},
        "spec": {"gatewayClassName": class, "listeners": [{"name": "http", "protocol": "HTTP", "port": 80}]},
    });
    match pass.ensure(Child::new(Kind::Gateway, object, OnChange::Update)) {
        Presence::Present(live) => unmet(live, &live.status(), ["Accepted", "Programmed"]),
        other => other.problem().or_else(|| Some(Cause::starting("creating the Gateway"))),
    }
}

/// The cluster owns its Service, so the two go together.
fn backend(pass: &mut Pass, cluster: &ServeCluster) -> Option<Cause> {
    let mut object = match services::manifest(cluster.name(), cluster, None) {
        Ok(object) => object,
        Err(cause) => return Some(cause),
    };
    json::set(&mut object, &["metadata", "ownerReferences"], json!([cluster.object.as_controller()]));
    match pass.ensure(Child::new(Kind::Service, object, OnChange::Keep)) {
        Presence::Present(_) => None,
        other => other.problem().or_else(|| Some(cluster.cause(CauseKind::Starting, "creating its Service"))),
    }
}

fn route(pass: &mut Pass, active: &ServeCluster, pending: Option<&ServeCluster>) -> Option<Cause> {
    let (meta, gateway) = (&pass.resource.meta, gateway_name(pass));
    let share = pending.map_or(0, |pending| traffic(&pending.stored));
    let backends = [(Some(active), FULL - share), (pending, share)].into_iter().filter_map(|(cluster, weight)| {
        let (name, port) = (services::name_of(cluster?.name(), None), services::serve_port(cluster?));
        Some(json!({"name": name, "namespace": meta.namespace, "port": port, "weight": weight}))
    });
    let rule =
        json!({"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": Value::from_iter(backends)});
    let spec = json!({"parentRefs": [{"name": gateway, "namespace": meta.namespace}], "rules": [rule]});
    let object = json!({"metadata": {"name": route_name(pass)}, "spec": spec});
    match pass.ensure(Child::new(Kind::HttpRoute, object, OnChange::Enforce)) {
        Presence::Present(live) if json::contains(&live.spec()["rules"][0]["backendRefs"], &rule["backendRefs"]) => {
            let status = live.status();
            let parent = json::items(&status, "/parents").iter().find(|it| it["parentRef"]["name"] == gateway);
            unmet(live, parent.unwrap_or(&Value::Null), ["Accepted", "ResolvedRefs"])
        }
        other => other.problem().or_else(|| Some(Cause::starting("updating the HTTPRoute"))),
    }
}

/// The first of the `wanted` conditions that is not true of the object's present spec.
fn unmet(object: &Object, status: &Value, wanted: [&str; 2]) -> Option<Cause> {
    let (kind, meta) = (object.kind, &object.meta);
    wanted.into_iter().find_map(|wanted| {
        let condition = json::items(status, "/conditions").iter().find(|it| json::text(it, "/type") == wanted);
        let observed = condition.and_then(|it| it.get("observedGeneration")?.as_i64());
        let detail = match condition.filter(|_| observed.is_none_or(|observed| observed >= meta.generation)) {
            Some(condition) if json::text(condition, "/status") == "True" => return None,
            Some(it) => Cause::plain(json::text(it, "/reason"), json::text(it, "/message")).to_string(),
            None => "its controller has not reported on it".to_owned(),
        };
        Some(Cause::classify(format!("{kind}NotReady"), format!("{kind} {} is not {wanted}: {detail}", meta.name)))
    })
}
