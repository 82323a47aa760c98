//! How a planner reaches the head of a cluster.

use std::net::IpAddr;
use std::time::Duration;

use serde_json::Value;

use crate::blueprint::Blueprint;
use crate::member::Member;
use crate::pass::{Found, Lookup, Pass};
use crate::ray::{Endpoint, RayCall, RayError, RayReply, RayRequest, Token};
use crate::{Cause, Kind, Role, feature, hash, json, pod};

const TOKEN_RETRY: Duration = Duration::from_secs(5);

/// A cluster's own head pod: the oldest live one, or else any.
pub fn head<'a>(pass: &mut Pass<'a>, cluster: &crate::Meta) -> Option<Member<'a>> {
    let pods = Member::all(pass.children_of(Kind::Pod, Kind::RayCluster, &cluster.name));
    let heads = pods.into_iter().filter(|pod| pod.role == Role::Head && pod.meta().is_owned_by(cluster));
    heads.min_by_key(|head| (!head.is_live(), head.meta().created))
}

/// The dashboard's address in KubeRay's form, with no scheme.
pub fn url(pass: &mut Pass, cluster: Blueprint) -> String {
    format!("{}:{}", cluster.head_fqdn(), Route::of(pass, cluster).service_port)
}

pub struct Dashboard {
    pub endpoint: Endpoint,
    /// Changes when Ray restarts, so that what an earlier Ray said is asked again.
    incarnation: u64,
    token_secret: Option<String>,
}

pub enum Unreached {
    /// A lookup is under way, and will cause a pass.
    Pending,
    Because(Cause),
}

struct Route {
    cluster_ip: Option<IpAddr>,
    service_port: u16,
    pod_port: u16,
}

impl Dashboard {
    pub fn of(pass: &mut Pass, cluster: Blueprint, head: Option<Member>) -> Result<Self, Unreached> {
        let missing = |message| Unreached::Because(Cause::new("HeadPodNotFound", message));
        let head = head.ok_or_else(|| missing(format!("RayCluster {} has no head pod", cluster.meta.name)))?;
        let Some(pod_ip) = head.ip.filter(|_| !head.is_dead()) else {
            return Err(Unreached::Because(head.explain(pass)));
        };
        let token_secret = feature::auth::operators_secret(cluster);
        let token = token_secret.as_deref().map(|secret| token(pass, secret, false)).transpose();
        let token = token.map_err(|unreached| with_advice(cluster, unreached))?;
        let route = Route::of(pass, cluster);
        // A Service with an IP leads nowhere while the pod is unready, which a finished sidecar is enough to cause.
        let (ip, port) =
            route.cluster_ip.filter(|_| head.ready).map_or((pod_ip, route.pod_port), |ip| (ip, route.service_port));
        let (namespace, pod) = (cluster.meta.namespace.clone(), head.name().to_owned());
        Ok(Self {
            endpoint: Endpoint { namespace, pod, host: cluster.head_fqdn(), ip, port, pod_port: route.pod_port, token },
            incarnation: hash::of(&[head.meta().uid.as_bytes(), &head.main.restarts.to_be_bytes()]),
            token_secret,
        })
    }

    /// See [`Pass::ask_ray`].
    pub fn ask<'a>(
        &self,
        pass: &mut Pass<'a>,
        topic: &str,
        call: RayCall,
        occasion: u64,
        every: Option<Duration>,
    ) -> Option<&'a Result<RayReply, RayError>> {
        let request = RayRequest { endpoint: self.endpoint.clone(), call };
        let reply = pass.ask_ray(topic, request, self.incarnation.wrapping_add(occasion), every);
        if let (Some(Err(RayError::Refused { status: 401 | 403, .. })), Some(secret)) = (reply, &self.token_secret) {
            // Only the repeat matters: a new token makes this another request.
            let _ = token(pass, secret, true);
        }
        reply
    }
}

/// Secrets are not cached. A token is read once, and again only while it is missing or Ray rejects it.
fn token(pass: &mut Pass, secret: &str, rejected: bool) -> Result<Token, Unreached> {
    let every = |found: Option<&Found>| (rejected || !matches!(found, Some(Found::Token(_)))).then_some(TOKEN_RETRY);
    let problem = match pass.look_up(&format!("token {secret}"), Lookup::Token { secret: secret.to_owned() }, every) {
        Some(Found::Token(token)) => return Ok(token.clone()),
        None | Some(Found::Error(_)) => return Err(Unreached::Pending),
        Some(Found::Forbidden(words)) => format!("cannot read Secret {secret}: {words}"),
        Some(_) => format!("Secret {secret} does not exist, or has no key auth_token"),
    };
    Err(Unreached::Because(Cause::new("AuthTokenUnavailable", problem)))
}

fn with_advice(cluster: Blueprint, unreached: Unreached) -> Unreached {
    match unreached {
        Unreached::Because(Cause { reason, message }) if feature::auth::uses_kubernetes_tokens(cluster) => {
            let advice = "with enableK8sTokenAuth, put there the token of an account that may ray:write the cluster";
            Unreached::Because(Cause::new(reason, format!("{message}; {advice}")))
        }
        other => other,
    }
}

impl Route {
    fn of(pass: &mut Pass, cluster: Blueprint) -> Self {
        let service = pass.get(Kind::Service, &cluster.head_service_name());
        let spec: Value = service.and_then(|service| service.field("spec").ok()).unwrap_or_default();
        let port = json::items(&spec, "/ports").iter().find(|port| json::text(port, "/name") == "dashboard");
        let number = |field| u16::try_from(port?.get(field)?.as_u64()?).ok();
        let declared = cluster.dashboard_port();
        let named = port.and_then(|port| port["targetPort"].as_str());
        let template = &cluster.spec.head_group_spec.template;
        let mut containers = json::items(template, "/spec/containers").iter();
        let named = named.and_then(|name| containers.find_map(|container| pod::container::port(container, name)));
        let pod_port = number("targetPort").or(named).unwrap_or(declared);
        Self {
            cluster_ip: json::text(&spec, "/clusterIP").parse().ok().filter(|_| port.is_some()),
            // A headless Service's name leads straight to the pod.
            service_port: number("port").filter(|_| spec["clusterIP"] != "None").unwrap_or(pod_port),
            pod_port,
        }
    }
}
