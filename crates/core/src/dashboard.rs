//! How a planner reaches the head of a cluster.

use std::hash::Hash;
use std::net::IpAddr;
use std::time::Duration;

use serde_json::Value;

use crate::addons::auth;
use crate::build::pod;
use crate::pass::Key;
use crate::ray::{Endpoint, RayCall, RayError, RayReply, RayRequest, Token};
use crate::{Cause, CauseKind, ClusterConfig, Found, Kind, Lookup, Object, Pass, RayPod, hash, json};

const TOKEN_RETRY: Duration = Duration::from_secs(5);

/// The dashboard's address in KubeRay's form, with no scheme.
pub fn url(pass: &mut Pass, cluster: ClusterConfig) -> String {
    format!("{}:{}", cluster.head_fqdn(), Route::of(pass, cluster).service_port)
}

pub struct Dashboard {
    pub endpoint: Endpoint,
    /// Changes when Ray restarts, so that what an earlier Ray said is asked again.
    incarnation: u64,
    token: TokenSource,
}

enum TokenSource {
    /// From `authOptions`.
    Secret(String),
    /// The head's template says where its token is, if it has one.
    Head(Value),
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
    pub fn of(pass: &mut Pass, cluster: ClusterConfig, head: Option<RayPod>) -> Result<Self, Unreached> {
        let missing = |message| Unreached::Because(Cause::new(CauseKind::HeadPodNotFound, message));
        let head = head.ok_or_else(|| missing(format!("RayCluster {} has no head pod", cluster.meta.name)))?;
        let Some(pod_ip) = head.ip.filter(|_| !head.is_dead()) else {
            return Err(Unreached::Because(head.explain(pass)));
        };
        let token_secret = auth::operators_secret(cluster);
        let token = token_secret.as_deref().map(|secret| named_token(pass, secret, false)).transpose();
        let token = token.map_err(|unreached| with_advice(cluster, unreached))?;
        let route = Route::of(pass, cluster);
        // A Service with an IP does not route to an unready pod, and a finished sidecar makes the pod unready.
        let (ip, port) =
            route.cluster_ip.filter(|_| head.ready).map_or((pod_ip, route.pod_port), |ip| (ip, route.service_port));
        let (namespace, pod) = (cluster.meta.namespace.clone(), head.name().to_owned());
        Ok(Self {
            endpoint: Endpoint { namespace, pod, host: cluster.head_fqdn(), ip, port, pod_port: route.pod_port, token },
            incarnation: hash::of(&[head.meta().uid.as_bytes(), &head.main.restarts.to_be_bytes()]),
            token: token_secret.map_or_else(
                || TokenSource::Head(auth::head_template(cluster, head.token_secret.as_deref())),
                TokenSource::Secret,
            ),
        })
    }

    /// See [`Pass::ask_ray`].
    pub fn ask<'a>(
        &self,
        pass: &mut Pass<'a>,
        topic: &str,
        call: RayCall,
        newer_than: impl Hash,
        every: Option<Duration>,
    ) -> Option<&'a Result<RayReply, RayError>> {
        let mut endpoint = self.endpoint.clone();
        let last = pass.last_exchange(topic).filter(|(request, _)| request.endpoint.pod == endpoint.pod);
        let is_rejected = last.is_some_and(|(_, reply)| reply.as_ref().is_err_and(RayError::is_denial));
        match &self.token {
            // Only read the Secret again. A new token changes the request, which is then sent.
            TokenSource::Secret(secret) if is_rejected => drop(named_token(pass, secret, true)),
            // Most Rays want no token, so none is read until this one has asked for it.
            TokenSource::Head(template) if is_rejected || last.is_some_and(|(it, _)| it.endpoint.token.is_some()) => {
                let Ok(token) = auth::find_token(template, |key| read(pass, key, is_rejected).map(Result::ok)) else {
                    pass.recall_ray(topic);
                    return None;
                };
                endpoint.token = token;
            }
            _ => {}
        }
        pass.ask_ray(topic, RayRequest { endpoint, call }, (self.incarnation, newer_than), every)
    }

    /// Why a call failed.
    pub fn explain(&self, error: &RayError) -> Cause {
        let message = format!("the dashboard on head pod {}: {error}", self.endpoint.pod);
        let advice = match &self.token {
            TokenSource::Head(_) if error.is_denial() => {
                "the head's token is in no Secret that the operator can find; if it is your own, name that Secret in \
                 authOptions.secretName with mode: token, and if its Secret was deleted, delete the cluster's pods"
            }
            _ => return Cause::new(CauseKind::DashboardError, message),
        };
        Cause::new(CauseKind::AuthTokenUnavailable, format!("{message}; {advice}"))
    }
}

/// Secrets' data is not cached. A key is read once, and `again` only while Ray rejects the token. The inner error is why
/// it has no value.
fn read(pass: &mut Pass, key: Key, again: bool) -> Result<Result<Token, String>, Unreached> {
    let Key { kind, object, key: name } = &key;
    // A watch shows when one of our own Secrets changes, so only a user's is polled.
    let watched = (again && *kind == Kind::Secret).then(|| pass.get(*kind, object)).flatten();
    let is_current = |found: Option<&Found>| matches!((found, watched), (Some(Found::Token(_, read)), Some(secret)) if *read >= secret.meta.version);
    let repeat = |found: Option<&Found>| (again && !is_current(found)).then_some(TOKEN_RETRY);
    match pass.look_up(&format!("token {kind} {object} {name}"), Lookup::Token(key.clone()), repeat) {
        Some(Found::Token(token, _)) => Ok(Ok(token.clone())),
        None | Some(Found::Error(_)) => Err(Unreached::Pending),
        Some(Found::Forbidden(words)) => Ok(Err(format!("cannot read {kind} {object}: {words}"))),
        Some(_) => Ok(Err(format!("{kind} {object} does not exist, or has no key {name}"))),
    }
}

/// The token that `authOptions` asks for. It is looked for until it is there.
fn named_token(pass: &mut Pass, secret: &str, is_rejected: bool) -> Result<Token, Unreached> {
    let key = Key { kind: Kind::Secret, object: secret.to_owned(), key: auth::TOKEN_KEY.into() };
    let found = read(pass, key.clone(), is_rejected);
    if !matches!(found, Ok(Ok(_))) {
        let _ = read(pass, key, true);
    }
    found?.map_err(|problem| Unreached::Because(Cause::new(CauseKind::AuthTokenUnavailable, problem)))
}

fn with_advice(cluster: ClusterConfig, unreached: Unreached) -> Unreached {
    match unreached {
        Unreached::Because(cause) if auth::uses_kubernetes_tokens(cluster) => {
            let advice = "with enableK8sTokenAuth, put there the token of an account that may ray:write the cluster";
            Unreached::Because(cause.reword(|message| format!("{message}; {advice}")))
        }
        other => other,
    }
}

impl Route {
    fn of(pass: &mut Pass, cluster: ClusterConfig) -> Self {
        let service = pass.get(Kind::Service, &cluster.head_service_name());
        let spec = service.map(Object::spec).unwrap_or_default();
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
