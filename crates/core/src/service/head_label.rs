//! The head's `ray.io/serve` label, which puts it behind the serve Service. A worker has its readiness probe instead.

use serde_json::json;

use super::{ServeCluster, Service, serve};
use crate::build::proxies::Location;
use crate::ray::{Endpoint, RayCall, RayError, RayRequest};
use crate::{Cause, CauseKind, Kind, Pass, RayPod, Verb, hash, keys};

pub fn plan(pass: &mut Pass, service: &mut Service, cluster: &ServeCluster) {
    let Some(head) = cluster.head.filter(|head| service.acts && head.is_live()) else { return };
    let (serves, why) = if service.spec.exclude_head_pod_from_serve_svc {
        (false, "excludeHeadPodFromServeSvc is set")
    } else if cluster.proxies.location == Location::Disabled {
        (false, "Serve runs no proxy")
    } else {
        match proxy_is_healthy(pass, service, cluster, head) {
            Some(true) => (true, "its Serve proxy takes requests"),
            Some(false) => (false, "its Serve proxy takes no requests"),
            None => return,
        }
    };
    if head.serves.unwrap_or(false) == serves {
        return;
    }
    let patch = json!({"metadata": {"labels": {keys::SERVE: serves.to_string()}}});
    pass.patch(head.object, patch, why).event("HeadPodServeLabel");
    if let Some(words) = pass.refusal(Verb::Update, Kind::Pod, head.name()) {
        let message = format!("cannot label {}: {words}", head.title());
        let cause = cluster.named(Cause::classify("FailedToUpdateHeadPodServeLabel", message));
        service.health_of(cluster).note(Some(cause));
    }
}

fn proxy_is_healthy(pass: &mut Pass, service: &mut Service, cluster: &ServeCluster, head: RayPod) -> Option<bool> {
    let endpoint = Endpoint {
        namespace: head.meta().namespace.clone(),
        pod: head.name().to_owned(),
        host: cluster.config(pass, service).head_fqdn(),
        ip: head.ip.filter(|_| head.is_up())?,
        port: cluster.proxy_port(),
        pod_port: cluster.proxy_port(),
        token: None,
    };
    let request = RayRequest { endpoint, call: RayCall::ServeProxyHealth };
    let applications = &cluster.stored.application_statuses;
    let all_run = !applications.is_empty() && applications.values().all(|it| it.status == "RUNNING");
    // The proxy refuses connections until Serve starts, so ask again once the applications run.
    let newer_than = hash::of(&[head.meta().uid.as_bytes(), &head.main.restarts.to_be_bytes(), &[all_run.into()]]);
    match pass.ask_ray(&format!("proxy {}", cluster.name()), request, newer_than, Some(serve::POLL))? {
        Ok(_) => Some(true),
        // The fault may be on the operator's side, and requests have nowhere else to go.
        Err(RayError::Unreachable(error)) if !cluster.has_serving_worker() && !cluster.is_empty => {
            if cluster.serving.is_empty() && all_run {
                let message = format!("the Serve proxy of {} on port {}: {error}", head.title(), cluster.proxy_port());
                service.health_of(cluster).note(Some(cluster.cause(CauseKind::ServeProxyUnreachable, message)));
            }
            None
        }
        Err(_) => Some(false),
    }
}
