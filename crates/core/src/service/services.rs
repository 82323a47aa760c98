//! The Services that clients use. Changing the serve Service's selector is the moment of a new-cluster upgrade.

use serde_json::{Value, json};

use super::cluster::{FULL, traffic};
use super::{Clusters, ServeCluster, Service, UpgradePhase, adopt};
use crate::build::pod::SERVE_PORT;
use crate::build::{children, pod};
use crate::{Cause, CauseKind, Child, Kind, Object, OnChange, Pass, Presence, json, keys, takeover};

pub fn plan(pass: &mut Pass, service: &mut Service, clusters: &Clusters, phase: UpgradePhase) {
    if phase == UpgradePhase::Hold {
        return;
    }
    let is_incremental = service.steps(pass).is_some();
    let takes_over = |pending: &&ServeCluster| match phase {
        _ if is_incremental => traffic(&pending.stored) > FULL / 2,
        // After a change of strategy, its readiness may be that of a part of its capacity.
        UpgradePhase::Forward => {
            pending.is_ready() && pending.stored.target_capacity.is_none_or(|capacity| capacity == FULL)
        }
        phase => phase == UpgradePhase::Promote,
    };
    let Some(cluster) = clusters.pending.as_ref().filter(takes_over).or(clusters.active.as_ref()) else { return };
    let is_inherited = adopt::holds_services(service, cluster);
    let held: &[Kind] = if is_inherited { &[Kind::Service] } else { &[] };
    let head_cluster = clusters.active.as_ref().filter(|_| is_incremental).unwrap_or(cluster);
    let head = children::head_service(pass.resource, head_cluster.config(pass, service));
    let names = [json::text(&head, "/metadata/name").to_owned(), name(pass, service)];
    let head_problem = ensure(pass, head).problem();
    let left = takeover::hold_back(pass, held);
    service.next.health.note(head_problem);

    // The Gateway takes its place. One that an earlier strategy made may still have clients.
    if is_incremental && serving(pass).next().is_none() {
        return;
    }
    let custom = service.spec.serve_service.as_ref();
    let object = manifest(&pass.resource.meta.name, cluster, custom).map(|object| with_present_address(pass, object));
    match object.map(|object| ensure(pass, object)) {
        // After a rename, the old Service goes once the new one is there.
        Ok(Presence::Present(_)) if !is_inherited => {
            pass.prune(Kind::Service, "Service", |it| names.contains(&it.meta.name))
        }
        Ok(presence) => service.health_of(cluster).note(presence.problem()),
        Err(cause) => service.health_of(cluster).note(Some(cause)),
    }
    if let Some(left) = left.or(takeover::hold_back(pass, held)) {
        pass.warn_of(&left);
        service.next.outdated.get_or_insert(left);
    }
}

fn ensure<'a>(pass: &mut Pass<'a>, object: Value) -> Presence<'a> {
    let live = pass.get(Kind::Service, json::text(&object, "/metadata/name"));
    let switches = live.is_some_and(|live| object["spec"]["selector"][keys::CLUSTER] != selected(live));
    pass.ensure(Child::new(Kind::Service, object, if switches { OnChange::Enforce } else { OnChange::Update }))
}

/// Kubernetes cannot change a Service's address, and making the Service anew would drop its clients' requests.
fn with_present_address(pass: &mut Pass, mut object: Value) -> Value {
    let name = json::text(&object, "/metadata/name").to_owned();
    let live = pass.get(Kind::Service, &name).filter(|it| it.meta.is_owned_by(&pass.resource.meta));
    let live = live.map(Object::spec).unwrap_or_default();
    let present = json::text(&live, "/clusterIP");
    // Only the type ClusterIP can be headless, so there the change of type needs a new Service.
    let may_be_headless = matches!(json::text(&object, "/spec/type"), "" | "ClusterIP");
    let differs = match (present, json::text(&object, "/spec/clusterIP")) {
        ("None", wanted) => wanted != "None" && may_be_headless,
        (_, wanted) => !present.is_empty() && !wanted.is_empty() && wanted != present,
    };
    if differs {
        let note = format!(
            "spec.serveService.spec.clusterIP: Service {name} keeps {present}, which Kubernetes cannot change. \
             To apply it, give serveService another name, or delete the Service"
        );
        pass.warn(CauseKind::ServeServiceKeepsAddress, note);
        let spec = json::object_at(&mut object, &["spec"]);
        spec.remove("clusterIPs");
        spec.insert("clusterIP".into(), present.into());
    }
    object
}

/// The name of the serve Service.
pub fn name(pass: &Pass, service: &Service) -> String {
    name_of(&pass.resource.meta.name, service.spec.serve_service.as_ref())
}

pub fn name_of(owner: &str, custom: Option<&Value>) -> String {
    let custom = custom.map(|custom| json::text(custom, "/metadata/name")).filter(|name| !name.is_empty());
    custom.map_or_else(|| format!("{owner}-serve-svc"), str::to_owned)
}

/// The cluster that the serve Service selects.
pub fn target(pass: &mut Pass, service: &Service) -> Option<String> {
    let name = name(pass, service);
    pass.get(Kind::Service, &name).filter(|it| it.meta.is_owned_by(&pass.resource.meta)).map(selected)
}

/// The same for a serve Service that has yet to be adopted, or renamed.
pub fn found_target(pass: &mut Pass, service: &Service) -> Option<String> {
    let name = name(pass, service);
    let earlier = serving(pass).next();
    pass.get(Kind::Service, &name).or(earlier).map(selected)
}

/// Whether any of the resource's own Services sends requests to a cluster.
pub fn leads_to(pass: &mut Pass, cluster: &str) -> bool {
    serving(pass).any(|it| selected(it) == cluster)
}

/// The resource's own serve Services. There are two during a rename.
pub fn serving<'a>(pass: &mut Pass<'a>) -> impl Iterator<Item = &'a Object> + use<'a> {
    pass.owned(Kind::Service).into_iter().filter(|it| it.meta.label(keys::SERVE).is_some())
}

/// The cluster that a Service selects, or the empty string.
fn selected(service: &Object) -> String {
    service.spec()["selector"][keys::CLUSTER].as_str().unwrap_or_default().to_owned()
}

/// The port of a cluster's serve Service.
pub fn serve_port(cluster: &ServeCluster) -> u16 {
    pod::named_port(&cluster.spec.head_group_spec.template, "serve", SERVE_PORT)
}

/// A Service for the serving pods of one cluster, named and labelled after `owner`.
pub fn manifest(owner: &str, cluster: &ServeCluster, custom: Option<&Value>) -> Result<Value, Cause> {
    let part = |pointer| custom.and_then(|custom| custom.pointer(pointer)).cloned().unwrap_or_else(|| json!({}));
    let name = name_of(owner, custom);
    let metadata = json!({
        "name": name,
        "labels": part("/metadata/labels"),
        "annotations": part("/metadata/annotations"),
    });
    let mut object = json!({"metadata": metadata, "spec": part("/spec")});
    if name != name_of(owner, None) {
        json::set(&mut object, &["metadata", "annotations", keys::MADE_AS], name.into());
    }
    let labels = json::object_at(&mut object, &["metadata", "labels"]);
    labels.insert(keys::ORIGIN_NAME.into(), owner.into());
    labels.insert(keys::ORIGIN_KIND.into(), Kind::RayService.name().into());
    labels.insert(keys::SERVE.into(), format!("{owner}-serve").into());

    let ports = ports(cluster, json::items(&object, "/spec/ports"));
    if ports.is_empty() {
        let message = "the head's first container lists ports, and none is named serve or serve-*";
        return Err(cluster.cause(CauseKind::NoServePort, message));
    }
    let spec = json::object_at(&mut object, &["spec"]);
    spec.insert("ports".into(), ports.into());
    spec.insert("selector".into(), json!({keys::CLUSTER: cluster.name(), keys::SERVE: "true"}));
    let head_type = cluster.spec.head_group_spec.service_type.as_str();
    if !head_type.is_empty() {
        spec.entry("type").or_insert(head_type.into());
    }
    Ok(object)
}

/// The head's serving ports, each in the user's form if `custom` has one of its name. Failing any, all of `custom`.
fn ports(cluster: &ServeCluster, custom: &[Value]) -> Vec<Value> {
    let default = [json!({"name": "serve", "containerPort": SERVE_PORT})];
    let declared = json::items(&cluster.spec.head_group_spec.template, "/spec/containers/0/ports");
    let declared = if declared.is_empty() { &default } else { declared };
    let named = declared.iter().map(|port| (json::text(port, "/name"), port.get("containerPort")));
    let serving = named.filter(|(name, _)| *name == "serve" || name.starts_with("serve-")).map(|(name, number)| {
        let users = custom.iter().find(|port| json::text(port, "/name") == name);
        users.cloned().unwrap_or_else(|| json!({"name": name, "port": number}))
    });
    let mut ports: Vec<Value> = serving.collect();
    if ports.is_empty() && !custom.is_empty() {
        return custom.to_vec();
    }
    // The Service's `serve` port keeps its usual number wherever the proxy listens.
    for (name, target, usual) in
        [("serve", cluster.proxies.http, Some(SERVE_PORT)), ("serve-grpc", cluster.proxies.grpc, None)]
    {
        let Some(target) = target else { continue };
        let number = usual.unwrap_or(target);
        let is_listed = |it: &Value| it["name"] == name || it["port"] == number;
        if !ports.iter().any(|it| is_listed(it) || it["port"] == target || it["targetPort"] == target) {
            let users = custom.iter().find(|port| port["name"] == name);
            ports.push(users.cloned().unwrap_or_else(|| json!({"name": name, "port": number})));
        }
    }
    cluster.proxies.set_target_ports(&mut ports);
    ports
}
